import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count

import pytest

from mulligan import Workspace
from mulligan.core.findings import FailureMode, Mark, Review
from mulligan.core.run import Plan, TaskStamp
from mulligan.core.scores import Scored
from mulligan.core.trial import Trial
from mulligan.evals.run.folder import RunFolder
from mulligan.store.readings import Entry, Read, Toolset, file_readings
from tests.builders import agent, call, conversation, user
from tests.evals.support import task

START, FIXED = datetime(2026, 3, 2, tzinfo=UTC), "2026-03-09"
MODE, SECRET = "Rude <!channel>", "T0KEN"
WRONG = (Mark(step=2, reason="r"), FailureMode(name=MODE))
NUMBERS = count()


@pytest.fixture
def workspace():
    with Workspace() as workspace:
        workspace.made_store()
        yield workspace


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status = [], 200
        server.url = f"http://127.0.0.1:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def week(workspace, number, bad, *, size=70, by="model:a", sample="all", timed=True, **fields):
    """The first `bad` of them go wrong, spread over the days. Gives those."""
    made = []
    for n in range(size):
        id = f"c{next(NUMBERS)}"
        steps = [call("refund", "Error: refused", error=True), agent("I have refunded it.")]
        started = START + timedelta(weeks=number, days=n % 7, minutes=n) if timed else None
        said = steps if n < bad else [agent("Hello.")]
        made.append(conversation(user(f"Private {id}"), *said, id=id, started=started, **fields))
    with workspace.store.writer() as writer:
        for each in made:
            writer.add(each, each.id)
    if by:
        reviews = [
            Review(conversation=c.id, by=by, steps=len(c.steps), sample=sample) for c in made
        ]
        workspace.store.findings.file_reviews(
            [(r, [WRONG] * (n < bad)) for n, r in enumerate(reviews)]
        )
    return made


def status(workspace, name=MODE, **options):
    return next(mode for mode in workspace.status(**options).modes if mode.name == name)


def fixed(workspace, **options):
    week(workspace, 0, 28, **options)
    workspace.modes.shipped(MODE, at=FIXED)


def test_three_weeks_are_better_and_then_back_with_one_notification(workspace, cli, hook):
    name = "Failed write"

    def reviewed(number, bad):
        made = week(workspace, number, bad, size=100, by=None)
        cli("review", "--workers", "1")
        return made

    reviewed(0, 30)
    cli("modes", "shipped", name, "--at", FIXED)
    reviewed(1, 1)
    modes = cli("status", "--json", "--notify", hook.url).json["modes"]
    fix = next(mode for mode in modes if mode["name"] == name)["since_fix"]
    assert (fix["verdict"], fix["before"]["value"], fix["since"]["value"]) == ("better", 0.3, 0.01)
    assert hook.posts == []

    third = reviewed(2, 30)
    for _ in range(2):
        printed = cli("status", "--notify", hook.url, code=1).out
    [post] = hook.posts
    assert f"{name} is back again: from 1% to 30% of conversations." in post["text"]
    assert "Private" not in post["text"]
    back = status(workspace, name)
    assert back.since_fix.since.value < back.since_fix.before.value
    assert back.since_fix.verdict != "better"
    assert set(back.standing_conversations) < {each.id for each in third[:30]}
    assert back.standing_conversations[0] in printed
    assert "It clears when" in printed
    rows = [workspace.modes.show(name), *workspace.modes.board([]).rows]
    assert {row.standing_reason for row in rows if row.name == name} == {back.standing_reason}

    reviewed(3, 1)
    cli("status", "--notify", hook.url)
    assert f"{name} is no longer back." in hook.posts[1]["text"]


def test_a_failed_post_is_tried_again_and_the_address_is_kept_nowhere(workspace, cli, hook):
    fixed(workspace)
    week(workspace, 1, 0)
    week(workspace, 2, 28)
    hook.status = 500
    failed = cli("status", "--notify", hook.url, "--json", code=1)
    assert failed.json["notification"]["problem"] == "it answered 500"
    hook.status = 200
    runs = [cli("status", "--notify", hook.url, code=1) for _ in range(2)]
    assert len(hook.posts) == 2
    assert "Rude &lt;!channel&gt; is back" in hook.posts[1]["text"]
    runs.append(cli("status", "--notify", f"hooks/{SECRET}", code=2))
    assert not any(SECRET in each.out + each.err for each in (failed, *runs))
    assert not any(SECRET.encode() in file.read_bytes() for file in workspace.path.glob("*.*"))

    workspace.modes.shipped(MODE, at="now")
    hook.status = 302
    assert "tries again" in cli("status", "--notify", hook.url, code=3).err
    workspace.modes.shipped(MODE, undo=True)
    assert status(workspace).standing == "back again"


