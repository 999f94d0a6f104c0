import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mulligan.core.conversation import CallStep
from mulligan.ingest.traces.assembly import assemble
from mulligan.ingest.traces.formats import BUILT_IN
from mulligan.ingest.traces.spans import Span
from mulligan.records.record import Notice, Record, Rejected
from tests.builders import agent, call, user
from tests.ingest.traces.writers import CONVENTIONS, ENVELOPES, PROMPT, SESSION, spans_for

words = st.sampled_from(["Yes.", "42", "null", "[1] of 2", "It's “ready” 🚲", "a\n\nb", "x: <y>"])
values = st.dictionaries(st.sampled_from(["order", "size"]), words | st.integers(), max_size=2)
calls = st.builds(
    CallStep,
    tool=st.sampled_from(["find_order", "refund"]),
    arguments=values,
    result=values | st.sampled_from(["done", ""]),
)
turns = st.builds(
    lambda asked, made, answer: [user(asked), *made, agent(answer)],
    words,
    st.lists(calls, max_size=3),
    words,
)
histories = st.lists(turns, min_size=1, max_size=4).map(lambda all: [s for t in all for s in t])


def items_of(records):
    items = []
    for value in json.loads(json.dumps(records)):
        for reader in [reader() for reader in BUILT_IN if reader().accepts(value)][:1]:
            items += reader.read(Record(value, "log", "line 1"))
    return items


@pytest.mark.parametrize("envelope", ENVELOPES)
@pytest.mark.parametrize("convention", CONVENTIONS, ids=lambda each: type(each).__name__)
@settings(max_examples=8)
@given(steps=histories, random=st.randoms(use_true_random=True))
def test_a_conversation_reads_back_the_same(envelope, convention, steps, random):
    spans = spans_for(steps, convention)
    spans += random.sample(spans, 2)
    random.shuffle(spans)

    # The store, which is too slow for this many examples, keeps equal pieces once.
    found = assemble({repr(piece): piece for piece in items_of(envelope(spans))}.values())

    assert found.steps == steps
    assert (found.id, found.instructions, found.gaps) == (SESSION, PROMPT, [])


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("envelope", ENVELOPES)
@settings(max_examples=40)
@given(random=st.randoms(use_true_random=True))
def test_a_field_of_the_wrong_type_never_raises(envelope, random):
    steps = [user("Hello"), call("find_order", "done", order=1), agent("Done.")]
    records = envelope(spans_for(steps, random.choice(CONVENTIONS)))
    for holder, key in random.sample(list(places(records)), 3):
        holder[key] = random.choice([None, 7, -1.5, True, "x", [], [[]], {}, {"a": [1]}])

    items = items_of(records)

    assert all(isinstance(item, Span | Rejected | Notice) for item in items)
    assemble(item for item in items if isinstance(item, Span))
