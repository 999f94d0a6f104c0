"""Correcting a finding. However the correction starts, it is played, and stored in one form."""

from collections.abc import Callable, Sequence
from pathlib import Path

from mulligan.core.conversation import CallStep, Conversation, Step, UserStep, agent_calls
from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.findings import PERSON, Finding
from mulligan.core.jsontext import dumps
from mulligan.core.tools.identifiers import identifiers
from mulligan.evals.run.folder import RunFolder
from mulligan.files import read_json
from mulligan.models.errors import ModelFailure
from mulligan.models.forecast import Forecaster, ModelForecast
from mulligan.models.hub import Models
from mulligan.settings import Settings
from mulligan.store import Store
from mulligan.tasks.correct.correction import from_run, parsed, played, unstated, without_result
from mulligan.tasks.draft.drafter import Complaint, author, write_correction
from mulligan.tasks.edit.editor import edit_text
from mulligan.tasks.make.forecast import forecast_correction
from mulligan.tasks.make.maker import Maker
from mulligan.tasks.make.orders import Order


class Corrector:
    """Corrects one finding. `expected` is the company's sentence, which is stored with it."""

    def __init__(self, store: Store, settings: Settings, id: int, expected: str = "") -> None:
        self._store, self._settings, self._expected = store, settings, expected.strip()
        self._finding = finding = store.findings.get(id)
        self._order = Order(finding.conversation, id)
        self._maker = Maker(store, settings, [self._order])
        self._scene = self._maker.scene(self._order)
        self._earlier = self._scene.references[0].steps[: finding.step - 1]
        self.wrong = self._scene.references[0].steps[finding.step - 1 :]

    @property
    def start(self) -> list[Step]:
        """What a person edits: the correction that it has, or else production's wrong turn."""
        return self._finding.correction or [_bare(step) for step in self.wrong]

    def replayed(self) -> list[Step]:
        """Its correction, with the answer to each call and how the replay came by that."""
        steps = self._finding.correction or []
        return played(self._maker.scene(self._order, steps), self._earlier, steps).answered

    def from_steps(
        self,
        written: object,
        where: str = "the correction",
        by: str = PERSON,
        expected: str | None = None,
    ) -> Finding:
        """`expected` replaces the stored sentence, even where it is empty."""
        if by != PERSON:
            self._leave_to_person()
        steps = parsed(written, where)
        if list(map(_bare, steps)) == list(map(_bare, self.wrong)):
            raise MulliganError(
                "it is what production did, unchanged.",
                where=where,
                advice="Change the steps to what should have happened.",
                code="correction_unchanged",
            )
        played(self._maker.scene(self._order, steps), self._earlier, steps)
        return self._stored(steps, by, expected)

    def from_file(self, path: Path) -> Finding:
        return self.from_steps(read_json(path), str(path))

    def from_editor(
        self, home: Path, *, reopen: Callable[[MulliganError], bool], quiet: bool
    ) -> Finding:
        written = [{"kind": it.kind} | it.model_dump(exclude_defaults=True) for it in self.start]
        id = self._finding.id
        return edit_text(
            dumps(written, indent=2),
            home,
            f"correction-{id}",
            self.from_file,
            reopen=reopen,
            quiet=quiet,
            code="correction_kept",
            id=id,
        )

    def from_conversation(self, name: str) -> Finding:
        own, like = map(self._store.conversations.get, (self._finding.conversation, name))
        if like.id == own.id:
            raise BadOption("the conversation that did it right must be another one.", where="like")
        if (ours := _records(own)) and (theirs := _records(like)) and ours.isdisjoint(theirs):
            raise BadOption(
                f"{like.id} is about other records than {own.id}, so its calls do not fit.",
                where="like",
                advice="Choose a run of the same case, or start from production's own steps.",
            )
        return self._from_run(like.steps, f"conversation {like.id}")

    def from_trial(
        self, folder: Path, task: str | None, agent: str | None, number: int | None
    ) -> Finding:
        """The trial must be the only one that fits, since it is a person who approves it."""
        run, conversation = RunFolder(folder), self._finding.conversation
        run.trial(task, agent, number)  # It names the choices where none fits.
        tasks = {t.slug: t for t in run.tasks() if t.made_from == conversation and not t.variant}
        fitting = [
            each
            for each in run.load().trials
            if each.task in tasks
            and task in (None, each.task)
            and agent in (None, each.agent)
            and number in (None, each.trial)
        ]
        where = str(folder)
        if not fitting:
            problem = f"none of these trials is of a task that was made from {conversation}."
            raise MulliganError(problem, where=where, advice="Run that task, and approve a trial.")
        if len({dumps(each.steps) for each in fitting}) > 1:
            named = "".join(f"\n  {t.task}, {t.agent}, trial {t.trial}" for t in fitting[:10])
            raise MulliganError(
                f"{len(fitting)} trials fit, and they differ:{named}",
                where=where,
                advice="Name the task, the agent and the number of the one that got it right.",
                code="which_trial",
            )
        trial = fitting[0]
        if tasks[trial.task].anonymised:
            raise MulliganError(
                f"{trial.task} is anonymised, so its trials hold stand-ins that the log does not.",
                where=where,
                advice="Approve a trial of the task as it was before it was anonymised.",
            )
        if trial.broke in ("agent", "harness"):
            problem = f"this trial did not finish: {trial.cause}"
            raise MulliganError(problem, where=where, advice="Approve one that did.")
        return self._from_run(trial.steps, f"trial {trial.trial} of {trial.agent}")

    def forecast(self, name: str) -> list[ModelForecast]:
        """What `from_model` would spend."""
        self._leave_to_person()
        forecaster = Forecaster(self._settings)
        forecast_correction(forecaster, self._scene, name)
        return forecaster.result(1).models

    async def from_model(self, name: str, budget: float | None) -> Finding:
        finding = self._finding
        self._leave_to_person()
        complaint = Complaint.of(finding, self._store.modes.find(finding.mode), self._expected)
        async with Models(self._settings, budget=budget) as models:
            model = await models.open(name, cache=True)
            try:
                _, steps = await write_correction(self._scene, model, complaint)
            except ModelFailure as failure:
                raise MulliganError(
                    f"{name} wrote no correction that works: {failure}",
                    advice="Say more exactly what should have happened, or write it yourself.",
                    code="no_correction_drafted",
                ) from None
        return self._stored(steps, author(model))

    def _leave_to_person(self) -> None:
        finding = self._finding
        if finding.correction_by == PERSON:
            raise MulliganError(
                f"finding {finding.id} has a person's correction, which no model replaces.",
                advice="Take it back first, if you mean to.",
                code="corrected_by_person",
                id=finding.id,
            )

    def _from_run(self, run: Sequence[Step], where: str) -> Finding:
        steps = from_run(self._earlier, run, self._scene.tools_by_name)
        scene = self._maker.scene(self._order, steps)
        return self.from_steps(unstated(scene, self._earlier, steps), where)

    def _stored(self, steps: Sequence[Step], by: str, expected: str | None = None) -> Finding:
        if expected is None:
            expected = self._expected or self._finding.expected
        return self._store.findings.correct(self._finding.id, steps, by, expected)


def _bare(step: Step) -> Step:
    """Only what was done, with nothing of how it went."""
    step = without_result(step)
    return step.model_copy(update={"error": False}) if isinstance(step, CallStep) else step


def _records(conversation: Conversation) -> set[str]:
    said = [step.text for step in conversation.steps if isinstance(step, UserStep)]
    return identifiers([said, [call.arguments for _, call in agent_calls(conversation.steps)]])
