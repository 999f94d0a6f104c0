"""A conversation as the text that the model reads."""

from pydantic import NonNegativeInt

from mulligan.core.conversation import AgentStep, CallStep, Conversation, UserStep
from mulligan.core.data import Data
from mulligan.core.jsontext import as_text, dumps, well_formed
from mulligan.core.wording import shorten


class Context(Data):
    """How many characters the model is shown of each result, and of the instructions."""

    results: NonNegativeInt
    instructions: NonNegativeInt


def pieces(conversation: Conversation, context: Context) -> list[str]:
    """The text in pieces that are tokenised apart, so that what follows a call cannot change it.

    Step N is piece `piece_of(N)`, and a call's result opens the piece after it.
    """
    found, before = [], ""
    if conversation.instructions and context.instructions:
        before = f"Instructions: {shorten(conversation.instructions, context.instructions)}\n"
    for step in conversation.steps:
        if isinstance(step, UserStep):
            speaker, text, after = "User", f" {step.words}", ""
        elif isinstance(step, AgentStep):
            speaker, text, after = "Agent", f" {step.text}", ""
        else:
            speaker = "Call" if step.by == "agent" else f"Call by the {step.by}"
            text, after = call_text(step), _result(step, context.results)
        found += [well_formed(f"{before}{speaker}:"), well_formed(text)]
        before = f"{after}\n"
    return found


def piece_of(step: int) -> int:
    return 2 * step - 1


def call_text(call: CallStep) -> str:
    pairs = (f"{name}={dumps(value)}" for name, value in call.named_arguments.items())
    written = call.arguments if isinstance(call.arguments, str) else ", ".join(pairs)
    return well_formed(f" {call.tool}({written})")


def _result(call: CallStep, width: int) -> str:
    if call.result_missing or not width:
        return ""
    return f"\nResult: {shorten(as_text(call.result), width)}"
