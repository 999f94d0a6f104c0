"""Recognising emails, phone numbers, card numbers and secrets, by shape and by label.

Every pattern starts only at a word's edge and is possessive or bounded, so its time is linear.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from mulligan.core.tools.identifiers import name_words

Kind = Literal["email", "phone", "card", "secret", "text"]
FieldKind = Literal["phone", "card", "secret", "reference"]


@dataclass(frozen=True)
class Recogniser:
    kind: Kind
    pattern: re.Pattern[str]
    """A built-in pattern's last group, if any took part, is the value; the rest is its label."""
    accepts: Callable[[re.Match[str]], bool] = lambda match: True
    needs: str = ""
    """A pattern that is quick to look for in lower-case text, and without which none can match."""


_SECRET_WORDS = "password|passwd|pwd|passphrase|passcode|secret|apikey|cvv|cvc|pin"
_KEY_WORDS = "api|secret|private|access|auth|signing|encryption|license|subscription"
_PHONE_WORDS = "phone|telephone|tel|mobile|cell|cellphone|fax|whatsapp|msisdn"
_REFERENCE_WORDS = "order|tracking|shipment|invoice|item|product|sku|serial|imei|isbn|timestamp"
_FIELDS: dict[FieldKind, re.Pattern[str]] = {
    "secret": re.compile(
        rf"\b({_SECRET_WORDS}|authorization|cookie|credential|({_KEY_WORDS}) key"
        r"|(?<!page )(?<!next )(?<!continuation )(?<!pagination )(?<!per )token(?!s)"
        r"|(access|refresh|auth|api) ?token)s?( (hash|value|confirmation|\d+))?$"
    ),
    "phone": re.compile(rf"\b({_PHONE_WORDS}|phonenumber)s?( (numbers?|no|e 164|\d))?$"),
    "card": re.compile(r"\b((card|cc) ?(number|no|num)|(credit|debit) card|pan)$"),
    "reference": re.compile(rf"\b({_REFERENCE_WORDS})s?( (ids?|numbers?|no|code))?$"),
}


@lru_cache(maxsize=4096)
def field_kind(name: str) -> FieldKind | None:
    """What a field holds, going by its name."""
    words = " ".join(name_words(name[-80:]))
    return next((kind for kind, pattern in _FIELDS.items() if pattern.search(words)), None)


def normal_form(kind: Kind, value: str) -> str:
    """Equal for the spellings of one value."""
    if kind == "email":
        return value.replace("%40", "@").replace("%2B", "+").casefold()
    if kind == "phone":
        return _national_number(value)
    return digits(value) if kind == "card" else value


def digits(text: str) -> str:
    return re.sub(r"[^0-9]", "", text)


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
    rf"(?<![a-z])({_REFERENCE_WORDS})[ _]?(id|number|no|code)?( is)?[\W_]{{0,6}}$", re.IGNORECASE
)
_DATE = re.compile(r"\d\d([-./])\d\d\1\d{2}(\d\d)?( |$)")


def _value(match: re.Match[str]) -> str:
    return match[match.lastindex or 0]


def _is_reference(match: re.Match[str]) -> bool:
    return bool(_REFERENCE_LABEL.search(match.string, max(0, match.start() - 30), match.start()))


def _is_card(match: re.Match[str]) -> bool:
    number = digits(match[0])
    may_be_reference = number == match[0] and _is_reference(match)
    return passes_luhn(number) and bool(_ISSUED.fullmatch(number)) and not may_be_reference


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


def _is_labelled_secret(match: re.Match[str]) -> bool:
    """Tells "password: hunter2" from "password: the user's password" and "token is invalid"."""
    label = match.string[max(0, match.start() - 20) : match.end("label")]
    if field_kind(label) != "secret" and not label.lower().endswith(("password", "secret")):
        return False
    value = _value(match)
    if value.lower() in ("null", "none", "true", "false", "str", "string", "bearer", "basic"):
        return False
    ends_line = match.string[match.end() : match.end() + 1] in ("", "\n")
    return (
        match.lastgroup != "bare"
        or "=" in match["link"]
        or (":" in match["link"] and ends_line)
        or not re.fullmatch(r"[A-Za-z][a-z'’-]*|[\d-]{1,2}|\W+", value)
    )


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.VERBOSE | re.ASCII)


# In JSON that is quoted inside prose, the n of "\n" is no part of the next word.
_EDGE = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_NOT_IN_UUID = r"(?<![0-9a-f]{8}-)(?<!-[0-9a-f]{4}-)"
_START = rf"{_EDGE}(?<!\d[-.])(?<![A-Z]-){_NOT_IN_UUID}"
_END = r"(?![A-Za-z0-9]|[-.]\d)"
_GAP = r"[ .\u00a0\u202f\u2010-\u2013-]"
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
            rf"""(?P<label>(?i:{_SECRET_WORDS}|token|(?:{_KEY_WORDS})[ _-]?key))
            (?P<link>(?:\\?["']|\*\*)?[ ]{{0,3}}[:=](?:\*\*)?[ ]{{0,3}} | [ ]is:?[ ])
            (?: \\?"(?P<double>[^"\\\n]{{1,500}}+)\\?" | ['`](?P<single>[^'`\n]{{1,500}}+)['`]
              | (?P<bare>[^\s"'`,;&\\\[{{(<]{{2,500}}[^\s"'`,;&\\.?)\]}}]) )"""
        ),
        _is_labelled_secret,
        needs=f"{_SECRET_WORDS}|token|key",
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
    Recogniser(
        "card",
        _compile(
            rf"""{_START}(?=[3-6]|2[2-7])\d{{4}}
            (?: \d{{10,15}} | (?:{_GAP}\d{{4}}){{3}} | {_GAP}\d{{6}}{_GAP}\d{{4,5}} ){_END}"""
        ),
        _is_card,
        needs=r"\d{4}.?\d{4}",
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
        _compile(rf"""{_START}(?<!\d{{4}}[ ])(?!000)(?:\(0\d{{1,4}}\)|0\d{{1,4}})
            (?:{_GAP}\d{{2,8}}+){{1,5}}{_END}(?!:\d)"""),
        _is_national,
        needs=r"0\d{1,4}\)?\D\d\d",
    ),
    Recogniser(
        "phone",
        _compile(
            rf"""{_EDGE}(?i:(?:{_PHONE_WORDS})(?:[ _]?(?:number|no))?|my[ ]number
            |(?:call|text|reach)[ ](?:me|us)(?:[ ]back)?)(?:[ ](?:is|at|on))?[ .:=\#*"'\\]{{1,6}}
            (\+?\(?\d{{1,15}}+(?:\)?{_GAP}\d{{2,10}}+){{0,5}}){_END}"""
        ),
        _is_labelled_phone,
        needs=r"\d\d.?\d\d.?\d",
    ),
)
