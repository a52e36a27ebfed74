"""Reading other people's predictions, and testing a stored model later."""

import made
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import amsler
from amsler import InputError

pytestmark = pytest.mark.usefixtures("no_figures")

TWO = pd.DataFrame({"label": ["no", "no", "yes", "yes", "yes"], "p_yes": [0.1, 0.6, 0.4, 0.8, 0.9]})


def scores(table, split="test", **settings):
    return next(iter(amsler.evaluate(table, **settings).results.models.values())).splits[split]


@pytest.mark.parametrize(
    "table",
    [
        TWO,
        TWO.assign(p_no=1 - TWO["p_yes"]).drop(columns="p_yes"),
        TWO.assign(p_yes=["10%", "60%", "40%", "80%", "90%"]),
        TWO.assign(label=["No", "NO ", "yes", "Yes", "YES"]).rename(columns={"label": "Label", "p_yes": "P_Yes"}),
    ],
)
def test_a_label_and_one_probability_are_enough(table):
    metrics = scores(table).metrics
    assert [metrics[name].value for name in ("auc", "sensitivity", "specificity")] == approx([5 / 6, 2 / 3, 1 / 2])


def test_the_files_own_calls_hold():
    assert scores(TWO.assign(predicted=TWO["label"])).metrics["accuracy"].value == 1


def test_a_threshold_is_chosen_on_validation_rows_alone():
    table = pd.concat([TWO.assign(split="val"), TWO.assign(split="test", p_yes=[0.2, 0.3, 0.22, 0.26, 0.9])])
    assert scores(table, sensitivity=1).confusion == [[1, 1], [1, 2]]  # at 0.25
    with pytest.raises(InputError, match="'val' rows"):
        scores(TWO, threshold="youden", out="other")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TWO.assign(p_no=0.9), "row 2.*sum to 1.5"),
        (TWO.assign(p_yes=[0.1, 0.2, 7, 0.1, 0.1]), "row 3, column 'p_yes': '7' is not a probability"),
        (TWO.assign(p_yes=[0.1, None, 0.1, 0.1, 0.1]), "row 2, column 'p_yes'"),
        (TWO.rename(columns={"p_yes": "p_cat"}), "'p_cat'.*labels are 'no', 'yes'"),
        (TWO.assign(p_maybe=1 - TWO["p_yes"]), "row 1.*do not all have a probability column"),
        (TWO.rename(columns={"p_yes": "score"}), "no probability columns"),
        (TWO.drop(columns="label"), "no column 'label'"),
        (TWO.assign(split="later"), "row 1, column 'split'"),
        (TWO.assign(predicted="perhaps"), "column 'predicted'"),
    ],
)
def test_bad_predictions(table, message):
    with pytest.raises(InputError, match=message):
        amsler.evaluate(table)


def test_a_keras_history_in_percent():
    history = pd.DataFrame({"epoch": [0, 1], "accuracy": [60, 90], "val_accuracy": [55, 88], "loss": [1, 0.5]})
    curve = amsler.evaluate(TWO, history=history).results.models["model"].learning_curve
    assert curve.mean["val_accuracy"] == [0.55, 0.88]


def test_merged_classes_are_summed_and_unknown_ones_counted():
    table = pd.DataFrame(
        [("AMD", 0.3, 0.3, 0.4), ("NORMAL", 0.1, 0.1, 0.8), ("MH", 0.1, 0.1, 0.8)],
        columns=["label", "p_CNV", "p_DRUSEN", "p_NORMAL"],
    )
    run = amsler.evaluate(table, merge="AMD=CNV+DRUSEN")
    assert run.results.models["model"].splits["external"].confusion == [[1, 0], [0, 1]]
    assert run.predictions["predicted"].tolist() == ["AMD", "NORMAL"]
    assert run.results.findings[0].items == [["3"]]


def test_eyes_patients_sites_and_subgroups():
    table = pd.DataFrame(
        {
            "patient": list("aaaabbbb"),
            "eye": ["R", "R", "L", "L"] * 2,
            "site": list("XXXXYYYY"),
            "age": np.arange(50, 58),
            "label": [1, 1, 0, 0, 0, 0, 0, 0],
            "p_1": [0.9, 0.4, 0.2, 0.1, 0.1, 0.1, 0.2, 0.2],
        }
    )
    split = scores(table, describe="age")
    assert [(one.n, one.metrics["accuracy"].value) for one in split.levels.values()] == [(4, 1), (2, 1)]
    assert {name: one.metrics["accuracy"].value for name, one in split.subgroups["site"].items()} == {"X": 0.75, "Y": 1}
    assert list(split.subgroups["age"]) == ["50 to 52", "53 to 54", "55 to 57"]


def test_train_and_evaluate_agree():
    run = amsler.train(made.eyes(), model="lr", external=made.eyes(seed=1, prefix="Q"), out="run")
    again = amsler.evaluate("run/predictions.csv", history="run/history.csv").results
    assert again.models["lr"].splits == run.results.models["lr"].splits
    assert again.verdict == run.verdict


def test_a_later_test_equals_an_external_set_given_at_once():
    table, later = (one.rename(columns={"label": "truth"}) for one in (made.eyes(), made.eyes(seed=1, prefix="Q")))
    at_once = amsler.train(table, label="truth", model="lr", external=later, out="both").results.models["lr"]
    first = amsler.train(table, label="truth", model="lr", out="first")
    retested = amsler.evaluate(later, run="first").results.models["lr"]
    assert first.verdict == "incomplete"
    assert (retested.splits, retested.verdict) == (at_once.splits, at_once.verdict)


def test_a_later_test_leaves_out_what_the_model_has_seen():
    table, later = (
        made.eyes(seed=s, prefix=p).assign(x=np.random.default_rng(s).random(120)) for s, p in enumerate("PQ")
    )
    amsler.train(table, model="lr", out="run")
    mixed = pd.concat([later.replace({"patient": {"Q000": "P000"}}), table[4:5].assign(patient="new")])
    results = amsler.evaluate(mixed, run="run").results
    assert results.models["lr"].splits["external"].n == 118
    assert {one.code: len(one.items) for one in results.findings} == {
        "duplicate": 1,
        "patient-overlap": 2,
        "left-out": 3,
    }
    with pytest.raises(InputError, match="All 120 samples overlap"):
        amsler.evaluate(table, run="run", out="other")
