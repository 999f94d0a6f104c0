"""The scripts in which spaces do not mark off words, as ranges to put in a pattern's brackets.

The search index and the built-in reader's weights were made with these. So they are written out,
where a script's Unicode property grows with each version, and a change needs both made again.
"""

KANA = "\u3040-\u30ff"
HAN = "\u3400-\u9fff"
KANA_AND_HAN = KANA + HAN
CJK_MARKS = "\u3001-\u303f"
"""The punctuation of Japanese and Chinese."""

_THAI_AND_LAO = "\u0e00-\u0e4f\u0e5a-\u0ecf\u0eda-\u0eff"
_BURMESE = "\u1000-\u103f\u104a-\u108f\u109a-\u109f"
_KHMER = "\u1780-\u17df\u17ea-\u17ff"
_RARE_HAN = "\u3005-\u3007\U00020000-\U0003ffff"
_HANGUL = "\uac00-\ud7a3"

SPACELESS = _THAI_AND_LAO + _BURMESE + _KHMER + KANA_AND_HAN + _RARE_HAN
"""Nothing parts their words. Their digits are left out, as a number is a word in any script."""
SPACELESS_DIGITS = "\u0e50-\u0e59\u0ed0-\u0ed9\u1040-\u1049\u1090-\u1099\u17e0-\u17e9"
RUN_ON = SPACELESS + _HANGUL
"""With Korean, which has spaces, but puts its particles right against a word or an identifier."""
SPACED_LETTER = rf"[^\W{RUN_ON}]"
"""A whole pattern: a letter or digit of a script that puts spaces round its words."""
