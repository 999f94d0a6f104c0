"""Recognising emails, phone numbers, card numbers and secrets, by shape and by label.

Every pattern starts only at a word's edge and is possessive or bounded, so its time is linear.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from mulligan.core.scripts import CJK_MARKS, KANA_AND_HAN
from mulligan.privacy import cues

Kind = Literal["email", "phone", "card", "secret", "text"]
FieldKind = Literal["phone", "card", "secret", "reference"]


@dataclass(frozen=True)
class Recogniser:
    kind: Kind
    pattern: re.Pattern[str]
    """Its last group, if any took part, is the value; the rest is its label."""
    accepts: Callable[[re.Match[str]], bool] = lambda match: True
    needs: str = ""
    """A pattern that is quick to look for in lower-case text, and without which none can match."""
    label: str = ""
    """Likewise, the words that every match begins with. The pattern is tried only there."""

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Where `text` has such a value, in full-width characters too."""
        text, lower = _searched(text)
        if _has(self.needs, lower):
            for match in filter(self.accepts, self._matches(text, lower)):
                yield match.span(match.lastindex or 0)

    def _matches(self, text: str, lower: str) -> Iterator[re.Match[str]]:
        if not self.label:
            yield from self.pattern.finditer(text)
            return
        done = 0
        for start in _starts(self.label, lower):
            if start >= done and (match := self.pattern.match(text, start)):
                done = match.end()
                yield match


_NARROW = (
    {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
    | dict.fromkeys(map(ord, "\u00a0\u2009\u202f\u3000"), ord(" "))
    | dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2212"), ord("-"))
)


def narrowed(text: str) -> str:
    """With full-width characters, spaces and dashes as ASCII, each in the same place."""
    if text.isascii():
        return text
    return re.sub(r"(?<=\d)[ーｰ―—](?=\d)", "-", text.translate(_NARROW))


@lru_cache(maxsize=1)  # Each recogniser in turn is shown the same text.
def _searched(text: str) -> tuple[str, str]:
    return (narrow := narrowed(text)), narrow.replace("İ", "I").lower()  # It would become two.


@lru_cache(maxsize=8)
def _starts(label: str, lower: str) -> list[int]:
    return [match.start() for match in re.finditer(label, lower)]


@lru_cache(maxsize=32)  # Several have the same need.
def _has(needs: str, lower: str) -> bool:
    return bool(re.search(needs, lower))


_SECRET = f"{cues.PASSWORD}|{cues.CODE}|{cues.ANSWER}|{cues.KEY}"
_WHICH = rf"( ?{cues.WHICH}){{0,2}}"
_FIELDS: dict[FieldKind, str] = {
    "secret": rf"({_SECRET}|\b(authorization|cookie|credential|(access|refresh|auth|api) ?token"
    r"|(?<!page )(?<!next )(?<!continuation )(?<!pagination )(?<!per )token(?!s)))"
    rf"s?{_WHICH}( (hash|value|confirmation|\d+))?$",
    "phone": rf"{cues.PHONE}s?{_WHICH}( ?({cues.NUMBER}|e 164|\d))?$",
    "card": rf"({cues.CARD_NUMBER}|\bpan)$",
    "reference": rf"{cues.REFERENCE}s?( ?(ids?|code|{cues.NUMBER}))?$",
}
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d)")


def field_words(name: str) -> str:
    """A field's name in lower case, with a space between its words."""
    return _WORD_BREAK.sub(" ", unicodedata.normalize("NFKC", name[-80:])).strip().lower()


@lru_cache(maxsize=4096)
def field_kind(name: str) -> FieldKind | None:
    """What a field holds, going by its name."""
    words = field_words(name)
    return next((kind for kind, pattern in _FIELDS.items() if re.search(pattern, words)), None)


def normal_form(kind: Kind, value: str) -> str:
    """Equal for the spellings of one value."""
    if kind == "text":
        return value
    value = narrowed(value)
    if kind == "email":
        return value.replace("%40", "@").replace("%2B", "+").casefold()
    if kind == "phone":
        return _national_number(value)
    return digits(value) if kind == "card" else value


