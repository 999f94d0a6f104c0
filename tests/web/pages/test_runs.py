import re
from html import unescape
from pathlib import Path

from mulligan.core.conversation import Outcome
from mulligan.core.jsontext import dumps
from mulligan.core.trial import Action, Verdict
from mulligan.core.usage import Usage
from mulligan.evals.gate.excess_turns import over_references, with_limit
from mulligan.evals.run.folder import RunFolder
from mulligan.report.wording import turn_headline
from mulligan.web.pages import runs as pages
from tests.builders import agent, conversation, user
from tests.evals.runs import many, run_of, run_of_agents, saved, trial
from tests.web.sample_runs import played, right, wrong

RUNS = Path(".mulligan/runs")


def marks(html):
    return re.findall(r'class="mark [^>]*aria-label="([^"]*)"', html)


def test_with_no_run_it_says_how_to_make_one(client):
    assert "have an engineer run it" in client.text_of("/runs")
    assert "No conversation has an outcome" in client.text_of("/runs/imported")
    assert client.get("/run?name=x").status_code == 404


def test_every_kind_of_trial_has_its_mark(client):
    run = run_of({"a": "pfeF", "b": ""})
    run.trials.append(trial("b", "p", action=Action(gold="ask", recalled=False, masked=True)))
    saved(run, RUNS / "r")
    assert marks(client.get("/run?name=r").text) == [
        *("Trial 1: pass", "Trial 2: fail", "Trial 3: error", "Rerun 4: fail"),
        *("Trial 1: masked pass", "Trial 2: not yet run", "Trial 3: not yet run"),
    ]


def test_an_unknown_cost_is_not_zero(client):
    run = run_of_agents({name: {"a": "p"} for name in ("unseen", "unpriced", "judged")})
    run.trials[1] = trial("a", "p", agent="unpriced", usage={"agent": Usage(calls=1, unpriced=1)})
    run.trials[2] = trial("a", "p", agent="judged", usage={"judge": Usage(calls=1, known_cost=2)})
    saved(run, RUNS / "r")
    for path in ("/runs", "/run?name=r"):
        costs = re.findall(
            r"(unknown|\$[\d.]+)(no model|no price|for the judge only)", client.text_of(path)
        )
        assert costs == [
            ("unknown", "no model"),
            ("unknown", "no price"),
            ("$2.00", "for the judge only"),
        ]


def test_only_a_run_in_progress_is_fetched_again(client):
    folder = RunFolder(saved(run_of({"a": "p"}, trials=3), RUNS / "r"))
    paths = ("/runs", "/run?name=r", "/compare?base=r&new=r")
    with folder.running():
        folder.save(trial("a", "f", 2))
        assert all("data-refresh" in client.get(path).text for path in paths)
        assert "In progress: 2 of 3 trials" in client.text_of("/run?name=r")
    assert not any("data-refresh" in client.get(path).text for path in paths)
    assert "incomplete: it stopped after 2 of 3" in client.text_of("/run?name=r")


def test_a_real_run_shows_as_in_progress(client):
    seen = []

    async def looks(messages, toolbox):
        seen.append(RunFolder(RUNS / "r").is_running)
        return "Hello."

    played(looks, "r")
    assert seen and all(seen) and "data-refresh" not in client.get("/runs").text


def test_damage_is_named_and_breaks_no_page(client):
    for name in ("plan", "trial"):
        saved(run_of({"a": "pf"}), RUNS / name)
    (RUNS / "plan/run.json").write_text("{")
    max(RunFolder(RUNS / "trial").trial_files()).write_text("[]")
    text = client.text_of("/runs")
    assert "plan damaged" in text and "trial damaged" in text
    assert "1 trial is damaged" in client.text_of("/run?name=trial")
    assert "inconclusive" in client.text_of("/compare?base=trial&new=trial")
    assert "cannot be read" in client.text_of("/trial?run=trial&task=a&agent=new&trial=1")


