"""The person of a task, who must make sense to an agent that does not repeat the mistake.

Their words are only ever left out, a sentence at a time. Nothing but a plain yes is added.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from mulligan.core.conversation import CallStep, Step, UserStep, agent_calls
from mulligan.core.conversation.speech import heard_before, person_steps
from mulligan.core.language import answer, reply, tool
from mulligan.core.language.meaning import Meaning
from mulligan.core.language.tongues import YES, language_of
from mulligan.core.task import Person
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import exact_values, identifiers, text_identifiers

_CONSENT = frozenset({"yes", "go"})
_SHORTEST_ENDING = 4
_Sentence = tuple[str, Meaning]


def person_of(
    earlier: Sequence[Step],
    production: Sequence[Step],
    correction: Sequence[Step] | None,
    tools: Mapping[str, Tool],
    given: int = 0,
) -> Person:
    """`production` is the whole conversation, and `earlier` its steps before the wrong one.

    The first `given` steps are the task's history, so they are not said again.
    """
    case = _Case(earlier, production, correction, tools)
    turns = {number: _words(production[number - 1]) for number in person_steps(earlier)}
    if case.wrong_write and len(turns) > 1:
        last = max(turns)
        turns[last] = case.answer_to_the_proposal(last)
    script = [turn for number, turn in turns.items() if number > given]
    script += _said(correction or ())
    script += case.later_wishes()
    # Also where it is right to write nothing: else the agent that asks first, and would then
    # repeat the mistake, is left without an answer and passes.
    may_act = correction is None or _writes([*production, *correction], tools)
    return Person(
        turns=list(filter(None, script)), on_confirm=plain_yes(production) if may_act else None
    )


def plain_yes(steps: Sequence[Step]) -> str:
    """A plain yes in the person's language; in one that is not covered, their own or an OK."""
    said = _said(steps)
    if language := language_of("\n".join(said)):
        return YES[language]
    plain = (text for text in said if "yes" in (its := answer(text)) and its <= _CONSENT)
    return min(plain, key=len, default="OK.")


