"""Work that the client libraries repeat on every call, for no change in what is sent."""

from dataclasses import replace
from typing import Any

from pydantic_ai.models import Model as Client
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from mulligan.core.jsontext import dumps


def skip_request_walk(resource: Any, conversation_field: str) -> None:
    """OpenAI's SDK walks each argument against its type hints, but takes `extra_body` as it is."""
    create = resource.create

    async def create_directly(**arguments: Any) -> Any:
        bulky = {
            name: value
            for name in (conversation_field, "tools")
            if isinstance(value := arguments.get(name), list)
        }
        extra_body = bulky | (arguments.get("extra_body") or {})
        emptied: dict[str, Any] = {name: [] for name in bulky}
        return await create(**arguments | emptied | {"extra_body": extra_body})

    resource.create = create_directly


def adapt_tools_once(client: Client) -> None:
    """pydantic-ai rewrites each tool's schema for the provider on each request."""
    adapt = client.customize_request_parameters
    adapted: dict[str, list[ToolDefinition]] = {}

    def adapt_or_recall(model_request_parameters: ModelRequestParameters) -> ModelRequestParameters:
        given = model_request_parameters
        if not given.function_tools:
            return adapt(given)
        key = dumps(
            [(t.name, t.description, t.parameters_json_schema) for t in given.function_tools]
        )
        if key not in adapted:
            adapted[key] = adapt(given).function_tools
        return replace(adapt(replace(given, function_tools=[])), function_tools=adapted[key])

    client.customize_request_parameters = adapt_or_recall  # type: ignore[method-assign]
