import pytest

from mulligan.evals.replay.closeness import closeness
from mulligan.evals.replay.environment import Environment, Recording
from tests.evals.support import recorded, task, tool

SENT = {"order_id": "A100", "amount": 40, "speed": "slow", "card_id": "C-1", "note": "Broken"}


def answered(entry, arguments, **fields):
    tools = [tool(entry["tool"], "write", *arguments, **fields)]
    environment = Environment(Recording(task(tools=tools, recording=[entry], criteria=[])))
    return environment.answer(entry["tool"], arguments).answered


@pytest.mark.parametrize(
    ("error", "change", "refused"),
    [
        ("This order was already refunded.", {"speed": "fast"}, True),
        ("Order A100 is closed.", {"amount": 39, "notify": True}, True),
        ("Abgelehnt.", {"reason": "goodwill"}, True),
        ("The amount is wrong.", {"note": "Cracked"}, True),
        ("This order was already refunded.", {"order_id": "B200"}, False),
        ("Order not found.", {"order_id": "#A100"}, False),
        ("The amount is wrong for this order.", {"amount": 30}, False),
        ("That is too much for this order.", {"amount": 30}, False),
        ("Slow is not offered on this order.", {"speed": "fast"}, False),
        ("This order was paid in another way.", {"card_id": "C-2"}, False),
        ("This order needs approval.", {"approved": True}, False),
        ("The note must say what broke.", {"note": "The mug broke"}, False),
        ("Betrag zu hoch für A100.", {"amount": 30}, False),
    ],
)
def test_a_refusal_stands_until_what_it_was_about_changes(error, change, refused):
    entry = recorded("refund", {"error": error}, error=True, **SENT)
    found = answered(entry, SENT | change, free_text=["note"])
    assert found == ("assumed" if refused else "accepted")


def test_a_fresh_key_and_a_free_order_leave_the_call_the_same():
    entry = recorded("swap", "ok", ids=["A1", "B2"], to=["C3", "D4"], key="one")
    fields = {"per_call": ["key"], "unordered": ["ids"]}
    together = {"ids": ["B2", "A1"], "to": ["D4", "C3"], "key": "two"}
    assert answered(entry, together, **fields) == "exact"
    assert answered(entry, together | {"to": ["C3", "D4"]}, **fields) == "accepted"


@pytest.mark.parametrize(
    ("a", "b", "close"),
    [
        ("返品ポリシー", "返品のポリシーについて", True),
        ("退货运费政策", "请问退货运费的政策", True),
        ("นโยบายการคืนสินค้า", "ขอนโยบายการคืนสินค้า", True),
        ("返品ポリシー", "配送ポリシー", False),
        ("可以退货的商品清单和政策", "不可以退货的商品清单和政策", False),
        ("今天上海浦东机场航班时刻表", "明天上海浦东机场航班时刻表", False),
        ("注文10318の配送状況を確認", "注文10319の配送状況を確認", False),
    ],
)
def test_wording_is_compared_in_scripts_without_spaces(a, b, close):
    assert bool(closeness(a, b)) is close
