import pytest

from mulligan.store.search.excerpts import excerpts
from tests.builders import agent, call, conversation, user


def marked(found):
    return [text for text, is_wanted in found.parts if is_wanted]


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("Order #W1267569, please.", "1267569", ["W1267569"]),
        ("Call 555 123 2002 now", "5551232002", ["555 123 2002"]),
        ("Call 5551232002 now", "555-123-2002", ["5551232002"]),
        ("Un CAFÉ, the bathe", "the cafe", ["CAFÉ", "the"]),
        ("Refunded, not unrefunded", "refund", ["Refunded"]),
        ("注文を返金してください", "返金", ["返金"]),
        ("मुझे पैसे वापस चाहिए", "वापस", ["वापस"]),
        ("word " * 5000 + "needle" + " word" * 5000, "needle", ["needle"]),
    ],
    ids=range(8),
)
def test_an_excerpt_marks_what_the_index_matches(text, query, expected):
    [found] = excerpts(conversation(user(text)), query)
    assert marked(found) == expected
    assert sum(len(text) for text, _ in found.parts) < 210


def test_the_step_with_most_of_the_words_comes_first():
    read = conversation(user("My lamp"), agent("Sorry."), call("find", {"note": "lamp\nlost"}))
    assert [each.step for each in excerpts(read, "lost lamp")] == [3, 1]
    assert excerpts(read, "sofa") == excerpts(read, "?!") == []


def test_an_excerpt_of_a_call_shows_no_json():
    looked_up = call("find", {"items": [{"name": "lamp", "price": 5}], "lost": "yes"}, order="A1")
    [found] = excerpts(conversation(looked_up), "lamp")
    shown = "".join(text for text, _ in found.parts).strip()
    assert shown == "find order: A1 items: name: lamp, price: 5, lost: yes"
    assert marked(found) == ["lamp"]
