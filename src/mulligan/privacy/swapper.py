"""Putting stand-ins in the place of personal values, in text and in regular expressions."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

from mulligan.privacy.personal import births, names, numbers
from mulligan.privacy.personal.addresses import Mention, spaced_parts
from mulligan.privacy.personal.fields import ADDRESS_KINDS
from mulligan.privacy.personal.letters import (
    ALNUM,
    HAS_UNSPACED,
    IN_WORD,
    Span,
    any_of,
    plain,
    word_spans,
)
from mulligan.privacy.personal.unspaced_names import UnspacedNames
from mulligan.privacy.personal.values import PersonalValues
from mulligan.privacy.sensitive import digits, narrowed, normal_form
from mulligan.privacy.stand_ins import StandIns

Edit = tuple[Span, str]

_LONGEST_FIRST_NAME = 20
_SYNTAX = "\0"
_PATTERN_PART = re.compile(
    r"(?P<space>(?:\\s|\\W|\\? |\[(?:\\?[ _.-]|\\s)+\])[*+?]?)|\\(?P<escaped>[^A-Za-z0-9])"
    r"|\[(?P<cased>[A-Z])(?i:(?P=cased))\]"
    r"|(?P<syntax>\\N\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{[\d,]*\}"
    r"|\(\?(?:P<\w+>|P=\w+|<[=!]|[=!>]|[a-z-]*[:)])|[()|^$*+?])|.",
    re.DOTALL,
)
_ABOUT_HOME = re.compile(
    r"add?ress|\b(city|zip|post ?code|liv(e|es|ing)|moved|home|based|resid\w+|suite|apt|anschrift"
    r"|wohn\w+|umgezogen|direcci[oó]n|domicil\w+|viv[eo]|habite\w*|endere[cç]o|mor(o|a|ada))\b"
    "|住所|自宅|住んで|在住|届け先|地址|住在|家在",
    re.I,
)
_ABOUT_A_CARD = re.compile(
    r"card|visa|amex|\bend|last|digits|[*•x]{2}|karte|konto|iban|tarjeta|cart[eã]|termina|final"
    "|カード|末尾|[4四]桁|卡|尾[号號]|四位",
    re.I,
)
_NUMBER = re.compile(
    rf"(?<!{IN_WORD})(?<![$€£.-])\+?\(?\d(?:[ ().-]{{0,2}}\d){{6,18}}(?!{IN_WORD})"
)
_NAME_LABEL = re.compile(r"""name(?: is |["'*\\]*[:=][ "'*\\]*)\Z""", re.I)
_DIGITS = re.compile(r"[_.]?\d")
_FOUR = re.compile(
    rf"(?<![\d$€£_/])(?<!\d[-.,])(?<![a-wyzA-WYZ])\d{{4}}(?!{IN_WORD}|[-.,/]\d|[年円元])"
)
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"})


class Cues:
    """All in some texts that a swapper could take for a personal value, whichever values it knows.

    Each of `Swapper._edits` has its cue here.
    """

    def __init__(self, texts: Sequence[tuple[str, str]]) -> None:
        """Each text comes with the kind of its field."""
        texts = [(narrowed(text), kind) for text, kind in texts]
        self.text = "\0".join(text for text, _ in texts)
        self.certain = False
        """There is something that goes by its shape or its field alone."""
        self.values: set[object] = {*spaced_parts(self.text)}
        for text, kind in texts:
            spans = _contact_spans(text)
            self.certain |= kind in ADDRESS_KINDS or any(shape == "email" for shape, _ in spans)
            for real in (text[slice(*span)] for _, span in spans):
                self.values |= {digits(real), normal_form("phone", real)}
            self.values.update((day for day, _ in births.dates(text)), _FOUR.findall(text))
            for word in (text[slice(*span)].lower() for span in word_spans(text)):
                self.values.update(word[at:] for at in range(min(len(word), _LONGEST_FIRST_NAME)))
                self.values.add(word.removesuffix("s"))


class Swapper:
    def __init__(self, values: PersonalValues, key: bytes, *, towns_are_destinations: bool) -> None:
        found = self._found = values.found
        self._births = values.births
        self._book = values.address_book()
        self._names_by_spelling = _spellings(found["name"])
        self._unspaced_names = UnspacedNames(found["name"])
        characters = HAS_UNSPACED.findall("".join([*found["name"], *self._book.words]))
        taken = chain(values.seen, map(str, values.births), characters, *found.values())
        self._new = StandIns(key, taken)
        self._towns_are_destinations = towns_are_destinations
        self._things = set(map(plain, found["thing"]))
        things = {word for thing in found["thing"] for word in thing.split()}
        self._doubtful = names.ALSO_WORDS | values.vocabulary | things
        # "Ending in 1486" may be the end of an id, which stays as it is.
        ends = {number[-4:] for number in values.seen - found["card"] if len(number) > 4}
        ends -= {number[-4:] for number in map(numbers.compact, found["id"]) if len(number) >= 8}
        self._fours = found["four"] | (found["ending"] - ends)
        self._id = re.compile(
            rf"(?<!{ALNUM})(?<![$€£])(?<!\d[.,])(?:{any_of(map(numbers.id_pattern, found['id']))})"
            rf"(?!{ALNUM}|[.,]\d\d?\b|[\w.]*@)",
            re.I,
        )
        postcodes = (_postcode_pattern(code) for code in found["postcode"])
        self._postcode = re.compile(
            rf"(?<!{IN_WORD})(?<![$€£¥#])(?<!\d[.,])(?:{any_of(postcodes)})"
            rf"(?!{IN_WORD}|\.\d|[円元])",
            re.I,
        )
        fractions = (re.escape(each.lstrip("-")) for each in found["coordinate"])
        self._coordinate = re.compile(rf"(?<![\d.])(?:{any_of(fractions)})(?!\d)")
        self._cued = {*self._names_by_spelling, *self._book.words, *self._births}
        self._cued |= found["card"] | found["phone"] | self._fours
        self._searched = [self._id, self._postcode, self._coordinate]
        self._searched += [self._unspaced_names.pattern, *self._book.patterns]
        self._done: dict[tuple[str, str], str] = {}
        for name in sorted(set(self._names_by_spelling.values())):
            self._new.name(name)

    def may_change(self, cues: Cues) -> bool:
        """False only if `text` would hand back each of those texts as it is."""
        if cues.certain or not self._cued.isdisjoint(cues.values):
            return True
        return any(pattern.search(cues.text) for pattern in self._searched)

    def text(self, text: str, kind: str) -> str:
        """`text`, which a field of this `kind` holds, with its stand-ins."""
        if (text, kind) not in self._done:
            self._done[text, kind] = _applied(text, self._edits(text, kind))
        return self._done[text, kind]

    def pattern(self, pattern: str, kind: str) -> str:
        """A pattern that matches the stand-ins where `pattern` matched the real values."""
        parts = list(_PATTERN_PART.finditer(pattern))
        edits = self._edits("".join(map(_as_matched, parts)), kind or "pattern")
        placed = [((parts[a].start(), parts[b - 1].end()), re.escape(new)) for (a, b), new in edits]
        return _applied(pattern, placed)

    def _edits(self, text: str, kind: str) -> list[Edit]:
        """Where two overlap, the earlier kind wins: an email over the name inside it."""
        kept: list[Edit] = []
        used: set[int] = set()
        text = narrowed(text)
        edits = chain(
            self._contacts(text),
            self._dates(text),
            self._postcodes(text),
            self._addresses(text, kind),
            self._last_fours(text, kind),
            self._names(text, kind),
        )
        for span, new in chain(self._ids(text), edits if kind != "number" else ()):
            if used.isdisjoint(range(*span)):
                used.update(range(*span))
                kept.append((span, new))
        return kept

    def _ids(self, text: str) -> Iterator[Edit]:
        for match in self._id.finditer(text):
            new = self._new.id_number(numbers.compact(match[0]))
            yield match.span(), _laid_out(_in_case_of(new, match[0]), match[0], letters=True)
        for match in self._coordinate.finditer(text):
            degrees, fraction = match[0].split(".")
            yield match.span(), f"{degrees}.{self._new.code('coordinate', fraction)[::-1]}"

    def _contacts(self, text: str) -> Iterator[Edit]:
        for kind, span in _contact_spans(text):
            real = text[slice(*span)]
            if kind == "email":
                yield span, self._email(real)
            elif digits(real) in self._found["card"]:
                yield span, _laid_out(self._new.card(digits(real)), real)
            elif (national := normal_form("phone", real)) in self._found["phone"]:
                new = self._new.phone(national)
                north_american = digits(real) in (national, f"1{national}") and len(national) == 10
                whole = digits(real)[:-10] + new
                yield span, _laid_out(whole, real) if north_american else f"+1{new}"

    def _email(self, real: str) -> str:
        address = normal_form("email", real)
        local, _, domain = address.rpartition("@")
        if domain == "redacted.example" or local in names.NOT_NAMES:
            return real  # Already a stand-in, or a company's mailbox.
        local = re.sub(r"[^\W\d_]+", lambda word: self._name(word[0]), local)
        local = re.sub(r"\d+", lambda number: self._new.code("mailbox", number[0]), local)
        new = self._new.mailbox(address, local)
        new = new.replace("@", "%40") if "%40" in real else new
        return _cased(new, real) if not real[0].isupper() or real.isupper() else new.capitalize()

    def _dates(self, text: str) -> Iterator[Edit]:
        for day, places in births.dates(text) if self._births else ():
            if day in self._births:
                yield from births.written_like(self._new.birth(day), text, places)

    def _postcodes(self, text: str) -> Iterator[Edit]:
        for match in self._postcode.finditer(text):
            real = numbers.compact(match[0])
            # ZIP+4 begins with the ZIP code.
            pieces = [real[:5], real[5:]] if re.fullmatch(r"\d{9}", real) else [real]
            new = "".join(self._new.code("postcode", piece) for piece in pieces)
            yield match.span(), _laid_out(_in_case_of(new, match[0]), match[0], letters=True)

    def _addresses(self, text: str, kind: str) -> Iterator[Edit]:
        if kind in ADDRESS_KINDS:
            spans = [part.span for part in self._book.known_parts(text)]
        else:
            mentions = self._book.mentions(text)
            spans = [at for it in mentions if self._is_home(it, text, kind) for at in it.spans]
        for start, end in spans:
            real = text[start:end]
            if real.isdecimal():
                new = self._new.code("house", real)
            elif real.lower() in self._names_by_spelling:
                new = self._name(real.lower())
            else:
                new = self._new.place(plain(real))
            yield (start, end), _cased(new, real)

    def _is_home(self, mention: Mention, text: str, kind: str) -> bool:
        """Alone, a town may be a destination, and a street's name an everyday word."""
        if mention.reads_as == "address":
            return True
        if kind in ("thing", "name", "key"):
            return False
        start, end = mention.spans[0][0], mention.spans[-1][1]
        real, near = text[start:end], text[max(0, start - 50) : end + 30]
        is_word = real.lower() in self._doubtful
        if mention.reads_as == "street":
            return not is_word and not real.islower() and bool(_ABOUT_HOME.search(near))
        if (
            _ABOUT_HOME.search(near)
            or self._postcode.search(near)
            or any(each.reads_as == "address" for each in self._book.mentions(near))
        ):
            return not (is_word and real.islower())
        return not (self._towns_are_destinations or is_word or mention.name in self._things)

    def _last_fours(self, text: str, kind: str) -> Iterator[Edit]:
        for match in _FOUR.finditer(text):
            if match[0] in self._fours and (
                kind in ("four", "card", "pattern") or _ABOUT_A_CARD.search(_around(text, match))
            ):
                yield match.span(), self._new.code("four", match[0])

    def _name(self, word: str) -> str:
        return self._new.name(self._names_by_spelling.get(word, word))

    def _names(self, text: str, kind: str) -> Iterator[Edit]:
        for start, end in self._unspaced_names.spans(text, is_name=kind in ("name", "person")):
            if kind != "thing" and (kind != "key" or end - start > 1):
                yield (start, end), self._new.name(text[start:end])
        known = self._names_by_spelling
        spans = []
        for start, end in word_spans(text) if known else ():
            word = text[start:end].lower()
            if word in known:
                spans.append((start, end))
            elif word in self._doubtful:
                continue
            elif new := self._run_together(word, bool(_DIGITS.match(text, end))):
                yield (start, end), _cased(new, text[start:end])
            elif self._is_genitive(text[start:end]):
                spans.append((start, end - 1))
        for index, (start, end) in enumerate(spans):
            near = spans[max(0, index - 1) : index + 2]
            paired = any(_one_name(text, *pair) for pair in pairwise(near))
            if paired or self._reads_as_name(text, start, end, kind):
                yield (start, end), _cased(self._name(text[start:end].lower()), text[start:end])

    def _is_genitive(self, word: str) -> bool:
        """German writes "Annas Paket"."""
        name = word.lower().removesuffix("s")
        is_name = name in self._names_by_spelling and name not in self._doubtful
        return is_name and len(name) > 3 and word.istitle()

    def _run_together(self, word: str, in_identifier: bool) -> str:
        """The stand-in for `miali`, or for the `mnguyen` of `mnguyen42`."""
        known = self._names_by_spelling
        for at in range(1, min(len(word), _LONGEST_FIRST_NAME)):
            first, last = word[:at], word[at:]
            if last in known and first in known and len(word) > 4:
                return self._name(first) + self._name(last)
            if at == 1 and last in known and len(last) > 3 and in_identifier:
                return first + self._name(last)
        return ""

    def _reads_as_name(self, text: str, start: int, end: int, kind: str) -> bool:
        real, before, after = text[start:end], text[max(0, start - 40) : start], text[end : end + 9]
        word = real.lower()
        if kind in ("name", "person") or _NAME_LABEL.search(before):
            return True
        is_field_name = kind == "key" and text.replace("_", "").isalpha() and real.islower()
        if kind == "thing" or is_field_name:
            return False
        is_code = len(word) <= 3 and bool(
            real.isupper() or before[-1:].isdigit() or re.match(r"-[a-z]{2}|\d+[A-Za-z]", after)
        )
        if word not in self._doubtful and not is_code:
            return True
        if re.match(r"[_.]\d{2}", after) and not before[-1:].isalnum() and not is_code:
            return True
        if not real.istitle() or is_code or re.match(r",? (\d|I\b|you\b|we\b)", after):
            return False
        if names.BEFORE_A_NAME.search(before) or HAS_UNSPACED.match(after):
            return True
        mid_sentence = kind == "pattern" or bool(re.search(r"[a-zß-ÿ,] $", before))
        return mid_sentence and word not in births.MONTHS and word not in self._found["thing"]


def _contact_spans(text: str) -> list[tuple[str, Span]]:
    return [
        *numbers.contacts(text),
        *(("number", match.span()) for match in _NUMBER.finditer(text)),
    ]


def _one_name(text: str, first: Span, second: Span) -> bool:
    """Whether two names make one, as in "Will Kim" and `will_kim`, but not in "will Kim come"."""
    gap = text[first[1] : second[0]]
    if gap == " " and text[first[0]].islower() and text[second[0]].isupper():
        return False
    return bool(re.fullmatch(r"[ _.+'’-]?|%20| [A-Z]\.? ", gap))


def _spellings(known: Iterable[str]) -> dict[str, str]:
    """Each name by the ways to type it: Müller, Mueller and Muller are one."""
    spellings = {name: name for name in known}
    for name in sorted(
        name for name in spellings if not (name.isascii() or HAS_UNSPACED.match(name))
    ):
        composed = unicodedata.normalize("NFC", name)
        others = {composed, unicodedata.normalize("NFD", name)}
        if len(composed) > 3:
            others |= {plain(name), composed.translate(_UMLAUTS)}
        spellings |= dict.fromkeys(others, composed)
    return spellings


def _postcode_pattern(code: str) -> str:
    if re.fullmatch(r"\d{5}-\d{4}", code):
        return f"{code[:5]}(?:{code[5:]})?"
    if re.fullmatch(r"\d{7,8}", code):  # Japan's and Brazil's, without their hyphens.
        return "-?".join(code)
    return r"[\s_+-]?".join(map(re.escape, re.split(r"[\s-]+", code)))


def _around(text: str, match: re.Match[str]) -> str:
    return text[max(0, match.start() - 50) : match.end() + 30]


def _cased(new: str, real: str) -> str:
    return new.upper() if real.isupper() else new if real.islower() else new.title()


def _in_case_of(new: str, real: str) -> str:
    return new if real.islower() else new.upper()


def _laid_out(new: str, real: str, letters: bool = False) -> str:
    """`new` with the spaces and punctuation of `real`."""
    rest = iter(new)
    laid = [next(rest, "") if c.isdigit() or (letters and c.isalpha()) else c for c in real]
    return "".join([*laid, *rest])


def _as_matched(part: re.Match[str]) -> str:
    """One character for one part of a pattern: the one it matches, if it is a literal."""
    if part["space"] or part["syntax"]:
        return " " if part["space"] else _SYNTAX
    return part["escaped"] or part["cased"] or part[0]


def _applied(text: str, edits: list[Edit]) -> str:
    parts, done = [], 0
    for (start, end), new in sorted(edits):
        parts += [text[done:start], new]
        done = end
    return "".join([*parts, text[done:]])
