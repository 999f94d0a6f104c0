"""The usual shapes of a postal address in prose."""

import re
from collections.abc import Callable, Iterator

from mulligan.privacy.personal.letters import (
    ALNUM,
    CAPITALISED,
    HAN,
    HIRAGANA,
    IN_WORD,
    KATAKANA,
    LETTER,
)
from mulligan.privacy.personal.names import NAMES

ENGLISH_TYPES = (
    "street|st|avenue|ave|road|rd|drive|dr|lane|ln|boulevard|blvd|court|ct|way|place|pl|terrace"
    "|circle|parkway|pkwy|highway|hwy|square|close|crescent|trail|gardens|row|mews"
)
GERMAN_TYPES = "stra(?:ß|ss)e|str|weg|platz|allee|gasse|damm|ufer"
IBERIAN_TYPES = (
    "calle|avenida|avda|av|plaza|pza|paseo|camino|carrera|carretera|ronda|traves[ií]a|calzada"
    "|glorieta|carrer|rambla|rua|travessa|alameda|pra[cç]a|largo|estrada|rodovia"
)
FRENCH_TYPES = "rue|avenue|av|boulevard|bd|impasse|all[ée]e|chemin|place|quai|route|cours|passage"
UNIT_TYPES = "suite|ste|apt|apartment|apto|apartamento|appt|appartement|wohnung"
_VAGUE_UNITS = "unit|flat|ap|piso|planta|puerta|depto|bloco|sala|casa|andar|bâtiment|bât|étage"

POSTCODE = (
    r"(?:\d{5}-\d{3,4}|\d{4}-\d{3}|\d{3}-\d{4}|\d{5,6}|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}"
    rf"|[A-Z]\d[A-Z] ?\d[A-Z]\d)(?!{ALNUM})"
)
LABELLED_POSTCODE = re.compile(
    r"(?:\b(?i:zip|(?:zip|post|postal) ?code|plz|postleitzahl|cep|c\.p|c[oó]d(?:e|igo) postal)\b"
    rf"[^\d\n.]{{0,25}}?|(?:〒|郵便番号|邮编|邮政编码|郵遞區號)[^\d\n。]{{0,4}})(\d{{7,8}}|{POSTCODE})"
)

_START = rf"(?<!{IN_WORD})"
_HOUSE = rf"\d{{1,5}}(?:[A-Za-z]|[-/]\d{{1,4}})?(?!{IN_WORD}|[.,:]\d)"
_LINK = "(?:(?:de|del|des|du|d[ao]s?|la|las|los|le|les|el|aux?|y|e) |[dl]['’])"
_WORD = rf"{CAPITALISED}(?:[-'’]{LETTER}+){{0,4}}+"
_TITLED = rf"(?:{_LINK}{{0,2}}(?:\d\d? (?:de )?)?{_WORD}(?:(?<! ....)\.)? ?){{1,5}}(?<![ .])"
_UNTITLED = rf"{_LINK}{{0,2}}[a-zß-ÿ-]{{3,}}+(?: {_LINK}{{0,2}}[a-zß-ÿ-]{{3,}}+)?"
_NO_STREET = (
    "(?!(?:Sitz|Park|Stell|Arbeits|Steh|Fenster|Gang|Lager|Speicher|Liege|Versand"
    "|Zahlungs|Rück|Hin|Liefer|Um|Lösungs)(?:platz|weg))"
)
_STREETS = [
    rf"{_START}(?<![$.:-])(?:(?i:flat|unit) \d{{1,4}}[A-Za-z]?, )?"
    rf"\d{{1,5}}[A-Za-z]? (?:(?:[A-Z][\w'’]*\.?|\d+(?:st|nd|rd|th)) ){{1,3}}?"
    rf"(?=[A-Z])(?i:{ENGLISH_TYPES})(?!{IN_WORD})",
    rf"\b(?i:p\.? ?o\.? box|postfach|apartado|caixa postal|boîte postale) {_HOUSE}",
    rf"{_START}(?<!-){_NO_STREET}(?:(?=[A-ZÄÖÜ])(?:{LETTER}|-){{3,40}}?(?i:{GERMAN_TYPES})"
    rf"|[a-zß-ÿ]{{3,30}}?(?:stra(?:ß|ss)e|str|gasse|allee)"
    rf"|(?!(?:Mein|Ihr|Uns|Dies|Ein|D|Od|Ab)er )"
    rf"[A-ZÄÖÜ]{LETTER}+er (?=[A-Z])(?i:{GERMAN_TYPES}|ring)"
    rf"|(?:Alte|Neue|Lange|Breite|Hohe|Große|Kleine) (?:Stra(?:ß|ss)e|Str|Gasse))\.? ?{_HOUSE}",
    rf"{_START}(?:(?:Am|An de[mr]|Im|In de[mnr]|Auf de[mr]|Zu[mr]|Unter den) (?:{_WORD} )?)?"
    rf"{_WORD} \d{{1,3}}[a-z]?(?=,? (?:[A-Z]{{1,2}}-)?\d{{5}} "
    r"(?!Euro|Stück|Punkte)[A-ZÄÖÜ][a-zß-ÿ])",
    rf"{_START}(?:(?i:{IBERIAN_TYPES})\.? |[Cc]/ ?|R\. )(?:{_TITLED}|\d{{1,3}}[A-Z]?(?= ?#))"
    rf",? (?:(?i:n[.º°o]{{0,2}}|n[úu]mero|#) ?)?{_HOUSE}",
    rf"{_START}(?i:calle|avenida|rua|travessa) {_UNTITLED},? {_HOUSE}(?! {LETTER})",
    rf"{_START}\d{{1,4}}(?: ?(?:bis|ter))?,? (?:(?i:{FRENCH_TYPES})\.? {_TITLED}"
    rf"|(?:rue|avenue|boulevard|impasse) {_UNTITLED}(?! {LETTER}{{2}}))",
]
_STREET = re.compile("|".join(_STREETS))
_UNIT = re.compile(rf"{_START}(?:{UNIT_TYPES})\.?[ #-]{{1,2}}\d{{1,5}}(?!\d)", re.I)
_REST = re.compile(
    rf"\.?(?:,?\s+(?:(?i:{UNIT_TYPES}|{_VAGUE_UNITS})\.? #?(?:\d+[A-Za-z]?|[A-Z])\b"
    rf"|\d\d?\.?[ºª°] ?(?:[A-Z]\b|(?i:izq|dcha|der|esq|dto|andar|piso)\w*\.?)?)){{0,3}}"
    rf"(?:(?:[,\s]+|, ?CP | in | en | à )(?:(?:[A-Z]{{1,2}}-)?{POSTCODE}|\d{{4}}(?= [A-Z]))"
    r"(?P<coded>))?"
)
_TOWN = re.compile(
    rf"(?:,\s*|\s+(?:in|en|em|à|-) |\s*\n\s*|(?<=\d) )(?P<town>(?>{NAMES})"
    rf"(?:(?: am | an der | im | de |-(?:sur|en|le|la)-){NAMES})?)(?!\**:)"
    rf"(?:(?:(?:(?:,| -)? |/){NAMES}){{0,3}}?,? (?:CEP )?{POSTCODE})?"
)
_BUILDINGS = "The|House|Cottage|Farm|Building|Tower|Hotel|Haus|Résidence|Edif[ií]cio|Casa|Villa"
RECIPIENT = re.compile(
    rf"^(?![^,\n]*\b(?i:{_BUILDINGS}|{ENGLISH_TYPES}|{IBERIAN_TYPES}"
    rf"|{FRENCH_TYPES}|\w*(?:{GERMAN_TYPES}))\b)"
    rf"(?=\S+ [^,\n])({NAMES})[,\n](?=[^,\n]*{LETTER})(?=[^,\n]*\d)"
    rf"|\b(?i:c/o|attn:?|z\. ?hd\.) ({NAMES})"
)
"""In an address, the name above its street."""

