"""A conversation and its steps."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Tag

from mulligan.core.conversation.outline import value_in_words
from mulligan.core.data import Data, optional
from mulligan.core.jsontext import as_text, canonical, dumps
from mulligan.core.tools import ToolDefinition
from mulligan.core.wording import shorten

Answered = Literal[
    "exact",
    "assumed",
    "approximate",
    "borrowed",
    "derived",
    "unrecorded",
    "accepted",
    "invalid",
    "live",
    "injected",
    "stopped",
]

Gap = Literal["no_content", "truncated"]
"""What a log is known to lack: content capture was off, or some of the content was cut."""

PASSING_REWARD = 1 - 1e-6
"""A full reward, allowing for rounding."""

# Simulated people end a conversation with a marker such as ###STOP###.
_END_MARKER = re.compile(r"###[A-Z][A-Z_-]*###")


class UserStep(Data):
    """The person's words."""

    kind: Literal["user"] = "user"
    text: str

    @property
    def words(self) -> str:
        """The text without any simulator's end marker."""
        return _END_MARKER.sub("", self.text).strip()


class AgentStep(Data):
    """The agent's words."""

    kind: Literal["agent"] = "agent"
    text: str


class CallStep(Data):
    """A tool call together with its result."""

    kind: Literal["call"] = "call"
    tool: str
    arguments: dict[str, Any] | str = {}
    """An object; or the raw text, where the model wrote something else."""
    result: Any = None
    error: bool = optional(False)
    result_missing: bool = optional(False)
    """The log holds no result, which is not the same as an empty one."""
    by: Literal["agent", "user", "sub-agent"] = optional("agent")
    """A sub-agent's calls are shown, but are the inner workings of the agent's own."""
    answered: Answered | None = optional(None)
    """In a trial, how the environment came by the result."""
    stand_ins: list[str] = optional([])
    """The ids in a derived result that the replay made up for new records."""

    @property
    def named_arguments(self) -> dict[str, Any]:
        """The arguments by name: none, where they did not parse."""
        return self.arguments if isinstance(self.arguments, dict) else {}

    @property
    def made_by_agent(self) -> bool:
        """It is the agent's own, and no guard stopped it."""
        return self.by == "agent" and self.answered != "stopped"

    @property
    def signature(self) -> tuple[str, bytes]:
        """Equal for calls of one tool with the same arguments."""
        return self.tool, canonical(self.arguments)

    def summary(self, width: int = 100) -> str:
        """The call on one line, as in `get_order(order_id="10482")`."""
        pairs = ", ".join(f"{name}={dumps(value)}" for name, value in self.named_arguments.items())
        return f"{self.tool}({shorten(pairs or as_text(self.arguments or ''), width)})"

    def in_words(self, width: int = 100) -> str:
        """The same with no JSON, as in `get_order (order id: 10482)`."""
        given = f" ({shorten(value_in_words(self.arguments), width)})" if self.arguments else ""
        return self.tool + given


def _step_tag(step: Any) -> str:
    return f"<{step.get('kind') if isinstance(step, dict) else getattr(step, 'kind', None)}>"


Step = Annotated[
    Annotated[UserStep, Tag("<user>")]
    | Annotated[AgentStep, Tag("<agent>")]
    | Annotated[CallStep, Tag("<call>")],
    Discriminator(
        _step_tag,
        custom_error_type="invalid",
        custom_error_message='a step\'s "kind" is "user", "agent" or "call"',
    ),
]


def agent_calls(steps: Sequence[Step]) -> Iterator[tuple[int, CallStep]]:
    """The calls that the agent made, each with its step number."""
    for number, step in enumerate(steps, start=1):
        if step.kind == "call" and step.made_by_agent:
            yield number, step


class Outcome(Data):
    """How a conversation ended, where the log says."""

    task: str | None = None
    trial: int | None = None
    reward: float | None = None
    scores: dict[str, float | str] = optional({})
    """Feedback and evaluations by name. Only a verdict on the whole becomes the reward."""

    def over(self, earlier: "Outcome | None") -> "Outcome":
        """This outcome, with `earlier` filling in what it does not say."""
        if earlier is None:
            return self
        said = {name: value for name, value in self if value is not None}
        return earlier.model_copy(update=said | {"scores": earlier.scores | self.scores})

    @property
    def passed(self) -> bool | None:
        return None if self.reward is None else self.reward >= PASSING_REWARD


class GoldCall(Data):
    """A call that a benchmark's task expects."""

    tool: str
    arguments: dict[str, Any] = {}


class BenchmarkTask(Data):
    """What a public benchmark says of the task that was played."""

    domain: str | None = optional(None)
    person_acts: bool = optional(False)
    """Some of its gold actions are the customer's own."""


_MISREADINGS = {
    "call": "a tool call became no step",
    "result": "a tool's result became no step",
    "message": "a message became no step",
    "structure": "a structure, or a placeholder for one, was read as speech",
    "call_as_text": "a tool call or its result was read as speech",
    "prompt": "a whole prompt was read as the person's words",
    "order": "an answer comes before the calls that it rests on",
}


MisreadingKind = Literal[
    "call", "result", "message", "structure", "call_as_text", "prompt", "order"
]


class Misreading(Data):
    """A sign that the steps are not what the log recorded."""

    kind: MisreadingKind
    where: str
    """A place in the log, or a step."""
    tool: str = optional("")

    def __str__(self) -> str:
        what = f"a call of {self.tool} became no step" if self.tool else _MISREADINGS[self.kind]
        return f"{what} ({self.where})"


class Conversation(Data):
    """One exchange between a person and an agent. Its steps are numbered from 1."""

    id: str
    steps: list[Step]
    outcome: Outcome | None = None
    instructions: str = optional("")
    tools: list[ToolDefinition] = optional([])
    model: str | None = optional(None)
    started: datetime | None = optional(None)
    version: str | None = optional(None)
    """The agent's release."""
    tags: list[str] = optional([])
    source: str = optional("")
    """The file or service that it was read from."""
    links: list[str] = optional([])
    """Where its traces can be seen."""
    gold_tools: list[str] | None = optional(None)
    """The tools that a benchmark expects to be called, where it says."""
    gold_calls: list[GoldCall] | None = optional(None)
    """Those calls with their arguments."""
    benchmark: BenchmarkTask | None = optional(None)
    gaps: list[Gap] = optional([])
    misread: list[Misreading] = optional([])
    """With any, its steps cannot be trusted: no detector reads it, and it makes no task."""

    @property
    def passed(self) -> bool | None:
        """Whether it went well; `None` when nobody knows."""
        return self.outcome.passed if self.outcome else None

    @property
    def opening(self) -> str:
        """The person's first words."""
        return next((step.text for step in self.steps if isinstance(step, UserStep)), "")
