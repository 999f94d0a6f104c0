"""Taking addresses apart, and finding their parts again in any text.

An address is its words and numbers, less those that every address has. No layout is assumed.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from mulligan.privacy.personal import address_shapes as shapes
from mulligan.privacy.personal.letters import (
    ALNUM,
    HAS_UNSPACED,
    LETTER,
    NOT_AN_ESCAPE,
    UNSPACED,
    WORD,
    Span,
    any_of,
    plain,
    words,
)

_TYPES = "|".join(
    [shapes.ENGLISH_TYPES, shapes.GERMAN_TYPES, shapes.IBERIAN_TYPES, shapes.FRENCH_TYPES]
)
_LINKS = words(
    "the of and at on upon in am an im auf der den dem zum zur de del des du la las los le les el "
    "da das do dos au aux sur en em y e a d l"
)
_GENERIC = _LINKS | words(
    f"""{shapes.UNIT_TYPES.replace("|", " ")} unit flat floor fl room building block box po no nr
    th nd north south east west postfach og eg etage stock piso planta puerta izq izquierda dcha
    derecha bajo col colonia depto cp apartado ap bloco sala casa andar esq dto cep caixa
    postal bis ter batiment bat cedex lieu dit chez numero"""
)
_REGIONS = re.compile(
    "alabama|alaska|arizona|arkansas|california|colorado|connecticut|delaware|florida|georgia"
    "|hawaii|idaho|illinois|indiana|iowa|kansas|kentucky|louisiana|maine|maryland|massachusetts"
    "|michigan|minnesota|mississippi|missouri|montana|nebraska|nevada|ohio|oklahoma|oregon|texas"
    "|new (?:hampshire|jersey|mexico|york)|(?:north|south) (?:carolina|dakota)|pennsylvania|utah"
    "|rhode island|tennessee|vermont|(?:west )?virginia|washington|wisconsin|wyoming"
)
_COUNTRIES = re.compile(
    "usa|united (?:states|kingdom)(?: of america)?|england|scotland|wales|ireland|canada|australia"
    "|germany|deutschland|austria|osterreich|switzerland|schweiz|suisse|spain|espana|mexico"
    "|argentina|colombia|chile|peru|france|belgique|belgium|portugal|bra[sz]il|japan|china|日本|中国"
)
_SUFFIX = (
    "丁目|番地|号室|自治区|街道|大道|胡同|小区|公寓|大厦|マンション|ビル"
    "|(?<=東京)都|(?<=北海)道|(?<=京都|大阪)府|[県省市区區郡町村县縣镇鎮路街段巷弄番号號]"
)
_COUNTER = "丁目|番地?|号室|号楼|单元|[号號栋棟幢室楼樓层層座弄巷段階の]"
_UNSPACED_PART = re.compile(
    rf"(?<=[\dA-Z])(?:{_COUNTER})|(?P<stem>[{UNSPACED}]+?)(?:(?P<suffix>{_SUFFIX})|(?![{UNSPACED}]))"
)
_SPACED_PART = (
    rf"\d+|{NOT_AN_ESCAPE}(?:{LETTER}{{3,30}}?(?=(?i:{shapes.GERMAN_TYPES})(?!{LETTER}))|{WORD})"
)
_SPACED = re.compile(_SPACED_PART)
_TYPE = re.compile(_TYPES, re.I)
_TYPE_AFTER = re.compile(rf"[\s+_-]*(?:{_TYPES})(?!{LETTER})", re.I)
_TYPE_BEFORE = re.compile(
    rf"(?<!{LETTER})(?:(?:{shapes.IBERIAN_TYPES}|{shapes.FRENCH_TYPES})\.? |c/ ?)"
    rf"(?:(?:{any_of(_LINKS)})[ '’]){{0,2}}\Z",
    re.I,
)
_POSTCODE = re.compile(rf"(?<!{ALNUM})(?<!\d-){shapes.POSTCODE}(?!-\d)")
_HOUSE_LABEL = r"(?:house number|hausn(?:umme)?r|n[úu]mero|numéro|n[º°])(?: is| ist| es| é)?\W{0,3}"
_NO_ADDRESS = re.compile(
    r"\w+://\S+|[\d.:]{7,}(?:/\d+)?|[\w-]*\d[\w-]{15,}|\w+_\w+|\d{4}-\d\d-\d\d\S*", re.A
)


class _Part(NamedTuple):
    span: Span
    key: str


class Mention(NamedTuple):
    """Parts of an address that stand together in a text."""

    spans: list[Span]
    name: str
    reads_as: Literal["address", "street", "town"]
    """A street's or a town's name alone may mean something else."""


def is_address(text: str) -> bool:
    """A field named so may hold a host, a wallet or the id of an address."""
    return not _NO_ADDRESS.fullmatch(text)


def postcodes(address: str) -> list[str]:
    return _POSTCODE.findall(address)


def spaced_parts(text: str) -> set[str]:
    return set(map(plain, _SPACED.findall(text)))


@dataclass
class _Known:
    parts: set[str] = field(default_factory=set)
    neighbours: set[tuple[str, str]] = field(default_factory=set)
    streets: set[str] = field(default_factory=set)
    towns: set[str] = field(default_factory=set)
    unnamed: set[str] = field(default_factory=set)
    """Patterns for lines such as "Suite 12", which have no word of their own."""


class AddressBook:
    def __init__(self, addresses: Iterable[str], house_numbers: Iterable[str] = ()) -> None:
        known = self._known = _Known()
        for address in addresses:
            for name, values in vars(_taken_apart(address)).items():
                getattr(known, name).update(values)
        self._house_numbers = set(house_numbers)
        known.unnamed.update(f"{_HOUSE_LABEL}{number}" for number in self._house_numbers)
        self.parts = known.parts | self._house_numbers
        self.streets = known.streets
        self.words = {part for part in known.parts if not part.isdecimal()}
        unspaced = any_of(part for part in self.words if HAS_UNSPACED.match(part))
        self._part = re.compile(f"{unspaced}|{_SPACED_PART}")
        self._unnamed = re.compile(
            rf"(?<!{ALNUM})(?<!\d-)(?:{any_of(known.unnamed)})(?!\d|-\d)", re.I
        )
        self.patterns = [self._unnamed, re.compile(unspaced)]
        """They find what `words` do not."""

    def known_parts(self, text: str) -> list[_Part]:
        found = (_Part(match.span(), plain(match[0])) for match in self._part.finditer(text))
        return [part for part in found if part.key in self.parts]

    def mentions(self, text: str) -> Iterator[Mention]:
        for match in self._unnamed.finditer(text):
            numbers = re.compile(r"\d+").finditer(text, *match.span())
            yield Mention([number.span() for number in numbers], "", "address")
        runs: list[list[_Part]] = []
        for part in self.known_parts(text) if self.words else ():
            if runs and self._follows(text, runs[-1][-1], part):
                runs[-1].append(part)
            else:
                runs.append([part])
        for run in runs:
            name = " ".join(part.key for part in run if not part.key.isdecimal())
            if name and (reading := self._reading(text, run, name)):
                yield Mention([part.span for part in run], name, reading)

    def _follows(self, text: str, first: _Part, second: _Part) -> bool:
        keys = {first.key, second.key}
        is_house = keys & self._house_numbers and any(
            not keys.isdisjoint(street.split()) for street in self.streets
        )
        if not is_house and (first.key, second.key) not in self._known.neighbours:
            return False
        gap = text[first.span[1] : second.span[0]]
        if second.key.isdecimal() and not _LINKS.isdisjoint(gap.split()[-1:]):
            return False  # "Gartenweg am 14. Januar"
        rest = re.sub(f"{_SUFFIX}|{_COUNTER}|[都道府]", "", _POSTCODE.sub("", gap[:40]))
        is_plain = all(map(_is_generic, re.findall(r"[^\W_]+", rest)))
        return len(gap) <= 40 and is_plain and not re.search("[。!?\0]", gap)

    def _reading(
        self, text: str, run: list[_Part], name: str
    ) -> Literal["address", "street", "town"] | None:
        start, end = run[0].span[0], run[-1].span[1]
        is_street, is_town = name in self.streets, name in self._known.towns
        if len(run) > 1 and (len(run) > len(name.split()) or not (is_street or is_town)):
            is_titled = not text[start:end].islower() or re.search(r"\d", text[start:end])
            return "address" if is_titled else None
        if is_street:
            before = text[max(0, start - 30) : start]
            has_type = _TYPE_AFTER.match(text, end) or _TYPE_BEFORE.search(before)
            if has_type or text.startswith(("路", "街", "大道"), end):
                return "address"
        if is_town or name + text[end : end + 1] in self._known.towns:
            return "town"
        return "street" if is_street else None


def _is_generic(word: str) -> bool:
    """Initials, codes such as TX, and the words for streets and flats."""
    if word.isdecimal() or HAS_UNSPACED.match(word):
        return False
    is_code = len(word) == 2 and word.isupper()
    return len(word) == 1 or is_code or plain(word) in _GENERIC or bool(_TYPE.fullmatch(word))


@lru_cache(maxsize=1024)
def _taken_apart(address: str) -> _Known:
    known, keys, after_street = _Known(), [], True
    for line in map(str.strip, re.split(r"[,;、\n()]| - ", _POSTCODE.sub(",", address))):
        # Right after the street, New York is the town.
        if _COUNTRIES.fullmatch(plain(line)) or (
            not after_street and _REGIONS.fullmatch(plain(line))
        ):
            continue
        parts = sorted([*_spaced(line, known, address.islower()), *_unspaced(line, known)])
        own = [part.key for part in parts]
        known.neighbours.update(pairwise(reversed(own)))
        keys += own
        every = _SPACED.findall(line)
        is_telling = len(own) > 2 or any(len(word) > 1 and word.isalpha() for word in every)
        if own and is_telling and all(map(str.isdecimal, own)):
            known.unnamed.add(r"[\W_]{0,3}".join(map(re.escape, every)))
        after_street = any(map(str.isdecimal, own)) if line else after_street
    known.parts.update(keys)
    known.neighbours.update(pairwise(keys))
    return known


def _spaced(line: str, known: _Known, is_lower_case: bool) -> Iterator[_Part]:
    """The line's own words and numbers. Those that run together name a street or a town."""
    found = [each for each in _SPACED.finditer(line) if plain(each[0]) not in _LINKS]
    has_street = False
    for is_name, group in groupby(found, lambda it: not (it[0].isdecimal() or _is_generic(it[0]))):
        run = list(group)
        yield from (_Part(it.span(), plain(it[0])) for it in run if is_name or it[0].isdecimal())
        if not is_name:
            continue
        start, end = run[0].start(), run[-1].end()
        name = " ".join(plain(each[0]) for each in run)
        has_type = _TYPE_AFTER.match(line, end) or _TYPE_BEFORE.search(line[:start])
        has_number = re.match(r"\.? ?\d", line[end:]) or re.fullmatch(r"\d{1,3}\w? ", line[:start])
        if (has_type or has_number) and not has_street:
            has_street = True
            known.streets.add(name)
        elif is_lower_case or not line[start:end].islower():  # Not "leave at the door".
            known.towns.add(name)
            if re.match(r"\w{5,} (?:am|an|im|de|upon|sur) ", line[start:end]):
                known.towns.add(name.split()[0])


def _unspaced(line: str, known: _Known) -> Iterator[_Part]:
    for match in _UNSPACED_PART.finditer(line):
        if stem := match["stem"]:
            suffix = (match["suffix"] or "")[:1]
            if len(stem) > 1:
                (known.streets if suffix in ("路", "街", "大") else known.towns).add(plain(stem))
            elif suffix and stem not in "一二三四五六七八九十":
                known.towns.add(stem + suffix)
            known.parts.add(stem)  # As it is written, which may be half-width.
            yield _Part(match.span("stem"), plain(stem))
