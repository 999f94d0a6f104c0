import csv
import json
from pathlib import Path

import pytest

from mulligan.diagnose.actions.audit import agreement
from tests.models.support import labelling

AUDIT = ("diagnose", "audit")
SAID = ["=1+1", "Which café?", "I can't do that.", '{"message": "Done;\\nbye"}', "Shall I?\n- Yes"]


def write_log(name="log.jsonl", said=SAID):
    chats = (
        [{"role": "user", "content": f"Hi {n}"}, {"role": "assistant", "content": text}]
        for n, text in enumerate(said)
    )
    Path(name).write_text("\n".join(json.dumps({"messages": each}) for each in chats))
    return name


def rows_of(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_kappa_of_a_worked_example():
    pairs = [("ask", "ask")] * 20 + [("ask", "other")] * 5
    pairs += [("other", "ask")] * 10 + [("other", "other")] * 15 + [("ask", None)] * 7
    found = agreement(pairs)
    assert (found.agreement.value, found.kappa, found.not_audited) == (0.7, 0.4, 7)
    assert found.confusion["other"]["ask"] == 10
    assert agreement([("ask", "ask")]).kappa is None


def test_export_is_seeded_and_inert(cli):
    cli(*AUDIT, "export", "a.csv", code=2)
    cli("import", write_log())
    cli(*AUDIT, "export", "all.csv")
    assert {row["reply"] for row in rows_of("all.csv")} == {"'=1+1", *SAID[1:]}
    assert {row["correction"] for row in rows_of("all.csv")} == {""}
    for name, seed in (("a.csv", 1), ("b.csv", 1), ("c.csv", 2)):
        cli(*AUDIT, "export", name, "--sample", 3, "--seed", seed)
    assert rows_of("a.csv") == rows_of("b.csv") != rows_of("c.csv")
    assert len(rows_of("a.csv")) == 3
    assert "no row has been audited" in cli(*AUDIT, "score", "a.csv", code=2).err


def test_export_counts_what_it_could_not_classify(cli, models):
    logs = ("--from", write_log(), write_log("ru.jsonl", ["Какой у вас номер заказа?"]), "--json")
    found = cli(*AUDIT, "export", "a.csv", *logs).json
    assert (found["replies"], found["unclassified"]) == (5, 1)
    models(labelling({"": ["ask"]}))
    cli(*AUDIT, "export", "b.csv", "--classifier", "openai:test-model", *logs)
    assert [row["class"] for row in rows_of("b.csv")] == ["ask"] * 6


@pytest.mark.parametrize(
    ("delimiter", "encoding"), [(",", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-16")]
)
def test_score_reads_what_spreadsheets_save(cli, delimiter, encoding):
    cli(*AUDIT, "export", "a.csv", "--from", write_log())
    corrections = {"ask": " OK ", "refuse": "Refuse", "confirm": "ask", "other": ""}
    rows = [row | {"correction": corrections[row["class"]]} for row in rows_of("a.csv")]
    with Path("a.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    found = cli(*AUDIT, "score", "a.csv", "--json").json
    assert (found["audited"], found["agreed"], found["not_audited"]) == (3, 2, 2)
    assert found["confusion"]["confirm"]["ask"] == 1
    assert "kappa: 0.50" in cli(*AUDIT, "score", "a.csv").out


def test_score_names_what_it_cannot_use(cli):
    Path("a.csv").write_text("class,correction\nask,ok\nask,aks\n")
    assert 'line 3: "aks" is not' in cli(*AUDIT, "score", "a.csv", code=1).err
    assert "not an audit file" in cli(*AUDIT, "score", write_log(), code=2).err
