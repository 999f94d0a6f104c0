"""`mulligan.guard`: the team's rules, applied in production before the agent acts."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from mulligan import marked
from mulligan.core.conversation import CallStep, Conversation, Step
from mulligan.core.conversation.times import parse_time
from mulligan.core.data import problems, refusal
from mulligan.core.errors import MulliganError
from mulligan.core.rules import Rule
from mulligan.core.rules.guard import Breaches, Policy, usable
from mulligan.core.tools import Tool
from mulligan.core.wording import listed
from mulligan.ingest.dialects import events_of
from mulligan.ingest.failures import with_failures
from mulligan.ingest.messages.events import parse_arguments, steps_of
from mulligan.records.record import Unreadable
from mulligan.settings import SETTINGS_FILE, load_settings

Rules = str | os.PathLike[str] | Sequence[Rule | Mapping[str, Any]] | None
"""A settings file, or its `[[review.rules]]` as a list. The default is `mulligan.toml`."""

_log = logging.getLogger("mulligan.guard")
_RULES = TypeAdapter(list[Rule])


def guard(
    messages: Iterable[Any],
    tool: str,
    arguments: Mapping[str, Any] | str | None,
    rules: Rules = None,
    *,
    now: datetime | str | None = None,
) -> Breaches:
    """The rules that stand in the way of a call. Make it only if there are none.

    `messages` are the conversation so far, with or without the call, in OpenAI's form or any other
    that can be imported. A rule that is undecided or broken stands in the way too.
    """
    if not isinstance(tool, str):
        raise MulliganError("give the tool's name, as text.", where="mulligan.guard")
    policy = _policy(rules)
    if not policy.covers(tool):
        return Breaches()
    given = _plain(_with_numbers(arguments))
    call, moment = CallStep(tool=tool, arguments=parse_arguments(given)), _moment(now)
    done, under_way = _before(call, _steps(messages))
    breaches = policy.on_call(done, call, moment)
    if under_way and not breaches:  # They cannot vouch for this call, but may rule it out.
        as_done = [each.model_copy(update={"answered": "accepted"}) for each in under_way]
        after_them = policy.on_call([*done, *as_done], call, moment)
        breaches += [each for each in after_them if each.state == "breaks"]
    return _logged(breaches)


def guard_reply(
    messages: Iterable[Any], text: str, rules: Rules = None, *, now: datetime | str | None = None
) -> Breaches:
    """The rules on words that stand in the way of sending `text` to the person."""
    if not isinstance(text, str):
        raise MulliganError("give the reply as text.", where="mulligan.guard_reply")
    policy = _policy(rules)
    if not any(rule.on_words for rule in policy.rules):
        advice = 'Write one with "require" and no "tool": see docs/guides/rules.md.'
        raise MulliganError("the guard has no rule on the agent's words.", advice=advice)
    steps = _steps(messages)
    if steps and steps[-1].kind == "agent" and steps[-1].text == text:
        steps.pop()
    return _logged(policy.on_reply(steps, text, _moment(now)))


def _policy(rules: Rules) -> Policy:
    if rules is None or isinstance(rules, str | os.PathLike):
        path = SETTINGS_FILE if rules is None else Path(rules)
        try:
            content = path.read_bytes()
        except OSError as error:
            raise MulliganError(
                f"the guard has no rules, as this file cannot be read: {error.strerror}.",
                where=str(path.absolute()),
                advice="Give the file that has them as `rules`.",
            ) from None
        return _policy_in(path, content)
    try:
        return Policy(_usable(_RULES.validate_python(rules), "rules"), {})
    except ValidationError as error:
        raise refusal(problems(error), where="rules", advice="See docs/guides/rules.md.") from None


@lru_cache(maxsize=64)
def _policy_in(path: Path, content: bytes) -> Policy:
    """It is parsed again only when its `content` has changed."""
    settings = load_settings(path, required=True)
    replies = {
        name: Tool(name=name, kind="reply", reply_argument=tool.reply_argument)
        for name, tool in settings.tools.items()
        if tool.reply_argument and tool.kind in (None, "reply")
    }
    unsaid = [
        name for name, t in settings.tools.items() if t.kind == "reply" and name not in replies
    ]
    if unsaid and any(rule.on_words for rule in settings.review.rules):
        raise MulliganError(
            f"the guard cannot tell which argument of {listed(unsaid)} the person sees.",
            where=str(path),
            advice='Name it as the tool\'s "reply_argument".',
        )
    return Policy(_usable(settings.review.rules, str(path)), replies)


def _usable(rules: Sequence[Rule], where: str) -> list[Rule]:
    kept, left_out = usable(rules, where)
    if left_out:
        _warn_once(f"{where}: {left_out}")
    return kept


@lru_cache(maxsize=64)
def _warn_once(text: str) -> None:
    _log.warning("%s", text)


def _logged(breaches: Breaches) -> Breaches:
    for breach in breaches:
        if breach.state == "broken":
            _log.error('the rule "%s" is broken, so it stopped the agent', breach.rule)
    return breaches


def _with_numbers(value: Any) -> Any:
    """A tool's `Decimal` is the model's number, which `_plain` would turn into text."""
    if isinstance(value, Mapping):
        return {key: _with_numbers(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_numbers, value))
    return float(value) if isinstance(value, Decimal) else value


def _plain(value: Any) -> Any:
    """A framework's or a client's own objects, as they would be logged."""
    return to_jsonable_python(
        value,
        bytes_mode="base64",
        fallback=lambda it: dict(it) if isinstance(it, Mapping) else str(it),
    )


def _steps(messages: Iterable[Any]) -> list[Step]:
    try:
        steps = steps_of(events_of(_plain(messages)))
    except (Unreadable, ValueError) as error:
        raise MulliganError(
            f"the guard cannot read the conversation: {error}.",
            advice="Give the list of messages that the model is given.",
        ) from None
    return with_failures(Conversation.model_construct(id="", steps=steps)).steps


def _before(call: CallStep, steps: list[Step]) -> tuple[list[Step], list[CallStep]]:
    """What has happened, and the calls ahead of `call` in this turn that have no result yet."""
    turn = max((at + 1 for at, step in enumerate(steps) if step.kind == "user"), default=0)
    waiting = {
        at: step
        for at, step in enumerate(steps[turn:], start=turn)
        if step.kind == "call" and step.result_missing
    }
    # A framework may have filled in defaults, so the arguments need not be the model's own.
    same_tool = [at for at, step in waiting.items() if step.tool == call.tool]
    same = [at for at in same_tool if waiting[at].signature == call.signature] or same_tool
    itself = max(same, default=len(steps))
    done = [step for at, step in enumerate(steps) if at not in waiting]
    return done, [step for at, step in waiting.items() if at < itself]


def _moment(now: datetime | str | None) -> datetime | None:
    if now is None:
        now = marked.time_of_trial() or datetime.now(UTC)
    if moment := now if isinstance(now, datetime) else parse_time(now):
        return moment
    raise MulliganError(f'"{now}" is not a time.', where="now", advice="Give it in ISO form.")
