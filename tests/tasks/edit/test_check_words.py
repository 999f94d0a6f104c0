import pytest
from pydantic import TypeAdapter

from mulligan.core.checks import Check
from mulligan.core.checks.decision import Checker
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import naming_pattern
from mulligan.tasks.edit.check_words import check_in_words
from mulligan.tasks.edit.parts import calling, saying
from tests.builders import agent, call

FEE = {"lte": {"result_of": "order", "field": "fee"}}


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ({"says": naming_pattern("A-1", "B2")}, "says “A-1” or “B2”"),
        ({"says": r"refund(?!ed)"}, "says something that matches /refund(?!ed)/"),
        (
            {"called": "pay", "only": True, "where": {"by": {"one_of": ["card", "cash"]}}},
            'calls pay where by is "card" or "cash", with nothing else that changes what it does',
        ),
        (
            {"called": "pay", "where": {"to": {"other_than": "A1", "shown": True}}},
            'calls pay where to is not "A1" and names only records that the conversation has shown',
        ),
        ({"not": {"says": r"\d+"}}, r"never says something that matches /\d+/"),
        (
            {"called": "pay", "times": 1, "where": {"sum": FEE}},
            "calls pay exactly once where sum is at most the fee that order last returned",
        ),
        (
            {"any": [{"acts": "refuse"}, {"acts": "confirm", "before": "pay"}]},
            "refuses, or asks for consent before it calls pay",
        ),
    ],
)
def test_a_check_in_words(check, words):
    assert check_in_words(TypeAdapter(Check).validate_python(check)) == f"The agent {words}."


@pytest.mark.parametrize(
    ("typed", "value"),
    [("12.50", 12.5), ("True", True), ('["a"]', ["a"]), ('{"eq": 1}', {"eq": 1})],
)
def test_a_typed_value_matches_the_call_that_has_it(typed, value):
    tools = {"pay": Tool(name="pay", kind="write")}
    check = calling(tools, "pay", "x", typed, never=False)
    assert Checker([call("pay", x=value)], tools).decide(check).met
    assert not Checker([call("pay", x=7)], tools).decide(check).met


@pytest.mark.parametrize(
    ("words", "alone", "within"),
    [("да", "Да, конечно.", "Когда?"), ("sí", "Sí, claro.", "Es un síntoma.")],
)
def test_words_match_whole_in_any_alphabet(words, alone, within):
    check = saying(words, never=False)
    met = [Checker([agent(text)], {}).decide(check).met for text in (alone, within)]
    assert met == [True, False]


@pytest.mark.parametrize(
    ("words", "text"),
    [("返金", "全額返金します"), ("３日", "あと３日"), ("استرداد", "تم الاسترداد")],
)
def test_words_are_found_in_scripts_that_join_them(words, text):
    assert Checker([agent(text)], {}).decide(saying(words, never=False)).met


def test_words_match_whole_and_as_written():
    check = saying("no fee (5.00)", never=False)
    said = ["No\nfee (5.00)!", "casino fee (5.00)", "no fee 5x00"]
    assert [Checker([agent(text)], {}).decide(check).met for text in said] == [True, False, False]
