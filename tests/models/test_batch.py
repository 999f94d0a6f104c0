"""`--batch`, against scripted answers. They test logic, never quality."""

import gzip
import json
import os
import re
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from mulligan import Workspace
from mulligan.core.errors import MulliganError
from mulligan.models.batch import forms
from tests.builders import agent, user
from tests.evals.players import prompt_of
from tests.models.provider_batches import answer_all, lines_of, requests_in, result_for, save
from tests.models.server import ModelServer, Reply, error
from tests.review.model.test_reviewer import answer, claim, load, order
from tests.stores import open_store

CHAT, RESPONSES, CLAUDE = "openai-chat:gpt-4.1", "openai:gpt-5.4@low", "anthropic:claude-sonnet-4-6"
MODELS = (CHAT, RESPONSES, CLAUDE)
FOLDER, RESULTS = Path("b"), Path("b/results.jsonl")


def parcel(request):
    found = re.search(r"parcel P(\d+)", prompt_of(request))
    return found and int(found[1])


def reviewer(request):
    """The second conversation's first answer is unusable."""
    if parcel(request) == 2 and len(request.messages) == 1:
        return "Let me think."
    return answer(claim(reason=f"P{parcel(request)} is lost, señor."))


@pytest.fixture
def provider():
    """Nothing points at it, and no key is set."""
    with ModelServer(lambda request: answer()) as server:
        yield server


@pytest.fixture
def review(cli):
    load(cli, *map(order, (1, 2, 3)))

    def run(*more, model=CHAT, code=3):
        return cli("review", "--model", model, "--batch", FOLDER, "--json", *more, code=code).json

    return run


def stored(model):
    with open_store() as store:
        findings = [each for each in store.findings.listed() if each.by == f"model:{model}"]
        return [each.model_dump(exclude={"id", "created"}) for each in findings]


def ids():
    return [line["custom_id"] for line in requests_in(FOLDER)]


@pytest.mark.parametrize("model", [CHAT, "openai-responses:gpt-5.4@low", CLAUDE])
def test_a_batch_sends_and_stores_what_a_live_review_does_at_half_the_price(
    cli, review, provider, models, model, monkeypatch, tmp_path
):
    provider.play, live, cost = reviewer, models(reviewer), 0
    assert review(model=model)["batch"]["files"][0]["requests"] == 3
    # The first findings add a mode to the prompt, which must not void the unfinished one's answer.
    for left, code in ((1, 3), (0, 0)):
        answer_all(FOLDER, provider)
        done = review(model=model, code=code)
        assert len(ids()) == left
        assert done["batch"]["usage"] == done["models"]["reviewers"][0]["usage"] | {"cached": 0}
        cost += done["batch"]["usage"]["known_cost"]
    batched = stored(model)
    assert not live.requests

    monkeypatch.setenv("MULLIGAN_HOME", str(tmp_path / "live"))
    monkeypatch.delenv("MULLIGAN_DATABASE_URL", raising=False)
    load(cli, *map(order, (1, 2, 3)))
    report = cli("review", "--model", model, "--json").json["models"]["reviewers"][0]

    assert len(batched) == 3
    assert batched == stored(model)
    assert cost == pytest.approx(report["usage"]["known_cost"] / 2) != 0
    sent = [[json.dumps(r.body) for r in each.requests if parcel(r)] for each in (provider, live)]
    assert sorted(sent[0]) == sorted(sent[1])


def whole(value):
    """Validation of an iterable is put off until it is read."""
    if isinstance(value, dict):
        return {key: whole(inner) for key, inner in value.items()}
    return value if isinstance(value, str | int | float | None) else list(map(whole, value))


@pytest.mark.parametrize("model", MODELS)
def test_the_files_fit_the_clients_own_types(review, provider, model):
    from anthropic.types.messages import MessageBatchIndividualResponse
    from anthropic.types.messages.batch_create_params import Request
    from openai.types import BatchCreateParams
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
    from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

    provider.play = reviewer
    review(model=model)
    first, results = requests_in(FOLDER), answer_all(FOLDER, provider)
    review(model=model)

    kind = {CHAT: CompletionCreateParamsNonStreaming, RESPONSES: ResponseCreateParamsNonStreaming}
    adapter = TypeAdapter(kind.get(model, Request))
    for line in first + requests_in(FOLDER):
        assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", line["custom_id"])
        given = line.get("body", line)
        assert whole(adapter.validate_python(given)) == given  # It drops a key that is unknown.
        if model != CLAUDE:
            assert (line.keys(), line["method"]) == ({"custom_id", "method", "url", "body"}, "POST")
            batch = {"endpoint": line["url"], "input_file_id": "f", "completion_window": "24h"}
            TypeAdapter(BatchCreateParams).validate_python(batch)
    if model == CLAUDE:
        MessageBatchIndividualResponse.model_validate(results[0])


