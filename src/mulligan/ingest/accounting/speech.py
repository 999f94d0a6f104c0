"""Steps that show a misreading by themselves, whatever log they came from."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from mulligan.core.conversation import CallStep, Misreading, Step
from mulligan.core.jsontext import as_text, dumps, leaves
from mulligan.ingest.accounting.shapes import TEXT, call_in, field, is_result, speaker_of
from mulligan.ingest.fields import structured

_PLACEHOLDER = re.compile(
    r"^\[(?=.{1,60}$)([\w.-]*(tool|func|invo[ck]|mcp)[\w.-]*|\w*[_-]?call|action|object Object)\]$",
    re.I | re.M,
)
_PRINTED_OBJECT = re.compile(
    r"\[?\s*(\w*(Message|Block|Completion|Response|Content|Part|Result|Output)\w*\(\w+="
    r"|content=['\"\[].* (additional_kwargs|role|tool_calls)=|<[\w.]+ object at 0x)"
)
_TEMPLATE = re.compile(r"<\|(im_start|start_header_id|begin_of_text|system|user)\|>|(<s>)?\[INST\]")
_LABEL = re.compile(r"^[\[<#* ]*(system|user|human|assistant|ai|tool)(?:\**:|\]|>)", re.I | re.M)
_CALL = re.compile(
    r"<\|?(\w+:)?(tool|function|invoke|use_?\w*tool|action|python_tag)"
    r"(call|use|[_▁|-][\w▁|-]*)?[ =>]"
    r"|\[(tool|function)[ _-]?(calls?|use)\b|^Action: *[\w.-]+ *($|[\[({])|^Action Input:"
    r"|^```(tool|function)|<\w+ type=.(tool|function)_call"
    r"|^\W{0,4}((calling|called|invoking|invoked|running|using|used) +)?(tool|function)( call)?:? +"
    r"\W?\w+\W{0,2}(\(|\{|with\b|returned\b)"
    r"|^\W{0,4}((calling|called|call|invoking|running):? +)?[a-z]+[_.][\w.]+ ?(\(.*\)|\{.*\})"
    r"|^\W{0,4}(calling:? +)?\w+\(\{.*\}\)",
    re.I | re.M,
)
_RESULT = re.compile(
    r"<\|?(tool|function)[_-]?(call_?)?(response|results?|outputs?)\b|<observation>"
    r"|^\W{0,4}(observation|(tool|function)[ _](call[ _])?(results?|outputs?|response))"
    r"\b.{0,60}?[:\]]"
    r"|^```tool_(output|result)|<\w+ type=.tool_calls?\b[^>]* result="
    r"|(->|=>|→|\breturned:?|^result:) *[\[{]",
    re.I | re.M,
)
_REPORTED = re.compile(r"\[\w+( for .{1,200})?\] Result:")
_MARKUP = re.compile(r"[<\[{(`]")
_CODE = re.compile(r"```(?!tool|function).*?```|`[^`\n]+`", re.S)
_FIGURE = re.compile(r"(?=[\w.-]{0,40}\d)\w[\w.-]{1,40}\w")
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_LONGEST = 20_000
"""The characters of a message that are looked at."""


def misread_steps(steps: Sequence[Step], instructions: str = "") -> Iterator[Misreading]:
    spoken = False
    # A writer that serialises does so every time, and a person who pastes does not.
    serialises = all(_is_serialised(step.text) for step in steps if step.kind == "user")
    for at, step in enumerate(steps):
        if step.kind == "call":
            ends_turn = at + 1 == len(steps) or steps[at + 1].kind == "user"
            if ends_turn and (early := _early_answer(steps, at, instructions)):
                yield Misreading(kind="order", where=f"step {early}")
            continue
        text = step.text
        if step.kind == "user" and not spoken:
            spoken = True
            if _is_prompt(text[:_LONGEST]):
                yield Misreading(kind="prompt", where=f"step {at + 1}")
        if "{" in text or "[" in text or "<" in text or "(" in text or "Action:" in text:
            if _has_placeholder(step.kind, text) or (
                _is_serialised(text) and (step.kind == "agent" or serialises)
            ):
                yield Misreading(kind="structure", where=f"step {at + 1}")
            elif (step.kind == "agent" and _was_run(steps, at, text[:_LONGEST])) or (
                step.kind == "user" and _is_result_of_call(text[:_LONGEST])
            ):
                yield Misreading(kind="call_as_text", where=f"step {at + 1}")


def tells_of_call(text: str) -> bool:
    """Whether text that is nobody's speech, such as a log line, records a call or its result."""
    return bool(_CALL.match(text) or _RESULT.search(text[:_LONGEST]))


