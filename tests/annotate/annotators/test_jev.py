import json
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.annotate.annotators.paid import SECRET, Killer, fill, number_in, stored
from tests.models.server import KEY, QUICK_RETRIES, ModelServer, Raw, error

PRICED = QUICK_RETRIES + "[prices.jev-latest]\ninput = 1000\noutput = 0\n"


def answer(body, chance=0.25, **fields):
    answers = {key: {"type": "noul", "noul": chance} for key in body["questions"]}
    usage = {"input_tokens": 1000, "output_tokens": 2}
    return Raw(body={"model": body["model"], "usage": usage, "answers": answers} | fields)


class JevServer(ModelServer):
    def respond(self, path, headers, body):
        if headers["authorization"] != f"Bearer {KEY}":
            return error(401, f"Bad key {headers['authorization']}")
        if path == "/v1/models":
            about = {"description": "", "release_date": "2026-01-01"}
            return Raw(body={"models": [about | {"name": n} for n in ("jev-latest", "jev-small")]})
        assert path == "/v1/systemone"
        self.requests.append(body)
        return self.play(body)


@pytest.fixture
def jev(monkeypatch):
    with ExitStack() as stack:

        def start(play=answer, settings=QUICK_RETRIES):
            server = stack.enter_context(JevServer(play))
            monkeypatch.setenv("TYPESAFE_BASE_URL", server.url)
            monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
            monkeypatch.delenv("TYPESAFE_DEFAULT_MODEL", raising=False)
            Path("mulligan.toml").write_text(settings)
            return server

        yield start


@pytest.mark.parametrize(("name", "model"), [("jev", "jev-latest"), ("jev:jev-small", "jev-small")])
def test_one_question_a_mode_and_nothing_of_the_labels(name, model, jev, cli):
    ids, server = fill(2), jev()
    for _ in range(2):
        cli("annotate", "--with", name)
    assert [(each.scores, each.usage.calls, each.usage.cost) for each in stored(name)] == [
        (dict.fromkeys(ids, 0.25), 1, None)
    ] * 2
    assert [body["model"] for body in server.requests] == [model] * 2
    questions = server.requests[0]["questions"].values()
    assert [q["instructions"]["definition"] for q in questions] == ["It Loops.", "It Guesses."]
    assert SECRET not in json.dumps(server.requests)


@pytest.mark.parametrize(
    ("key", "arguments", "said"),
    [
        ("", ["jev"], "Set TYPESAFE_API_KEY"),
        ("sk-wrong-key", ["jev"], "key was refused"),
        ("two words", ["jev"], "Set TYPESAFE_API_KEY again"),
        (KEY, ["jev:jev-smal"], "jev-small"),
        (KEY, ["jev", "--budget", 1], "price is unknown"),
    ],
)
def test_a_job_that_cannot_work_does_not_start(key, arguments, said, jev, cli, monkeypatch):
    fill(1)
    server = jev()
    monkeypatch.setenv("TYPESAFE_API_KEY", key)
    result = cli("annotate", "--with", *arguments, code=None)
    assert result.code
    assert said in result.err
    assert "sk-" not in result.err
    assert not server.requests


def test_a_missing_sdk_says_how_to_install_it(jev, cli, monkeypatch):
    fill(1)
    jev()
    monkeypatch.setitem(sys.modules, "typesafe_sdk", None)
    assert 'pip install "typesafe-sdk' in cli("annotate", "--with", "jev", code=None).err


def test_the_budget_is_kept(jev, cli):
    fill(5)
    jev(settings=PRICED)
    result = cli("annotate", "--with", "jev", "--budget", 2, "--concurrency", 1, code=None)
    assert "budget is spent" in result.err
    assert [each.usage.cost for each in stored("jev")] == [1, 1]


def test_failures_are_unscored_never_zero(jev, cli):
    plays = [
        lambda body: error(413, "Too large"),
        lambda body: error(422, "state exceeds the limit of 9 tokens"),
        lambda body: error(500, f"Down for {KEY}"),
        lambda body: None,
        lambda body: answer(body, 1.5),
        lambda body: answer(body, "high"),
        lambda body: answer(body, answers={}),
    ]
    fill(len(plays))
    jev(lambda body: plays[number_in(body["state"])](body))
    assert cli("annotate", "--with", "jev", code=None).code
    scored = stored("jev")
    assert all(s.unscored and KEY not in s.unscored and not s.scores for s in scored)
    assert [s.retry for s in scored] == [False] * 2 + [True] * 5
    assert [s.usage.calls for s in scored] == [0] * 4 + [3] * 3


def test_a_rate_limit_is_waited_out(jev, cli):
    fill(1)
    faults = [error(429, "Slow down", {"Retry-After": "0"})] * 4
    jev(lambda body: faults.pop() if faults else answer(body))
    cli("annotate", "--with", "jev")
    assert [(len(s.scores), s.usage.calls) for s in stored("jev")] == [(2, 1)]


@pytest.mark.slow
def test_a_kill_pays_again_only_for_the_calls_in_flight(jev, cli):
    fill(Killer.SIZE)
    killer = Killer()
    jev(lambda body: killer.see(body["state"]) or answer(body))
    killer.kill_and_resume(cli, "jev")
