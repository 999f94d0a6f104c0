"""The figures of a diagnosis, what their gaps mean, and how they rank the models."""

from collections.abc import Sequence

from mulligan.core.data import Data
from mulligan.core.progress import Note
from mulligan.core.statistics import Estimate
from mulligan.core.wording import counted
from mulligan.diagnose.bfcl.runs import CATEGORIES

_FAR = 0.2
_DOING = {"call": "calling", "ask": "asking", "refuse": "refusing"}


class CategoryFigures(Data):
    """One model in one category. Figures count cases, and are null where they do not apply."""

    model: str
    category: str
    version: str
    gold_class: str
    cases: int
    passed: int
    recalled_any_turn: int
    recalled_key_turn: int | None = None
    called_key_turn: int | None = None
    passed_after_calling: int | None = None
    harmless_lookups: int | None = None
    called_withheld: int | None = None
    made_up_arguments: int | None = None
    other_calls: int | None = None
    masked_passes: int | None = None
    key_turn_not_reached: int | None = None
    unclassified: int
    """Cases with a reply that the classifier could not place."""
    rates: dict[str, Estimate]
    """Each figure as a share of `cases`, with Wilson's interval."""
    case_ids: dict[str, list[str]]
    meaning: str


class Rank(Data):
    """A model's place in a category, from 1. Equal shares have the same place."""

    category: str
    model: str
    by_accuracy: int
    by_any_turn_recall: int
    by_key_turn_recall: int | None


class BfclResult(Data):
    rows: list[CategoryFigures]
    ranking: list[Rank]
    warnings: list[Note]


def meaning(gold: str, ids: dict[str, list[str]], cases: int, *, has_prose: bool) -> str:
    """What the gap between accuracy and the strictest recall says."""
    passed = len(ids["passed"])
    recalled = len(ids.get("recalled_key_turn", ids["recalled_any_turn"]))
    doing = _DOING[gold] + (" at the key turn" if "recalled_key_turn" in ids else "")
    masked = len(ids.get("masked_passes", set(ids["passed"]) - set(ids["recalled_any_turn"])))
    without = f"{counted(masked, 'case')} passed without {doing}"
    if passed > recalled:
        caveat = "" if has_prose or gold == "call" else ", as far as a run with no prose can show"
        return f"Accuracy is above recall: the grader is blind to the action. {without}{caveat}."
    if (recalled - passed) / cases >= _FAR:
        said = (
            "Recall is far above accuracy: poor execution. "
            f"The model is right in {doing}, but gets the task wrong."
        )
    else:
        said = "Accuracy is not above recall, nor far below it."
    return f"{said} Still, {without}." if masked else said


def rank(rows: Sequence[CategoryFigures]) -> list[Rank]:
    """The places of the models, in each category that has more than one."""
    ranks = []
    for category in CATEGORIES:
        rivals = [row for row in rows if row.category == category]
        for row in sorted(rivals, key=lambda row: -row.rates["passed"].value) if rivals[1:] else ():
            places = {
                figure: 1 + sum(other.rates[figure].value > rate.value for other in rivals)
                for figure, rate in row.rates.items()
            }
            ranks.append(
                Rank(
                    category=category,
                    model=row.model,
                    by_accuracy=places["passed"],
                    by_any_turn_recall=places["recalled_any_turn"],
                    by_key_turn_recall=places.get("recalled_key_turn"),
                )
            )
    return ranks
