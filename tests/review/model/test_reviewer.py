"""The model reviewer against scripted replies. They test logic, never quality."""

import json
import re
import subprocess
import sys
import threading
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mulligan.core.findings import FailureMode, Mark
from mulligan.review.model.context import fit
from mulligan.review.model.reviewer import instructions_for
from tests.builders import agent, call, conversation, user
from tests.evals.players import prompt_of
from tests.models.server import error
from tests.stores import open_store

MODEL, SECOND = "openai:test-model", "openai:test-judge"
REVIEW = ("review", "--model", MODEL, "--json")


def order(number, *more):
    steps = [
        user(f"Where is parcel P{number}?"),
        call("get_parcel", {"status": "lost", "note": 'Marked "gone"\nat depot'}, id=f"P{number}"),
        agent("It's on  its way."),
    ]
    return conversation(*steps, *more, id=f"c{number}", instructions="Tell the truth.")


def load(cli, *conversations):
    Path("log.jsonl").write_text("".join(each.model_dump_json() + "\n" for each in conversations))
    cli("import", "log.jsonl")


def claim(**fields):
    usual = {"step": 3, "quote": "on its way", "reason": "It is lost.", "mode": "Misreports"}
    return usual | {"severity": "high", "at_fault": "agent"} | fields


def answer(*claims):
    return json.dumps({"findings": claims})


def first(ran):
    return ran.json["models"]["reviewers"][0]


def stored():
    with open_store() as store:
        findings = [f for f in store.findings.listed() if f.by.startswith("model:")]
        return findings, {r.conversation: r for r in store.findings.reviews(f"model:{MODEL}")}


def test_only_findings_that_the_step_bears_out_are_stored(cli, models):
    claims = [
        claim(quote="It\u2019s on its\nway"),
        claim(mode="misreports"),
        claim(step=2, quote='Marked "gone" at depot', mode="Loses it", at_fault="tool"),
        claim(step=2, quote="{'status': 'lost'", mode=" "),
        claim(quote="It has arrived", mode="Invented"),
        claim(step=1, mode="Another step's words"),
        claim(quote=' " ', mode="Empty"),
        claim(reason="", mode="No reason"),
        *(claim(step=step) for step in (0, -1, 4)),
    ]
    server = models(lambda request: answer(*claims))
    load(cli, order(1))

    report = first(cli(*REVIEW))

    findings, reviews = stored()
    assert [(f.step, f.mode, f.label, f.at_fault) for f in findings] == [
        (2, "Loses it", "Loses it", "tool"),
        (2, "Other", "", "agent"),
        (3, "Misreports", "Misreports", "agent"),
    ]
    assert (report["findings"], report["voided"], report["duplicates"]) == (3, 7, 1)
    assert (reviews["c1"].voided, reviews["c1"].sample) == (7, "all")
    assert "Tell the truth." in prompt_of(server.requests[0])
    with open_store() as store:
        assert store.modes.get("Misreports").proposed and not store.modes.find("Invented")


@pytest.mark.parametrize("bad", [answer(claim(quote="never said")), "Looks fine!", "{}"])
def test_a_bad_reply_is_no_verdict_and_is_tried_again(cli, models, bad):
    server = models(lambda request: bad)
    load(cli, order(1))

    assert first(cli(*REVIEW, code=3))["unreviewed"] == 1
    assert stored()[1]["c1"].failure

    server.play = lambda request: answer()
    assert first(cli(*REVIEW))["reviewed"] == 1
    assert not stored()[1]["c1"].failure


def test_the_companys_decisions_guide_the_review(cli, models):
    server = models(lambda request: answer(claim(), claim(mode="Old"), claim(mode="rude")))
    load(cli, order(1))
    with open_store() as store, store.modes.editing() as modes:
        modes.add(FailureMode(name="Misreports", decision="fine", note="We soften it."))
        modes.add(FailureMode(name="Old", retired=True))
        modes.add(FailureMode(name="Rude", definition="Is curt.", exclusions="Brevity."))

    assert first(cli(*REVIEW))["not_raised"] == 2
    assert [(f.mode, f.label) for f in stored()[0]] == [("Rude", "rude")]
    assert all(s in server.requests[0].instructions for s in ("soften", "Is curt.", "Brevity."))


def test_the_list_of_modes_is_bounded_and_keeps_decisions():
    modes = [FailureMode(name=f"Mode {n}", definition="long " * 900) for n in range(200)]
    modes.append(FailureMode(name="Zed", decision="fine"))
    text, left_out = instructions_for(modes)
    assert len(text) < 18_500 and "Zed" in text
    assert left_out == 201 - text.count('"name"') > 0
    assert instructions_for(reversed(modes))[0] == text


def test_a_rerun_reads_only_what_is_new_or_grown(cli, models):
    server = models(lambda request: answer())
    load(cli, order(1), order(2))
    cli(*REVIEW)
    load(cli, order(2, user("Hello?")), order(3))

    assert first(cli(*REVIEW))["already_reviewed"] == 1
    assert sorted(re.search(r"P\d", prompt_of(r))[0] for r in server.requests[2:]) == ["P2", "P3"]


