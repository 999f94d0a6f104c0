from threading import Event, current_thread

from mulligan import Workspace
from mulligan.core.errors import MulliganError
from mulligan.workspace.background import Background, Kept


def test_the_last_value_is_given_while_a_change_is_counted_once(monkeypatch):
    monkeypatch.setattr("mulligan.workspace.background._REST", 1e12)
    background, may_end, calls = Background(Workspace()), Event(), []

    def slow():
        calls.append(1)
        may_end.wait(30)
        return "new"

    assert background.get(1, lambda: "old", 30) == Kept("old")
    assert background.get(1, slow, 30) == Kept("old")
    assert background.get(2, slow, 0) == background.get(2, slow, 0) == Kept("old", counting=True)
    may_end.set()
    assert background.get(2, slow, 30) == Kept("new")
    assert calls == [1]


def test_a_failed_count_is_named_and_made_again_after_a_rest(monkeypatch):
    def broken():
        raise MulliganError("the store is locked.")

    monkeypatch.setattr("mulligan.workspace.background._REST", -1)
    background = Background(Workspace())
    assert background.get(1, broken, 30) == Kept(problem="the store is locked.")
    assert background.get(1, lambda: 7, 30) == Kept(7)


def test_closing_the_workspace_ends_a_count_and_keeps_nothing_of_it():
    started, threads = Event(), []

    def endless():
        threads.append(current_thread())
        while True:
            workspace.store.conversations.count()
            started.set()

    with Workspace() as workspace:
        workspace.made_store()
        background = Background(workspace)
        assert background.get(1, endless, 0).counting and started.wait(30)
    assert not threads[0].is_alive()
    with workspace:
        assert background.get(1, workspace.store.conversations.count, 30) == Kept(0)
