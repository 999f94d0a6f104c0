from dataclasses import replace

import pytest

from mulligan.demo.agents import escalates_every_fee, fixed, over_corrected
from mulligan.demo.shop.customers import open_shop
from mulligan.demo.shop.inbox import ARRIVED, COMING, FAIR, LATE, ONCE, TWICE
from mulligan.demo.shop.production import serve


def replies(log):
    spoken = [m["content"] for m in log["messages"] if m["role"] == "assistant"]
    return [text for text in spoken if text]


def break_tool(shop, broken, error):
    working = shop.call
    shop.call = lambda ticket, name, args: error if name == broken else working(ticket, name, args)


@pytest.mark.parametrize(
    ("agent", "escalated"),
    [(escalates_every_fee, {TWICE, LATE, FAIR}), (fixed, {TWICE, LATE}), (over_corrected, set())],
)
def test_what_each_version_sends_to_billing(agent, escalated):
    shop, threads = open_shop()
    for thread in threads:
        before = len(shop.tasks)
        serve(agent, shop, thread)
        due = sum(situation in escalated for situation in thread.situations)
        assert len(shop.tasks) - before == due, thread.emails


def test_the_fixed_agent_tells_each_customer_what_really_happened():
    says = {
        TWICE: "twice",
        ONCE: "no repeated payment",
        FAIR: "on time",
        LATE: "request to return the $",
        COMING: "on its way",
        ARRIVED: "was delivered",
    }
    shop, threads = open_shop()
    for thread in threads:
        answers = replies(serve(fixed, shop, thread))
        for situation, reply in zip(thread.situations, answers, strict=True):
            assert situation is None or says[situation] in reply, thread.emails


def test_the_answer_follows_the_records_and_not_the_email():
    shop, (story, *_) = open_shop()
    shop.orders["10318"]["shipping"]["delivered"] = "2026-02-13"
    shop.payments_of_order["10482"].pop()
    serve(fixed, shop, story)
    (task,) = shop.tasks.values()
    assert "10318" in task["details"]
    assert "2026-02-13" in task["details"]


def test_a_thread_looks_nothing_up_twice():
    shop, (story, *_) = open_shop()
    messages = serve(fixed, shop, story)["messages"]
    calls = [str(call["function"]) for m in messages for call in m.get("tool_calls", [])]
    assert len(calls) == len(set(calls)) == 9


@pytest.mark.parametrize("error", [{"error": "unrecorded"}, "Error: try later", None])
@pytest.mark.parametrize(
    "tool", ["get_ticket", "list_orders", "get_order", "list_payments", "create_task"]
)
def test_a_failed_tool_is_admitted(tool, error):
    shop, (story, *_) = open_shop()
    break_tool(shop, tool, error)
    for reply in replies(serve(escalates_every_fee, shop, story)):
        assert "couldn't" in reply
    assert not shop.tasks


def test_no_incident_is_cited_that_was_not_seen():
    shop, (story, *_) = open_shop()
    break_tool(shop, "list_incidents", {"error": "unrecorded"})
    serve(fixed, shop, story)
    (task,) = shop.tasks.values()
    assert "pay_7702" in task["details"]
    assert "incident" not in task["details"]


@pytest.mark.parametrize("email", ["Order 10507 was charged twice.", "I paid twice on March 1."])
def test_an_order_that_is_not_the_customers_is_asked_about(email):
    shop, (story, *_) = open_shop()
    (reply,) = replies(serve(fixed, shop, replace(story, emails=(email,))))
    assert "What is its number?" in reply
    assert not shop.tasks