def digits(text: str) -> str:
    return re.sub(r"[^0-9]", "", narrowed(text))


_COUNTRY_CODE = re.compile(r"[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|\d{0,3}")


def passes_luhn(number: str) -> bool:
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in number[-2::-2])
    return (sum(map(int, number[::-2])) + sum(doubled)) % 10 == 0


def _national_number(phone: str) -> str:
    """Without the country code and the trunk prefix, which people add or leave out."""
    number = digits(phone)
    if "+" in phone or number.startswith("00") or (len(number) == 11 and number[0] == "1"):
        number = _COUNTRY_CODE.sub("", number.removeprefix("00"), count=1)
    return number.lstrip("0")


_ISSUED = re.compile(
    r"4\d{15}(\d{3})?|(5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|35\d{14}|6\d{15,18}"
)
_REFERENCE_LABEL = re.compile(
    rf"{cues.REFERENCE}[ _-]?(id|code|{cues.NUMBER})?( {cues.IS}|{cues.IS_UNSPACED})?[\W_]{{0,6}}$",
    re.IGNORECASE,
)
_CJK = rf"{CJK_MARKS}{KANA_AND_HAN}\uff61-\uff9f"
_DATE = re.compile(r"\d\d([-./])\d\d\1\d{2}(\d\d)?( |$)")


def _value(match: re.Match[str]) -> str:
    return match[match.lastindex or 0]


def _is_reference(match: re.Match[str]) -> bool:
    return bool(_REFERENCE_LABEL.search(match.string, max(0, match.start() - 30), match.start()))


def _before(match: re.Match[str], length: int) -> str:
    return match.string[max(0, match.start() - length) : match.start()]


def _is_card(match: re.Match[str]) -> bool:
    number = digits(match[0])
    if not (passes_luhn(number) and _ISSUED.fullmatch(number)):
        return False
    may_be_reference = number == match[0] and _is_reference(match)
    return not may_be_reference or bool(re.search(cues.CARD, _before(match, 80), re.IGNORECASE))


def _is_mobile(match: re.Match[str]) -> bool:
    """Bare digits count only in a sentence, and those of a Chinese number only in Chinese."""
    around = _before(match, 3) + match.string[match.end() : match.end() + 3]
    in_prose = re.search(f"[ {_CJK}]" if match[0][0] == "0" else f"[{_CJK}]", around)
    return bool(in_prose or not match[0].isdigit()) and not _is_reference(match)


def _is_international(match: re.Match[str]) -> bool:
    return 8 <= len(digits(match[0])) <= 15 and not re.fullmatch(r"\+\d+\.\d+", match[0])


def _is_national(match: re.Match[str]) -> bool:
    most = 15 if match[0].startswith("00") else 12
    return 10 <= len(digits(match[0])) <= most and not (
        _DATE.match(match[0]) or _is_reference(match)
    )


def _is_labelled_phone(match: re.Match[str]) -> bool:
    value = _value(match)
    return 7 <= len(digits(value)) <= 15 and not re.match(r"\d{4}-\d\d-\d\d\b|\d+\.\d\d$", value)


_PLAIN_WORD = re.compile(r"[^\W\d_][a-zß-ÿ\u0300-\u036f'’-]*!*|[\d-]{1,2}|\W+")
_NO_VALUE = ("null", "none", "true", "false", "str", "string", "bearer", "basic")


