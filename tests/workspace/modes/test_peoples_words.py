from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def one_mode(cli):
    Path("in.json").write_text('{"format": "mulligan.taxonomy/v1", "modes": [{"name": "Curt"}]}')
    cli("modes", "import", "in.json")
    cli("modes", "decide", "Curt", "--fix", "--note", "First.")


def test_a_second_decision_keeps_the_first_note(cli):
    decided = cli("modes", "decide", "Curt", "--no-fix", "--note", "Second.", "--json").json
    assert (decided["decision"], decided["note"]) == ("fine", "First.\nSecond.")


@pytest.mark.parametrize("edit", [("First.", "By hand."), ("Curt", "Brusque")])
def test_an_export_spares_the_files_edits(cli, edit):
    file = Path("modes.json")
    cli("modes", "export", file)
    cli("modes", "edit", "Curt", "--definition", "Too short.")
    cli("modes", "export", file)
    file.write_text(edited := file.read_text().replace(*edit))
    assert cli("modes", "export", file, "--json", code=2).json["code"] == "export_loses_modes"
    assert file.read_text() == edited
    Path("copy.json").write_text(edited)
    cli("modes", "export", "copy.json", "--replace")
    cli("modes", "import", file)
    cli("modes", "export", file)
    assert edit[1] in file.read_text()
