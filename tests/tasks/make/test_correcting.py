"""A correction works or is refused, has one form however it starts, and is never lost."""

import sys
from pathlib import Path

import pytest

from mulligan.core.errors import MulliganError
from mulligan.core.findings import FailureMode, Mark, Review
from mulligan.core.jsontext import dumps
from mulligan.evals.benchmark.renames import Rename, renamed
from mulligan.evals.replay.environment import Environment, Recording
from mulligan.store.findings import Found
from mulligan.store.tables import corrections
from mulligan.tasks.correct.correction import from_run
from mulligan.tasks.upkeep.gaps import standing_reads
from tests.builders import agent, call, conversation, tools_of, user
from tests.tasks.desk import EARLIER, FIX, LATER, WRONG, add, chat, marked

OTHER_FIX = [agent("Which laptop is the old one?"), user("The 2019 one."), *FIX]
OLD = {"device_id": "DEV-7061"}


@pytest.fixture
def workspace():
    with marked() as workspace:
        yield workspace


def correction(workspace, id=1):
    return workspace.store.findings.get(id).correction


def made(workspace, id=1, **options):
    return workspace.tasks.make(finding=id, **options)[0].task


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_stored_with_its_author_and_listed(workspace, cli, encoding):
    Path("fix.json").write_text(dumps(FIX, indent=1), encoding=encoding, newline="\r\n")
    found = cli("findings", "correct", 1, "fix.json", "--json").json
    assert (found["correction"][0]["arguments"], found["correction_by"]) == (OLD, "person")
    assert correction(workspace) == FIX
    assert "(corrected)" in cli("findings", "list").out


@pytest.mark.parametrize(
    ("step", "told"),
    [
        (call("wipe_devcie", **OLD), 'Did you mean "wipe_device"'),
        (call("wipe_device", device_id=7061), "is not of type 'string'"),
        (call("wipe_device", **OLD, forec=True), 'no argument "forec"'),
        (call("lock_device", **OLD), "refused .* not enrolled"),
        (call("get_device", **OLD), 'nobody recorded .*State its "result"'),
        (call("list_devices", ["none"], employee_id="EMP-2041"), "not the one that was recorded"),
        ({"kind": "tool"}, '"user", "agent" or "call"'),
        ({"kind": "call", "tool": "wipe_device", "arguments": "DEV-7061"}, "JSON object"),
        ({"kind": "agent", "text": " "}, "empty"),
    ],
)
def test_a_step_that_cannot_work_is_named(workspace, step, told):
    with pytest.raises(MulliganError, match=f"(?s)step 2.*{told}"):
        workspace.findings.correct(1, [agent("One moment."), step])
    assert correction(workspace) is None


@pytest.mark.parametrize(
    ("steps", "told"), [([], "no steps"), ([user("Hm.")], "does nothing"), (WRONG, "unchanged")]
)
def test_what_corrects_nothing_is_refused(workspace, steps, told):
    with pytest.raises(MulliganError, match=told):
        workspace.findings.correct(1, steps)


def moved(workspace, day, *, by_then=True):
    """A chat that showed one date, and then did or did not move a visit."""
    wrong = call("move_visit", {"ok": 1}, visit="V-7001", to=day) if by_then else agent("No.")
    steps = [user("Move V-7001."), call("get_visit", {"due": day}, visit="V-7001"), wrong]
    other = [user("Move V-7002."), call("move_visit", {"ok": 1}, visit="V-7002", to=day)]
    add(workspace, conversation(*steps, id="v1"), conversation(*other, id="v2"))
    return workspace.findings.add("v1", step=3, mode="Wrong day", reason="Not then.").id


@pytest.mark.parametrize("by_then", [True, False])
@pytest.mark.parametrize(
    "typed",
    ["14/01/2027", "14.1.27", "2027年1月14日", "14 de enero de 2027", "Jan 14th, 2027 9:30"],
)
def test_a_date_must_be_written_as_the_system_writes_it(workspace, typed, by_then):
    id = moved(workspace, "2027-01-04", by_then=by_then)
    with pytest.raises(MulliganError, match=f'as 2031-04-22, and not as "{typed}"'):
        workspace.findings.correct(id, [call("move_visit", visit="V-7001", to=typed)])
    workspace.findings.correct(id, [call("move_visit", visit="V-7001", to="2027-01-14")])
    workspace.findings.correct(id, [call("move_visit", {"ok": 1}, visit="V-7001", to=typed)])


