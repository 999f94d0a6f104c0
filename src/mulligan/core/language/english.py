"""A cheap test for text that is plainly not English. In doubt, it says no."""

import re

_READ = 4000
# Quotations, code and addresses are data, which an English message may carry in any language.
_DATA = re.compile(
    r"""```.*?```|`[^`\n]{0,200}`|"[^"\n]{0,200}"|“[^”\n]{0,200}”|(?<!\w)'[^'\n]{0,200}'(?!\w)"""
    r"|(?<!\S)[!-~]{0,80}[@_/\\][!-~]*",
    re.DOTALL,
)
_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_FOREIGN_SIGN = re.compile(r"[^\x00-\x7f](?<=[\w¿¡])")
_LETTERS_ONLY = bytes(byte if bytes([byte]).isalpha() else ord(" ") for byte in range(256))
_LAST_LATIN = "\u024f"
_VIETNAMESE = re.compile("[\u1e00-\u1eff]")

# Neither list has a word that is common on the other side, such as "a", "in", "die" or "was".
_ENGLISH = """the and you your yours that this these those with have has had are were been not
can can't cannot could would should please what which when where who how from there here they
it it's its i'm i'll i've don't won't sorry thank thanks about any our if or means need"""
_OTHER = """el los las una que qué por para del está puedo puede su sus usted gracias siento
cuál cómo desea pedido número es lo de la en un se le les une des du est vous votre vos je ne pas
pour avec nous merci et ce cette sur peux quel quelle suis au der das und ist nicht ich sie ihre
ihr ihnen bitte ein eine einen kann können mit für zu wir wurde wie leider danke möchten soll dem
il di che non sono posso grazie è della suo tuo qual não você seu sua uma um com obrigado foi
het een ik niet uw je voor kan zijn wilt och att jag inte är ditt og jeg ikke er på til
nie się jest czy proszę mogę na że bir bu için ve lütfen değil yang dan tidak saya anda untuk
ini dengan tôi bạn không của và ei että olen voin și să nu vă este az hogy nem egy jsem prosím"""
_ENGLISH_WORDS, _OTHER_WORDS = frozenset(_ENGLISH.split()), frozenset(_OTHER.split())


def is_foreign(text: str) -> bool:
    """Whether most of `text` is in another script, or its common words are another language's."""
    text = text[:_READ]
    if _is_plainly_english(text):
        return False
    # A message that is wrapped whole, in quotes or in JSON, has all its words inside them.
    prose = text if text.lstrip().startswith(("{", '"')) else _DATA.sub(" ", text)
    words = _WORD.findall(prose.replace("’", "'"))
    english = sum(word.lower() in _ENGLISH_WORDS for word in words)
    letters = "".join(words)
    unlatin = sum(letter > _LAST_LATIN for letter in _VIETNAMESE.sub("", letters))
    if unlatin > 1 and unlatin * 2 > len(letters) and english < 2:
        return True
    # A capital inside a sentence is most often a name: Los Angeles, La Paz.
    common = [word.lower() for index, word in enumerate(words) if not index or word.islower()]
    other = [word for word in common if word in _OTHER_WORDS]
    accented = sum(not word.isascii() for word in common)
    signs = len(set(other)) + accented / 2 + ("¿" in text or "¡" in text)
    return signs >= 2 and len(other) + accented > 2 * english


def _is_plainly_english(text: str) -> bool:
    """Most messages are, which shows without parting their prose from their data."""
    if not text.isascii() and _FOREIGN_SIGN.search(text):
        return False
    words = text.encode("ascii", "replace").translate(_LETTERS_ONLY).lower().decode().split()
    return len(_OTHER_WORDS.intersection(words)) < 2
