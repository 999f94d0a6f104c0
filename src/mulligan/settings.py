"""The optional `mulligan.toml`, and where the workspace is."""

import os
import tomllib
from pathlib import Path

from pydantic import PositiveFloat, PositiveInt, ValidationError

from mulligan.core.checks import Pattern
from mulligan.core.data import Written, problems, refusal
from mulligan.core.errors import MulliganError
from mulligan.core.tools import ToolSetting
from mulligan.files import read_text

SETTINGS_FILE = Path("mulligan.toml")


class Limits(Written):
    """What one trial may use before it fails."""

    steps: PositiveInt = 200
    seconds: PositiveFloat = 300
    turns: PositiveInt = 20
    """Messages from a person who is played by a model."""


class Redact(Written):
    enabled: bool = False
    patterns: list[Pattern] = []


class Settings(Written):
    redact: Redact = Redact()
    tools: dict[str, ToolSetting] = {}
    limits: Limits = Limits()


def load_settings(path: Path = SETTINGS_FILE) -> Settings:
    """The settings in `path`, or the defaults where there is no such file."""
    if not path.exists():
        return Settings()
    advice = "docs/settings.md lists every setting."
    try:
        return Settings.model_validate(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise MulliganError(
            f"this is not valid TOML: {error}.", where=str(path), advice=advice
        ) from None
    except ValidationError as error:
        raise refusal(problems(error), where=str(path), advice=advice) from None


def workspace() -> Path:
    """The folder that holds the store and the runs."""
    return Path(os.environ.get("MULLIGAN_HOME") or ".mulligan").expanduser()
