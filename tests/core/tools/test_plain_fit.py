import pytest
from jsonschema import Draft202012Validator

from mulligan.core.tools.schemas import argument_problem

VALUES = ["a", "b", 1, 1.0, 1.5, True, None, [], ["a"], ["a", 1], {}, {"x": 1}, {"x": "a", "y": 1}]
RULES = [
    *({"type": kind} for kind in ("string", "integer", "number", "boolean", "null", "object")),
    {"type": ["string", "null"]},
    {"type": "array", "items": {"type": "string"}},
    {"items": False},
    {"enum": ["a", 1]},
    {"type": "string", "minLength": 2},
    {"properties": {"x": {"type": "integer"}}, "required": ["x"]},
    {"properties": {"x": {}}, "additionalProperties": False},
    {"additionalProperties": {"type": "integer"}},
]


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_the_quick_check_agrees_with_the_validator(rule):
    schema = {"type": "object", "properties": {"it": rule}}
    for value in VALUES:
        fits = Draft202012Validator(schema).is_valid({"it": value})
        assert (argument_problem(schema, {"it": value}) is None) == fits
