"""The methods paragraph, flow diagram, model card and checklists; repeating a run; and the report for sharing."""

import base64
import re
import shutil
import tomllib
from pathlib import Path

import made
import numpy as np
import pandas as pd
import pytest

import amsler
from amsler.report import accounting


def everything_in(folder):
    """Names and text of all files, with the figures inside the page decoded."""
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    text = " ".join(f"{path.name} {path.read_text()}" for path in paths if path.suffix != ".png")
    return re.sub(r"svg\+xml;base64,([^\"]*)", lambda found: base64.b64decode(found[1]).decode(), text)


@pytest.mark.parametrize(
    ("settings", "given", "said", "unsaid", "parts"),
    [
        ({"folds": 3}, [], ["3-fold", "Youden", "Platt"], ["one split"], 2),
        ({"folds": 1, "threshold": 0.4}, [], ["one split", "fixed at 0.4"], ["Youden", "came with the data"], 4),
        ({"split_by": "row"}, ["train"] * 100 + ["test"] * 20, ["came with the data", "both sides"], ["-fold"], 3),
    ],
)
def test_the_methods_say_what_ran_and_the_flow_adds_up(no_figures, settings, given, said, unsaid, parts):
    table = made.eyes().assign(**{"split": given} if given else {})
    table.loc[:2, "label"] = None
    run = amsler.train(table, model="lr", external=made.eyes(21, ("healthy", "sick", "other"), 1, 1, "Q"), **settings)
    methods = (run.folder / "methods.txt").read_text()
    assert all(one in methods for one in said) and not any(one in methods for one in unsaid)
    assert "Of 162 rows read, we left out 17 (3 unreadable or without a label, 14 of classes" in methods
    assert f"numpy {np.__version__}" in methods and "logistic regression" in methods and "boosted" not in methods
    sizes = [one.distinct for one in accounting.parts(run.results).values()]
    assert (sum(sizes), len(sizes)) == (145, parts)


def test_the_checklists_have_every_item_and_claim_nothing_unknown(no_figures):
    trained, assessed = amsler.train(made.eyes(), model="lr"), amsler.evaluate(made.answers("test", 80, 0.9))
    letters = {
        3: "abc",
        5: "ab",
        6: "abc",
        8: "abc",
        9: "abc",
        12: "abcdefg",
        18: "abcdef",
        20: "abc",
        23: "ab",
        27: "abc",
    }
    numbers = {
        "tripod-ai": [f"{n}{letter}" for n in range(1, 28) for letter in letters.get(n, [""])],
        "claim-2024": [str(n) for n in range(1, 45)],
    }
    filled = {}
    for run in (trained, assessed):
        for name, expected in numbers.items():
            items = pd.read_csv(run.folder / f"tables/{name}.csv", dtype=str)
            assert items["Item"].tolist() == expected and set(items["Status"]) == {"From the run", "Author to write"}
            own = items[items["Status"] == "From the run"]
            assert own["Evidence"].notna().all()
            filled[run, name] = set(own["Item"])
    assert {"12a", "15", "20a", "23a"} <= filled[trained, "tripod-ai"] and "17" not in filled[trained, "tripod-ai"]
    assert filled[assessed, "claim-2024"] == {"28", "29", "32", "35", "37", "38"}
    assert "33" not in filled[trained, "claim-2024"]  # there was no external set
    assert "[Author: describe how the model was trained" in (assessed.folder / "methods.txt").read_text()


def test_the_card_says_which_files_hold_training_rows(no_figures):
    settings = {"folds": 1, "subsets": 5, "trials": 1}
    run = amsler.train(made.eyes(), model="optidon", out="ensemble", **settings)
    holders = {name for name, one in run.results.models.items() if one.fitted[-1].holds_rows}
    assert holders == {"optidon", "optidon-teacher", "optidon-svm"}
    assert "as patient data" in Path("ensemble/model-card.txt").read_text()
    amsler.train(made.eyes(), out="plain", **settings)
    assert "model file\n  No." in Path("plain/model-card.txt").read_text()


def test_a_repeat_on_other_data_or_versions_says_so(no_figures):
    made.eyes().to_csv("eyes.csv", index=False)
    first, study = amsler.train("eyes.csv", model="lr", folds=1, out="a"), Path("a/study.toml")
    assert tomllib.loads(study.read_text())["recorded"]["data"] == first.results.run.data_hashes
    assert "no exact repeat" not in made.cli("train", "--study", study, "--out", "b").stderr
    made.eyes().assign(age=lambda table: table["age"] + 1).to_csv("eyes.csv", index=False)
    study.write_text(study.read_text().replace(f'numpy = "{np.__version__}"', 'numpy = "1.0"'))
    said = made.cli("train", "--study", study, "--out", "c").stderr
    for text in (said, Path("c/report.html").read_text()):
        assert "its data differs" in text and f"numpy {np.__version__} in place of 1.0" in text


def test_a_shareable_report_of_a_table_names_nobody():
    table = made.eyes(prefix="Zed").assign(nurse=lambda rows: "Zed nurse of " + rows["patient"])
    table.loc[0, "label"] = None
    table.to_csv("Zed-clinic.csv", index=False)
    for name in ("Zed", "Zed 2"):
        other = made.eyes(20, seed=len(name), prefix=name).drop(columns="patient")
        other.assign(age=other["age"] + 60).to_csv(f"{name}.csv", index=False)
    arguments = ("train", "Zed-clinic.csv", "--external", "Zed.csv", "--external", "Zed 2.csv", "--describe", "nurse")
    made.cli(*arguments, "--model", "lr", "--out", "run")
    done = made.cli(*arguments, "--model", "lr", "--out", "run", "--shareable")  # needs no second training
    assert str(Path("run/shareable/report.html")) in done.stdout and "Zed" in Path("run/report.html").read_text()
    shared, auc = (
        everything_in("run/shareable"),
        made.results("run")["models"]["lr"]["splits"]["test"]["metrics"]["auc"],
    )
    assert "zed" not in re.findall(r"[a-z]+", shared.lower()) and "Zed" not in shared
    assert "External: set 2" in shared and f"{auc['value']:.3f}" in shared and "SHAP ranking" in shared


def test_a_shareable_report_of_scans_shows_none(tiny_run, no_figures):
    scans = made.scan_folder("Zed", patients=6)
    shutil.copy(scans / "FLUID/Zed-FLUID0/0.png", scans / "NORMAL/Zed-NORMAL0/Zed.png")
    (scans / "FLUID/Zed-FLUID0/Zed-broken.png").write_bytes(b"no picture")
    for run in (
        amsler.check(scans, external=made.scan_folder("Zed2", patients=2)),
        amsler.load(shutil.copytree(tiny_run.folder, "trained")),
    ):
        assert "image/jpeg" in run.report.read_text()
        shared = everything_in(run.share().parent)
        assert not re.search(r"Zed|scans-FLUID|scans-NORMAL|\d\.png|image/jpeg|heat", shared)
    assert "one cycle up to a learning rate of 0.002" in shared and "for 4 epochs" in shared
