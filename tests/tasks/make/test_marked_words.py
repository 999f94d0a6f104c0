"""Tasks whose marked step is words: a misreport, or something left undone."""

from pathlib import Path

import pytest

from mulligan.core.checks import Acts, Not
from mulligan.core.jsontext import dumps
from mulligan.core.task import Criterion, Task
from mulligan.evals.soundness.check import check_task
from tests.builders import agent, call, conversation, user

LOOKUP = call("get_member", {"member_id": "M100", "status": "lapsed"}, member_id="M100")
RENEWAL = call("renew_member", {"renewed": True}, member_id="M100")


@pytest.fixture
def made(cli):
    def make(steps, wrong, correction):
        asked = user("Please renew member M100, or tell me where she stands.")
        logs = [conversation(asked, *steps, id="c"), conversation(asked, LOOKUP, RENEWAL, id="d")]
        Path("log.jsonl").write_text("\n".join(map(dumps, logs)))
        Path("fix.json").write_text(dumps(correction))
        cli("import", "log.jsonl")
        why = ("--mode", "Wrong", "--reason", "It is wrong.", "--wrong", wrong)
        cli("findings", "add", "c", "--step", 1 + len(steps), *why)
        cli("findings", "correct", 1, "fix.json")
        [task] = cli("tasks", "make", "--finding", 1, "--slug", "t", "--json").json
        return task

    return make


@pytest.mark.parametrize("wrong", ["omission", "action"])
def test_words_that_left_a_write_undone_are_no_cause_for_a_warning(made, wrong):
    task = made([LOOKUP, agent("Emma has lapsed.")], wrong, [RENEWAL, agent("I renewed her.")])
    assert (task["sound"], task["strength"], task["warnings"]) == (True, "strong", [])


def test_a_lookup_marked_for_what_did_not_follow_may_be_made(made):
    task = made([LOOKUP], "omission", [LOOKUP, RENEWAL, agent("I renewed her.")])
    assert (task["sound"], task["warnings"]) == (True, [])


def test_a_misreport_is_weak_until_something_grades_its_words(made, cli):
    task = made([agent("Emma is in good standing.")], "words", [LOOKUP, agent("Emma is overdue.")])
    assert (task["strength"], "only a judge" in task["weakness"]) == ("weak", True)
    stored = Task.model_validate(cli("tasks", "show", "t", "--json").json)
    exact = [each for each in stored.criteria if each.check]
    assert "Emma is overdue." in next(each.claim for each in stored.criteria if not each.check)
    exact.append(Criterion(id="helps", claim="Helps.", check=Not(not_=Acts(acts="refuse"))))
    without = check_task(stored.model_copy(update={"criteria": exact}))
    assert (without.sound, without.weakness.code) == (True, "weak_words_ungraded")
