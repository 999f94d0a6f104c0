"""From conversations to a probe's figures, for each source of labels."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mulligan.core.data import Data
from mulligan.core.progress import Progress, Status
from mulligan.diagnose.probe import labels
from mulligan.diagnose.probe.figures import Count, ProbeFigures, are_enough, count, measure
from mulligan.diagnose.probe.folds import fit
from mulligan.diagnose.probe.labels import Labelled, ProbeCase, Source
from mulligan.diagnose.probe.saved import SavedProbe
from mulligan.diagnose.probe.states import Extraction, HiddenStates, StateSource
from mulligan.diagnose.probe.text import Context


class ScoredCall(Data):
    conversation: str
    step: int
    call: str
    wrong: bool
    score: float
    """From a probe that never saw its task."""


class ProbeStudy(Data):
    labels: Source
    right: Count
    wrong: Count
    left_out: dict[str, int]
    figures: ProbeFigures | None = None
    """`None` with too few calls or tasks of either label, or before the calls are read."""
    calls: list[ScoredCall] = []


class Probed(NamedTuple):
    row: ProbeStudy
    probe: SavedProbe | None


class Probing:
    def __init__(
        self,
        cases: Sequence[ProbeCase],
        sources: Sequence[Source],
        *,
        model: str,
        reader: StateSource,
        context: Context,
        cache: Path,
        corruptions: int,
        seed: int,
    ) -> None:
        self._model, self._reader, self._context, self._seed = model, reader, context, seed
        label: dict[Source, Callable[[Sequence[ProbeCase]], Labelled]] = {
            "gold": labels.by_gold,
            "findings": labels.by_findings,
            "corruptions": lambda cases: labels.by_corruption(cases, most=corruptions, seed=seed),
        }
        self._labelled = {name: label[name](cases) for name in sources}
        self._read = [name for name, each in self._labelled.items() if are_enough(each.examples)]
        places = [
            (each.case.conversation, each.step, each.call)
            for source in self._read
            for each in self._labelled[source].examples
        ]
        self._extraction = Extraction(reader, places, context, cache)
        self.tokens = self._extraction.tokens
        """How many the model has yet to read."""

    def counts(self) -> list[ProbeStudy]:
        return [_row(source, labelled) for source, labelled in self._labelled.items()]

    def run(self, progress: Progress) -> list[Probed]:
        """The reading's `Status` is a result after each pass, since it can take hours."""
        read = 0

        def advance(tokens: int) -> None:
            nonlocal read
            read += tokens
            progress.on_result(progress.status())

        progress.status = lambda: Status(read, self.tokens, "tokens read")
        readings = iter(self._extraction.run(advance))
        progress.status = lambda: Status(what="Fitting the probes")
        return [
            self._probe(source, [next(readings) for _ in labelled.examples])
            if source in self._read
            else Probed(_row(source, labelled), None)
            for source, labelled in self._labelled.items()
        ]

    def _probe(self, source: Source, found: list[HiddenStates | None]) -> Probed:
        labelled = Labelled(left_out=self._labelled[source].left_out.copy())
        for each, reading in zip(self._labelled[source].examples, found, strict=True):
            verdict = each.wrong if reading else "beyond the model's window"
            labelled.add(each.case, each.step, each.call, verdict)
        row = _row(source, labelled)
        if not are_enough(labelled.examples):
            return Probed(row, None)
        readings = list(filter(None, found))
        figures, scores = measure(labelled.examples, readings, self._seed)
        calls = [
            ScoredCall(
                conversation=each.case.conversation.id,
                step=each.step,
                call=each.call.summary(),
                wrong=each.wrong,
                score=score,
            )
            for each, score in zip(labelled.examples, scores.tolist(), strict=True)
        ]
        states = np.stack([each.states[figures.threshold.layer] for each in readings])
        line = fit(states, np.array([[each.wrong] for each in calls]))
        probe = SavedProbe(
            model=self._model,
            identity=self._reader.identity,
            labels=source,
            context=self._context,
            layer=figures.threshold.layer,
            threshold=figures.threshold.score,
            bias=line.bias[0],
            weights=line.weights[:, 0].tolist(),
        )
        return Probed(row.model_copy(update={"figures": figures, "calls": calls}), probe)


def _row(source: Source, labelled: Labelled) -> ProbeStudy:
    return ProbeStudy(
        labels=source,
        right=count(labelled.examples, wrong=False),
        wrong=count(labelled.examples, wrong=True),
        left_out=dict(labelled.left_out.most_common()),
    )
