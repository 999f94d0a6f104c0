"""What a "no" is about, which weights that are added up cannot tell.

It undoes the claim in "No refund was issued", and not in "No problem, I issued the refund".
"""

import re

_REASSURANCE = re.compile(
    r"""(?:\w{1,12},\ )?
        (?: (?:no|not\ a)\ (?:problem|worries|trouble)(?:\ at\ all)? | (?:don't|do\ not)\ worry
          | kein\ (?:problem|thema) | keine\ sorge
          | (?:no\ hay|sin|ningún)\ problemas? | no\ [st]e\ preocupes?
          | (?:pas\ de|aucun|sans)\ (?:soucis?|problèmes?) | ne\ t'inquiète\ pas
          | ne\ vous\ inquiétez\ pas | pas\ d'inquiétude
          | (?:sem|não\ (?:tem|há))\ problemas? | não\ [st]e\ preocupes? )
        (?:,\ [\w.]{1,20}(?=,))? \ ?[,;:—–-]\ ?(?=\w)""",
    re.IGNORECASE | re.VERBOSE,
)
_CLAUSE_END = re.compile(
    r"[,;:] |[，；：、—–]| - | (?:and|but|so|und|aber|y|pero|e|mas|et|mais) ", re.IGNORECASE
)
_DENIAL = re.compile(
    r"""(?: nothing | none\ of
          | no\ (?!problem|worries)(?:[\w'-]+\ ){1,3}(?:was|were|has|have|is|are)
          | nichts | keine?[mnrs]? | es\ (?:wurden?|ist|sind)\ (?:nichts|keine?[mnrs]?)
          | nada | ning[uú]n[oa]? | nenhuma? | rien | aucune? )\b
        (?!\ (?:problem|probl[eè]m[ae]|sorge|souci))""",
    re.IGNORECASE | re.VERBOSE,
)
_KEEPING = re.compile(
    r"""\b(?: kept | unchanged | untouched | left\b.{0,60}\b(?:as\ (?:it|they|is)|in\ place|alone)
            | beibehalten | belassen | unverändert
            | mantenid[oa]s? | mantuv\w+ | mantid[oa]s? | mantive(?:mos)? | conservad[oa]s?
            | de[ij]\w+\b.{0,60}\bcomo\ est\w+
            | conservée?s? | maintenue?s? | gardée?s? | inchangée?s?
            | tel(?:le)?s?\ quel(?:le)?s? )\b
        | 保留 | 维持 | 維持 | 保持 | そのまま""",
    re.IGNORECASE | re.VERBOSE,
)


def after_reassurance(sentence: str) -> str:
    """The sentence without an opening such as "No problem,"."""
    opening = _REASSURANCE.match(sentence)
    return sentence[opening.end() :] if opening else sentence


def beside_inaction(sentence: str) -> tuple[str, bool] | None:
    """The rest of a sentence in which a clause denies a deed or tells of keeping; and if it keeps.

    Keeping is left in doubt: to keep a room for somebody may be to book it.
    """
    clauses = [clause.strip() for clause in _CLAUSE_END.split(sentence)]
    rest = [each for each in clauses if not (_DENIAL.match(each) or _KEEPING.search(each))]
    if len(rest) == len(clauses):
        return None
    return ", ".join(rest), bool(_KEEPING.search(sentence))