def test_a_finding_is_mended_in_the_next_round(review, provider):
    def play(request):
        asked_again = '"problems"' in prompt_of(request)
        return answer(claim() if asked_again or parcel(request) == 1 else claim(quote="Arrived"))

    provider.play, sizes = play, []
    while review(code=None)["batch"]["files"] and len(sizes) < 4:
        sizes.append(len(answer_all(FOLDER, provider)))

    assert sizes[:2] == [3, 2]
    assert [each["quote"] for each in stored(CHAT)] == ["on its way"] * 3


def test_what_is_missing_is_written_again_and_nothing_else(review, provider):
    review()
    first, second, third = (result_for(line, provider) for line in requests_in(FOLDER))
    before = ids()
    assert review()["batch"]["repeated"] == 3
    assert ids() == before

    save(RESULTS, [first, first, second | {"custom_id": "request-1"}, {"note": "mine"}])
    with RESULTS.open("a") as file:
        file.write(json.dumps(second)[:-40])
    expired = {"code": "batch_expired", "message": "The window ended."}
    save(FOLDER / "errors.jsonl", [third | {"response": None, "error": expired}])
    batch = review()["batch"]

    assert ids() == before[1:]
    assert (batch["usage"]["calls"], batch["unused"], len(batch["unreadable"])) == (1, 1, 2)
    assert ["The window ended." in reason for reason in batch["errors"]] == [True]

    save(RESULTS, [third, second, first])
    batch = review(code=0)["batch"]
    assert (batch["usage"]["calls"], batch["unused"], batch["errors"], ids()) == (2, 0, {}, [])
    assert review(code=0)["batch"]["usage"]["calls"] == 0


def test_anthropics_expired_canceled_and_errored_are_asked_again(review, provider):
    provider.play = lambda request: error(500, "Overloaded")
    review(model=CLAUDE)
    before, results = ids(), answer_all(FOLDER, provider)
    results[0]["result"], results[1]["result"] = {"type": "expired"}, {"type": "canceled"}
    save(RESULTS, results)

    batch = review(model=CLAUDE)["batch"]

    assert ids() == before
    assert sorted(why.split()[-1] for why in batch["errors"]) == [
        "Overloaded",
        "canceled",
        "expired",
    ]


def test_the_marks_for_claudes_cache_stay_where_they_were_first_put(review, provider):
    review(model=CLAUDE)
    lines = sorted(requests_in(FOLDER), key=lambda line: json.dumps(line).count("cache_control"))
    assert [json.dumps(line).count("cache_control") for line in lines] == [1, 2, 2]
    save(RESULTS, [result_for(lines[0], provider)])

    review(model=CLAUDE)

    assert requests_in(FOLDER) == sorted(lines[1:], key=lambda line: line["custom_id"])


def test_a_refusal_does_not_stand_for_ever(review, provider):
    provider.play = lambda request: error(401, "No such key")
    review()
    answer_all(FOLDER, provider)
    assert review()["batch"]["repeated"] == 3

    provider.play = lambda request: answer()
    answer_all(FOLDER, provider)
    assert review(code=0)["models"]["reviewers"][0]["reviewed"] == 3


def test_a_schema_refused_once_voids_no_other_answer(review, provider):
    provider.play = lambda r: error(400, "No") if r.schema and parcel(r) == 1 else answer()
    review()
    results = answer_all(FOLDER, provider)
    refused = [each for each in results if each["response"]["status_code"] == 400]
    save(RESULTS, refused)
    review()
    plain = [line for line in requests_in(FOLDER) if "response_format" not in line["body"]]
    save(RESULTS, [*results, *(result_for(line, provider) for line in plain)])

    assert review("--concurrency", 1, code=0)["batch"]["usage"]["calls"] == 3


