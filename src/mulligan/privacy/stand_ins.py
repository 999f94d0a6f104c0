"""Choosing realistic stand-ins under a secret key."""

import hmac
import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import date
from itertools import count
from string import ascii_lowercase

from mulligan.privacy.personal.letters import HAS_UNSPACED, words
from mulligan.privacy.personal.numbers import iban_check, is_iban
from mulligan.privacy.personal.unspaced_names import CHINESE_SURNAMES
from mulligan.privacy.sensitive import passes_luhn

# Each serves as a given or a family name, so a word's stand-in does not depend on its role.
_NAMES = sorted(
    words(
        """addison adler ainsley alden amari ansel arden arlo ashby aubrey avery bailey barrett
        beckett bellamy bennett blaine blair bowen brady brennan brody callan camden carlin carson
        cassidy colby conley connor corbin cormac dalton darby darcy delaney dempsey devlin donovan
        dorian easton elliot ellis emerson emery ennis everett fallon farrell finley fletcher flynn
        garrett gentry greer hadley halston harlan harlow hayden hollis idris imani irving jarvis
        jensen keaton keegan kellan kendall kieran kinsley landon langley larkin lawson leighton
        lennox linden lowell mackay maddox marlow mercer merritt milo monroe morgan nolan oakley
        orson palmer paxton payton perrin presley quincy quinn rafferty ramsey reese remy ridley
        riley rory rowan sawyer selby shea sinclair sloane soren spencer sullivan sutton tatum
        teagan thatcher tierney tobin vaughn warren weston whitney winslow wyatt yardley zeller"""
    )
)
_STARTS = sorted(
    words("alder ash bram brent carl dun elms fair glen hart kings lang mar nor red thorn")
)
_ENDS = sorted(words("bury by combe dale den field ford ham hurst ley more stead ton wick worth"))
# Characters that Japanese and both ways of writing Chinese share.
_SURNAME_CHARACTERS = "林江石田金白方安夏唐宋柳池梅古谷岳丘尹秦姜杜洪柏茅甘卓"
_NAME_CHARACTERS = (
    "山川井松竹永平秋春青明文清美玉英芳秀和仁志宏浩俊康泉沙雪月星航晴悠佳香桃森原野北西"
)
_PLACE_CHARACTERS = "青若朝桂梅松竹柏楠泉湖浜峰谷丘原森花月星雪光白金玉石清平安宁福寿春秋虹霞翠"
_KANA = "アイウエオカキクケコサシスセソタチツテトナニノハヒフホマミムメモヤユヨラリルレロワ"
_NUMERALS = "一二三四五六七八九"
_AREAS = (202, 206, 212, 213, 303, 305, 312, 404, 415, 503, 512, 602, 617, 702, 713, 808)


