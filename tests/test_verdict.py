"""The audit, through `evaluate`."""

import re
from pathlib import Path

import made
import numpy as np
import pandas as pd
import pytest

import amsler
from amsler.audit import thresholds

pytestmark = pytest.mark.usefixtures("no_figures")

SIZES = {"train": 2100, "val": 450, "test": 450, "external": 1400}


def study(classes=8, sizes=SIZES, each=1, **accuracies):
    return pd.concat(made.answers(split, sizes[split], value, classes, each) for split, value in accuracies.items())


def rising(start, end):
    return end - (end - start) * np.geomspace(1, 0.01, 10) + (end - start) * 0.01


def audit(predictions, history=None):
    return amsler.evaluate(predictions, history=history).results.models["m"]


SOUND = {"train": 0.82, "val": 0.815, "test": 0.81, "external": 0.76}
STEADY = made.history(rising(0.4, 0.82), rising(0.4, 0.815))
PAPERS = {
    "LightGBM": ({"train": 1, "val": 0.91}, made.history([1] * 10, rising(0.87, 0.91))),
    "CNN": (
        {"train": 1, "val": 0.79, "test": 0.78, "external": 0.73},
        made.history([0.7, 0.85, 0.94, 0.98] + [1] * 6, [0.74] + [0.79] * 6 + [0.74, 0.79, 0.79]),
    ),
    "augmented CNN": (
        {"train": 0.86, "val": 0.845, "test": 0.86, "external": 0.905},
        made.history(rising(0.47, 0.86), rising(0.47, 0.845)),
    ),
    "VGG16 + MLP": (SOUND, STEADY),
    "DenseNet201": ({"train": 0.997, "val": 0.967}, made.history(rising(0.9, 0.997), rising(0.93, 0.967))),
}


@pytest.mark.parametrize(
    ("case", "healthy", "monotonic", "verdict", "found"),
    [
        ("LightGBM", False, True, "incomplete", {"saturation": "caution"}),
        ("CNN", False, False, "fail", {"overfit": "fail", "saturation": "caution", "steep-drop": "fail"}),
        ("augmented CNN", True, False, "caution", {"reversal": "caution"}),
        ("VGG16 + MLP", True, True, "pass", {}),
        ("DenseNet201", True, True, "incomplete", {"no-external": "caution"}),
    ],
)
def test_the_papers_cases(case, healthy, monotonic, verdict, found):
    accuracies, history = PAPERS[case]
    model = audit(study(**accuracies), history)
    assert (model.healthy_curves, model.monotonic, model.verdict) == (healthy, monotonic, verdict)
    assert found.items() <= made.codes(model.findings).items()
    assert len(model.criteria) == 8 and all(one.meaning and one.next_step for one in model.criteria)


@pytest.mark.parametrize("missing", ["history", *SOUND])
def test_missing_evidence_is_incomplete(missing):
    model = audit(study(**{k: v for k, v in SOUND.items() if k != missing}), None if missing == "history" else STEADY)
    assert model.verdict == "incomplete"
    assert (model.healthy_curves is None) == (missing == "history")


def test_noise_breaks_only_the_literal_rule():
    model = audit(study(train=0.82, val=0.80, test=0.83, external=0.81), STEADY)
    assert (model.literally_monotonic, model.monotonic, model.verdict) == (False, True, "pass")


def test_a_test_set_that_beats_training_fails():
    assert made.codes(audit(study(train=0.82, val=0.82, test=0.95)).findings)["reversal"] == "fail"


def test_class_mix_alone_is_no_drop():
    internal, external = study(2, train=0.9, val=0.9, test=0.9), made.answers("external", 3000, 0.9, 2)
    for table in (internal, external):  # class c1 is hard everywhere, and far commoner externally
        table.loc[(table["label"] == "c1") & (table.index % 3 == 0), ["p_c0", "p_c1"]] = [0.9, 0.1]
    external = external[(external["label"] == "c1") | (external.index < 200)]
    model = audit(pd.concat([internal, external]))
    assert model.splits["external"].metrics["accuracy"].value < model.splits["test"].metrics["accuracy"].value - 0.1
    assert model.monotonic


@pytest.mark.parametrize(
    ("train", "val", "code"),
    [
        (rising(0.5, 0.85), [0.5, 0.8, 0.66, 0.83, 0.68, 0.84, 0.7, 0.82, 0.69, 0.82], "unstable"),
        (rising(0.1, 0.2), rising(0.1, 0.2), "underfit"),
        (rising(0.5, 0.95), rising(0.5, 0.8), "overfit"),
    ],
)
def test_sick_curves(train, val, code):
    model = audit(study(**SOUND), made.history(train, val))
    assert made.codes(model.findings) == {code: "caution"}
    assert (model.healthy_curves, model.verdict) == (False, "caution")


def test_guessing_fails_however_steady():
    model = audit(study(2, **dict.fromkeys(SOUND, 0.51)), STEADY)
    assert (made.codes(model.findings)["underfit"], model.verdict) == ("fail", "fail")


def test_overconfidence_is_found():
    table = study(**SOUND)
    sharp = table.filter(regex="^p_") ** 4
    table[list(sharp)] = sharp.to_numpy() / sharp.to_numpy().sum(1, keepdims=True)
    assert made.codes(audit(table, STEADY).findings) == {"miscalibrated": "caution"}


def test_a_shared_patient_fails_every_model():
    table = study(**SOUND).replace({"patient": {"test-3": "train-3"}})
    results = amsler.evaluate(table, history=STEADY).results
    assert results.verdict == "fail"
    assert [(one.code, one.items) for one in results.findings] == [("patient-overlap", [["train3", "test3"]])]


def test_a_patient_in_two_folds_is_a_leak():
    table = made.answers("test", 400, 0.9, each=2).assign(fold=np.arange(400) % 5)
    assert made.codes(amsler.evaluate(table).results.findings) == {"patient-overlap": "fail"}


def test_small_sets_and_missing_ids_are_named():
    findings = amsler.evaluate(made.answers("test", 30, 0.9).drop(columns="patient")).results.findings
    assert made.codes(findings) == {"no-patient-ids": "caution", "small-sample": "caution"}


@pytest.mark.parametrize(("rival", "selected"), [(0.815, "calm"), (0.95, "wild")])
def test_selection_prefers_healthy_curves_only_among_equals_and_ignores_test_rows(rival, selected):
    rows = [("calm", "val", 0.81), ("calm", "test", 0.5), ("wild", "val", rival), ("wild", "test", 0.99 - rival / 2)]
    table = pd.concat(made.answers(split, 450, value, model=model) for model, split, value in rows)
    history = pd.concat([STEADY.assign(model="calm"), made.history([1] * 3, [0.82] * 3).assign(model="wild")])
    results = amsler.evaluate(table, history=history).results
    assert results.selected == selected
    assert {(one.split, one.metric) for one in results.comparisons} >= {("val", "auc"), ("test", "accuracy")}


def test_every_threshold_is_documented():
    page = (Path(__file__).parents[1] / "docs/verdict.md").read_text()
    documented = dict(re.findall(r"^\| `([A-Z_]+)` \| ([^|]+) \|", page, re.MULTILINE))
    assert documented == {name: str(value) for name, value in vars(thresholds).items() if name.isupper()}