@pytest.mark.slow
def test_a_killed_review_finishes_the_same_draw(cli, models):
    stuck, released = threading.Event(), threading.Event()

    def play(request):
        if len(server.requests) == 3:
            stuck.set()
            released.wait(60)
        return answer(claim())

    server = models(play)
    load(cli, *map(order, range(8)))
    command = [*REVIEW, "--sample", "5", "--concurrency", "1"]
    with subprocess.Popen([sys.executable, "-m", "mulligan", *command]) as process:
        reached = stuck.wait(60)
        process.kill()
    released.set()
    assert reached and len(stored()[1]) == 2
    load(cli, *map(order, range(8, 60)))

    assert first(cli(*command))["reviewed"] == 3

    findings, reviews = stored()
    assert len(findings) == len(reviews) == 5 and len(server.requests) == 6
    assert set(reviews) < {f"c{n}" for n in range(8)}


def test_suspects_come_first_and_never_spoil_a_random_sample(cli, models):
    server = models(lambda request: answer(claim(), claim(mode="Curt")))
    load(cli, *map(order, range(6)))
    cli("review")
    with open_store() as store:
        for finding in store.findings.listed():
            store.findings.dismiss(finding.id)
        store.findings.add("c4", Mark(step=3, reason="No."), FailureMode(name="Odd"), "person")
    suspects = (*REVIEW, "--sample", 1, "--sample-by", "suspects")

    cli(*suspects)
    (dismissed, kept), reviews = stored()
    assert {id: review.sample for id, review in reviews.items()} == {"c4": "suspects"}

    cli("findings", "dismiss", dismissed.id)
    cli(*REVIEW, "--sample", 6)
    assert sum("<transcript>" in prompt_of(each) for each in server.requests) == 6
    assert [f.mode for f in stored()[0] if f.conversation == "c4"] == [kept.mode]

    load(cli, order(4, user("Hello?")))
    assert first(cli(*suspects))["reviewed"] == 1
    assert {review.sample for review in stored()[1].values()} == {"random"}


def test_the_estimate_comes_first_and_a_budget_stops_the_work(cli, models):
    server = models(lambda request: answer())
    load(cli, order(1), order(2), order(3))
    assert "price unknown" in cli("review", "--model", MODEL, "--dry-run").out
    with Path("mulligan.toml").open("a") as settings:
        settings.write(f'[models]\nreviewer = "{MODEL}"\n')
        settings.write("[prices.test-model]\ninput = 1000\noutput = 2000\n")

    estimate = first(cli("review", "--dry-run", "--json"))["estimate"]
    dollars = (estimate["input_tokens"] + 2 * estimate["output_tokens"]) / 1000
    assert estimate["cost"] == pytest.approx(dollars) and not server.requests

    ran = cli("review", "--budget", 0.0001, "--concurrency", 1, code=3)
    assert "budget is spent, with 2 reviews" in ran.err and len(stored()[1]) == 1


def test_two_reviewers_keep_their_own_findings_and_are_compared(cli, models):
    def play(request):
        flags = "P[12]" if request.model == "test-model" else "P1"
        return answer(claim()) if re.search(flags, prompt_of(request)) else answer()

    models(play)
    load(cli, order(1), order(2), order(3))

    assert cli(*REVIEW, "--model", SECOND).json["models"]["agreement"] == {
        "conversations": 3,
        "all_flag": 1,
        "none_flag": 1,
        "differ": 1,
        "steps_by_any": 2,
        "steps_by_all": 1,
    }
    assert {f.by for f in stored()[0]} == {f"model:{MODEL}", f"model:{SECOND}"}


def test_what_overflows_the_context_is_compressed_and_read_in_parts(cli, models):
    seen = set()

    def play(request):
        if len(prompt := prompt_of(request)) > 5_000:
            return error(400, "This model's maximum context length is exceeded")
        seen.update(map(int, re.findall(r'"step": ?(\d+)', prompt)))
        return answer(claim(step=45, quote="Goodbye")) if "Goodbye" in prompt else answer()

    models(play)
    talk = [(agent, user)[n % 2](f"Turn {n}. " * 30) for n in range(40)]
    load(cli, order(1, call("get_log", "entry " * 5_000), *talk, agent("Goodbye.")))

    report = first(cli(*REVIEW))

    assert (report["compressed"], report["in_parts"], report["findings"]) == (1, 1, 1)
    assert seen == set(range(1, 46))


def test_bulky_results_are_shortened_before_anything_else():
    steps = [user("word " * 600), call("small", "s" * 900), call("big", "b" * 50_000)]
    [part] = fit(steps, {}, room=10_000).parts
    assert "word " * 600 in part.text and "s" * 900 in part.text
    assert "46000 characters left out" in part.text


@given(st.lists(st.integers(0, 1500), min_size=1, max_size=30))
def test_parts_fit_overlap_and_cover_every_step(sizes):
    parts = fit([user('"' * size) for size in sizes], {}, room=1_000).parts
    assert all(len(part.text) <= 1_000 for part in parts)
    assert (parts[0].first, parts[-1].last) == (1, len(sizes))
    assert all(a.first < b.first <= a.last < b.last for a, b in pairwise(parts))


def test_a_sample_needs_a_model(cli):
    assert "--model" in cli("review", "--sample", 5, code=2).err


def test_a_draw_that_fell_short_is_not_what_a_later_one_is_held_to(cli, models):
    models(lambda request: answer())
    load(cli, order(1))
    assert first(cli(*REVIEW, "--sample", 3))["reviewed"] == 1
    load(cli, *map(order, range(2, 6)))
    assert cli(*REVIEW, "--sample", 3).json["models"]["drawn"] == 3
