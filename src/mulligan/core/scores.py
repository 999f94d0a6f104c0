"""An annotator's scores for one conversation."""

from typing import Annotated

from pydantic import Field

from mulligan.core.data import Data
from mulligan.core.usage import Usage


class Scored(Data):
    conversation: str
    scores: dict[int, Annotated[float, Field(ge=0, le=1)]] = {}
    """By the failure mode's id in the taxonomy. A mode that is missing is unscored, not zero."""
    unscored: str = ""
    """Why some or all modes have no score."""
    retry: bool = False
    """The cause may pass, so a later `annotate` tries again."""
    usage: Usage = Usage()
