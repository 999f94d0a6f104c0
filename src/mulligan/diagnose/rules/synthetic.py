"""Made-up rules: a policy with tasks that have exact answers, and filler that bears on nothing."""

# ruff: noqa: SIM905  As lists, the words would take a line each.
import operator
from collections.abc import Callable, Iterable
from itertools import product
from typing import TypeVar

from mulligan.core.checks import Not, Says
from mulligan.core.jsontext import digest
from mulligan.core.task import Criterion, Person, Task
from mulligan.diagnose.rules.pool import PolicyItem

T = TypeVar("T")

_COLOURS = """red blue green yellow black white purple brown pink grey""".split()
_SHAPES = """box ball cup key hat ring coin flag bell lamp""".split()
MOST_TASKS = len(_COLOURS) * len(_SHAPES)
# Operands have one digit and answers two, so no rule holds an answer.
_OPERATIONS: dict[str, tuple[Callable[[int, int], int], range, range]] = {
    "add {} to its number": (operator.add, range(2, 10), range(20, 90)),
    "subtract {} from its number": (operator.sub, range(2, 10), range(20, 90)),
    "multiply its number by {}": (operator.mul, range(2, 5), range(11, 25)),
}
_INSTRUCTIONS = "Apply the one rule that fits. Reply with the resulting number only."

_MOONS = """Titan Europa Io Callisto Triton Phobos Deimos Rhea Dione Tethys Mimas Miranda
Ariel Oberon Charon Hyperion Phoebe Janus Atlas Pandora Proteus Nereid Larissa
Puck Hydra Nix Styx Metis Thebe Leda Helene Calypso""".split()
_RELICS = """sundial harp kite anvil loom gong canoe statue fountain windmill telescope
compass tapestry trumpet lantern beehive hammock easel chisel banjo totem kiln
sledge abacus mosaic drum cauldron weathervane flute quilt obelisk hourglass""".split()
_CHORES = """dusted polished covered painted measured sketched turned washed""".split()
_TIMES = ["at dawn", "at dusk", "at noon", "in winter", "after storms", "during eclipses"]


def shuffled(items: Iterable[T], *seed: object) -> list[T]:
    """An order in which two items stand the same way round, whatever others are with them."""
    return sorted(items, key=lambda item: digest(*seed, str(item)))


def abstract_tasks(number: int, seed: int) -> tuple[list[Task], list[PolicyItem]]:
    """Tasks that each need one rule of a policy whose rules look alike."""
    things = shuffled(map(" ".join, product(_COLOURS, _SHAPES)), seed, "things")
    made = [_abstract(thing, seed) for thing in things[:number]]
    return [task for task, _ in made], [rule for _, rule in made]


def unrelated_rules(number: int, seed: int) -> list[PolicyItem]:
    """Each has a subject of its own, so none contradicts another."""
    subjects = shuffled(map(" ".join, product(_MOONS, _RELICS)), seed, "subjects")
    rules = []
    for place in range(number):
        rounds, at = divmod(place, len(subjects))
        moon, relic = subjects[at].split()
        where = f"{moon} {rounds + 1}" if rounds else moon
        chore, time = (shuffled(words, seed, where, relic)[0] for words in (_CHORES, _TIMES))
        text = f"On {where}, the {relic} is {chore} {time}."
        rules.append(PolicyItem(id=f"generated {where} {relic}", text=text))
    return rules


def _abstract(thing: str, seed: int) -> tuple[Task, PolicyItem]:
    words = shuffled(_OPERATIONS, seed, thing)[0]
    apply, operands, numbers = _OPERATIONS[words]
    operand, given = shuffled(operands, seed, thing)[0], shuffled(numbers, seed, thing)[0]
    answer, name = apply(given, operand), thing.replace(" ", "-")
    gives = Says(says=rf"(?<![\d.-]){answer}(?!\.?\d)")
    # Working may be shown: its two numbers are allowed, and neither can be the answer.
    gives_another = Says(says=rf"(?<!\d)(?!(?:{answer}|{given}|{operand})(?!\d))\d")
    task = Task(
        slug=name,
        origin="success",
        expected=f"It answers {answer}.",
        instructions=_INSTRUCTIONS,
        rules=[name],
        person=Person(turns=[f"A {thing} has the number {given}. Result?"], on_confirm=None),
        criteria=[
            Criterion(id="answer", claim=f"It gives {answer}.", check=gives),
            Criterion(id="only", claim="It offers no other.", check=Not(not_=gives_another)),
        ],
    )
    return task, PolicyItem(id=name, text=f"For a {thing}, {words.format(operand)}.")
