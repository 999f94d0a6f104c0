import json

from mulligan import read


def tool_names(names):
    """The manifest allows a harmony call's namespace to be kept or stripped."""
    return [name.removeprefix("functions.") for name in names]


def test_every_sample_gives_its_turns_and_tools_in_order(shared):
    files = json.loads((shared / "formats/MANIFEST.json").read_text())["files"]
    assert len(files) == 42
    found, expected = {}, {}
    for file in files:
        found[file["file"]] = [
            (
                sum(step.kind == "user" for step in conversation.steps),
                tool_names(step.tool for step in conversation.steps if step.kind == "call"),
            )
            for conversation in read(shared / "formats" / file["file"])
        ]
        expected[file["file"]] = [
            (each["user_turns"], tool_names(each["tools"])) for each in file["per_conversation"]
        ]
    assert found == expected


def test_importing_every_sample_twice_adds_nothing(cli, shared):
    files = json.loads((shared / "formats/MANIFEST.json").read_text())["files"]
    paths = [shared / "formats" / file["file"] for file in files]
    first = cli("import", *paths, "--json").json
    again = cli("import", *paths, "--json").json
    assert (again["added"], again["extended"], again["duplicates"]) == (0, 0, first["added"])


def test_a_sub_agents_calls_are_not_the_agents_own(shared):
    [conversation] = read(shared / "formats/otel-genai/openllmetry-sub-agents.json")
    calls = [step for step in conversation.steps if step.kind == "call"]
    assert [call.tool for call in calls if call.by == "agent"] == [
        "ask_research_specialist",
        "ask_math_specialist",
    ]
    assert not any(call.result_missing for call in calls)


def test_a_trace_without_content_says_how_to_capture_it(cli, shared):
    report = cli("import", shared / "formats/otel-genai/autogen-no-content.json").out
    assert "Fit to replay: 0 of 1" in report
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in report