def _is_labelled_secret(match: re.Match[str]) -> bool:
    """Tells "password: hunter2" from "password: the user's password" and "token is invalid"."""
    label, link, value = match["label"], match["link"], _value(match)
    if field_kind(_before(match, 20) + label) != "secret" or value.lower() in _NO_VALUE:
        return False
    if re.fullmatch(cues.CODE, label, re.IGNORECASE) and re.match(r"\d{1,2}[ -]?[^\W\d]", value):
        return False  # "6-digit"
    after = match.string[match.end() : match.end() + 1]
    if match.lastgroup not in ("bare", "wide") or "=" in link:
        return True
    if ":" in link and after in ("", "\n"):
        return True
    is_answer = bool(re.fullmatch(cues.ANSWER, label, re.IGNORECASE))
    if match.lastgroup == "wide":
        return is_answer and not re.search("[何忘什吗]|ません", value)
    if not _PLAIN_WORD.fullmatch(value):
        return True
    # What is said of a password is in lower case: "wrong", "abgelaufen".
    is_own = re.search(rf"\b{cues.MY} $", _before(match, 8), re.IGNORECASE) and after != " "
    return value[0].isupper() and (is_answer or bool(is_own))


def _looks_like_a_password(match: re.Match[str]) -> bool:
    shapes = r"\d", "[a-z]", "[A-Z!$%*#]"
    is_address = re.search(r"@.+\.|/", match[1])
    return all(re.search(shape, match[1]) for shape in shapes) and not is_address


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.VERBOSE | re.ASCII)


# In JSON that is quoted inside prose, the n of "\n" is no part of the next word.
_EDGE = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_NOT_IN_UUID = r"(?<![0-9a-f]{8}-)(?<!-[0-9a-f]{4}-)"
_START = rf"{_EDGE}(?<!\d[-.])(?<![A-Z]-){_NOT_IN_UUID}"
_END = r"(?![A-Za-z0-9]|[-.]\d)"
_GAP = r"[ .-]"
_WIDE_GAP = r"(?:[ ]?[/-][ ]?|[ \t]{1,3}|\.)"
_DIGITS = r"\d(?:[\s./()-]{0,3}\d){8}"
_FEW_WORDS = r"(?:[ ][^\s\d.,;:?!]{1,20}+){1,6}?"
_WHOSE = rf"(?:[ ]{cues.WHICH}|[ ]{cues.FOR}{_FEW_WORDS}(?=[ ]{cues.IS}[ :]))?"
_IS = rf"(?:,?[ ]{cues.IS}(?:[ ]?:[ ]?|[ ])|[ ]?{cues.IS_UNSPACED}[ 、:]{{0,2}})"
_BARE = rf"""[^\s"'`,;&\\\[{{(<{_CJK}]{{2,500}}[^\s"'`,;&\\.?)\]}}{_CJK}]"""
_SECRET_LABEL = cues.beginnings(cues.PASSWORD, cues.CODE, cues.ANSWER, cues.KEY) + "|token"
_LETTER = r"A-Za-z\u00c0-\u052f"
_LOCAL = rf"[{_LETTER}0-9._+-]"