def test_from_a_comparison_to_the_step_that_differs(client):
    played(right, "base"), played(wrong, "new")
    compared = client.get("/compare?base=base&new=new").text
    assert "The gate fails: 1 task regressed" in compared and "-50.0 points" in compared
    link = unescape(re.search(r'href="(/trial[^"]*)"', compared)[1])
    text = client.text_of(link)
    assert "This trialStep 2: get_order order id: B200" in text
    assert "ProductionStep 2: refund order id: A100" in text
    assert "Refunded in production." in text and "not met refunds" in text
    assert "1 lookup was not in the recording" in text
    for path in (link, link.replace("task=refund", "task=chat"), "/run?name=new"):
        html = client.get(path).text
        assert "&lt;script&gt;alert" in html and "<script>alert" not in html
    assert client.get(link.replace("trial=1", "trial=9")).status_code == 404


def test_a_trial_gives_the_judges_reason_and_unanswered_questions(client):
    run = run_of({"a": "f"})
    verdict = Verdict(criterion="c", claim="Polite", met=False, reason="It swore.", by="judge")
    run.trials[0] = trial("a", "f", verdicts=[verdict], off_script=2)
    saved(run, RUNS / "r")
    text = client.text_of("/trial?run=r&task=a&agent=new&trial=1")
    assert "The judge's reason: It swore." in text and "no answer to 2 questions" in text


def test_a_baseline_of_several_agents_asks_which(client):
    saved(
        run_of_agents({"x": {"a": "ppp", "gone": "ppp"}, "y": {"a": "fff", "gone": "ppp"}}),
        RUNS / "b",
    )
    saved(run_of({"a": "fff", "added": "ppp"}), RUNS / "n")
    assert "Choose the one" in client.text_of("/compare?base=b&new=n")
    text = client.text_of("/compare?base=b&new=n&baseline_agent=x")
    assert text.index("a regressed 3 of 3") < text.index("gone missing") < text.index("added new")
    assert "a known to fail" in client.text_of("/compare?base=b&new=n&baseline_agent=y")


def test_tasks_are_paged_and_filtered(client, monkeypatch):
    monkeypatch.setattr(pages, "_TASKS_A_PAGE", 2)
    saved(run_of(many(2, "p") | {"bad": "f"}), RUNS / "r")
    assert 'href="/run?page=2&amp;name=r"' in client.get("/run?name=r").text
    for query in ("page=2", "page=99", "only=unpassed"):
        assert marks(client.get(f"/run?name=r&{query}").text) == ["Trial 1: fail"]


def test_imported_outcomes_are_a_run(cli, client):
    results = [("10", 0, 1), ("2", 1, 0), ("2", 0, 1), ("3", 0, None)]
    logged = [
        conversation(
            user(f"Question {n}"),
            agent("Answer"),
            id=f"c/{n}",
            model="m",
            outcome=Outcome(task=task, trial=number, reward=reward),
        )
        for n, (task, number, reward) in enumerate(results)
    ]
    Path("log.jsonl").write_text("\n".join(map(dumps, logged)))
    cli("import", "log.jsonl")
    assert cli("evals", "summary", "--json").json["pass_rate"]["value"] == 0.75
    assert "2 passed and 1 failed" in (text := client.text_of("/runs")) and "m 75%" in text
    html = client.get("/runs/imported").text
    assert re.findall(r'href="/conversation\?id=c%2F(\d)"', html) == ["2", "1", "0"]
    assert "with no outcome: 1 conversation" in html


def test_many_agents_get_a_row_each(client):
    saved(run_of_agents({f"m{n}": {"a": "pf" if n else "pp"} for n in range(5)}), RUNS / "r")
    assert "Agentpass^1pass^2 m01.0001.000 m10.5000.000" in client.text_of("/run?name=r")


def test_a_damaged_diagnosis_is_named_and_the_run_still_shows(client):
    saved(run_of({"a": "pf"}), RUNS / "r")
    (RUNS / "r/diagnoses").mkdir()
    (RUNS / "r/diagnoses/rules.json").write_text("[]")
    text = client.text_of("/run?name=r")
    assert "rules.json: it is damaged" in text and "1 of 2 trials" in text


def test_the_limit_on_turns_is_decided_as_in_the_report(client):
    run = with_limit(run_of({"a": "pp"}), 1)
    saved(run, RUNS / "r")
    [decided] = over_references(run)
    assert turn_headline(decided) in client.text_of("/run?name=r")
