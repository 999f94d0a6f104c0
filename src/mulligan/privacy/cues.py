"""The words that give a value away, in the seven languages that Mulligan reads.

Each is a pattern to search for without regard to case, in prose or in a field's name.
"""

import re
import unicodedata


def any_label(*lines: str) -> str:
    """People leave accents off, and join a label's words by a space, `_`, `-` or nothing."""

    def letter(match: re.Match[str]) -> str:
        plain, accent = list(unicodedata.normalize("NFD", match[0]))
        as_e = "|e" if accent == "\u0308" else ""
        return f"(?:[{match[0]}{match[0].upper()}]|{plain}(?:{accent}{as_e})?)"

    return f"(?:{re.sub('[à-öù-ü]', letter, '|'.join(lines).replace(' ', '[ _-]?'))})"


def beginnings(*cues: str) -> str:
    """Finds where any of these may begin in lower-case text, several times faster than they do."""
    return "|".join(cue[3:-1].replace(OWN, "") for cue in cues)


# German joins its words and the scripts of Japanese and Chinese have no spaces, so those cues may
# end a longer word. `OWN` marks one that may not.
OWN = r"(?<![0-9a-z\xe0-\xfc])"

PASSWORD = any_label(
    rf"password|passwd|passphrase|passcode|{OWN}pwd?",
    "passwort|kennwort",
    rf"contraseña|clave (?:de acceso|secreta)|(?<=\bmi\s)clave|{OWN}senha|palavra passe",
    rf"mot de passe|{OWN}mdp",
    "パスワード|パスコード|パスフレーズ|密码|密碼|口令",
)
CODE = any_label(
    rf"{OWN}(?:cv[vc]2?|otp|pin(?: (?:code|number|nummer))?)",
    "digits on the back",
    "(?:security|verification|one time|2fa|mfa|recovery|backup) code",
    "(?:sicherheits|bestätigungs|verifizierungs|einmal|zugangs)code",
    "prüf(?:nummer|ziffer)|geheim(?:zahl|nummer)",
    "código (?:de )?(?:seguridad|verificación|segurança|verificação)",
    "code (?:de )?(?:sécurité|vérification|secret|confidentiel)|cryptogramme(?: visuel)?",
    "暗証番号|セキュリティー?コード|認証コード|確認コード|安全[码碼]|验证码|驗證碼",
)
ANSWER = any_label(
    "(?:security|secret)(?: question)? answer|answer to (?:my|the) security question",
    "sicherheits antwort|antwort auf (?:die|meine) sicherheitsfrage",
    "res(?:puesta|posta) (?:secreta|(?:de )?segur(?:idad|ança))",
    "réponse (?:secrète|(?:de )?sécurité)",
    "秘密の(?:質問の)?(?:答え|回答)|合言葉|(?:密保|安全)(?:问题|問題)?的?答案",
)
KEY = any_label(
    "secret|(?:api|secret|private|access|auth|signing|encryption|license|subscription) key",
    "(?:api|zugangs|zugriffs|lizenz|geheim) schlüssel",
    rf"{OWN}(?:clave|chave|clé) (?:de |d['’]?)?(?:api|privada|privée|secreta|secrète|acesso)",
    "api キー|アクセスキー|アクセストークン|秘密鍵|密钥|密鑰|秘钥|访问令牌",
)
PHONE = any_label(
    rf"{OWN}(?:(?:tele|cell)?phone|tel|tél|mobile?|cell|fax|whatsapp|msisdn)",
    "(?:contact|callback) (?:number|no)",
    rf"telefon|{OWN}handy|festnetz|(?:ruf|mobilfunk|kontakt)nummer",
    rf"{OWN}(?:teléfono|telefone|móvil|celular|telemóvel|tel?fn?o?|fone|téléphone|portable)",
    "número (?:de )?contac?to",
    "電話|电话|携帯|手机|手機|連絡先|联系方式|聯絡方式",
)
CALL_ME = any_label(
    "my number|(?:call|text|reach) (?:me|us)(?: back)?",
    "meine nummer|(?:mich|uns|erreichbar) unter",
    "(?:mi|mon|meu) numéro|(?:mi|meu) número|lláme?a?n?me",
    "r?appele[zr] moi|me (?:joindre|r?appeler)|me lig(?:ue|a|ar)|ligue (?:me|para)",
    "私の番号|我的号码|我的號碼|拨打|撥打|致电",
)
CARD = any_label(rf"{OWN}(?:card|cc|visa|amex|tarjeta|carte|cartão)|mastercard|karten?|カード|卡")
CARD_NUMBER = any_label(
    rf"{OWN}(?:(?:card|cc) (?:number|no|num)|(?:credit|debit) card)",
    "karten (?:nummer|nr)|kredit karte",
    "(?:número|numéro|num) (?:d[eo] )?(?:la )?(?:tarjeta|carte|cartão)",
    "(?:tarjeta|carte|cartão) (?:de )?(?:crédito?|débito?|bancaire)",
    "カード番号|クレジットカード|卡[号號]|信用卡|银行卡",
)
REFERENCE = any_label(
    rf"{OWN}(?:order|tracking|shipment|invoice|item|product|sku|serial|imei|isbn|timestamp)",
    "bestell(?:ung)?|(?:auftrag|sendung|rechnung)s?|artikel|serien",
    rf"{OWN}(?:pedido|seguimiento|rastreio|fac?tura|commande|suivi|facture)",
    "注文|追跡|伝票|订单|訂單|运单|快递单",
)
NUMBER = any_label("numbers?|nummer|número|numéro|num|no|nr|番号|号码|號碼|号|號")
WHICH = any_label(
    "(?:de |del |do |du )?(?:usuario|usuário|utilisateur|cliente?|contac?to?|casa|trabajo)",
    "actual|actuel|atual|nuev[ao]|nov[ao]|nouveau|anterior|antiga|temporal|temporária|temporaire",
    "neu|alt|privat|principal|fijo|fixo|fixe|móvil|mobile|celular|portable",
)
"""What follows a label to say which one is meant."""
MY = any_label("my|meine?|mi|mon|ma|minha|meu")
IS = (
    "(?:is|are|was|(?:should|will)[ ]be|ist|war|lautet|soll"
    "|es|era|ser[aá]|est|c['’]est|[eé]tait|[éÉ]|e\u0301)"
    "(?:[ ](?:now|jetzt|ahora|maintenant|agora|o(?=[ ])|el(?=[ ])|le(?=[ ])))?"
)
IS_UNSPACED = "(?:は|が|を|就?是|为|為|改[成为為])"
FOR = any_label("for|of|on|to|für|von|vom|zum?|auf|del?|para|pour|du|d[ao]")
TO = any_label("to|auf|zu|a|por|para|en|par")
AT = any_label("at|on|unter|al|au|no|pelo|para")