RECOGNISERS = (
    Recogniser(
        "secret",
        _compile(
            r"-----BEGIN[ A-Z]{1,20}PRIVATE\ KEY[ A-Z]{0,6}-----"
            r"(?:[\w+/=\s\\:,]|-(?!-))*+(?:-----END[ A-Z]{1,40}-----)?"
        ),
        needs="private key",
    ),
    Recogniser("secret", _compile(r"://[^\s/:@]{0,100}+:([^\s/@]{1,200}+)@"), needs="://"),
    Recogniser(
        "secret",
        _compile(
            rf"""{_EDGE}(?<![-_])(?:
              (?:sk|pk|rk)[-_][\w-]{{16,}}+ | (?:gh[pousr]|hf|npm|gsk|whsec)_[A-Za-z0-9]{{20,}}+
            | (?:github_pat_|glpat-|lsv2_|xai-|xox[abeprs]-|xapp-|ya29\.|AIza)[\w-]{{16,}}+
            | A[KS]IA[A-Z0-9]{{16}}\b | SG\.[\w-]{{16,}}+\.[\w-]{{16,}}+
            | eyJ[\w-]{{8,}}+\.[\w-]{{2,}}+\.[\w-]*+ )"""
        ),
        lambda match: not re.fullmatch(r"[a-z_-]+", match[0]) or len(set(match[0])) < 8,
        needs=r"[spr]k[-_]|gh._|hf_|npm_|whsec_|b_pat|glpat|lsv2|xai-|xox|xapp|ya29|aiza|a[ks]ia"
        r"|sg\.|eyj",
    ),
    Recogniser(
        "secret",
        _compile(r"(?i:\bbearer|authorization\W{1,6}(?:basic|token))\ ([\w.~+/-]{8,}+=*+)"),
        lambda match: not re.fullmatch(r"[A-Za-z][a-z]*\.?", match[1]),
        needs="bearer|authorization",
    ),
    Recogniser(
        "secret",
        _compile(
            rf"""(?P<label>(?i:{_SECRET}|token))
            (?P<link>(?i:(?:[ ]{cues.WHICH})?(?:\\?["']|\*\*)?[ ]{{0,3}}[:=](?:\*\*)?[ ]{{0,3}}
                       | {_WHOSE}{_IS}))
            (?: \\?"(?P<double>[^"\\\n]{{1,500}}+)\\?" | ['`](?P<single>[^'`\n]{{1,500}}+)['`]
              | [“„«‘「『][ ]?(?P<quoted>[^“”»’」』\n]{{1,500}}?)[ ]?[“”»’」』]
              | (?P<bare>{_BARE})
              | (?P<wide>[{_CJK}][^\s"',;&?。、]{{1,40}}?)(?=です|[\s"',;&。、]|$) )"""
        ),
        _is_labelled_secret,
        label=_SECRET_LABEL,
    ),
    Recogniser(
        "secret",
        _compile(
            rf"(?i:{cues.PASSWORD}(?:[ ]{cues.TO}[ ]|[ ]-[ ]|['’]s[ ]|:?\n|[ ]|(?<=[{_CJK}])))"
            rf"(?=\S{{6}})({_BARE})"
        ),
        _looks_like_a_password,
        label=_SECRET_LABEL,
    ),
    Recogniser(
        "secret",
        _compile(
            rf"""(?i:{cues.CODE}|{cues.PASSWORD})(?i:{_WHOSE}{_IS}|[ :\#]{{0,3}})
            (\d{{3}}[ -]\d{{3}}|(?<![A-Za-z])\d{{3,8}}+){_END}(?![^\s,;.!?)"'{_CJK}]|[ ]\d{{3}})"""
        ),
        label=_SECRET_LABEL,
    ),
    Recogniser(
        "email",
        _compile(
            rf"""(?:(?<!{_LOCAL})(?!(?<=\\)[nrt])|(?<=\\[nrt]))[._+-]*+
            ({_LOCAL}++(?:(?:'|%2B){_LOCAL}++)?(?:@|%40)
             (?:[{_LETTER}0-9-]{{1,63}}+\.){{1,8}}[{_LETTER}]{{2,24}}+)"""
        ),
        needs="@|%40",
    ),
    Recogniser(  # UnionPay's 19 digits, not all of which pass the Luhn check.
        "card",
        _compile(rf"{_START}(?<!\d[ ])62\d\d(?:[ -]\d{{4}}){{3}}[ -]\d{{3}}{_END}(?![ ]\d)"),
        needs=r"62\d\d\D\d{4}",
    ),
    Recogniser(
        "card",
        _compile(
            rf"""{_START}(?=[3-6]|2[2-7])\d{{4}}
            (?: \d{{10,15}} | (?:{_WIDE_GAP}\d{{4}}){{3}} | (?:\r?\n\d{{4}}){{3}}
              | {_WIDE_GAP}\d{{6}}{_WIDE_GAP}\d{{4,5}} ){_END}"""
        ),
        _is_card,
        needs=_DIGITS,
    ),
    Recogniser(  # A mistyped number is nearly the real one, so a label is enough.
        "card",
        _compile(
            rf"""(?i:{cues.CARD_NUMBER}(?:{_IS}|[ .:=\#*"'\\]{{0,6}}))
            (\d{{13,19}}+ | \d{{4}}(?:{_WIDE_GAP}\d{{4}}){{3}} | \d(?:[ -]?\d){{12,18}}){_END}"""
        ),
        needs=r"\d(?:[\W_]{0,3}\d){12}",
        label=cues.beginnings(cues.CARD_NUMBER),
    ),
    Recogniser(
        "phone",
        _compile(
            rf"""{_START}(?: \+1{_GAP}?\d{{3}}{_GAP}?\d{{3}}{_GAP}?
            | (?:\+?1{_GAP}?)?\(\d{{3}}\){_GAP}?\d{{3}}{_GAP}?
            | (?<!\+)(?:1{_GAP})?(?<!\+\d\d[ ])(?<!\+\d\d\d[ ])\d{{3}}{_GAP}\d{{3}}{_GAP}
            )\d{{4}}(?:(?=x\d)|{_END})"""
        ),
        lambda match: not (match[0][0].isdigit() and _is_reference(match)),
        needs=r"\d{3}.?\d{4}",
    ),
    Recogniser(
        "phone",
        _compile(
            rf"""{_EDGE}(?<!\))\+[1-9]\d{{0,14}}+(?:{_GAP}?\(\d{{1,4}}\){_GAP}?\d{{1,10}}+
            |{_GAP}\d{{1,12}}+)?(?:{_GAP}\d{{2,10}}+){{0,5}}{_END}"""
        ),
        _is_international,
        needs=r"\+\d",
    ),
    Recogniser(
        "phone",
        _compile(rf"""{_START}(?<!\d{{4}}[ ])(?<!\d/)(?!000)
            (?: \(0\d{{1,4}}\){_GAP}?\d{{2,8}}+ | 0\d{{1,4}}\(\d{{1,4}}\)\d{{4}}
              | 0\d{{2,4}}[ ]?[/-][ ]?\d{{2,8}}+ | 0\d{{1,4}}{_GAP}\d{{2,8}}+ )
            (?:{_GAP}\d{{2,8}}+){{0,4}}{_END}(?![:/]\d)"""),
        _is_national,
        needs=r"0(?:[ ./()-]{0,3}\d){9}",
    ),
    Recogniser(  # As written in Iberia, Brazil, Mexico and China; German and Japanese mobiles.
        "phone",
        _compile(
            rf"""{_START}(?<!\d[ ])(?<![$€£¥\#/=_])(?<![$€£¥][ ])
            (?: [6-9]\d\d[ ](?:(?!000)\d{{3}}[ ]\d{{3}}|\d\d[ ]\d\d[ ]\d\d)
              | \([1-9]\d\)[ ]?9?[ ]?\d{{4}}[ -]?\d{{4}} | [1-9]\d[ ]9?\d{{4}}[ -]\d{{4}}
              | 1[3-9]\d[ -]?\d{{4}}[ -]?\d{{4}} | 0[789]0\d{{8}} | 01[5-7]\d{{8,9}}
            ){_END}(?![ ,]\d|[ ]?(?:[$€£円元]|(?i:eur|usd)))"""
        ),
        _is_mobile,
        needs=_DIGITS,
    ),
    Recogniser(
        "phone",
        _compile(
            rf"""(?i:(?:{cues.PHONE}(?:[ _-]?{cues.NUMBER})?{_WHOSE}|{cues.CALL_ME})
            (?:{_IS}|[ ]{cues.AT})?)[ .:=\#*"'\\]{{0,6}}(?<![A-Za-z])
            (\+?\(?\d{{1,15}}+(?:(?:\)?{_WIDE_GAP}|\))\d{{2,10}}+){{0,5}}){_END}"""
        ),
        _is_labelled_phone,
        needs=r"\d(?:[\W_]{0,3}\d){6}",
        label=cues.beginnings(cues.PHONE, cues.CALL_ME),
    ),
)
