import pytest

from mulligan.review.detectors.figures import totals
from tests.builders import agent, call, user
from tests.review.detectors.test_more_detectors import marked

PRICES = [272.33, 561.05, 259.96, 47.11]


@pytest.mark.parametrize(
    "result",
    [
        {"items": [{"item_id": 7001 + at, "price": price} for at, price in enumerate(PRICES)]},
        {"flight": 272.33, "hotel": 561.05, "car": 259.96},
        {"prices": PRICES},
        "The desk is $272.33, the chair $561.05 and the lamp $259.96.",
        [{"price": 100.11, "quantity": 7}, {"price": 10.61, "quantity": 37}],
    ],
)
def test_a_sum_within_one_result_has_a_source(result):
    look = call("get_order", result)
    assert marked("unsourced-value", look, agent("That is $1,093.34.")) == []
    assert marked("unsourced-value", look, agent("That is $1,093.43.")) == [2]


def test_a_long_list_gives_only_its_total():
    assert set(totals([{"price": 2**n} for n in range(7)])) - {0} == {
        12700,
        *(100 * 2**n for n in range(7)),
    }


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("Das macht 1.093,34 € für 3 Artikel.", 1093.34),
        ("Das macht € 1.093,34.", 1093.34),
        ("Son €1.093 en total.", 1093),
        ("Cela fait 1\u202f093,34\u00a0€.", 1093.34),
        ("São R$ 1.093,34.", 1093.34),
        ("合計は¥12,800です。", 12800),
        ("合計は１万２８００円です。", 12800),
        ("一共1.28万元。", 12800),
        ("一共三百五十元。", 350),
    ],
)
def test_amounts_are_read_as_each_language_writes_them(written, value):
    assert marked("unsourced-value", call("get_bill", {"total": value}), agent(written)) == []
    assert marked("unsourced-value", call("get_bill", {"total": 77.77}), agent(written)) == [2]
    assert marked("unsourced-value", user(written), call("issue_refund", "ok", amount=value)) == []


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (call("get_slot", "Frei am 22.04.2031"), []),
        (call("get_slot", "Libre el 22 de abril de 2031"), []),
        (call("get_slot", "2031年4月22日"), []),
        (call("get_slot", "Frei am 22.05.2031"), [2]),
        (user("Bitte verschieben Sie es auf übermorgen."), []),
        (user("Pouvez-vous le déplacer à demain ?"), []),
        (user("四月二十二日に変更してください。"), []),
        (user("请改到下周三。"), []),
        (user("Перенесите, пожалуйста, на завтра."), []),
        (user("Bitte verschieben Sie den Termin."), [2]),
    ],
)
def test_so_are_dates(source, expected):
    write = call("update_order", "ok", day="2031-04-22")
    assert marked("unsourced-value", source, write) == expected


def test_identifiers_are_found_where_a_script_has_no_spaces():
    asked = user("注文１０４８２を返金してください。")
    note = "2031年4月22日に注文10482の12800円を返金"
    assert marked("invented-identifier", asked, call("create_task", "ok", details=note)) == []
    other = call("create_task", "ok", details="注文20555を返金")
    assert marked("invented-identifier", asked, other) == [2]
    assert marked("no-lookup", asked, agent("できません。"), user("はい。")) == [2]
    for text in ("12800円のプランは2031年からですか？", "Gibt es etwas unter 12000 €?"):
        assert marked("no-lookup", user(text), agent("OK."), user("OK.")) == []


@pytest.mark.parametrize("written", ["R$ 1.350,00", "1.350,00 €", "1.350.000 €"])
def test_a_point_that_parts_thousands_is_no_source_for_a_fraction(written):
    assert marked("unsourced-value", user(written), call("issue_refund", "ok", amount=1.35)) == [2]