def figures_in(text: str) -> set[str]:
    """Its numbers and codes of three characters or more."""
    return set(_FIGURE.findall(text.casefold()))


def _is_prompt(text: str) -> bool:
    """A person who pastes an earlier chat says so first, and leaves no turn open for the model."""
    if _TEMPLATE.match(text):
        return True
    if "\n" not in text or not (labels := list(_LABEL.finditer(text))):
        return False
    roles = {label[1].lower() for label in labels}
    if not roles & {"user", "human"}:
        return False
    if labels[-1][1].lower() in ("assistant", "ai") and not text[labels[-1].end() :].strip():
        return True
    opens = not text[: labels[0].start()].strip()
    instructs = text[labels[0].end() :].lstrip().lower().startswith("you ")
    ends_asking = len(labels) > 2 and labels[-1][1].lower() in ("user", "human", "tool")
    return opens and (instructs or ends_asking or {"system", "assistant"} <= roles)


def _has_placeholder(speaker: str, text: str) -> bool:
    if "]" not in text:
        return False
    return bool(_PLACEHOLDER.search(text) if speaker == "agent" else _PLACEHOLDER.fullmatch(text))


def _is_serialised(text: str) -> bool:
    return bool(_PRINTED_OBJECT.match(text[:2000])) or _holds_speech(structured(text))


def _holds_speech(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict) and _holds_speech(item) for item in value)
    if not isinstance(value, dict):
        return False
    if value.get("type") in _TEXT_BLOCKS and value.keys() <= {"type", "text", "annotations"}:
        return "text" in value
    if "role" in value and speaker_of(value):
        return field(value, TEXT) is not None or "parts" in value
    return any(_holds_speech(value.get(key)) for key in ("messages", "choices", "message"))


def _was_run(steps: Sequence[Step], at: int, text: str) -> bool:
    """A call in the agent's words that nothing answers is the agent's mistake, not the reader's."""
    following = steps[at + 1] if at + 1 < len(steps) else None
    if following is None or following.kind == "call":
        answer, goes_on = "", False
    else:
        answer, goes_on = following.text[:_LONGEST], following.kind == "agent"
    hinted = goes_on or _MARKUP.match(answer) or ":" in answer[:60]
    if not (hinted or "<" in text or "{" in text or "Observation" in text):
        return False
    words = _CODE.sub("", text) if "`" in text else text
    lines = [line for line in words.splitlines() if line.startswith("{")]
    calls = [each for part in (text, *lines) for each in _objects(part) if call_in(each)]
    if not (calls or _CALL.search(words)):
        return False
    if any(is_result(each) or ((call := call_in(each)) and call.has_result) for each in calls):
        return True
    if _RESULT.search(words) or _RESULT.match(answer) or _objects(answer):
        return True
    return goes_on and not any(step.kind == "call" for step in steps)


def _is_result_of_call(text: str) -> bool:
    if _REPORTED.match(text):
        return True
    return text.startswith("<") and text.rstrip().endswith(">") and bool(_RESULT.match(text))


def _objects(text: str) -> list[dict[str, Any]]:
    """Those that the text is, and the one that each wraps, as in {"tool_call": {…}}."""
    outer = _listed(structured(text.strip().removeprefix("```json").removesuffix("```")))
    return outer + [each for one in outer if len(one) == 1 for each in _listed(*one.values())]


def _listed(value: Any) -> list[dict[str, Any]]:
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is dict]


def _early_answer(steps: Sequence[Step], last: int, instructions: str) -> int | None:
    """The step whose words tell what only the calls after them, which end the turn, returned."""
    first = last
    while first and steps[first - 1].kind == "call":
        first -= 1
    if not first or (answer := steps[first - 1]).kind != "agent":
        return None
    calls = [step for step in steps[first : last + 1] if isinstance(step, CallStep)]
    results = [call.result for call in calls if call.by == "agent" and call.result is not None]
    said = answer.text.casefold()
    figures = figures_in(said) & figures_in(as_text(results))
    values = {
        value.casefold()
        for _, value in leaves(results)
        if isinstance(value, str) and len(value) > 3 and value.casefold() in said
    }
    if not (figures or values):
        return None
    given = [call.arguments for call in calls]
    known = dumps([instructions, steps[: first - 1], given]).casefold()
    figures, values = ({each for each in told if each not in known} for told in (figures, values))
    # One plain word may be chance, as in "I will have it cancelled".
    return first if figures or len(values) > 1 or any(" " in each for each in values) else None