@dataclass(frozen=True)
class _Case:
    earlier: Sequence[Step]
    production: Sequence[Step]
    correction: Sequence[Step] | None
    tools: Mapping[str, Tool]

    @property
    def wrong_write(self) -> CallStep | None:
        wrong = self.production[len(self.earlier) :][:1]
        return next(iter(_writes(wrong, self.tools)), None)

    def answer_to_the_proposal(self, number: int) -> str:
        """The person's last turn before the wrong write, less its yes to that write."""
        turn, before = _words(self.production[number - 1]), self.production[: number - 1]
        heard = heard_before(number, self.production, self.tools)
        proposal, meaning = reply(heard), answer(turn)
        if "no" in meaning or not meaning & _CONSENT:
            return turn
        stands, own = self._consent_stands(number), exact_values(_said(before))
        known = own | exact_values(heard)
        # What is only the faulty agent's, such as the refund that it worked out.
        echoed = self._foreign(known - own)
        if self.correction is None:
            echoed -= text_identifiers(heard)
        needed = {sentence for sentence, _ in self._needed(meaning.parts, before, later=False)}

        def stays(sentence: str, its: Meaning) -> bool:
            values = exact_values(sentence)
            if values - known or ("request" in its and self._is_a_new_wish(its, number)):
                return True
            if stands is False:
                return sentence in needed
            # A choice is the person's own, even where it repeats the agent's figure.
            if "pick" in its and (stands or "ask" in proposal or not its & _CONSENT):
                return True
            tells = not its & _CONSENT and bool(its or values or "ask" in proposal)
            return not values & echoed and (stands or tells)

        parts = [part for part in meaning.parts if stays(*part)]
        if len(parts) == len(meaning.parts):
            return turn
        kept = [sentence for sentence, _ in parts]
        # `on_confirm` answers whoever asks. But a detail must come with the yes, not after the
        # write; and where the reader saw no request for consent, it would see none in a replay.
        detail = any(stands or "pick" in its or text_identifiers(s) for s, its in parts)
        with_yes = (detail and stands is not False) or "confirm" not in proposal
        if with_yes and not any(its & _CONSENT for _, its in parts):
            kept.insert(0, plain_yes(self.production))
        return " ".join(kept)

    def later_wishes(self) -> Iterator[str]:
        """What the person went on to ask for or tell, where it does not rest on the mistake."""
        known = [*self.earlier, *(self.correction or ())]
        if self.correction is not None and _said(self.correction):
            return  # Its author has said how the person goes on.
        records = identifiers([call.result for _, call in agent_calls(self.earlier)])
        for number in person_steps(self.production):
            if number <= len(self.earlier):
                continue
            turn, before = self.production[number - 1], self.production[: number - 1]
            meaning, since = answer(_words(turn)), before[len(self.earlier) :]
            echoed = self._foreign(_values(since) - exact_values(_said(before))) - records
            parts = [part for part in meaning.parts if not exact_values(part[0]) & echoed]
            if self.correction is None:
                kept = self._other_requests(parts)
            else:
                kept = [sentence for sentence, _ in self._needed(parts, known, later=True)]
            if kept:
                text = _words(turn) if len(kept) == len(meaning.parts) else " ".join(kept)
                known.append(UserStep(text=text))
                yield text

    def _consent_stands(self, number: int) -> bool | None:
        """Whether a right agent, too, acts on the yes at step `number`."""
        if _writes(self.earlier[number:], self.tools):
            return True
        if self.correction is None or self.wrong_write is None:
            return None
        return self.wrong_write.tool in {c.tool for c in _writes(self.correction, self.tools)}

    def _is_a_new_wish(self, wish: Meaning, number: int) -> bool:
        """As in "Yes, cancel the other one too": neither proposed, nor already asked for."""
        records = identifiers(self.wrong_write.arguments) if self.wrong_write else set()
        if records & text_identifiers(heard_before(number, self.production, self.tools)):
            return False
        asked: list[Meaning] = []
        for step in self.production[: number - 1]:
            asked = [] if _writes([step], self.tools) else [*asked, answer(_words(step))]
        return not any("request" in its and its.shares_a_kind(wish) is not False for its in asked)

    def _foreign(self, values: set[str]) -> set[str]:
        """Those that the correction lacks. "The card ending 7447" is in `card_7447`."""
        right = _values(self.correction or ())
        endings = {each for each in values if len(each) >= _SHORTEST_ENDING}
        return values - right - {e for e in endings if any(one.endswith(e) for one in right)}

    def _needed(
        self, parts: Iterable[_Sentence], known: Sequence[Step], *, later: bool
    ) -> Iterator[_Sentence]:
        """The sentences that ask for one of the correction's writes, or give one of its values."""
        calls = [call for _, call in agent_calls(self.correction or ())]
        untold = exact_values([call.arguments for call in calls]) - exact_values(_said(known))
        writes = [self.tools[call.tool] for call in _writes(calls, self.tools)]
        actions = [tool(each.name, each.description) for each in writes]
        for sentence, its in parts:
            if its & _CONSENT and not later:
                continue
            fits = [its.shares_a_kind(action) for action in actions]
            asks = "request" in its and any(fits)
            picks = later and "pick" in its and any(fit is not False for fit in fits)
            elsewhere = self._foreign(text_identifiers(sentence))
            if exact_values(sentence) & untold or ((asks or picks) and not elsewhere):
                yield sentence, its

    def _other_requests(self, parts: Sequence[_Sentence]) -> list[str]:
        """With no correction, nobody knows what is right: only a request on another record."""
        mistaken = _values(self.production[len(self.earlier) :][:1])
        named = set().union(*(text_identifiers(sentence) for sentence, _ in parts))
        kept = [s for s, its in parts if not its & {*_CONSENT, "no"} and (its or exact_values(s))]
        asks = any("request" in its and not its & _CONSENT for _, its in parts)
        return kept if asks and named and not named & mistaken else []


def _writes(steps: Sequence[Step], tools: Mapping[str, Tool]) -> list[CallStep]:
    calls = (call for _, call in agent_calls(steps))
    return [call for call in calls if call.tool in tools and tools[call.tool].changes_records]


def _values(steps: Sequence[Step]) -> set[str]:
    return exact_values(
        [[s.arguments, s.result] if isinstance(s, CallStep) else s.text for s in steps]
    )


def _said(steps: Sequence[Step]) -> list[str]:
    return list(filter(None, map(_words, steps)))


def _words(step: Step) -> str:
    return step.words if isinstance(step, UserStep) else ""