class StandIns:
    """One value gets one stand-in, which is no other's and is nowhere in the task already."""

    def __init__(self, key: bytes, seen: Iterable[str]) -> None:
        self._key = key
        self._taken = set(seen)
        self._given: dict[tuple[str, str], str] = {}

    def name(self, word: str) -> str:
        def make(number: int, attempt: int) -> str:
            return _NAMES[number % len(_NAMES)] if attempt < 8 else _compound(number, attempt - 8)

        if HAS_UNSPACED.match(word):
            return "".join(self._character("name", each) for each in word)
        return self._choose("name", word, make)

    def place(self, name: str) -> str:
        if HAS_UNSPACED.match(name):
            return "".join(self._character("place", each) for each in name)
        return self._choose("place", name, _compound)

    def id_number(self, real: str) -> str:
        """A short prefix of letters stays, since a tool may ask for it. An IBAN's check holds."""
        prefix = match[0] if (match := re.match(r"[a-z]{1,3}(?=\d)", real)) else ""
        if len(real) >= 8 and real[-4:].isdecimal():  # So that "ending in" agrees.
            new = self.code("id", real[len(prefix) :])[:-4] + self.code("four", real[-4:])
        else:
            new = self.code("id", real[len(prefix) :])
        new = prefix + new
        return new[:2] + iban_check(new) + new[4:] if is_iban(real) else new

    def code(self, kind: str, value: str) -> str:
        """Other digits and letters in the same layout."""

        def make(number: int, attempt: int) -> str:
            made = ""
            for character in value + "0" * (attempt // 200):  # Short numbers can run out.
                if character.isalnum():
                    choices = "123456789" + "0" * bool(made) if character.isdigit() else ""
                    number, at = divmod(number, len(choices or ascii_lowercase))
                    character = (choices or ascii_lowercase)[at]
                made += character
            return made

        return self._choose(kind, value, make)

    def phone(self, national: str) -> str:
        """555-0100 to 555-0199 are kept for fiction, in every North American area."""

        def make(number: int, attempt: int) -> str:
            area = _AREAS[number % len(_AREAS)] if attempt < 50 else 200 + number % 800
            return f"{area}55501{number // 1000 % 100:02}"

        return self._choose("phone", national, make)

    def card(self, real: str) -> str:
        """It passes the Luhn check, and ends in the stand-in for the real last four digits."""

        def make(number: int, attempt: int) -> str:
            start = f"400000{number:030}"[:6] + str(number)[-max(1, len(real) - 11) :]
            end = self.code("four", real[-4:])
            return next(card for d in range(10) if passes_luhn(card := f"{start}{d}{end}"))

        return self._choose("card", real, make)

    def mailbox(self, address: str, local: str) -> str:
        """`local` at a reserved domain."""

        def make(number: int, attempt: int) -> str:
            suffix = number % 10_000 if attempt else ""
            return f"{local}{suffix}@example.{('com', 'org', 'net')[number % 3]}"

        return self._choose("email", address, make)

    def birth(self, day: date) -> date:
        """Within half a year, so that the age stays about the same."""

        def make(number: int, attempt: int) -> str:
            shift = number % (361 + attempt) - 180
            return str(date.fromordinal(min(max(day.toordinal() + shift, 1), 3_652_059)))

        return date.fromisoformat(self._choose("birth", str(day), make))

    def _character(self, kind: str, real: str) -> str:
        """One for one, so that a name has the same stand-in wherever it is split."""
        if "\u3041" <= real <= "\u3096":  # Hiragana follow their katakana.
            new = self._character(kind, chr(ord(real) + 0x60))
            return chr(ord(new) - 0x60) if "\u30a1" <= new <= "\u30f6" else new
        real = unicodedata.normalize("NFKC", real)
        if real in "ー\u3099\u309a":
            return real if real == "ー" else ""
        if "\u30a1" <= real <= "\u30fa":
            choices, spare = _KANA, range(0x30A1, 0x30F7)
        else:
            of_names = _SURNAME_CHARACTERS if real in CHINESE_SURNAMES else _NAME_CHARACTERS
            of_places = _NUMERALS if real in _NUMERALS else _PLACE_CHARACTERS
            choices, spare = of_names if kind == "name" else of_places, range(0x4E00, 0x9FA6)

        def make(number: int, attempt: int) -> str:
            if attempt < 40:
                return choices[number % len(choices)]
            return chr(spare[number % len(spare)] if attempt < 400 else 0x4E00 + number % 0x5000)

        return self._choose(kind, real, make)

    def _choose(self, kind: str, value: str, make: Callable[[int, int], str]) -> str:
        attempts = count()
        while (kind, value) not in self._given:
            attempt = next(attempts)
            message = f"{kind}:{attempt}:{value}".encode(errors="surrogatepass")
            made = make(int.from_bytes(hmac.digest(self._key, message, "sha256")), attempt)
            if made != value and made not in self._taken:
                self._taken.add(made)
                self._given[kind, value] = made
        return self._given[kind, value]


def _compound(number: int, attempt: int) -> str:
    """A name such as Hartwick. It grows longer when the short ones are taken."""
    number, at = divmod(number, len(_STARTS))
    made = _STARTS[at]
    for _ in range(1 + attempt // 10):
        number, at = divmod(number, len(_ENDS))
        made += _ENDS[at]
    return made
