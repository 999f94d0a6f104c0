"""Choosing realistic stand-ins under a secret key."""

import hmac
from collections.abc import Callable, Iterable
from datetime import date
from itertools import count
from string import ascii_lowercase

from mulligan.privacy.personal_shapes import words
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

        return self._choose("name", word, make)

    def place(self, name: str) -> str:
        return self._choose("place", name, _compound)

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
