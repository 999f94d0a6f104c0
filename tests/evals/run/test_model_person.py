import json

import pytest

from tests.evals.players import AGENT, PERSON, asked, cast, prompt_of, refunding, says
from tests.evals.support import task_data, write_benchmark

GIFT = {"text": "It was a birthday present.", "asked_by": ["why"], "terms": ["birthday"]}
RUN = ("evals", "run", "bench.json", "--agent", AGENT, "--person", PERSON, "--json")


def benchmark(*facts):
    write_benchmark(task_data(person={"turns": ["Refund A100."], "facts": list(facts)}))


def asking_first(question):
    return lambda request: question if len(request.messages) == 1 else refunding(request)


def test_the_agent_still_acts_on_a_yes_that_ends_the_chat(cli, models):
    benchmark()
    models(cast(asking_first("Shall I go ahead?"), person=lambda r: says("Yes, bye!", "done")))
    [trial] = cli(*RUN).json["trials"]
    assert (trial["status"], trial["usage"]["person"]["calls"]) == ("pass", 1)


@pytest.mark.parametrize(("question", "shown"), [("Why is that?", True), ("Which order?", False)])
def test_a_fact_reaches_the_player_only_once_it_is_asked_for(cli, models, question, shown):
    benchmark(GIFT)
    server = models(cast(asking_first(question)))
    cli(*RUN)
    assert ("birthday" in prompt_of(asked(server, PERSON)[0])) is shown


def test_a_fact_with_no_pattern_is_released_by_a_separate_call(cli, models):
    benchmark({"text": GIFT["text"]})

    def person(request):
        selecting = "facts" in request.schema["properties"]
        return json.dumps({"facts": [1, 7]}) if selecting else says(GIFT["text"], "done")

    server = models(cast(asking_first("What was it for?"), person=person))
    cli(*RUN)
    assert "birthday" in prompt_of(asked(server, PERSON)[1])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (says("It was for a Birthday."), "gave away a fact unasked"),
        (says("I was not told.", "stuck"), "gave up for lack of information"),
        (says("And another thing."), "still talking after 20 messages"),
        ("no JSON here", "test-person"),
    ],
)
def test_a_person_who_breaks_is_retried_and_never_fails_the_agent(cli, models, line, cause):
    benchmark(GIFT)
    models(cast(lambda request: "I see.", person=lambda request: line))
    [trial] = cli(*RUN, code=3).json["trials"]
    assert (trial["status"], trial["attempts"]) == ("error", 3)
    assert cause in trial["cause"]


def test_a_leak_that_does_not_recur_costs_only_an_attempt(cli, models):
    benchmark(GIFT)
    lines = iter([says("For a birthday."), says("Thanks.", "done")])
    models(cast(person=lambda request: next(lines)))
    [trial] = cli(*RUN).json["trials"]
    assert (trial["status"], trial["attempts"], trial["usage"]["agent"]["calls"]) == ("pass", 2, 7)
