"""Conventions in tools' names and stock answers. They are too few to learn, so they are listed."""

import re
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from mulligan.core.scripts import KANA_AND_HAN
from mulligan.core.tools.identifiers import name_words

_ACCENT = re.compile("[\u0300-\u036f]")
_SPACELESS = re.compile(f"[{KANA_AND_HAN}]+")

_SIZE = re.compile(
    r"\d|\b(too|exceed\w*|limit\w*|max\w*|min(imum)?|enough|insufficient|balance|funds|stock|over"
    r"|above|below|more|less|least|most|than|cap|range|positive|negative|zero|total|price|full)\b",
    re.IGNORECASE,
)
_HANDOFF = re.compile(
    r"^(transfer|escalate|hand ?off|hand ?over|route|connect)( \w+)? to (?!.*\b(account|wallet))"
    r"|^(escalate|hand ?off|hand ?over|eskalieren|escalar|escalader|escalonar)$"
    # Money is transferred too, so the name must say to whom.
    r"|^(?=.*\b(weiterleit\w+|uberg[ea]ben?|verbinden|eskalieren|transferir|transferer|derivar"
    r"|escalar|escalader|escalonar|encaminhar|pasar|passer)\b)"
    r".*\b(mensch\w*|mitarbeiter\w*|agente?|humano|humain|operador|conseiller|atendente|asesor)\b"
    r"|(オペレータ|担当者|有人).*(転送|引き?継|切り?替|接続)|エスカレーション|转接?人工"
)
_CHECK = re.compile(
    r"\b(verif\w*|valid\w*|authenti\w+|authori[sz]\w+|check(?! ?(in|out)\b)|log ?in|sign ?in|otp"
    r"|eligib\w+|(uber)?pruf\w*|\w+prufen|comprob\w+|autentic\w+|identify"
    r"|confirm\w* (\w+ )?(code|identity|pin|password))\b"
    r"|認証|検証|本人確認|照合|验证|校验|核实|认证"
)
_VERDICT = re.compile(
    r"\b(verif\w+|valid[oae]?|authenti\w+|authori[sz]ed|eligible|match(es|ed)?|correct|allowed"
    r"|passed|gultig|gepruft)$|認証|验证"
)
_SCRATCHPAD = re.compile(r"^(think(ing)?|sequential ?thinking|scratch ?pad|reflect)( tool)?$")
_LOOKUP = re.compile(
    r"\b(get|find|list|fetch|look ?up|query|read|retrieve|load|check|verify|validate|such\w+"
    r"|abrufen|pruf\w+|buscar|obtener|obter|consultar|verificar|(re)?chercher|obtenir|verifier)\b"
    r"|検索|取得|確認|查|搜索|获取"
)
_REPLY = re.compile(
    r"^(final (answer|result|response)|(send |post )?(reply|response)|respond)"
    r"( to)?( (the )?(customer|user|ticket))?$"
    r"|^(send )?(message|email) (to )?(customer|user)$"
    r"|^(kunden? )?(antworten|antwort senden)$"
    r"|^(responder|repondre|(enviar|envoyer) (respuesta|resposta|reponse))"
    r"( (al|ao|au))?( (cliente?|usuario))?$"
    r"|^(顧客に)?返信(する)?$|^(发送)?回复(客户|用户)?$"
)
_NOTE = (
    r"(task|ticket|case|issue|note|comment|tag|label|aufgabe|notiz|kommentar|vorgang|tarea|nota"
    r"|comentario|caso|incidencia|tache|commentaire|tarefa|chamado)s?"
)
_OWN_NOTES = re.compile(
    r"\b(create|add|open|log|file|new|crear|agregar|anadir|abrir|creer|ajouter|ouvrir|criar"
    rf"|adicionar|erstelle)( \w+)? {_NOTE}$|\b{_NOTE} (erstellen|anlegen|hinzufugen|eroffnen)$"
    r"|(チケット|メモ|タスク)を?(作成|追加)|(创建|新建|添加)(工单|备注|任务)"
)
_CATALOGUE = re.compile(
    r"\b(search|list all|catalog(ue|o)?|products?|articles?|polic(y|ies)|faqs?|knowledge|docs"
    r"|calculat\w+|weather|prices?|stock|availability|incidents?"
    r"|katalog|produkte?|produc?tos?|produits?|preise?|precios?|precos?|prix)\b|商品|产品|在庫|库存"
)
_OWNED = re.compile(
    r"\b(my|orders?|bookings?|reservations?|tickets?|e?mails?|records?|history"
    r"|bestellung\w*|buchung\w*|kunden?|pedidos?|reservas?|commandes?|cliente?s?)\b"
    r"|注文|予約|顧客|订单|预订|客户"
)
_STATE_FIELD = re.compile(
    r"\b(status|state|type|stage|zustand|estado|situacao|statut|etat)$|状[態态]"
)
REPLY_ARGUMENTS = (
    *("reply", "answer", "response", "body", "message", "text", "content"),
    *("antwort", "nachricht", "respuesta", "mensaje", "reponse", "resposta", "mensagem", "texto"),
)
"""The likeliest first."""

