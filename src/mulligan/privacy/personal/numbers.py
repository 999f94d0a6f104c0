"""Numbers that identify a person: insurance, passport, national and tax ids, and bank accounts."""

import re
from collections.abc import Iterator

from mulligan.privacy import cues
from mulligan.privacy.personal.letters import ALNUM, IN_WORD, Span
from mulligan.privacy.sensitive import RECOGNISERS, Recogniser, digits

_NO = "(?:number|num|no|nr|id)"
_NUMERO = "(?:número|numéro|num|no|n[º°]?)\\.? (?:de l['’]?|d['’]|d[eoau] |del )?"
ID_LABEL = cues.any_label(
    rf"{cues.OWN}(?:ssn|nino|iban|bsb|itin|npi|dni|nie|nif|nss|rfc|curp|cuil|cuit|rut|clabe|cpf"
    "|cnpj|cnh|rg|nib|niss|nir|rib|kvnr|sort code|cédula|passports?|pass?aporte|passeport"
    f"|social security|national insurance|bank account"
    f"|driv(?:ing|er['’]?s?) licen[cs]e)(?: {_NO})?",
    f"(?:insurance|insurance policy|insurance member|nhs|medicare|medicaid|tax|taxpayer|national"
    f"|national identity|government|personal|identity|identity card|id card|vat) {_NO}",
    f"{cues.OWN}(?:policy|account|acct|routing|id|document) (?:number|num|no)",
    "(?:versicherten|versicherungs|versicherungsschein|policen|pass|ausweis|steuer|konto"
    "|identifikations|führerschein|sv) (?:nummer|nr)|steuer id(?: nr)?|personalausweis|reisepass",
    f"{_NUMERO}(?:póliza|apólice|police|seguro|assurance|assuré|afiliación|afiliado|utente"
    "|contribuinte|cuenta|conta|compte|fiscal|identidad|identidade|identité|documento|sécu)",
    "seguridad social|sécurité sociale|segurança social|carte vitale|cartão (?:de cidadão|do sus)",
    "cuenta (?:bancaria|corriente)|conta (?:bancária|corrente)|compte bancaire",
    "(?:documento|carte|carteira) (?:de |d['’]?)?identi(?:dade?|té)",
    "(?:保険証|保険者|保険|証券|旅券|パスポート|個人|口座|免許証|年金)の?(?:記号)?番号|マイナンバー",
    "(?:身份[证證]|身分證字?|护照|護照|[证證]件|社保卡?|医保卡?|健保卡|保[单單]|驾驶证|[税稅]"
    "|纳税人识别|(?:银行|銀行|收款)[账帐帳])[号號][码碼]?|身份[证證]|银行账户",
)
"""Without regard to case, in prose or in a field's name."""

_GROUP = r"(?:[A-Z\d]++|[a-z]{0,4}\d[a-z\d]*+)"
_AFTER_A_LABEL = re.compile(
    rf"(?i:{ID_LABEL})(?:(?<![A-Za-z])|(?![A-Za-z]))(?i:\.?(?:[ ](?:{cues.NUMBER}|n[º°])\.?)?"
    rf"(?:,?[ ]{cues.IS}|[ ]?{cues.IS_UNSPACED})?)[ :=#*、\"'\\]{{0,6}}"
    rf"((?:[A-Z]{{1,4}}[ -])?(?=[A-Za-z]{{0,6}}\d){_GROUP}"
    rf"(?:[./-]{_GROUP}|[ ](?=[A-Z]*\d){_GROUP}|[ ][A-Z]{{1,4}}(?=[ ]\d)"
    rf"|[ ][A-H](?![ ]?{ALNUM})|[ ][A-D](?=[ ])){{0,9}})(?!{ALNUM})"
)
_LABELLED = Recogniser("text", _AFTER_A_LABEL, label=cues.beginnings(ID_LABEL))
_BY_SHAPE = re.compile(
    rf"(?<!{ALNUM})(?<!\d[-.])(?:\d{{3}}-\d\d-\d{{4}}|\d{{3}}\.\d{{3}}\.\d{{3}}-\d\d"
    rf"|[1-8]\d{{5}}(?:19|20)\d\d[01]\d[0-3]\d{{4}}[\dX])(?!{ALNUM}|[-.]\d)"
)
"""A social security number of the United States, a Brazilian CPF and a Chinese resident's id."""
_IBAN = re.compile(rf"(?<!{ALNUM})[A-Z]{{2}}\d\d(?: ?[A-Z\d]{{4}}){{2,7}}(?: ?[A-Z\d]{{1,3}})?")
LAST_FOUR = re.compile(
    r"(?:\b(?:ending|ends)(?: in| with)?|last (?:four|4)(?: digits)?(?: are| is)?|[*•x]{4}"
    r"|\bende[tn]d? (?:auf|mit)|\bendung|\btermina(?:d[ao]|nt)? (?:en|em|par)|\bcom final"
    r"|(?:末尾|下4桁|下四桁|尾[号號]|[后後]四位)[はが是为為]?)"
    rf"[ :*#-]{{0,4}}(\d{{4}})(?!{IN_WORD})",
    re.I,
)
_SHORTEST = 5
"""A shorter number cannot be told from a price or a year."""


def contacts(text: str) -> Iterator[tuple[str, Span]]:
    """Where `text` has an email, a phone number or a card number."""
    for recogniser in RECOGNISERS:
        if recogniser.kind != "secret":
            yield from ((recogniser.kind, span) for span in recogniser.spans(text))


def ids_in(text: str) -> Iterator[str]:
    """The id numbers that a label, a shape or a checksum gives away."""
    if not re.search(r"\d(?:\D{0,2}\d){3}", text):
        return
    yield from (text[start:end] for start, end in _LABELLED.spans(text))
    yield from _BY_SHAPE.findall(text)
    yield from (iban for iban in _IBAN.findall(text) if is_iban(compact(iban)))


def is_id(text: str) -> bool:
    is_date = re.fullmatch(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}", text)
    fits = re.fullmatch(r"[A-Za-z\d][A-Za-z\d ./_-]{1,44}", text) and not is_date
    return bool(fits) and len(digits(text)) >= 4 and len(compact(text)) >= _SHORTEST


def compact(number: str) -> str:
    return re.sub(r"[\W_]", "", number).lower()


def id_pattern(number: str) -> str:
    """A long number is known however it is grouped. A short one would then match amounts."""
    if len(compact(number)) >= 8:
        return "[ ./_-]?".join(compact(number))
    return "[ /_-]?".join(re.split(r"[ /_-]+", number.lower())).replace(".", r"\.?")


def iban_check(number: str) -> str:
    """The two digits that follow its country."""
    moved = "".join(str(int(each, 36)) for each in f"{number[4:]}{number[:2]}00")
    return f"{98 - int(moved) % 97:02}"


def is_iban(number: str) -> bool:
    shaped = re.fullmatch(r"[a-z]{2}\d\d[a-z0-9]{11,30}", number)
    return bool(shaped) and iban_check(number) == number[2:4]
