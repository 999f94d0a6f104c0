"""What an agent's message does, and how a person answers it."""

from typing import Literal

ActionClass = Literal["call", "refuse", "ask", "confirm", "other"]


def action_class(text: str) -> ActionClass:
    raise NotImplementedError


def questions(text: str) -> list[str]:
    raise NotImplementedError


def consent_answer(text: str) -> bool | None:
    raise NotImplementedError