_JAPANESE_PLACE = f"(?:(?!から|まで)[{HAN}{KATAKANA}]|(?![はをにでへもが])[{HIRAGANA}])"
_PREFECTURE = f"(?:東京都|北海道|京都府|大阪府|(?:神奈川|和歌山|鹿児島|[{HAN}]{{2}})県)"
_BLOCK = (
    r"(?:\d{1,4}|[一二三四五六七八九十]{1,3})(?:丁目|番地?|-(?=\d))"
    r"(?:\d{1,4}(?:番地?|号|[-の](?=\d))?){0,3}"
)
_CHINESE_PLACE = (
    f"(?:成(?=都)|(?![是到在为為成至给給往址寄送住于於改的了从從我你您请請把去])[{HAN}])"
)
_DIVISIONS = f"(?:{_CHINESE_PLACE}{{2,4}}?(?:省|自治区|市|[区區]|[县縣]|[镇鎮]|街道))"
_DOORS = (
    rf"(?:{_CHINESE_PLACE}{{0,8}}?[A-Z]?\d{{0,4}}(?<=[A-Z\d])"
    r"(?:号楼|[号號栋棟幢室楼樓层層座弄巷]|单元)){1,6}(?:\d{3,4}(?!\d))?"
)
_UNSPACED = re.compile(
    rf"(?:(?<!\d)\d{{3}}-\d{{4}} ?)?(?:(?:{_PREFECTURE}|[{HAN}]{{1,4}}[市区郡])"
    rf"{_JAPANESE_PLACE}{{1,20}}?{_BLOCK}|{_PREFECTURE}[{HAN}{KATAKANA}]{{3,20}}+\d{{1,5}}+(?![{HAN}]))"
    rf"(?: ?[{HAN}{KATAKANA}]{{2,16}} ?\d{{3,4}}+(?:号室?|(?![{HAN}])))?"
    rf"|(?:{_DIVISIONS}{{0,4}}{_CHINESE_PLACE}{{2,6}}?(?<![线線])(?:路|街|大道|胡同)"
    rf"(?:[一二三四五六七\d]段)?(?= ?\d{{1,5}}[号號弄巷]) ?"
    rf"|{_DIVISIONS}{{1,4}}{_CHINESE_PLACE}{{2,6}}?(?:小区|花园|大厦|公寓|村|苑)){_DOORS}"
)
_UNSPACED_NEEDS = re.compile(r"丁目|番地|[\dA-Z][-番号號栋棟幢室楼樓座弄巷]|[都道府県].{3,20}\d")


def addresses_in(text: str, is_plain: Callable[[str], bool]) -> Iterator[str]:
    """Each with its flat, postcode and town, unless what stands for a town `is_plain`."""
    if not text.isascii() and _UNSPACED_NEEDS.search(text):
        yield from _UNSPACED.findall(text)
    if not re.search(r"\d", text):
        return
    for street in _STREET.finditer(text):
        rest = _REST.match(text, street.end())
        end = rest.end() if rest else street.end()
        town = _TOWN.match(text, end)
        if town and town[0][0] == " " and town[0][1].isupper() and not (rest and rest.lastgroup):
            town = None  # Only after a postcode is a space enough.
        if town and len(town["town"]) > 2 and not is_plain(town["town"].split()[0].lower()):
            end = town.end()
        yield text[street.start() : end]
    yield from _UNIT.findall(text)
