from mulligan.core.findings import FailureMode, Mark
from tests.web.pages.task_support import fill


def test_a_confirmed_finding_counts_once(cli, client):
    fill(cli)
    mark, mode = Mark(step=2, reason="Not needed."), FailureMode(name="Nosy")
    found = client.site.workspace.store.findings.add("good", mark, mode, "model:m")
    client.submit("/conversation/confirm", finding=found.id)
    assert len(client.site.workspace.store.findings.listed(mode="Nosy")) == 2
    assert "Findings 3 " in client.text_of("/")
    assert "See 1 finding in 1 conversation" in client.text_of("/mode?name=Nosy")
