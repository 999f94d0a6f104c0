"""The parts of General Context's files that bear on a trial. Other fields are ignored."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator


class _Tolerant(BaseModel):
    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)
    known_kind: ClassVar[str | None] = None

    @model_validator(mode="before")
    @classmethod
    def _drop_what_says_nothing(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if cls.known_kind and data.get("kind") not in (None, cls.known_kind):
            return {"kind": data["kind"]}  # A custom kind's fields are free-form.
        return {key: value for key, value in data.items() if value is not None or key == "result"}


class FactEntry(_Tolerant):
    text: str
    disclose: Literal["volunteer", "when_asked"] = "when_asked"
    terms: list[str] = []


class PersonEntry(_Tolerant):
    brief: str = ""
    facts: list[FactEntry] = []
    turns: list[str] = []


class ToolEntry(_Tolerant):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {}
    source: str = "captured"


class CallEntry(_Tolerant):
    name: str
    arguments: dict[str, Any] = {}
    result: Any = None
    error: bool = False


class Observation(CallEntry):
    name: str = Field(alias="tool")
    conversation: str = Field("", alias="from")


class World(_Tolerant):
    tools: list[ToolEntry] = []
    observations: list[Observation] = []


class EnvironmentEntry(World):
    known_kind = "replay"
    kind: str = "replay"
    context: str = ""
    person: PersonEntry = PersonEntry()


class Scenario(_Tolerant):
    opening: str = ""
    context: str = ""
    requester: PersonEntry = PersonEntry()


class CriterionEntry(_Tolerant):
    id: str = ""
    claim: str


class Grader(_Tolerant):
    known_kind = "rubric"
    kind: str = "rubric"
    facts: list[str] = []
    criteria: list[CriterionEntry] = []


class LineEntry(_Tolerant):
    speaker: Literal["person", "agent"] = Field(alias="from")
    text: str = ""


class ReferenceEntry(_Tolerant):
    label: str = "reference"
    expect: Literal["pass", "fail"] | None = None
    transcript: list[LineEntry] = []
    tool_calls: list[CallEntry] = []
    output: Any = None


class PolicyEntry(_Tolerant):
    title: str = ""
    text: str = ""


class SourceConversation(_Tolerant):
    id: str = ""


class SourceEntry(_Tolerant):
    conversations: list[SourceConversation] = []


class AgentEntry(_Tolerant):
    instructions: str = ""


class TaskEntry(_Tolerant):
    id: str = ""
    slug: str = ""
    title: str = ""
    origin: Literal["failure", "success"] = "failure"
    split: Literal["train", "held_out"] = "train"
    source: SourceEntry = SourceEntry()
    prompt: str = ""
    expected: str = ""
    policies: list[PolicyEntry] = []
    agent: AgentEntry = AgentEntry()
    environment: EnvironmentEntry | None = None
    grader: Grader | None = None
    reference: list[ReferenceEntry] = []
    anonymized: bool = False
    scenario: Scenario = Scenario()
    world: World = World()
    rubric: Grader = Grader()

    def parts(self) -> tuple[str, EnvironmentEntry, Grader]:
        """The prompt, the environment and the grader, from either layout."""
        if self.environment or self.grader:
            return self.prompt, self.environment or EnvironmentEntry(), self.grader or Grader()
        environment = EnvironmentEntry(
            context=self.scenario.context,
            person=self.scenario.requester,
            tools=self.world.tools,
            observations=self.world.observations,
        )
        return self.scenario.opening or self.prompt, environment, self.rubric


class BenchmarkEntry(_Tolerant):
    tasks: list[TaskEntry]
