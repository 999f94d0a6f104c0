from pathlib import Path


def test_import_review_and_score(cli, shared):
    folder = shared / "data/agentrx"
    assert "mulligan labels import" in cli("labels", "score", code=2).err
    cli("import", folder / "tau_dataset_failed.json")
    assert "39 labels (39 new)" in cli("labels", "import", folder / "tau_ground_truth.json").out
    assert "mulligan review" in cli("labels", "score").out
    id = cli("findings", "list", "--json").json[0]["conversation"]
    cli("findings", "add", id, "--step", 2, "--mode", "Haste", "--reason", "Too early.")
    cli("review")
    found = cli("labels", "score", "--by", "detectors", "--json").json
    assert (found["labelled"], found["others_labelled"]) == (29, 10)
    assert [(each["conversations"], each["labelled"]) for each in found["reviewers"]] == [(29, 29)]
    assert "\nperson " in cli("labels", "score").out

    Path("team.csv").write_text(f"conversation,step,reason\n{id},2,Early\nnobody,1,Late\n")
    assert 'no conversation is "nobody"' in cli("labels", "import", "team.csv", code=1).err
    assert cli("labels", "score", "--labels", "team", "--json").json["labelled"] == 1