@pytest.mark.parametrize(
    "second",
    [{"by": None}, {"by": "model:b"}, {"sample": "suspects"}, {"by": "labels:x"}, {"timed": False}],
)
def test_unlike_is_not_compared(workspace, second):
    fixed(workspace)
    week(workspace, 1, 1, **second)
    fix = status(workspace).since_fix
    assert fix.verdict == "unknown"
    assert None in (fix.before, fix.since)
    assert (fix.since.read if fix.since else fix.unread + fix.unplaced) == 70


def test_another_edition_or_an_undecided_reading_is_no_improvement(workspace):
    def read(made, bad, edition, doubts=()):
        for each in made[:bad]:
            workspace.store.findings.add(each.id, *WRONG, "detector:d")
        entries = {c.id: Entry(edition, n < bad, doubts) for n, c in enumerate(made)}
        with workspace.store.database.writing() as connection:
            done = {id: Read(Toolset((), ""), {"detector:d": e}) for id, e in entries.items()}
            file_readings(connection, done)

    read(week(workspace, 0, 0, by=None), 28, "1")
    workspace.modes.shipped(MODE, at=FIXED)
    second = week(workspace, 1, 0, by=None)
    for how, verdict in [(["2"], "unknown"), (["1", ("language",)], "unknown"), (["1"], "better")]:
        read(second, 0, *how)
        assert status(workspace).since_fix.verdict == verdict


def test_a_fix_that_few_earlier_logs_cannot_judge_says_that_it_is_still_marked(workspace):
    week(workspace, 0, 8, size=32)
    workspace.modes.shipped(MODE, at=FIXED)
    week(workspace, 1, 32, size=128)
    fix = status(workspace).since_fix
    assert fix.verdict == "inconclusive"
    assert fix.reason.startswith("It is still marked in 32 conversations. Only 32 were read before")


def test_dismissing_or_redefining_is_no_improvement(workspace):
    fixed(workspace)
    week(workspace, 1, 20)
    for finding in workspace.findings.list(since=FIXED):
        workspace.findings.dismiss(finding.id)
    assert status(workspace).since_fix.verdict == "inconclusive"
    week(workspace, 2, 0, size=140)
    assert status(workspace).since_fix.verdict == "better"
    workspace.modes.edit(MODE, definition="Only swearing.")
    assert status(workspace).since_fix.verdict == "unknown"


def test_a_mode_that_people_named_has_no_rate_until_it_is_scored(workspace):
    made = week(workspace, 0, 0, by=None) + week(workspace, 1, 0, by=None)
    for each in made[:28]:
        workspace.findings.add(each.id, step=2, mode=MODE, reason="r")
    workspace.modes.shipped(MODE, at=FIXED)
    mode = status(workspace)
    assert (mode.rate, mode.since_fix.verdict, mode.standing) == (None, "unknown", "decided")
    workspace.findings.add(made[-1].id, step=2, mode=MODE, reason="r")
    assert status(workspace).standing_conversations == [made[-1].id]

    scored = [
        (c, Scored(conversation=c.id, scores={1: 0.9 * (n < 28)})) for n, c in enumerate(made)
    ]
    workspace.store.scores.save("scorer", workspace.modes.freeze().version, "1", scored)
    mode = status(workspace)
    assert (mode.since_fix.verdict, mode.standing) == ("better", "decided")
    assert "scorer scored" in mode.since_fix.method


def test_only_the_same_version_is_offered_for_one_that_is_not_seen(workspace):
    week(workspace, 0, 28, version="1.0")
    advice = [workspace.modes.shipped(MODE, version=v).notes[0].advice for v in ("v1.0", "2.0")]
    assert ['"1.0"' in each for each in advice] == [True, False]


@pytest.mark.parametrize("timed", [True, False])
def test_a_fix_by_version_holds_for_later_versions(workspace, timed):
    week(workspace, 0, 28, version="v9", timed=timed)
    assert workspace.modes.shipped(MODE, version="v10").notes
    assert status(workspace).since_fix.reason == "No conversation is of version v10."
    week(workspace, 1, 0, version="v10", timed=timed)
    week(workspace, 1, 28, version="v9", timed=timed)
    fix = status(workspace).since_fix
    assert (fix.verdict, fix.before.read, fix.since.read) == ("better", 140, 70)
    week(workspace, 2, 28, version="v11", timed=timed)
    assert status(workspace).standing == "back again"