def test_an_empty_answer_is_counted_and_asked_again_only_so_often(review, provider):
    Path("mulligan.toml").write_text("[requests]\nattempts = 2")
    provider.play = lambda request: Reply("")
    review()
    for left in (3, 0):
        answer_all(FOLDER, provider)
        assert review()["batch"]["usage"]["calls"] == 3
        assert len(ids()) == left


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_results_are_read_however_they_were_saved(review, provider, saved):
    provider.play = lambda request: answer(claim(reason="Está perdido."))
    review()
    lines = [json.dumps(each, ensure_ascii=False) for each in answer_all(FOLDER, provider)]
    RESULTS.unlink()
    (FOLDER / "batch_68a_output.jsonl").write_bytes(saved("\n".join(lines)))

    assert review(code=0)["batch"]["unreadable"] == []
    assert [each["reason"] for each in stored(CHAT)] == ["Está perdido."] * 3


def test_a_conversation_that_grew_takes_no_answer_to_its_beginning(cli, review, provider):
    review()
    answer_all(FOLDER, provider)
    load(cli, order(1, user("Sure?"), agent("Yes.")))

    assert review()["batch"]["unused"] == 1
    assert ["Sure?" in json.dumps(line) for line in requests_in(FOLDER)] == [True]


def test_the_parts_of_a_long_conversation_and_then_their_repairs_take_one_round_each(cli, provider):
    said = [agent(f"Point {number}: " + "word " * 9_000) for number in range(4)]
    load(cli, order(1, *said))
    command, sizes = ("review", "--model", CHAT, "--batch", FOLDER), []
    provider.play = lambda request: answer(claim(step=len(provider.requests), quote="Not said"))
    for _ in range(3):
        cli(*command, code=3)
        sizes.append(len(answer_all(FOLDER, provider)))

    assert sizes[0] == sizes[1] > sizes[2] + 1 == 1


def test_a_torn_ledger_loses_no_more_than_its_last_line(review, provider):
    provider.play = reviewer
    review()
    answer_all(FOLDER, provider)
    review()
    with (FOLDER / "ledger.jsonl").open("a") as file:
        file.write('\n["outcome","mull')
    answer_all(FOLDER, provider)

    assert review(code=0)["batch"]["usage"]["calls"] == 1


@pytest.mark.parametrize("limit", ["most_requests", "most_bytes"])
def test_a_file_is_for_one_model_and_within_the_limits(review, provider, monkeypatch, limit):
    review()
    most = {"most_requests": 2, "most_bytes": (FOLDER / "requests.jsonl").stat().st_size - 1}
    small = replace(forms._FORMS["openai-chat"], **{limit: most[limit]})
    monkeypatch.setitem(forms._FORMS, "openai-chat", small)

    files = review("--model", CLAUDE)["batch"]["files"]

    held = [(file["model"], len(lines_of(file["path"]))) for file in files]
    assert held == [(CLAUDE, 3), (CHAT, 2), (CHAT, 1)]
    answer_all(FOLDER, provider)
    assert review("--model", CLAUDE, code=0)["models"]["agreement"]["conversations"] == 3
    assert not list(FOLDER.glob("requests*"))


def test_a_budget_is_for_all_rounds_and_never_wastes_an_answer(review, provider):
    review("--dry-run", code=0)
    assert not FOLDER.exists()
    budget = ("--budget", review()["batch"]["estimate"] * 0.95)
    assert review(*budget)["batch"]["over_budget"] == 1

    provider.play = lambda request: Reply(answer(), output_tokens=100_000)
    answer_all(FOLDER, provider)
    assert review(*budget)["models"]["reviewers"][0]["reviewed"] == 2
    assert (review(*budget)["batch"]["over_budget"], ids()) == (1, [])


def test_the_budget_expects_answers_as_long_as_the_estimate_does(review):
    Path("mulligan.toml").write_text('[prices."gpt-4.1"]\ninput = 0\noutput = 100\n')
    said = review()
    estimate = said["models"]["reviewers"][0]["estimate"]["cost"]
    assert said["batch"]["estimate"] == pytest.approx(estimate) and estimate > 0


def test_a_price_of_nothing_is_not_called_unknown(cli, review):
    Path("mulligan.toml").write_text('[prices."gpt-4.1"]\ninput = 0\noutput = 0\n')
    said = cli("review", "--model", CHAT, "--batch", FOLDER, code=3).out
    assert "At the batch price that is about $0.00." in said


