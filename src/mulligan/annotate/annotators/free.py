"""Annotators that call no model: the detectors, and a user's own function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mulligan.annotate.annotator import Setup
from mulligan.core.conversation import Conversation
from mulligan.core.errors import MulliganError, describe
from mulligan.core.findings import name_key
from mulligan.core.jsontext import digest, dumps, loads
from mulligan.core.scores import Scored
from mulligan.plugins import in_worker, load_plugin
from mulligan.review.selection import detectors, may_spread


class DetectorAnnotator:
    """1 where a mode's detector marks a step, else 0. A mode with no detector is unscored."""

    name = "detectors"
    batch = 200

    def __init__(self, setup: Setup) -> None:
        modes = setup.store.modes
        now = {id: (modes.find(m.name) or m).name for id, m in setup.taxonomy.modes.items()}
        self._detectors = [
            (detector, id)
            for detector in detectors(setup.settings, hints=True)
            if (mode := modes.find(detector.mode.name))
            for id, name in now.items()
            if name == mode.name
        ]
        if not self._detectors:
            raise MulliganError("no failure mode of this taxonomy has a detector.")
        self._catalogue = setup.store.tools.catalogue(setup.settings.tools)
        self._modes = len(setup.taxonomy.modes)
        names = [detector.name for detector, _ in self._detectors]
        rules = [rule for rule in setup.settings.review.rules if rule.name in names]
        self.edition = digest(names, *loads(dumps([self._catalogue.settings, *rules])))

    def may_spread(self, *, asked: bool) -> bool:
        return may_spread([detector for detector, _ in self._detectors], asked=asked)

    async def score(self, conversations: Sequence[Conversation]) -> list[Scored]:
        return [self._score(conversation) for conversation in conversations]

    def _score(self, conversation: Conversation) -> Scored:
        tools, scores = self._catalogue.tools_of(conversation), dict[int, float]()
        for detector, mode in self._detectors:
            marked = any(True for _ in detector.detect(conversation, tools))
            scores[mode] = max(scores.get(mode, 0), float(marked))
        unscored = "" if len(scores) == self._modes else "some modes have no detector"
        return Scored(conversation=conversation.id, scores=scores, unscored=unscored)


class FunctionAnnotator:
    """`module:name`, called as `fn(conversation, definitions)` and returning scores by name."""

    batch = 1

    def __init__(self, import_path: str, setup: Setup) -> None:
        self.name, self.edition = import_path, ""
        self._function: Callable[..., Any] | None = load_plugin(import_path)
        if not callable(self._function):
            raise MulliganError("it is not a function.", where=import_path)
        self._ids = {name_key(mode.name): id for id, mode in setup.taxonomy.modes.items()}
        self._definitions = {mode.name: mode.definition for mode in setup.taxonomy.modes.values()}

    def may_spread(self, *, asked: bool) -> bool:
        return asked  # It may call a paid service, with a limit of its own.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_function": None}  # Code travels as its import path.

    async def score(self, conversations: Sequence[Conversation]) -> list[Scored]:
        if self._function is None:
            with in_worker():
                self._function = load_plugin(self.name)
        return [await self._score(self._function, each) for each in conversations]

    async def _score(self, function: Callable[..., Any], conversation: Conversation) -> Scored:
        try:
            # The outcome may be the very label that it is measured against.
            blind = conversation.model_copy(
                update={"outcome": None, "gold_tools": None, "gold_calls": None}
            )
            answer = function(blind, dict(self._definitions))
            scores = self._by_id(await answer if inspect.isawaitable(answer) else answer)
        except Exception as error:
            return Scored(conversation=conversation.id, unscored=describe(error), retry=True)
        unscored = "" if len(scores) == len(self._ids) else "it gave some modes no score"
        return Scored(conversation=conversation.id, scores=scores, unscored=unscored)

    def _by_id(self, answer: Any) -> dict[int, float]:
        if not isinstance(answer, Mapping):
            raise TypeError("it must return a dictionary of scores by failure mode")
        scores = {}
        for name, score in answer.items():
            if (id := self._ids.get(name_key(str(name)))) is None:
                raise ValueError(f'the taxonomy has no failure mode "{name}"')
            if score is not None:
                if not 0 <= float(score) <= 1:
                    raise ValueError(f'the score for "{name}" is not from 0 to 1')
                scores[id] = float(score)
        return scores
