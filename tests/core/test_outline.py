import json

import pytest

from mulligan.core.conversation.outline import MOST_VALUES, outline_of, value_in_words
from mulligan.core.jsontext import MAX_DEPTH, leaves

ORDER = {"order_id": "A1", "paid": False, "items": [{"name": "lamp"}, {"name": "{}!"}], "fee": 0}
IN_WORDS = "order id: A1, paid: no, items: (name: lamp; name: {}!), fee: 0"


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (ORDER, IN_WORDS),
        (json.dumps(ORDER), IN_WORDS),
        (repr(ORDER), IN_WORDS),
        ({"text": json.dumps(ORDER)}, f"text: ({IN_WORDS})"),
        ({"gift_card_71": None, "größe_in_cm": []}, "gift_card_71: nothing, größe in cm: nothing"),
        ([[1, 2], [3]], "(1; 2); (3)"),
        ('{"cut": "sho', '{"cut": "sho'),
    ],
)
def test_a_value_in_words(value, words):
    assert value_in_words(value) == words


def test_what_does_not_fit_is_counted():
    shown = outline_of({"rows": [{"a": n, "b": n} for n in range(1000)], "total": 1000})
    assert len(list(leaves(shown.value))) == MOST_VALUES
    assert shown.left_out == 2001 - MOST_VALUES

    deep = json.loads("[" * MAX_DEPTH + "1, 2" + "]" * MAX_DEPTH)
    assert outline_of(deep).left_out == 2
    assert value_in_words(deep) == "(((((((…))))))) …"