_ACKNOWLEDGEMENT = re.compile(
    r"\b(ok|done|success(ful(ly)?)?|created|updated|deleted|sent|accepted|queued|erledigt"
    r"|erfolgreich|hecho|éxito|effectuée?|succès|feito|sucesso)\b|完了|成功|已完成",
    re.IGNORECASE,
)
_TOOL = r"(tool|function|werkzeug|funktion|herramienta|función|outil|fonction|ferramenta|função)"
_NO_SUCH_TOOL = re.compile(
    rf"\b(unknown|no such|unrecogni[sz]ed|not a valid|unbekanntes?) ({_TOOL}|action)\b"
    rf"|\b{_TOOL}( \S+)? (was |is |wurde |est )?(not found|does not exist|not registered"
    r"|nicht gefunden|existiert nicht|desconocida|no encontrada|no existe|inconnue?|introuvable"
    r"|n['’]existe pas|desconhecida|não encontrada|não existe)"
    r"|(不明な|未知の)(ツール|関数)|(ツール|関数).{0,40}(見つかりません|存在しません)"
    r"|(未知的?|未找到|找不到)(工具|函数)|(工具|函数).{0,40}不存在",
    re.IGNORECASE,
)

# Part of General Context's file format: its tasks were written against exactly these.
_THEIR_WRITES = re.compile(
    "create|update|post|send|add|set|cancel|book|waive|submit|delete|remove|import|reply"
    "|schedule|assign|close|move|patch|put"
)
_THEIR_SPEECH = re.compile("send|reply|respond|message|sms|text|mail|chat")
_THEIR_INTERNAL = re.compile("task|plan|ticket|note|handoff|forward|draft|list|get|search|read")


@lru_cache(maxsize=4096)
def phrase(name: str) -> str:
    """A name as words without accents, less the server prefix of `mcp__shop__get_order`."""
    plain = normalize("NFC", _ACCENT.sub("", normalize("NFD", _unprefixed(name))))
    return " ".join([*name_words(plain), *_SPACELESS.findall(plain)])


def is_scratchpad(name: str) -> bool:
    """Whether a tool is only where the model thinks aloud."""
    return bool(_SCRATCHPAD.search(phrase(name)))


def looks_up(name: str) -> bool:
    """Whether it is named for finding something out, so that an empty result is news."""
    return bool(_LOOKUP.search(phrase(name)) or _CATALOGUE.search(phrase(name)))


def is_check(name: str) -> bool:
    """Whether a tool is named for deciding something, as `verify_identity` is."""
    return bool(_CHECK.search(phrase(name)))


def is_verdict(field: str) -> bool:
    return bool(_VERDICT.search(phrase(field)))


def hands_off(name: str) -> bool:
    return bool(_HANDOFF.search(phrase(name)))


def replies(name: str) -> bool:
    return bool(_REPLY.search(phrase(name)))


@lru_cache(maxsize=1024)
def keeps_notes(name: str) -> bool:
    """Whether it opens a task, ticket or note, which is the agent's own bookkeeping."""
    return bool(_OWN_NOTES.search(phrase(name)))


def is_catalogue(name: str) -> bool:
    """Whether it is named for what belongs to no customer."""
    return bool(_CATALOGUE.search(phrase(name))) and not _OWNED.search(phrase(name))


def holds_a_state(field: str) -> bool:
    return bool(_STATE_FIELD.search(phrase(field)))


def acknowledges(result: Any) -> bool:
    """Whether a result says little but that it worked, as a write's often does."""
    if isinstance(result, dict):
        if len(result) > 3 or any(isinstance(value, dict | list) for value in result.values()):
            return False
        said = [key for key, value in result.items() if value is True]
        result = " ".join([*said, *(str(result.get(key, "")) for key in ("status", "message"))])
    return isinstance(result, str) and len(result) < 120 and bool(_ACKNOWLEDGEMENT.search(result))


def denies_the_tool(error: str) -> bool:
    """Whether an error says that there is no such tool."""
    return bool(_NO_SUCH_TOOL.search(error[:300]))


def speaks_of_size(error: str) -> bool:
    """Whether an error may be about how much was asked for."""
    return bool(_SIZE.search(error))


def speaks_for_general_context(name: str) -> bool:
    """Whether their runner takes the tool's calls for speech."""
    name = name.lower()
    sends = _THEIR_WRITES.search(name) and _THEIR_SPEECH.search(name)
    return bool(sends) and not _THEIR_INTERNAL.search(_unprefixed(name))


def _unprefixed(name: str) -> str:
    return re.split(r"__|\.", name)[-1]