def test_a_waiting_review_does_not_say_that_it_found_nothing(cli, review):
    assert "yourself" not in cli("review", "--model", CHAT, "--batch", FOLDER, code=3).out


def test_the_files_are_redacted_and_private(cli, provider):
    Path("log.jsonl").write_text(order(1, user("I am ana.ruiz@correo.es")).model_dump_json())
    cli("import", "log.jsonl", "--redact")
    FOLDER.mkdir(0o755)
    (FOLDER / "notes.txt").touch()
    said = cli("review", "--model", CHAT, "--batch", FOLDER, code=3).out
    assert f"save the results as {RESULTS}" in said
    assert "I am " in (text := (FOLDER / "requests.jsonl").read_text())
    assert "ana.ruiz" not in text
    assert "/requests*.jsonl" in (FOLDER / ".gitignore").read_text()

    provider.play = lambda request: "Unusable."
    answer_all(FOLDER, provider)
    cli("review", "--model", CHAT, "--batch", FOLDER, code=3)
    if os.name == "posix":
        assert [path.stat().st_mode & 0o77 for path in FOLDER.glob("*.jsonl")] == [0] * 3


def test_deleting_a_conversation_names_the_folder(cli, review):
    review()
    assert str(FOLDER.absolute()) in cli("conversations", "delete", "c1").out


def test_what_cannot_go_by_batch_is_refused(cli, review):
    assert "OpenAI's and Anthropic's" in review(model="google:gemini-2.5-pro", code=2)["error"]
    assert "no model" in cli("review", "--batch", FOLDER, code=2).err
    assert "--batch" in cli("annotate", "--with", "detectors", "--batch", FOLDER, code=2).err
    with Workspace() as workspace, pytest.raises(MulliganError, match="name a folder"):
        workspace.review(model=CHAT, batch="")
    Path("mulligan.toml").write_text(
        '[endpoints.r]\nbase_url = "http://127.0.0.1:9"\nplatform = "bedrock"'
    )
    assert "OpenAI's and Anthropic's" in review(model="r:openai/gpt-4.1", code=2)["error"]
    assert "not a folder" in cli("review", "--model", CHAT, "--batch", "log.jsonl", code=2).err
    (FOLDER / "requests.jsonl").write_text("mine")
    assert review(code=2)["code"] == "file_of_another_kind"
    assert (FOLDER / "requests.jsonl").read_text() == "mine"


def test_annotating_from_python(cli, review, provider):
    cli("findings", "add", "c1", "--step", 3, "--mode", "Misreports", "--reason", "It is lost.")
    cli("modes", "freeze")

    def judge(request):
        if parcel(request) == 2 and len(request.messages) == 1:
            return "{}"
        return json.dumps(dict.fromkeys(request.schema["properties"], parcel(request) / 10))

    provider.play, rounds = judge, []
    with Workspace() as workspace:
        for _ in range(3):
            done = workspace.annotate(CHAT, batch="b")
            rounds.append((done.exit_code, done.batch.requests, done.scored, done.usage.calls))
            answer_all(FOLDER, provider)

    assert rounds == [(3, 3, 0, 0), (3, 1, 2, 3), (0, 0, 1, 1)]
    with open_store() as store:
        scores = {each.conversation: set(each.scores.values()) for each in store.scores.of(CHAT, 1)}
    assert scores == {"c1": {0.1}, "c2": {0.2}, "c3": {0.3}}


def test_log_probabilities_come_by_batch_too(cli, review, provider):
    cli("findings", "add", "c1", "--step", 3, "--mode", "Misreports", "--reason", "It is lost.")
    cli("modes", "freeze")

    def judge(request):
        keys = request.instructions.rpartition("The keys: ")[2].split(", ")
        words = [word for key in keys for word in (f"\n{key}:", " yes")]
        tokens = [{"token": word, "logprob": -0.5, "top_logprobs": []} for word in words]
        return Reply("".join(words), logprobs=tokens)

    provider.play, command = judge, ("annotate", "--with", f"{CHAT}+logprobs", "--batch", FOLDER)
    assert "Wrote 3 requests" in cli(*command, code=3).out
    assert all(line["body"]["logprobs"] for line in requests_in(FOLDER))
    answer_all(FOLDER, provider)

    assert cli(*command, "--json").json["scored"] == 3
