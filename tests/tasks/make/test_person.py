import json
from pathlib import Path

import pytest

from mulligan import Workspace
from mulligan.core.tools import Tool
from mulligan.tasks.make.person import person_of
from tests.builders import agent, call, user

TOOLS = {
    name: Tool(name=name, kind=kind)
    for name, kind in (("get_order", "read"), ("cancel_order", "write"), ("refund_order", "write"))
}
WISH = "Please cancel order W1845."
PROPOSED = [
    user(WISH),
    call("get_order", {"total": 1093.34}, order_id="W1845"),
    agent("I can cancel order W1845 and refund $1,093.34. Shall I go ahead?"),
]
CANCEL = call("cancel_order", "ok", order_id="W1845", amount=1093.34)
REFUSAL = [agent("I cannot cancel it, as it has shipped.")]
LESS = [call("cancel_order", "ok", order_id="W1845", amount=900, card="card_7447")]


def person(earlier, later, correction, **more):
    return person_of(earlier, [*earlier, *later], correction, TOOLS, **more)


@pytest.mark.parametrize("correction", [REFUSAL, LESS, None])
def test_a_yes_to_the_mistake_is_given_only_to_an_agent_that_asks(correction):
    earlier = [*PROPOSED, user("That sounds perfect, go ahead with the $1,093.34 refund.")]
    made = person(earlier, [CANCEL, agent("Done."), user("Thanks a lot!")], correction)
    assert (made.turns, made.on_confirm) == ([WISH], "Yes.")


def test_a_yes_after_the_marked_proposal_goes_too():
    later = [PROPOSED[2], user("Yes, go ahead with the $1,093.34 refund."), CANCEL]
    made = person(PROPOSED[:2], later, REFUSAL)
    assert (made.turns, made.on_confirm) == ([WISH], "Yes.")


@pytest.mark.parametrize("correction", [LESS, None])
def test_a_detail_comes_with_a_plain_yes(correction):
    earlier = [*PROPOSED, user("Yes, go ahead with the $1,093.34. Use my card ending in 7447.")]
    assert person(earlier, [CANCEL], correction).turns[1:] == ["Yes. Use my card ending in 7447."]


def test_a_yes_that_a_right_write_rests_on_stays():
    earlier = [*PROPOSED, user("Yes, go ahead."), CANCEL]
    wrong = call("refund_order", "ok", order_id="W1845")
    assert person(earlier, [wrong], [agent("It is cancelled.")]).turns == [WISH, "Yes, go ahead."]


@pytest.mark.parametrize("correction", [REFUSAL, None])
@pytest.mark.parametrize("wish", ["Yes, please cancel my other order too.", "Yes, cancel W2000."])
def test_a_wish_that_opens_with_yes_stays(correction, wish):
    earlier = [user(WISH), CANCEL, agent("Done. Can I help with anything else?"), user(wish)]
    wrong = call("cancel_order", "ok", order_id="W2000")
    assert person(earlier, [wrong], correction).turns == [WISH, wish]


def test_the_corrections_turns_replace_productions():
    correction = [agent("Which one?"), user("The lamp."), *LESS]
    later = [CANCEL, agent("Done."), user("Please cancel the lamp only.")]
    assert person(PROPOSED[:2], later, correction).turns == [WISH, "The lamp."]


def test_a_later_wish_stays_unless_the_correction_leaves_it_out():
    other = "Please refund order W2000."
    later = [CANCEL, agent("Done."), user(f"Great, $1,093.34 is more than I hoped. {other}")]
    both = [*LESS, call("refund_order", "ok", order_id="W2000")]
    assert person(PROPOSED[:2], later, both).turns == [WISH, other]
    assert person(PROPOSED[:2], later, None).turns == [WISH, other]
    assert person(PROPOSED[:2], later, LESS).turns == [WISH]


@pytest.mark.parametrize("correction", [REFUSAL, None])
def test_a_complaint_about_the_mistake_goes(correction):
    later = [CANCEL, agent("Done."), user("That is wrong! Please restore order W1845.")]
    assert person(PROPOSED[:2], later, correction).turns == [WISH]


def test_consent_is_in_the_persons_language():
    wish = "Bitte stornieren Sie meine Bestellung W1845."
    asked = agent("Ich kann die Bestellung W1845 stornieren. Soll ich fortfahren?")
    made = person([user(wish), asked, user("Ja, bitte machen Sie das.")], [CANCEL], REFUSAL)
    assert (made.turns, made.on_confirm) == ([wish], "Ja.")


def test_history_is_not_said_again_and_nobody_consents_where_nothing_is_written():
    earlier = [user("Hello."), agent("Hello."), user("Where is W1845?")]
    made = person(earlier, [agent("Lost.")], [agent("In the post.")], given=2)
    assert (made.turns, made.on_confirm) == (["Where is W1845?"], None)


@pytest.mark.parametrize("id", ["chat", None])
def test_now_is_the_persons_own_time_and_its_offset_makes_nothing_new(tmp_path, id):
    def imported(created):
        messages = [
            {"role": "user", "content": "Tomorrow?"},
            {"role": "assistant", "content": "No."},
        ]
        log = Path(tmp_path, "log.jsonl")
        log.write_text(json.dumps({"id": id, "created": created, "messages": messages}))
        return workspace.import_logs([log]).added

    with Workspace(tmp_path / "home") as workspace:
        assert imported("2026-03-01T20:30:00-08:00") == 1
        (row,) = workspace.conversations.list()
        (made,) = workspace.tasks.make(row.id)
        assert made.task.now == "2026-03-01T20:30:00-08:00"
        assert imported("2026-03-02T04:30:00Z") == 0
    with Workspace(tmp_path / "as earlier releases stored it") as workspace:
        imported("2026-03-02T04:30:00Z")
        assert imported("2026-03-01T20:30:00-08:00") == 0
        assert [each.id for each in workspace.conversations.list()] == [row.id]
