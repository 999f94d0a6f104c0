from itertools import product
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mulligan import read
from mulligan.core.conversation import CallStep
from tests.builders import agent, call, user
from tests.ingest.log_writers import CONTAINERS, DIALECTS, ENVELOPES

words = st.text("ab é😀\"',;\\\n<>%", max_size=12).map(lambda text: f"w{text}w") | st.just("yes")
values = st.dictionaries(st.sampled_from(["id", "n", "q"]), words | st.integers(), min_size=1)
calls = st.builds(CallStep, tool=st.sampled_from(["get", "put"]), arguments=values, result=values)
turns = st.tuples(words.map(user), st.lists(calls, max_size=3), words.map(agent))
conversations = st.lists(turns, min_size=1, max_size=3).map(
    lambda turns: [step for said, called, replied in turns for step in (said, *called, replied)]
)
STEPS = [user('a; "b"\nc'), call("get", {"n": 1}, id="A1"), agent("é"), user("yes"), agent("ok")]
few = settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])


def written(steps, dialect, envelope, container):
    path = Path("log")
    path.write_bytes(CONTAINERS[container](ENVELOPES[envelope](steps, DIALECTS[dialect])))
    return path


def steps_in(path):
    return [conversation.steps for conversation in read(path)]


@pytest.mark.parametrize(("dialect", "envelope"), list(product(DIALECTS, ENVELOPES)))
@few
@given(steps=conversations, container=st.sampled_from(list(CONTAINERS)))
def test_a_conversation_reads_back_the_same(dialect, envelope, container, steps):
    assert steps_in(written(steps, dialect, envelope, container)) == [steps]


@pytest.mark.parametrize(("envelope", "container"), list(product(ENVELOPES, CONTAINERS)))
def test_every_envelope_fits_every_container(envelope, container):
    assert steps_in(written(STEPS, "openai-chat", envelope, container)) == [STEPS]


@pytest.mark.parametrize("container", CONTAINERS)
@settings(few, max_examples=25)
@given(
    dialect=st.sampled_from(list(DIALECTS)),
    envelope=st.sampled_from(list(ENVELOPES)),
    at=st.floats(0, 1),
    cut=st.sampled_from([0, 1, 7, 10**6]),
    junk=st.binary(max_size=4) | st.sampled_from([b"null", b"[", b'"', b"{}", b"\\ud83d"]),
)
def test_damaged_bytes_never_give_a_traceback(cli, container, dialect, envelope, at, cut, junk):
    path = written(STEPS, dialect, envelope, container)
    data = path.read_bytes()
    start = int(at * len(data))
    path.write_bytes(data[:start] + junk + data[start + cut :])
    result = cli("import", path, "--dry-run", "--json", code=None)
    assert result.code == 0 or result.json["rejected"] or result.json["warnings"]
