"""Which personal value a field holds, going by its name and its neighbours.

Names are matched in lower case, without accents, and with a space between their words.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from mulligan.core.tools.identifiers import is_identifier_field
from mulligan.privacy.personal.letters import plain
from mulligan.privacy.personal.numbers import ID_LABEL
from mulligan.privacy.sensitive import field_kind, field_words

_PEOPLE = (
    "user|customer|client|person|people|passenger|guest|patient|member|employee|contact|recipient"
    "|sender|owner|(card|policy|account)?holder|travell?er|attendee|author|buyer|payee|payer"
    "|beneficiary|driver|student|tenant|applicant|caller|requester|assignee|subscriber|spouse"
    "|manager|doctor|insured"
    r"|kunde|kundin|patientin|\w*inhaber(in)?|empfa?e?nger(in)?|absender|versicherter?|mieter(in)?"
    "|versicherungsnehmer(in)?|ansprechpartner(in)?|mitarbeiter(in)?|gast|passagier|ka?e?ufer|arzt"
    "|cliente|paciente|titular|destinatario|remit?ente|remetente|comprador|pasajero|passageiro"
    "|huesped|hospede|a?segurado|beneficiario|usuario|utente|inquilino|medico"
    "|titulaire|destinataire|expediteur|passager|voyageur|assuree?|acheteur|locataire|medecin"
)
_UNSPACED_PEOPLE = (
    "顧客|お客様|患者|会員|契約者|利用者|宿泊者|予約者|注文者|購入者|担当者|被保険者|受取人|名義人?"
    "|客[户戶]|用[户戶]|顾客|病人|会员|會員|乘客|旅客|[收寄]件人|收[货貨]人|联系人|聯絡人|持卡人"
    "|投保人|被保[险險]人"
)
_OF_A_PERSON = re.compile(rf"\b({_PEOPLE}|profile|billing|shipping)s?\b|{_UNSPACED_PEOPLE}")
_NAME = "name|nombre|nome|nom|名前"
_NAME_PART = r"\b(prenoms?|apellidos?|sobrenome|apelido)( \w+)?$"
_ADDRESS = (
    r"address(es)?|\baddr|adress?e[ns]?|anschrift(en)?|wohnsitz|\b(direccion(es)?|domicilio"
    "|domicile|enderecos?|morada)"
)
_STREET = "street( name)?|strasse|calle|rue|rua|logradouro"
_WHICH_ADDRESS = (
    r"( (de |del |do |da |du |d )?(text|string|lines?|full|formatted|raw|new|old|neu|alt|\d"
    "|complet[aoe]|postale?|actual|atual|actuelle|nueva|novo|fiscal|residencial|principale?|envio"
    f"|entrega|facturacion|cobranca|faturacao|livraison|facturation|{_PEOPLE}))*"
)
_FIELDS = {
    "handle": r"\b(user ?names?|benutzername|nombre de usuario|nom d utilisateur)$|用[户戶]名$",
    "other": r"\b(e ?mail|mail|ip|ipv \d|mac|web|wallet|memory|server|contract|url) ?"
    rf"({_ADDRESS})$|({_ADDRESS}) (de )?(e ?mail|mail|correo|ip|web|electronique|eletronico)$"
    "|(邮箱|邮件|郵件|ip ?)地址$",
    "name": r"\b((first|given|middle|last|family|sur|fore|nick|maiden|full|legal|preferred|[fl]"
    rf"|vor|nach|familien|geburts|kunden|patienten|{_PEOPLE}) ?(names?|namen)|name on \w+"
    rf"|({_NAME}) (de |del |do |da |du |des |der )?(complet[oe]?|famille|pila|naissance|{_PEOPLE})"
    rf"|(primer|primeiro|segundo|ultimo) ({_NAME})|name (kana|kanji)|furigana)$|{_NAME_PART}"
    rf"|(氏名|姓名|お名前|苗字|名字|宛名|[户戶]名|フリガナ|ふりがな|^[姓名]|^セイ|^メイ"
    rf"|({_UNSPACED_PEOPLE})名)( ?(カナ|かな|漢字))?$",
    "id": rf"({ID_LABEL})s?( (id|code|value))?$",
    "login": rf"\b(({_PEOPLE}|account) ?ids?|login|handle)$",
    "person": rf"\b({_PEOPLE})s?$|\bby$|({_UNSPACED_PEOPLE})$",
    "birth": r"\b(dob|birth ?(date|day)|date of birth|born|geburts(datum|tag)|geboren"
    "|nacimiento|nascimento|naissance)$|生年月日$|誕生日$|出生日期$|生日$",
    "four": r"\blast ?(four|4)( digits)?$|\bcard (ending|suffix)$",
    "postcode": r"\b(zip|(zip|post|postal) ?code|plz|postleitzahl|cep|cp|cod(e|igo) postal)$"
    "|(郵便番号|邮编|邮政编码|郵遞區號)$",
    "house": r"\b((house|street|building|door) (number|no)|apartment|apt|suite|hausnummer|hausnr"
    r"|(address|addr|street|line) ?[23]|adresszusatz|complemento)$"
    "|(番地|部屋番号|[门門]牌[号號]?)$",
    "address": rf"({_ADDRESS}){_WHICH_ADDRESS}$|\b((street|line) ?1|{_STREET}"
    r"|bairro|colonia|(ship|bill|deliver) to|residence)$"
    r"|(住所|所在地|届け先|送付先|配送先|建物名|地址|住址|街道) ?\d?$",
    "city": r"\b(city|town|locality|(wohn)?ort|stadt|ciudad|localidad|poblacion|municipio|ville"
    "|commune|cidade|localidade)$|(市区町村|城市)$",
    "coordinate": r"\b(lat|latitude|lng|lon|longitude)$",
    "thing": r"\b(colou?r|brand|material|status|type|category|origin|destination|state|country"
    "|farbe|typ|(bundes)?land|ziel|estado|tipo|pais|origen|origem|destino|cor|couleur|statut|pays"
    "|uf)$|^(国|国家|國家|状態|状态|目的地|出発地|出发地|行き先|颜色|色)$",
}
_SAME_KIND = {"login": "handle"}
_NAMES_ANYTHING = re.compile(f"{_NAME}|nombres|first|last|given|family")
_ABOUT_AN_ADDRESS = re.compile(
    r"\b(label|kind|tag|use|source|valid\w*|verif\w+|default|at|date|since|zone|timezone|notes?"
    r"|instructions?|comments?|message|error|result|reason|code|e ?mail|url|company|currency"
    r"|carrier|method|service|price|cost|fee|amount|total|count)$"
)
_A_STREET = re.compile(rf"\b({_STREET})$")
_A_DOOR = re.compile("number|no|nr|nummer|numero|unit|floor|flat|piso|puerta|andar|etage")
_A_PLACE_TO_GO = re.compile(
    r"\b(origin|destination|from|to|city|location|airport|station|place|von|nach|ziel|ort|stadt"
    r"|origen|origem|destino|ciudad|cidade|depart|arrivee|ville)\b|[出目][発发的]地|到着地|城市|都市"
)
ADDRESS_KINDS = frozenset({"address", "house", "city", "postcode"})


@lru_cache(maxsize=4096)
def _phrase(field: str) -> str:
    return plain(field_words(field))


@lru_cache(maxsize=4096)
def named_kind(field: str) -> str:
    """What a field of this name holds, wherever it stands."""
    phrase = _phrase(field)
    kind = next((kind for kind, shape in _FIELDS.items() if re.search(shape, phrase)), "")
    if kind != "id" and (contact := field_kind(field)) in ("phone", "card"):
        return str(contact)
    return _SAME_KIND.get(kind, kind)


def kind_of(field: str, record: Mapping[str, Any], holder: str, within: str = "") -> str:
    """What `field` holds. Its `record` is in the field or tool `holder`, of the kind `within`."""
    kind, phrase = named_kind(field), _phrase(field)
    if kind == "coordinate":
        return kind if within == "address" or "address" in map(named_kind, record) else ""
    if kind == "city" or _NAMES_ANYTHING.fullmatch(phrase):
        return _by_neighbours(kind, field, record, holder, within)
    if phrase in ("number", "no", "id", "account") and named_kind(f"{holder} {field}") == "id":
        return "id"
    if _A_DOOR.fullmatch(phrase) and (
        within == "address" or any(_A_STREET.search(_phrase(each)) for each in record)
    ):
        return "house"
    if kind or not within:
        return kind
    if within == "address":
        return "" if is_identifier_field(field) or _ABOUT_AN_ADDRESS.search(phrase) else within
    return within if phrase in ("value", "number", "nummer", "numero") else ""


def _by_neighbours(
    kind: str, field: str, record: Mapping[str, Any], holder: str, within: str
) -> str:
    others = [other for other in record if other != field]
    beside = set(map(named_kind, others))
    if kind == "city":
        in_address = beside & {"address", "postcode", "birth", "name"} or within == "address"
        about = f"{_phrase(holder)} {_phrase(field)}"
        is_home = re.search(f"{_ADDRESS}|wohnort", about) or _OF_A_PERSON.search(about)
        return "city" if in_address or is_home else "thing"
    is_personal = beside & {"birth", "phone", "id"} or any(
        re.search(f"e ?mail|correo|courriel|メール|邮箱|{_NAME_PART}", _phrase(each))
        for each in others
    )
    is_person = named_kind(holder) in ("person", "name") or _NAMES_ANYTHING.fullmatch(holder)
    return "name" if is_personal or is_person or within == "address" else ""


def is_a_place_to_go(argument: str) -> bool:
    return bool(_A_PLACE_TO_GO.search(_phrase(argument)))
