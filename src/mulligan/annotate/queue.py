"""High scorers that wait for a person to confirm them."""

from dataclasses import dataclass

from mulligan.annotate.labels import frozen_taxonomy
from mulligan.annotate.rates import present_names, scores_of
from mulligan.core.errors import MulliganError
from mulligan.core.findings import ABSENT, PERSON, Finding, Mark
from mulligan.store import Store


@dataclass(frozen=True)
class Waiting:
    conversation: str
    score: float
    opening: str


@dataclass(frozen=True)
class Queue:
    mode: str
    annotator: str
    waiting: int
    """How many there are, shown or not."""
    unscored: int
    conversations: list[Waiting]


def queue(store: Store, name: str, annotator: str | None = None, limit: int = 20) -> Queue:
    mode = store.modes.get(name)
    taxonomy = frozen_taxonomy(store)
    ids = {now: id for id, now in present_names(store, taxonomy).items()}
    if mode.name not in ids:
        raise MulliganError(
            f'"{mode.name}" is not in taxonomy version {taxonomy.version} as it stands now.',
            advice="Run `mulligan modes freeze`, then `mulligan annotate`.",
        )
    chosen, by_mode = scores_of(store, taxonomy, annotator)
    scores = by_mode.get(ids[mode.name])
    if chosen is None or not scores:
        raise MulliganError(
            f'{chosen or "no annotator"} has {"no " if chosen else ""}scores for "{mode.name}".',
            advice="Score with: mulligan annotate",
        )
    # Only people dismiss findings, so a finding of either kind settles its conversation.
    settled = {f.conversation for f in store.findings.listed(mode=mode.name, dismissed=True)}
    rows = store.conversations.listed()
    waiting = [
        Waiting(row.id, scores[row.id], row.opening)
        for row in rows
        if scores.get(row.id) and row.id not in settled
    ]
    waiting.sort(key=lambda each: -each.score)
    return Queue(mode.name, chosen, len(waiting), len(rows) - len(scores), waiting[:limit])


def turn_down(store: Store, name: str, conversation: str, reason: str = "") -> Finding:
    """Record that a person read the conversation and the mode is absent."""
    mode, id = store.modes.get(name), store.conversations.get(conversation).id
    for finding in store.findings.listed(conversation=id, mode=mode.name):
        if finding.by == PERSON:
            raise MulliganError(
                f'a person marked step {finding.step} of {id} as "{mode.name}".',
                advice=f"Take that back first, with: mulligan findings dismiss {finding.id}",
            )
    said = f"A person read the conversation, and this failure mode is absent. {reason}".strip()
    finding = store.findings.add(id, Mark(step=1, reason=said, label=ABSENT), mode, by=PERSON)
    return store.findings.dismiss(finding.id)
