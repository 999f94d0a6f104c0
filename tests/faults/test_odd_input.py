"""What benchmarks/fuzz.py has found, each in the least input that shows it."""

import json
from pathlib import Path

import pytest

from mulligan.core.conversation import CallStep
from mulligan.core.tools import ToolDefinition
from mulligan.core.tools.schemas import argument_problem
from mulligan.core.tools.sources import MISSING, follow
from mulligan.ingest.mappings.paths import ABSENT, at
from mulligan.review.detectors.calls import InvalidArguments
from tests.builders import call, conversation, user
from tests.evals.support import task_data, write_benchmark

NO_SCHEMAS = {
    "deep": json.loads('{"not":' * 150 + "{}" + "}" * 150),
    "dialect": {"$schema": []},
    "pattern": {"pattern": "a{99999999999}"},
}


def reviewed(cli, *steps, **fields):
    Path("log.jsonl").write_text(conversation(*steps, **fields).model_dump_json())
    cli("import", "log.jsonl")
    return cli("review", "--hints", "--json").json


def test_a_sub_agents_own_tool_is_a_source_of_identifiers(cli):
    found = CallStep(tool="find", arguments={}, result={"order_id": "A10045"}, by="sub-agent")
    report = reviewed(cli, user("Find my order."), found, call("get", "Sent", order_id="A10045"))
    assert (report["conversations"], report["flagged"]) == (1, 0)


@pytest.mark.parametrize("schema", NO_SCHEMAS.values(), ids=NO_SCHEMAS)
def test_a_schema_that_breaks_the_validator_is_refused_in_a_benchmark(cli, schema):
    data = task_data()
    data["tools"][0]["parameters"] |= schema
    refused = cli("evals", "check", write_benchmark(data), code=2)
    assert "tools[0].parameters: this is no JSON Schema" in refused.err


def test_such_a_schema_in_a_log_is_passed_over(cli):
    tools = [
        ToolDefinition(name=name, parameters={"properties": {"a": {}}} | schema)
        for name, schema in NO_SCHEMAS.items()
    ]
    calls = [call(name, "Done", a=1) for name in NO_SCHEMAS]
    report = reviewed(cli, user("Go."), *calls, tools=tools)
    assert report["by_mode"][InvalidArguments().mode.name] == 0


def test_a_number_that_overflows_the_validator_is_not_called_wrong():
    assert argument_problem({"properties": {"a": {"multipleOf": 0.5}}}, {"a": 10**400}) is None


def test_settings_that_are_nested_too_deeply_are_refused(cli):
    Path("mulligan.toml").write_text("a = " + "[" * 5000 + "]" * 5000)
    assert "mulligan.toml: it is nested too deeply" in cli("rules", "test", code=2).err


def test_a_column_of_scores_with_no_heading_is_left_out_aloud(cli):
    Path("t.md").write_text("| mode | reference | | large |\n|-|-|-|-|\n| Curt | 1 | 0.3 | 0.9 |\n")
    board = cli("annotators", "score", "t.md", "--json").json
    assert [each["name"] for each in board["annotators"]] == ["large"]
    assert "t.md: a column was left out, as it has no heading." in board["warnings"]


def test_a_bound_that_is_not_a_number_is_refused(cli):
    check = 'check = {called = "refund", where = {amount = {gt = nan}}}'
    Path("mulligan.toml").write_text(f'[[review.rules]]\nname = "Ours"\n{check}')
    assert "nothing can be compared with nan" in cli("rules", "test", code=2).err


def test_settings_with_an_endless_number_are_refused(cli):
    Path("mulligan.toml").write_text("limits.steps = " + "9" * 5000)
    assert "mulligan.toml: this is not valid TOML" in cli("rules", "test", code=2).err


@pytest.mark.parametrize("key", ["9" * 5000, "²", "2"], ids=["endless", "raised", "past"])
def test_a_path_past_a_list_leads_nowhere(key):
    assert (at([1, 2], key), follow([1, 2], key)) == (ABSENT, MISSING)
    assert at([1, 2], "1") == follow([1, 2], "1") == 2
