"""What several detectors read from a conversation."""

from mulligan.core.conversation import CallStep, Step
from mulligan.core.identifiers import is_identifier, is_owner_field


def records(step: Step) -> set[str]:
    """The records that a call names directly, and not inside a list or an object."""
    arguments = step.named_arguments if isinstance(step, CallStep) else {}
    return {str(value) for name, value in arguments.items() if is_identifier(name, value)}


def subject(call: CallStep) -> str:
    """The record that a call acts on: the first that it names, with people last."""
    named = [
        (is_owner_field(name), str(value))
        for name, value in call.named_arguments.items()
        if is_identifier(name, value)
    ]
    return min(named, key=lambda each: each[0], default=(False, ""))[1]
