import csv
from pathlib import Path

import pytest

from mulligan.annotate.scoreboard.score_files import read_scores, write_scores
from mulligan.annotate.scoreboard.table import LabelledScore, ScoreTable
from mulligan.core.errors import MulliganError

HEAD = "conversation,mode,reference,A\n"
ROWS = [LabelledScore("c", "Curt", True, {"A": 0.57}), LabelledScore("c", "Slow", False)]


def read(text):
    Path("scores.csv").write_text(text, encoding="utf-8")
    return read_scores(["scores.csv"])


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "c,Curt,1,0.57\nc,Slow,0,\n",
        "Scores for May;;;\n\nConversation;MODE;Reference;A\nc;Curt;yes;0,57\n;;;\nc;Slow;No;\n",
        HEAD + "c,Curt,Present,57%\n\nc,Slow,Absent,N/A\n",
        "conversation_id,Failure mode,reference,A (%)\nc,Curt,TRUE,57\nc,Slow,0.0,\n",
    ],
)
def test_spreadsheet_forms_read_the_same(text):
    assert read(text) == ScoreTable(["A"], ROWS)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("c,Slow,0,57", 'line 3, column "A": "57"'),
        ("c,Slow,0,-0.1", 'line 3, column "A"'),
        ("c,Slow,0,high", 'line 3, column "A"'),
        ("c,Slow,0.5,1", 'line 3, column "reference"'),
        (",Slow,0,1", 'line 3, column "conversation"'),
        ("c,curt,1,0.2", "line 3: .* also at .*line 2, and differs in A"),
    ],
)
def test_a_bad_cell_is_named(row, message):
    with pytest.raises(MulliganError, match=message):
        read(f"{HEAD}c,Curt,1,0.57\n{row}\n")


def test_repeated_and_unlabelled_rows_are_left_out_aloud():
    table = read(HEAD + "c,Curt,1,0.57\n" * 2 + "c,Slow,,0.9\n")
    repeated, unlabelled = table.warnings
    assert table.rows == ROWS[:1]
    assert "1 repeated row" in repeated
    assert "line 4" in unlabelled


def test_modes_that_differ_in_spacing_or_case_are_one():
    table = read(HEAD + "c,No consent,1,1\nd,no \u00a0CONSENT,0,0\n")
    assert {row.mode for row in table.rows} == {"No consent"}


def test_an_export_holds_no_formula_and_reads_back():
    names = ["=1+1", "+a", "-b", "@SUM(A1)", "'=c", "'plain", "Zoë"]
    rows = [
        LabelledScore(name, name, True, dict.fromkeys(names[1:], 1 / 3), [name, "=2"])
        for name in names
    ]
    write_scores(ScoreTable(names, rows), Path("out.csv"))
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert not [c for row in csv.reader(file) for c in row if c.startswith(tuple("=+-@"))]
    assert read_scores(["out.csv"]) == ScoreTable(names, rows)


def test_annotators_named_by_numbers_and_a_row_of_totals():
    table = read("conversation,mode,reference,4.1\nc,Curt,1,0.5\nTotal,,4,2.5\n")
    [warning] = table.warnings
    assert table == ScoreTable(["4.1"], [LabelledScore("c", "Curt", True, {"4.1": 0.5})], [warning])
    assert "line 3" in warning
