"""Getting an answer of a given shape from a model."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_ai import messages as wire
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition

from mulligan.core.data import problems
from mulligan.core.jsontext import digest, dumps, loads, well_formed
from mulligan.core.usage import Usage
from mulligan.core.wording import shorten
from mulligan.models.cache import Cache
from mulligan.models.errors import ModelFailure, Refused
from mulligan.models.spending import Meter
from mulligan.models.transport.line import Line

T = TypeVar("T", bound=BaseModel)

ATTEMPTS = 3

# Said even with native output: some servers ignore the schema, and others never show it.
_FORMAT = "Answer with one JSON object and nothing else. It must fit this JSON Schema:\n"
_AGAIN = "That answer cannot be used: {problem}\nAnswer again, in full, with the JSON object alone."
_FENCED = re.compile(r"```[A-Za-z]*\s*(\{.*\})\s*```", re.DOTALL)


class Asker:
    def __init__(self, line: Line, cache: Cache | None) -> None:
        self._line, self._cache = line, cache
        self._native = line.client.profile.get("supports_json_schema_output", False)

    async def ask(
        self,
        schema: type[T],
        instructions: str,
        prompt: str,
        meter: Meter,
        check: Callable[[T], None] | None,
        salt: str,
    ) -> T:
        shape, target = _json_schema(schema), self._line.target
        instructions = f"{instructions}\n\n{_FORMAT}{dumps(shape)}".lstrip()
        model = [target.api, target.address, target.model, self._line.settings]
        key = digest(model, instructions, prompt, salt, size=20)
        if self._cache and (saved := self._cache.get(key)):
            with suppress(ValueError):  # The file is damaged, or the check has become stricter.
                answer = _validated(saved, schema, check)
                self._line.account.charge(Usage(cached=1), meter)
                return answer

        messages: list[wire.ModelMessage] = [wire.ModelRequest([wire.UserPromptPart(prompt)])]
        for _ in range(ATTEMPTS):
            response = await self._send(messages, instructions, shape, meter)
            text = well_formed(response.text or "")
            if response.finish_reason == "content_filter":
                refusal = (response.provider_details or {}).get("refusal", text)
                raise ModelFailure(f"{target.model_name}: it declined to answer", raw=refusal)
            try:
                answer = _validated(text, schema, check)
            except ValueError as error:
                problem = _problem(error, cut=response.finish_reason == "length")
                messages += [
                    wire.ModelResponse([wire.TextPart(text.strip() or "…")]),
                    wire.ModelRequest([wire.UserPromptPart(_AGAIN.format(problem=problem))]),
                ]
            else:
                if self._cache:
                    await self._cache.put(key, text)
                return answer
        problem = f"no usable answer in {ATTEMPTS} tries: {shorten(problem, 300)}"
        raise ModelFailure(f"{target.model_name}: {problem}", raw=text)

    async def _send(
        self,
        messages: list[wire.ModelMessage],
        instructions: str,
        shape: dict[str, Any],
        meter: Meter,
    ) -> wire.ModelResponse:
        told = [wire.InstructionPart(instructions)]
        if self._native:
            native = ModelRequestParameters(
                instruction_parts=told,
                output_mode="native",
                output_object=OutputObjectDefinition(shape, name="answer"),
                prompted_output_template=False,
            )
            try:
                return await self._line.send(messages, native, meter)
            except Refused as refusal:
                if refusal.status not in (None, 400, 422, 501):
                    raise
        response = await self._line.send(
            messages, ModelRequestParameters(instruction_parts=told), meter
        )
        # Only now is it clear that the schema was what the server refused.
        self._native = False
        return response


@lru_cache(maxsize=64)
def _json_schema(schema: type[BaseModel]) -> dict[str, Any]:
    return schema.model_json_schema()


def _validated(text: str, schema: type[T], check: Callable[[T], None] | None) -> T:
    answer = schema.model_validate_json(_json_in(text))
    if check:
        check(answer)
    return answer


def _json_in(text: str) -> str:
    """The object in `text`, without a code fence or words around it. Two objects are no answer."""
    fenced = _FENCED.search(text)
    braced = text[text.find("{") : text.rfind("}") + 1]
    for candidate in (text, braced, fenced[1] if fenced else ""):
        with suppress(ValueError):
            loads(candidate)
            return candidate
    return text


def _problem(error: ValueError, *, cut: bool) -> str:
    if cut:
        return "it was cut off at the limit on output tokens, so it has to be shorter"
    return "; ".join(problems(error)[:10]) if isinstance(error, ValidationError) else str(error)
