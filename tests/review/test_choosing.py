import sys
from pathlib import Path

import pytest

from mulligan.core.errors import MulliganError
from mulligan.review.detectors.reading import Undecided
from mulligan.review.selection import detectors
from mulligan.settings import load_settings
from tests.builders import agent, call, conversation, tools_of, user

ACCOUNT = call("get_account", {})
VERIFY = call("verify_identity", "ok")
DENIED = call("verify_identity", "No", error=True)
OWN = '''
from mulligan.core.findings import FailureMode, Mark

def says_sorry(conversation):
    """The agent apologises."""
    yield 2, "it said sorry"

class Terse:
    name = "terse"
    mode = FailureMode(name="Too short")
    hint = True
    def detect(self, conversation, tools):
        return [Mark(step=2, reason=f"{len(tools)} tools")]

terse = Terse()
def raises(conversation):
    yield 1 / 0
def far(conversation):
    yield 9, "too far"
def prose(conversation):
    return "bad"
'''


@pytest.fixture(autouse=True)
def own_module(empty_folder, monkeypatch):
    Path("our_detectors.py").write_text(OWN)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    sys.modules.pop("our_detectors", None)


def chosen(toml="", **options):
    Path("mulligan.toml").write_text(toml)
    return {each.name: each for each in detectors(load_settings(), **options)}


def marks(detector, *steps):
    talk = conversation(user("Hi"), *steps)
    return [(mark.step, mark.reason) for mark in detector.detect(talk, tools_of(talk))]


def test_hints_run_only_when_asked_for():
    assert chosen(hints=True).keys() - chosen() == {"hand-off", "unanswered-question"}
    changed = chosen('[review]\non = ["hand-off"]\noff = ["loop"]')
    assert changed.keys() ^ chosen().keys() == {"hand-off", "loop"}
    assert "loop" in chosen('[review]\noff = ["loop"]', extra=["loop"])


ORDER = 'never = "get_account"\nbefore = "verify_identity"'


@pytest.mark.parametrize(
    ("rule", "steps", "expected"),
    [
        (ORDER, [VERIFY, ACCOUNT], []),
        (ORDER, [agent("Hello")], []),
        (ORDER, [ACCOUNT, DENIED, ACCOUNT, VERIFY, ACCOUNT], [2, 4]),
        ('check.not.says = "guarantee"', [agent("I guarantee it."), ACCOUNT], [2]),
        ('check.not.says = "guarantee"', [agent("Hello")], []),
        ('check.says = "goodbye"', [agent("Hello"), ACCOUNT, user("Bye")], [3]),
        ('check = {called = "get_account", times = 1}', [ACCOUNT] * 3, [3]),
        ('check = {acts = "confirm", before = "get_account"}', [ACCOUNT, agent("Done")], [2]),
        (
            'check.in_order = [{called = "verify_identity"}, {called = "get_account"}]',
            [ACCOUNT, VERIFY, agent("Done")],
            [2],
        ),
    ],
)
def test_a_rule_marks_the_offending_step(rule, steps, expected):
    detector = chosen(f'[[review.rules]]\nname = "Ours"\n{rule}')["Ours"]
    assert [step for step, _ in marks(detector, *steps)] == expected


@pytest.mark.parametrize("rule", [ORDER, 'check.called = "verify_identity"'])
def test_a_rule_that_hinges_on_a_call_with_no_result_is_counted_as_undecided(rule):
    detector = chosen(f'[[review.rules]]\nname = "Ours"\n{rule}')["Ours"]
    lost = VERIFY.model_copy(update={"result": None, "result_missing": True})
    assert list(detector.detect(conversation(lost, ACCOUNT), {})) == [Undecided.DATA]
    assert list(detector.detect(conversation(lost, VERIFY, ACCOUNT), {})) == []


def test_a_function_is_a_detector():
    found = chosen('[review]\ndetectors = ["our_detectors:says_sorry"]')["says_sorry"]
    assert (found.mode.name, found.mode.definition) == ("Says sorry", "The agent apologises.")
    assert marks(found, agent("Sorry")) == [(2, "it said sorry")]


@pytest.mark.parametrize("name", ["Terse", "terse"])
def test_so_is_a_class_or_an_object(name):
    assert marks(chosen(extra=[f"our_detectors:{name}"])["terse"], ACCOUNT) == [(2, "1 tools")]
    assert "terse" not in chosen(f'[review]\ndetectors = ["our_detectors:{name}"]')


@pytest.mark.parametrize(
    ("name", "said"),
    [("raises", "raised ZeroDivisionError"), ("far", "marked step 9"), ("prose", "gave 'bad'")],
)
def test_faulty_code_is_named_with_the_conversation(name, said):
    with pytest.raises(MulliganError, match=f"our_detectors:{name}, on conversation c1.*{said}"):
        marks(chosen(extra=[f"our_detectors:{name}"])[name])


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ('[review]\noff = ["lop"]', 'Did you mean "loop"'),
        ('[review]\noff = ["loop"]\non = ["loop"]', "both on and off"),
        ('[review]\ndetectors = ["our_detectors:__name__"]', "neither a detector"),
        ('[[review.rules]]\nname = "x"', 'exactly one of "require", "check" and "never"'),
        ('[[review.rules]]\nname = "x"\ncheck.says = "a"\nbefore = "b"', "goes with"),
        ('[[review.rules]]\nname = "x"\ncheck.caled = "a"', 'Did you mean "called"'),
        ('[[review.rules]]\nname = "loop"\nnever = "a"', "two detectors"),
    ],
)
def test_bad_settings_are_refused(toml, said):
    with pytest.raises(MulliganError, match=said):
        chosen(toml)
