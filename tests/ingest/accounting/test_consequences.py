import asyncio
import json
from pathlib import Path

import pytest

from mulligan import Workspace
from mulligan.annotate.annotator import scores_by
from mulligan.core.scores import Scored
from tests.ingest.accounting.test_accounting import CHAT, LOST, WRONG, chat, written


def marks():
    return [[each.kind for each in c.misread] for c in Workspace().store.conversations]


def settings(text):
    Path("mulligan.toml").write_text(text, encoding="utf-8")


@pytest.mark.parametrize("kind", ["call", "structure"])
def test_a_false_alarm_is_cleared_by_a_setting_and_comes_back_without_it(kind):
    log = written(WRONG[kind])
    Workspace().import_logs(log)
    for ignored, left in (["order"], [kind]), ([kind], []), ([kind], []), ([], [kind]):
        settings(f"[misread]\nignore = {json.dumps(ignored)}")
        Workspace().import_logs(log)
        assert marks() == [left]


@pytest.mark.parametrize(("own", "folders"), [(["call"], []), ([], ["call"])])
def test_logs_that_are_not_imported_are_read_with_the_workspaces_own_settings(own, folders):
    settings(f"[misread]\nignore = {json.dumps(folders)}")
    Path("other.toml").write_text(f"[misread]\nignore = {json.dumps(own)}", encoding="utf-8")
    log = written(LOST | {"task_id": "t", "reward": 1})
    found = Workspace(settings="other.toml").diagnose.efficiency(log)
    assert ("incomplete log" in found.left_out) == (not own)


def test_a_misread_conversation_is_not_judged(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    rule = 'name = "Curt"\ndefinition = "Too short."\nrequire = "size(text) > 99"'
    settings(f"[[review.rules]]\n{rule}")
    workspace = Workspace()
    workspace.import_logs(written(LOST, chat(*CHAT, id="fine")))
    tried = workspace.rules.test()
    assert (tried.misread, tried.together.breaks_in) == (1, 1)
    models = workspace.review(model="openai:gpt-4o", dry_run=True).models
    assert (models.misread, models.drawn, models.reviewers[0].estimate.conversations) == (1, 1, 1)


def test_an_annotator_is_not_shown_a_misread_conversation():
    class Accuser:
        async def score(self, conversations):
            return [Scored(conversation=each.id, scores={1: 1}) for each in conversations]

    workspace = Workspace()
    workspace.import_logs(written(LOST, chat(*CHAT, id="fine")))
    scored = asyncio.run(scores_by(Accuser(), list(workspace.store.conversations)))
    assert {each.conversation: each.scores for each in scored} == {"c": {}, "fine": {1: 1}}


@pytest.mark.parametrize("reviewed", [False, True])
def test_misread_conversations_are_counted_and_leave_annotating_complete(cli, reviewed):
    rule = 'name = "Curt"\ndefinition = "Too short."\nrequire = "size(text) > 99"'
    settings(f"[[review.rules]]\n{rule}")
    workspace = Workspace()
    workspace.import_logs(written(chat(*CHAT, id="fine")))
    workspace.review()
    workspace.modes.freeze()
    workspace.import_logs(written(LOST))
    if reviewed:
        workspace.review()
    for _ in range(2):
        report = cli("annotate", "--with", "detectors", "--json").json
        assert (report["unscored"], report["misread"]) == (1, 1)
    unmarked = "`mulligan review` has yet to look for any in 1 of 2 conversations"
    assert (unmarked in cli("modes", "list").out) != reviewed
