import re

import pytest

from mulligan.core.tools.identifiers import (
    identifiers,
    is_identifier,
    looks_like_identifier,
    name_words,
    naming_pattern,
    text_identifiers,
)


@pytest.mark.parametrize("name", ["getOrderID", "get_order_id", "get-order-id"])
def test_names_split_in_any_spelling(name):
    assert name_words(name) == ("get", "order", "id")


@pytest.mark.parametrize("token", ["10482", "#A77120", "C-2207", "card_991", "ada@example.com"])
def test_identifier_shapes(token):
    assert looks_like_identifier(token)


@pytest.mark.parametrize(
    "token",
    ["refund", "$1299", "1,299.00", "12.50", "2026", "2026-03-14T09:12:00Z", "9:30am", "500ml"],
)
def test_words_amounts_dates_and_sizes_are_not_identifiers(token):
    assert not looks_like_identifier(token)


def test_a_sum_is_no_identifier_but_a_phone_number_is():
    assert text_identifiers("12.50+8.25 or 120+45 or 99.90-12, ring 555-010-2030") == {
        "555-010-2030"
    }


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        ("order_id", 7, True),
        ("booking_ref", "QWERTY", True),
        ("order", "10482", True),
        ("refund_amount", "10482", False),
        ("order_id", "", False),
        ("order_id", True, False),
        ("quantity", 10482, False),
    ],
)
def test_a_field_helps_to_decide(field, value, expected):
    assert is_identifier(field, value) is expected


def test_identifiers_are_found_in_prose_and_nested_values():
    assert text_identifiers("Order #10482 cost $1299 on 2026-03-14.") == {"10482"}
    value = {"items": [{"sku": "LAMP"}], "note": "See H-9042.", "total": "1500"}
    assert identifiers(value) == {"LAMP", "H-9042"}


def test_a_name_is_matched_whole():
    assert re.search(naming_pattern("1031"), "order #1031.")
    assert not re.search(naming_pattern("1031"), "order 10318")
