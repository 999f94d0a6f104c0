"""Yes-or-no questions, each answered with the probability that the model's tokens give to yes."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, cast

from pydantic import TypeAdapter
from pydantic_ai import messages as wire
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import dumps
from mulligan.models.errors import Refused
from mulligan.models.requests.answers import ask
from mulligan.models.spending import Meter
from mulligan.models.transport.line import Line

_ALTERNATIVES = 20
_LEAST_MASS = 0.5
"""With less than this on yes and no together, their ratio is not the model's answer."""
_FORMAT = 'Answer with one line for each key, "KEY: yes" or "KEY: no", and nothing else. The keys: '
_ANSWER = re.compile(r"(\w+)\W*:[^\w\n]*(yes|no)\b", re.IGNORECASE)
_SAVED = TypeAdapter(dict[str, float])

Token = dict[str, Any]


class YesOrNo:
    def __init__(self, line: Line, instructions: str, keys: Sequence[str]) -> None:
        asked = {"openai_logprobs": True, "openai_top_logprobs": _ALTERNATIVES}
        self._line = replace(line, settings=cast(ModelSettings, {**line.settings, **asked}))
        self._keys = keys
        self._instructions = f"{instructions}\n\n{_FORMAT}{', '.join(keys)}"
        if line.target.vendor != "openai":
            raise self._not_offered("log probabilities are read only from OpenAI's APIs.")

    async def ask(self, prompt: str, meter: Meter) -> dict[str, float]:
        """The probability of yes for every key, or `ModelFailure`."""
        return await ask(
            self._line,
            prompt,
            meter,
            key=(self._instructions, prompt),
            send=partial(self._send, meter=meter),
            read=self._chances,
            parse=self._validated,
            again="Answer again, in full.",
        )

    def _chances(self, response: wire.ModelResponse) -> str:
        tokens = _tokens(response)
        if (response.text or "").strip() and not tokens:
            raise self._not_offered("the server sent no log probabilities.")
        return dumps(_read(tokens, self._keys))

    def _validated(self, text: str) -> dict[str, float]:
        answer = _SAVED.validate_json(text)
        if answer.keys() != set(self._keys) or not all(0 <= p <= 1 for p in answer.values()):
            raise ValueError("it does not give each key a probability")
        return answer

    async def _send(self, messages: list[wire.ModelMessage], meter: Meter) -> wire.ModelResponse:
        told = ModelRequestParameters(instruction_parts=[wire.InstructionPart(self._instructions)])
        try:
            return await self._line.send(messages, told, meter)
        except Refused as refusal:
            if "logprobs" in str(refusal).removeprefix(self._line.target.model_name):
                raise self._not_offered("the server refuses to give log probabilities.") from None
            raise

    def _not_offered(self, problem: str) -> MulliganError:
        advice = "Leave out +logprobs, and the model states its probabilities."
        return MulliganError(problem, where=self._line.target.model_name, advice=advice)


def _tokens(response: wire.ModelResponse) -> list[Token]:
    """Chat Completions puts them on the response, and Responses on each text."""
    texts = [part for part in response.parts if isinstance(part, wire.TextPart)]
    details = [response.provider_details, *(part.provider_details for part in texts)]
    return [token for each in details for token in (each or {}).get("logprobs") or []]


def _read(tokens: Sequence[Token], keys: Sequence[str]) -> dict[str, float]:
    text = "".join(token["token"] for token in tokens)
    ends = list(accumulate(len(token["token"]) for token in tokens))
    answers: dict[str, float] = {}
    # Some servers list the tokens of the reasoning too.
    for match in _ANSWER.finditer(text, max(0, text.rfind("</think>"))):
        if (key := match[1]) in answers:
            raise ValueError(f"{key} is answered twice")
        if key in keys:
            answers[key] = _chance_of_yes(key, tokens[bisect_right(ends, match.start(2))])
    if missing := [key for key in keys if key not in answers]:
        raise ValueError(f"there is no yes or no for {', '.join(missing[:10])}")
    return answers


def _chance_of_yes(key: str, token: Token) -> float:
    mass = {"yes": 0.0, "no": 0.0}
    offered = {each["token"]: each["logprob"] for each in [token, *token["top_logprobs"]]}
    for text, logprob in offered.items():
        if (word := re.sub(r"\W", "", text).lower()) in mass and logprob is not None:
            mass[word] += math.exp(min(logprob, 0))
    total = mass["yes"] + mass["no"]
    if not total >= _LEAST_MASS:
        raise ValueError(f"{key} was not plainly yes or no")
    # Without alternatives, what the one word leaves over is all that is known of the other.
    if len(offered) == 1:
        return mass["yes"] or 1 - mass["no"]
    return mass["yes"] / total