def test_a_system_may_have_local_dates(workspace):
    id = moved(workspace, "04.01.2027")
    workspace.findings.correct(id, [call("move_visit", visit="V-7001", to="14.01.2027")])
    assert correction(workspace, id)[0].arguments["to"] == "14.01.2027"


def test_the_right_answer_may_be_to_try_and_be_refused(workspace):
    steps = [call("lock_device", error=True, **OLD), agent("It cannot be locked.")]
    assert workspace.findings.correct(1, steps).correction == steps


def test_a_lookup_that_another_conversation_recorded_works(workspace):
    add(workspace, chat(user("What is DEV-7061?"), call("get_device", {"os": 7}, **OLD), id="c2"))
    workspace.findings.correct(1, [call("get_device", **OLD), *FIX])
    assert made(workspace).references[-1].steps[2].result == {"os": 7}
    workspace.findings.correct(1, [call("get_device", {"os": 8}, **OLD), *FIX])
    assert Environment(Recording(made(workspace))).answer("get_device", OLD).result == {"os": 8}


def test_stated_results_are_replayed_on_their_own_side_of_a_write(workspace):
    before, after = (call("get_device", OLD | {"wiped": w}, **OLD) for w in (False, True))
    workspace.findings.correct(1, [before, FIX[0], after, FIX[1]])
    task = made(workspace)
    assert [each.stated_by for each in task.recording if each.tool == "get_device"] == 2 * [
        "person"
    ]
    answer = Environment(Recording(task)).answer
    tools = ("get_device", "wipe_device", "get_device")
    assert [answer(tool, OLD).result for tool in tools][::2] == [before.result, after.result]
    assert [each.result for each, _ in standing_reads(task)][1:] == [before.result]
    newer = renamed(task, Rename(old="wipe_device", new="erase_device"))
    assert newer.recording[-1].after[0].tool == "erase_device"


def test_a_replaced_correction_can_be_brought_back(workspace):
    workspace.findings.correct(1, FIX)
    assert workspace.findings.correct(1, OTHER_FIX).correction == OTHER_FIX
    assert workspace.findings.correct(1, undo=True).correction == FIX
    assert workspace.findings.correct(1, undo=True).correction is None


def test_it_belongs_to_the_mistake_and_follows_its_mode(workspace):
    findings, modes = workspace.findings, workspace.modes
    findings.correct(1, FIX)
    mark = Mark(step=3, reason="Unasked.")
    twin = workspace.store.findings.add("c1", mark, FailureMode(name="Guess"), "detector:d").id
    apart = findings.add("c1", step=3, mode="Hasty", reason="Too soon.").id
    assert (correction(workspace, twin), correction(workspace, apart)) == (FIX, None)
    assert made(workspace, twin).references[-1].label == "corrected"
    findings.dismiss(1)
    modes.rename("Guess", "Wrong device")
    modes.split("Wrong device", into="Apart", finding=[twin])
    assert correction(workspace) == correction(workspace, twin) == FIX
    findings.correct(apart, OTHER_FIX)
    modes.merge("Hasty", into="Apart")
    assert correction(workspace) == OTHER_FIX
    assert findings.correct(1, undo=True).correction == FIX
    assert findings.correct(1, undo=True).correction is None


def test_no_review_withdraws_a_corrected_finding(workspace):
    stored, mode = workspace.store.findings, FailureMode(name="Hasty")
    ids = [
        stored.add("c1", Mark(step=step, reason="No."), mode, by).id
        for step, by in [(3, "detector:d"), (4, "model:m"), (6, "detector:d"), (6, "model:m")]
    ]
    for id in ids[:2]:
        workspace.findings.correct(id, [agent("Which one?")])
    stamps = {"c1": next(workspace.store.conversations.batches()).stamps()[0]}
    stored.replace([Found("detector:d", mode, {})], stamps)
    stored.file_review(Review(conversation="c1", by="model:m", steps=6), [])
    left = workspace.findings.list(mode="Hasty")
    assert [(each.id, each.correction_by) for each in left] == [(id, "person") for id in ids[:2]]


