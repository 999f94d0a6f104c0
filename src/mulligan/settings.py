"""The optional `mulligan.toml`, and what the environment says of the workspace."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from mulligan.core.checks import Pattern
from mulligan.core.conversation import MisreadingKind
from mulligan.core.conversation.mapping import LogMapping
from mulligan.core.data import Written, invalid, problems, refusal
from mulligan.core.errors import BadOption, MulliganError, suggest
from mulligan.core.rules import Rule
from mulligan.core.tools import ToolSetting
from mulligan.files import read_text

SETTINGS_FILE = Path("mulligan.toml")
STORE_FILE = "mulligan.db"
DATABASE_VARIABLE = "MULLIGAN_DATABASE_URL"

PROVIDERS = ("openai", "openai-chat", "openai-responses", "anthropic", "gemini", "google")

Api = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]
Platform = Literal["azure", "bedrock", "openrouter", "vertex"]
Port = Annotated[int, Field(ge=0, le=65535)]


class Limits(Written):
    """What one trial may use before it fails."""

    steps: PositiveInt = 200
    seconds: PositiveFloat = 300
    turns: PositiveInt = 20
    """Messages from a person who is played by a model."""


class Fence(Written):
    """What an agent may do for real in a run, beside calling its model."""

    allow_hosts: list[str] = []
    allow_programs: list[str] = []


class StandIn(Written):
    """Where an agent at a URL finds its trials' tools."""

    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Port = 0
    """0 picks a free one."""
    url: Annotated[str, StringConstraints(pattern=r"^https?://[^\s/]")] | None = None
    """The address as the agent sees it, where that differs, as it does from a container."""

    @model_validator(mode="after")
    def _can_be_found(self) -> Self:
        if self.host in ("", "0.0.0.0", "::") and not self.url:
            raise invalid(
                'to listen on every address, also give the "url" that the agent is to use'
            )
        return self


class Redact(Written):
    enabled: bool = False
    patterns: list[Pattern] = []


class Roles(Written):
    """The model for each job, as `provider:model[@effort]`."""

    judge: str | None = None
    person: str | None = None
    reviewer: str | None = None
    annotator: str | None = None
    drafter: str | None = None
    reader: str | None = None


class Endpoint(Written):
    """A further server, whose models are named `NAME:model`."""

    base_url: str
    api_key_env: str | None = None
    """The variable that holds its key. Without one, no key is sent."""
    api: Api = "openai-chat"
    platform: Platform | None = None
    """Whose service it is, for a gateway or a private link whose host's name does not say."""


class Price(Written):
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None
    """For input that the provider reports as written to its prompt cache."""


class Requests(Written):
    """The bounds on each call to a model."""

    max_output_tokens: PositiveInt | None = None
    """Left unset, it depends on whether the model reasons."""
    seconds: PositiveFloat = 300
    attempts: PositiveInt = 8
    backoff: NonNegativeFloat = 0.5
    """The first wait after a fault, in seconds. Each further one is twice as long."""


class Detectors(Written):
    """Which detectors `review` runs."""

    off: list[str] = []
    on: list[str] = []
    """Hints that count as findings."""
    detectors: list[str] = []
    """The team's own, each as `module:name`."""
    rules: list[Rule] = []


class Misread(Written):
    ignore: list[MisreadingKind] = []
    """The signs that are false alarms in this team's logs."""


class _SettingsFile(Written):
    redact: Redact = Redact()
    misread: Misread = Misread()
    mappings: dict[str, LogMapping] = {}
    tools: dict[str, ToolSetting] = {}
    limits: Limits = Limits()
    fence: Fence = Fence()

    stand_in: StandIn = StandIn()
    models: Roles = Roles()
    endpoints: dict[str, Endpoint] = {}
    prices: dict[str, Price] = {}
    requests: Requests = Requests()
    review: Detectors = Detectors()

    @field_validator("endpoints")
    @classmethod
    def _names_are_free(cls, endpoints: dict[str, Endpoint]) -> dict[str, Endpoint]:
        for name in endpoints:
            if name in (*PROVIDERS, "recorded", "http", "https") or not name or ":" in name:
                raise invalid(f'"{name}" is reserved or holds a colon; choose another name')
        return endpoints


class Settings(_SettingsFile):
    home: Path = Path(".mulligan")
    """The workspace's folder, for the runs and the cache. No file can set it."""

    def mapping_named(self, name: str) -> LogMapping:
        if name not in self.mappings:
            problem = (
                f"the settings have no [mappings.{name}]. {suggest(name, list(self.mappings))}"
            )
            raise BadOption(problem.strip(), where="mapping")
        return self.mappings[name]


def load_settings(path: Path = SETTINGS_FILE, *, required: bool = False) -> Settings:
    """The settings in `path`, if there is such a file, with the environment's laid over them."""
    settings = _read_settings(path) if required or path.exists() else Settings()
    variables = {role: os.environ.get(f"MULLIGAN_{role.upper()}") for role in Roles.model_fields}
    chosen = {role: model for role, model in variables.items() if model}
    models = settings.models.model_copy(update=chosen)
    return settings.model_copy(update={"models": models})


def _read_settings(path: Path) -> Settings:
    advice = "docs/reference/settings.md lists every setting."
    try:
        return Settings(**dict(_SettingsFile.model_validate(tomllib.loads(read_text(path)))))
    except ValidationError as error:
        raise refusal(problems(error), where=str(path), advice=advice) from None
    except ValueError as error:  # The parser's own, or Python's for a number of endless digits.
        raise MulliganError(
            f"this is not valid TOML: {error}.", where=str(path), advice=advice
        ) from None
    except RecursionError:
        raise MulliganError("it is nested too deeply.", where=str(path), advice=advice) from None


def default_home() -> Path:
    """The folder that holds the store and the runs, unless another is named."""
    return Path(os.environ.get("MULLIGAN_HOME") or ".mulligan").expanduser()


def default_database_url() -> str:
    """The database that holds the store in place of the workspace's file, if there is one."""
    return os.environ.get(DATABASE_VARIABLE, "").strip()
