import pytest

from mulligan.core.scores import Scored
from mulligan.core.usage import Usage
from tests.annotate.labelled import labelled_setup
from tests.builders import conversation, user
from tests.stores import open_store

pytestmark = pytest.mark.slow


def test_the_figures_follow_the_slider_which_keeps_its_focus(serving, tab):
    chats = [conversation(user(id), id=id) for id in ("a", "b")]
    with open_store(create=True) as store:
        (mode,) = labelled_setup(store, chats, {"a": ["Curt"], "b": ["Curt"]}).taxonomy.modes
        paid = Usage(calls=1, known_cost=0.001)
        scored = [(c, Scored(conversation=c.id, scores={mode: 0.52}, usage=paid)) for c in chats]
        store.scores.save("even", 1, "", scored)
    with serving() as served:
        tab.goto(f"{served.url}/annotators")
        assert "F1 100%" in tab.text_content("#quality")
        tab.focus("#threshold")
        for _ in range(3):
            tab.keyboard.press("ArrowRight")
        tab.wait_for_url("**threshold=0.53")
        assert "F1 0%" in tab.text_content("#quality")
        assert tab.inner_text("#disagreements").count("Missed") == 2
        assert tab.evaluate("document.activeElement.id") == "threshold"


def test_pairs_ties_the_frontier_and_a_typed_threshold(serving, tab):
    chats = [conversation(user(f"chat {n}"), id=f"c{n}") for n in range(54)]
    labels = {chat.id: ["Curt"] * (n < 27) for n, chat in enumerate(chats)}
    with open_store(create=True) as store:
        (mode,) = labelled_setup(store, chats, labels).taxonomy.modes
        for name, found, cost in (("quick", 3, 1e-5), ("good", 24, 0.001), ("dear", 25, 0.01)):
            paid = Usage(calls=1, known_cost=cost)
            scored = [
                (c, Scored(conversation=c.id, scores={mode: 0.9 if n < found else 0.2}, usage=paid))
                for n, c in enumerate(chats)
            ]
            store.scores.save(name, 1, "", scored)
    with serving() as served:
        tab.goto(f"{served.url}/annotators")
        rows = [row.split("\t") for row in tab.locator("#comparisons tbody tr").all_inner_texts()]
        better = [{"the first": a, "the second": b}.get(said, said) for a, b, *_, said in rows]
        assert sorted(better) == ["dear", "good", "tie"]
        badged = tab.locator("#calibration th:has(.badge) bdi").all_inner_texts()
        assert badged == ["dear", "good"]
        assert "under half the F1" in tab.inner_text("#calibration")
        field = tab.get_by_label("Threshold of quick for Curt", exact=True)
        field.fill("0.125")
        with tab.expect_navigation():
            field.press("Enter")
        tab.goto(f"{served.url}/annotators")
        assert field.input_value() == "0.125"
        assert "Saved for quick: Curt 0.125" in tab.inner_text("#standings")
