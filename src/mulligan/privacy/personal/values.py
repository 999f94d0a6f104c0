"""Finding the personal values that a task holds."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from mulligan.privacy import cues
from mulligan.privacy.personal import addresses, births, names, numbers, unspaced_names
from mulligan.privacy.personal.address_shapes import LABELLED_POSTCODE, RECIPIENT, addresses_in
from mulligan.privacy.personal.fields import named_kind
from mulligan.privacy.personal.letters import HAS_UNSPACED, WORD, plain, word_spans
from mulligan.privacy.sensitive import digits, narrowed, normal_form

_EMPTY = re.compile(
    r"n/a|none|null|unknown|same as .*|同上|なし|不明|未設定|未登録|无|未知|暂无", re.I
)
_LABELLED_LINE = re.compile(r"^[ *•-]*([^\W\d][\w ]{1,30})\**:\** *([^\n:|。]{2,120})$", re.M)
_A_SENTENCE = re.compile(r"\b[a-z]{3,} [a-z]{2,} [a-z]|\. [A-Z]\w+ [a-z]|[$€£]|です|ください")
_CONTACT_LABEL = re.compile(rf"(?:{cues.PHONE}|e-?mail)[ .:]*$", re.I)
_LONGEST_ADDRESS = 2000
_SHAPES = {
    "four": r"\d{4}",
    "postcode": r"(?=.*\d)[\w -]{3,10}",
    "coordinate": r"-?\d{1,3}\.\d{3,}",
    "thing": r"(?![A-Z]{2,4}$).{2,40}",  # A code such as MIA is told from a name by its case.
}


class PersonalValues:
    """Shown every text of a task, it learns which values to replace."""

    def __init__(self, vocabulary: Iterable[str]) -> None:
        self.vocabulary = frozenset(vocabulary)
        """The words of the tools and the instructions."""
        self.found: dict[str, set[str]] = defaultdict(set)
        """Values by kind. All but addresses are in lower case."""
        self.births: set[date] = set()
        self.seen: set[str] = set()
        """Every word and number, none of which may serve as a stand-in."""
        self._pairs: set[tuple[str, str]] = set()
        self._read: set[tuple[str, str]] = set()

    def read(self, text: str, kind: str) -> str:
        """Learn from `text`, which a field of this `kind` holds, and hand it back."""
        if (text, kind) not in self._read:
            self._read.add((text, kind))
            narrow = narrowed(text)
            self.seen.update(re.findall(rf"{WORD}|\d+", narrow.lower()))
            self._from_field(narrow.strip(), kind)
            if kind != "key" and HAS_UNSPACED.search(narrow):
                self.found["spoken name"].update(unspaced_names.introduced(narrow))
            if len(text) > 5:
                self._from_numbers(narrow)
                self._from_speech(narrow, kind)
                self._from_addresses(narrow)
                self._from_labelled_lines(narrow)
        return text

    def include(self, other: "PersonalValues") -> None:
        """Learn what `other`, which has the same vocabulary, has read."""
        for kind, values in other.found.items():
            self.found[kind] |= values
        self.births |= other.births
        self.seen |= other.seen
        self._pairs |= other._pairs

    def complete_names(self) -> None:
        """Beside a known name, a capitalised word in mid-sentence is the rest of that name."""
        known, before = self.found["name"], -1
        pairs = [
            set(pair)
            for pair in self._pairs
            if not any(self._is_plain(word) or word in names.ALSO_WORDS for word in pair)
        ]
        while before < len(known):
            before = len(known)
            known.update(*(pair for pair in pairs if pair & known))
        # With no space to go by, a cue can take in the word before a name: 本日佐藤様.
        for name in sorted(self.found.pop("spoken name", ()), key=lambda name: (len(name), name)):
            if not any(name[at:] in known for at in range(1, len(name) - 1)) or name[:2] in known:
                known.update(unspaced_names.parts(name))

    def address_book(self) -> addresses.AddressBook:
        return addresses.AddressBook(self.found["address"], self.found["house"])

    def _from_field(self, text: str, kind: str) -> None:
        if not kind or not text or _EMPTY.fullmatch(text):
            return
        if kind in ("address", "house", "city"):
            self._address_field(text[:_LONGEST_ADDRESS])
        elif "@" in text:
            return
        elif kind == "name" or (kind == "person" and _is_a_name(text)):
            self._name(text, sure=kind == "name")
        elif kind in ("handle", "person"):
            if match := re.fullmatch(r"([^\W\d_]{2,})[_.]([^\W\d_]{2,})[_.-]?\d*", text):
                self._handle(match[1], match[2])
        elif kind == "birth":
            self.births.update(day for day, _ in list(births.dates(text))[:2])
        elif kind == "id":
            self._id(text)
        elif kind in ("phone", "card") and re.fullmatch(r"\+?[\d\s().-]{7,30}", text):
            self._number(kind, text)
        elif kind in _SHAPES and re.fullmatch(_SHAPES[kind], text := text.lstrip("〒")):
            self.found[kind].add(text.lower())

    def _address_field(self, text: str) -> None:
        for _, (start, end) in list(numbers.contacts(text)):
            before = _CONTACT_LABEL.sub(lambda label: "," * len(label[0]), text[:start])
            text = before + "," * (end - start) + text[end:]
        is_a_choice = text.islower() and self.vocabulary.issuperset(text.split())  # "billing"
        if re.fullmatch(r"\d{1,4} ?[A-Za-z]?", text):
            self.found["house"].add(digits(text))
        elif addresses.is_address(text) and not is_a_choice:
            self._address(text)
            for above, care_of in RECIPIENT.findall(text):
                self._name(above or care_of, sure=False)

    def _address(self, text: str) -> None:
        self.found["address"].add(text)
        self.found["postcode"].update(code.lower() for code in addresses.postcodes(text))

    def _id(self, text: str) -> None:
        if numbers.is_id(text):
            self.found["id"].add(text.lower())

    def _number(self, kind: str, text: str) -> None:
        self.found[kind].add(normal_form("phone" if kind == "phone" else "card", text))
        if kind == "card":
            self.found["four"].add(digits(text)[-4:])

    def _from_numbers(self, text: str) -> None:
        for kind, span in numbers.contacts(text):
            value = text[slice(*span)]
            if kind != "email":
                self._number(kind, value)
            elif match := re.match(r"([^\W\d_]{2,})[._]([^\W\d_]{2,})[._]?\d*[@+%]", value):
                self._handle(match[1], match[2])
        for number in numbers.ids_in(text):
            self._id(number)
        self.found["ending"].update(numbers.LAST_FOUR.findall(text))
        self.births.update(births.births_in(text))

    def _from_speech(self, text: str, kind: str) -> None:
        patterns = {"user": [names.SELF_INTRODUCED], "agent": [names.GREETED]}.get(kind, [])
        for pattern in [names.INTRODUCED, *patterns]:
            for match in pattern.finditer(text):
                self._name(match[match.lastindex or 0], sure=False)
        self._pairs.update(names.two_names(text))
        if kind == "user":
            for first, last in names.HANDLE.findall(text):
                self._handle(first, last)

    def _from_addresses(self, text: str) -> None:
        for address in addresses_in(text, self._is_plain):
            self._address(address)
        self.found["postcode"].update(code.lower() for code in LABELLED_POSTCODE.findall(text))

    def _from_labelled_lines(self, text: str) -> None:
        """A tool that answers in plain text writes its fields as "Address: …"."""
        for label, value in _LABELLED_LINE.findall(text) if ":" in text else ():
            kind, value = named_kind(label), value.strip()
            if kind in ("name", "person") and _is_a_name(value):
                self._name(value, sure=False)
            elif kind == "address" and re.search(r"\d", value) and not _A_SENTENCE.search(value):
                self._address_field(value)

    def _handle(self, first: str, last: str) -> None:
        """`mia_li_3668` spells a name, and `gift_card_3668` does not."""
        parts = {first.lower(), last.lower()}
        if parts.isdisjoint(names.NOT_NAMES) and not parts <= self.vocabulary:
            self._name(f"{first} {last}", sure=True)

    def _is_plain(self, word: str) -> bool:
        return word in names.NOT_NAMES or (word in self.vocabulary and word not in names.ALSO_WORDS)

    def _name(self, text: str, *, sure: bool) -> None:
        if len(text) <= 30 and (sure or not unspaced_names.is_role(text)):
            self.found["name"].update(unspaced_names.parts(text))
        text = names.without_title(text)
        written = [text[slice(*span)] for span in word_spans(text)]
        parts = [each.lower() for each in written if each not in names.PARTICLES or each == text]
        parts = [part for part in parts if len(plain(part)) > 1 or not plain(part).isascii()]
        if len(parts) > 8 or not parts or (not sure and self._is_plain(parts[0])):
            return
        parts = [part for part in parts if part not in names.NOT_NAMES]
        self.found["name"].update(part for part in parts if sure or not self._is_plain(part))


def _is_a_name(text: str) -> bool:
    return bool(unspaced_names.WHOLE_NAME.fullmatch(text)) or names.is_written_as_a_name(text)