@pytest.mark.parametrize("still_fixed", [0, 70])
def test_a_rollback_brings_a_mode_back_until_the_fix_is_out_again(workspace, cli, still_fixed):
    week(workspace, 0, 28, version="v9")
    week(workspace, 1, 0, version="v10", size=140)
    workspace.modes.shipped(MODE, version="v10")
    week(workspace, 2, 0, version="v10", size=still_fixed)
    again = week(workspace, 2, 28, version="v9")
    assert "Older versions are in use again since 2026-03-16" in cli("status", code=1).out
    mode = status(workspace)
    assert (mode.since_fix.before.read, mode.since_fix.returned.now.marked) == (70, 28)
    assert set(mode.standing_conversations) & {each.id for each in again}
    week(workspace, 3, 0, version="v10", size=140)
    cli("status")
    assert status(workspace).since_fix.verdict == "better"


def test_a_rollback_brings_back_a_mode_that_has_no_rate(workspace):
    weeks = [week(workspace, n, 0, by=None, version=v) for n, v in enumerate(["9", "10", "9"])]
    for made in weeks[0], weeks[2]:
        workspace.findings.add(made[0].id, step=2, mode=MODE, reason="r")
    workspace.modes.shipped(MODE, version="10")
    assert status(workspace).standing_conversations == [weeks[2][0].id]


@pytest.mark.parametrize("fixed_of_140", [[7, 70, 133], [14, 14, 14], [140, 133, 133]])
def test_a_rollout_a_canary_and_stragglers_are_no_rollback(workspace, fixed_of_140):
    week(workspace, 0, 28, version="v9")
    for number, size in enumerate(fixed_of_140, start=1):
        week(workspace, number, 0, version="v10", size=size)
        week(workspace, number, (140 - size) * 2 // 5, version="v9", size=140 - size)
    workspace.modes.shipped(MODE, version="v10")
    fix = status(workspace).since_fix
    assert (fix.rolled_back, fix.verdict, fix.since.marked) == (None, "better", 0)


def test_a_fix_divides_its_day_and_follows_a_merge(workspace):
    week(workspace, 0, 28)
    workspace.modes.shipped(MODE, at="2026-03-02T02:30+02:00")
    workspace.findings.add(workspace.findings.list()[0].conversation, step=1, mode="B", reason="r")
    workspace.modes.merge([MODE, "B"])
    assert status(workspace, "B").since_fix.before.read == 5


def test_a_measured_mode_that_passed_is_back_by_its_rate_and_not_by_one_mark(workspace):
    def passes(weeks):
        stamps, started = [TaskStamp.of(made)], START + timedelta(weeks=weeks)
        limits = {"trials": 1, "max_steps": 9, "max_seconds": 9}
        plan = Plan(started=started, benchmark="b", tasks=stamps, agents={"a": "1"}, **limits)
        folder = RunFolder(workspace.path / "runs" / str(weeks))
        folder.begin(plan, [made])
        folder.save(Trial(task=made.slug, agent="a", trial=1, status="pass", reward=1))

    week(workspace, 0, 28)
    workspace.store.tasks.replace([(None, made := task(failure_mode=MODE))], made=True)
    passes(1)
    week(workspace, 1, 1)
    assert status(workspace).standing == "passing"
    assert workspace.status().waiting[-1].needs == "shipment"
    week(workspace, 2, 28)
    assert status(workspace).standing == "back again"
    passes(3)
    assert status(workspace).standing == "passing"


def test_what_came_in_is_new_is_rising_and_waits(workspace, cli):
    assert "no conversations yet" in cli("status").out
    week(workspace, 0, 1)
    second = week(workspace, 1, 28)
    week(workspace, 0, 0, size=3, by=None, timed=False)
    workspace.findings.add(second[0].id, step=2, mode="Cold", reason="r")
    found = workspace.status(since=FIXED)
    came = found.came_in
    assert (came.conversations, came.total, came.untimed, came.unreviewed) == (70, 143, 3, 3)
    rows = [(mode.name, mode.came_in, mode.new, bool(mode.rising)) for mode in found.modes]
    assert rows == [(MODE, 28, False, True), ("Cold", 1, True, False)]
    assert [(each.needs, each.names) for each in found.waiting] == [("decision", [MODE, "Cold"])]


def test_findings_by_time_version_and_number(workspace, cli):
    old, new = week(workspace, 0, 2, version="1"), week(workspace, 1, 3, version="2")

    def listed(*options):
        return [each["conversation"] for each in cli("findings", "list", "--json", *options).json]

    assert listed("--since", FIXED) == [each.id for each in new[:3]]
    assert listed("--version", "1") == [each.id for each in old[:2]]
    assert listed("--limit", "2") == [each.id for each in new[1:3]]
    assert "of version" in cli("findings", "list", "--version", "3", code=2).err
    for options in ([], ["--at", "soon"], ["--at", "2999-01-01"], ["--at", "1d", "--version", "2"]):
        cli("modes", "shipped", MODE, *options, code=2)
