from mulligan.core.tools.schemas import argument_problem, schema_problem


def of(rule):
    return {"type": "object", "properties": {"it": rule}}


def test_a_remembered_verdict_is_not_given_for_another_value_or_schema():
    for _ in range(2):
        assert argument_problem(of({"type": "integer"}), {"it": 1}) is None
        assert "it: True is not" in argument_problem(of({"type": "integer"}), {"it": True})
        assert "it: 1 is not" in argument_problem(of({"type": "string"}), {"it": 1})


def test_a_broken_schema_accuses_no_call():
    schema = of({"type": "string", "description": 5})
    assert "properties.it.description" in schema_problem(schema)
    assert argument_problem(schema, {"it": 1}) is None