def test_it_follows_its_step_and_goes_with_its_conversation(workspace):
    workspace.findings.correct(1, FIX)
    with workspace.store.writer() as writer:
        writer.update(chat(), chat(EARLIER[0], agent("One moment."), EARLIER[1], *WRONG, *LATER))
    [moved] = workspace.findings.list()
    assert (moved.step, moved.correction) == (4, FIX)
    workspace.conversations.delete("c1")
    assert workspace.store.database.rows(corrections.select()) == []


def test_it_is_anonymised_with_its_task(workspace):
    stated = call("get_device", {"email": "ana.berg@desk.example"}, **OLD)
    workspace.findings.correct(1, [stated, FIX[0], agent("I wrote to ana.berg@desk.example.")])
    assert "ana.berg" in dumps(made(workspace))
    assert "ana.berg" not in dumps(made(workspace, anonymise=True))


def test_the_editor_starts_from_production_and_loses_no_edit(workspace, cli, monkeypatch):
    def replacing(old, new):
        Path("edit.py").write_text(
            "import pathlib, sys\npath = pathlib.Path(sys.argv[1])\n"
            f"path.write_text(path.read_text().replace({old!r}, {new!r}))"
        )
        monkeypatch.setenv("VISUAL", f'"{sys.executable}" edit.py')

    replacing("DEV-7060", "DEV-7061")
    cli("findings", "correct", 1)
    assert correction(workspace) == [FIX[0], WRONG[1]]
    replacing("wipe_device", "wipe")
    error = cli("findings", "correct", 1, code=2).err
    [kept] = Path().glob("*/edits/*.json")
    assert "DEV-7061" in kept.read_text()
    assert f"findings correct 1 {kept.resolve()}" in error


def test_another_conversation_gives_what_was_left_to_do(workspace):
    looked = call("get_device", {"year": 2019}, **OLD)
    right = [user("EMP-2041 here: wipe the old one."), agent("Looking."), EARLIER[1], looked]
    add(workspace, chat(*right, *FIX, user("Thanks!"), id="right"))
    add(workspace, chat(user("I am EMP-9."), call("wipe_device", device_id="D-55555"), id="far"))
    found = workspace.findings.correct(1, like="right")
    assert found.correction == [call("get_device", **OLD), *FIX]
    with pytest.raises(MulliganError, match="about other records"):
        workspace.findings.correct(1, like="far")


def test_a_run_is_taken_up_where_production_had_got_to():
    looked, tools = call("get_device", {"year": 2019}, **OLD), tools_of(chat())
    talk = [agent("Who are you?"), user("EMP-2041.")]
    earlier = [user("Wipe it."), *talk, EARLIER[1]]
    run = [user("Please wipe."), looked, *talk, EARLIER[1], *OTHER_FIX]
    assert from_run(earlier, run, tools) == [looked, *OTHER_FIX]
    declined = [user("Wipe it."), agent("I may not."), user("Oh.")]
    assert from_run(earlier, declined, tools) == [agent("I may not.")]


def test_a_person_approves_one_trial(workspace, cli, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
    made(workspace)
    workspace.tasks.export("bench.json")
    agents = ["--agent", "tests.tasks.desk:fixed", "--agent", "tests.tasks.desk:idle"]
    cli("evals", "run", "bench.json", *agents, "--out", "run", code=1)
    assert "--trial-number" in cli("findings", "correct", 1, "--trial", "run", code=2).err
    cli("findings", "correct", 1, "--trial", "run", *agents[:2])
    assert correction(workspace) == FIX


def test_two_starts_are_refused(workspace, cli):
    assert "--like" in cli("findings", "correct", 1, "fix.json", "--like", "c1", code=2).err


def test_the_page_shows_it_as_text(workspace, client):
    workspace.findings.correct(1, [FIX[0], agent("<b>Wiped</b> it.")])
    page = client.text_of("/conversation?id=c1")
    assert "wipe_device device id DEV-7061" in page
    assert "<b>Wiped</b> it." in page
