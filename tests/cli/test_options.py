"""mypy cannot see into `**given(command)`, so this does its work."""

import ast
import inspect
from functools import reduce

import pytest

from mulligan import Workspace
from tests.commands import commands, is_group

SOURCES = {
    words: inspect.getsource(command.callback)
    for words, command in commands().items()
    if not is_group(command)
}


@pytest.mark.parametrize("words", [w for w in SOURCES if "**given(" in SOURCES[w]], ids=" ".join)
def test_the_options_that_a_command_hands_on_are_its_methods_parameters(words):
    [(call, handing)] = [
        (node, keyword.value)
        for node in ast.walk(ast.parse(SOURCES[words]))
        for keyword in getattr(node, "keywords", ())
        if keyword.arg is None
    ]
    method = reduce(getattr, ast.unparse(call.func).split(".")[1:], Workspace())
    options = {each.name for each in commands()[words].params}
    own = {"as_json", *(each.value for each in handing.args[1:])}
    assert own <= options
    names = [*(options - own), *filter(None, (keyword.arg for keyword in call.keywords))]
    assert len(set(names)) == len(names)
    bound = inspect.signature(method).bind(*call.args, **dict.fromkeys(names))
    if further := bound.arguments.get("how"):
        assert further.keys() <= inspect.signature(Workspace().evals.run).parameters.keys()
