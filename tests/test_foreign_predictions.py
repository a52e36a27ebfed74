"""Predictions and histories as other tools write them. All are synthetic, and hold the same answers."""

import made
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special
from sklearn.metrics import roc_auc_score

pytestmark = pytest.mark.usefixtures("no_figures")

RANDOM = np.random.default_rng(0)
Y = np.arange(100) % 2
LOGIT = RANDOM.normal(1.5 * Y - 0.75, 1)
P = special.expit(LOGIT).round(6)
CALL = (P >= 0.5).astype(int)
WORD, CALLED_WORD = np.where(Y, "glaucoma", "normal"), np.where(CALL, "glaucoma", "normal")
CONFIDENCE = np.maximum(P, 1 - P)
ROW, FOLD = np.arange(1, 101), np.arange(100) // 20 + 1

FORMS = {
    "a constant disease": {"Disease": "AMD", "Ground_Truth": Y, "p_1": P},
    "scikit-learn": {"y_true": Y, "y_pred": CALL, "y_prob": P},
    "Keras, one output": {"y_true": Y, "y_pred": P},
    "Keras, a DataFrame of outputs": {"0": 1 - P, "1": P, "label": Y},
    "Keras, lists": {"y_true": [str([1 - y, y]) for y in Y.tolist()], "y_pred": [f"[{1 - p} {p}]" for p in P]},
    "RETFound, numbered": {"true_label": Y, "pred_label": CALL, "prob_0": 1 - P, "prob_1": P},
    "RETFound, named": {"true_label": WORD, "pred_label": CALLED_WORD, "glaucoma_prob": P, "normal_prob": 1 - P},
    "numbered beside names": {"actual": WORD, "predicted": CALLED_WORD, "prob_0": P, "prob_1": 1 - P},
    "one score beside names": {"label": WORD, "prediction": CALLED_WORD, "probability": 1 - P},
    "PyCaret": {"age": 60, "diagnosis": WORD, "prediction_label": CALLED_WORD, "prediction_score": CONFIDENCE},
    "PyCaret, raw": {"target": Y, "prediction_label": CALL, "prediction_score_0": 1 - P, "prediction_score_1": P},
    "tidymodels": {
        ".pred_class": CALLED_WORD,
        ".pred_glaucoma": P,
        ".pred_normal": 1 - P,
        "id": [f"Fold{fold}" for fold in FOLD],
        ".row": ROW,
        "diagnosis": WORD,
        ".config": "Preprocessor1_Model1",
    },
    "caret": {"pred": CALLED_WORD, "obs": WORD, "glaucoma": P, "normal": 1 - P, "rowIndex": ROW, "Resample": "Fold1"},
    "caret, numbers": {"obs": Y, "X0": 1 - P, "X1": P},
    "a logit": {"label": Y, "logit": LOGIT},
    "logits": {"label": WORD, "logit_glaucoma": LOGIT + 3, "logit_normal": 3},
    "a logit called a probability": {"label": Y, "p_1": LOGIT},
    "percentages": {"label": WORD, "p_glaucoma": 100 * P, "p_normal": 100 - 100 * P},
    "a percentage": {"label": Y, "Probability (%)": 100 * P},
}


def assert_the_same_answers(done):
    test = made.tested(done)
    assert (test.n, test.patients, done.results.samples) == (100, 100, 100)
    assert test.metrics["auc"].value == approx(roc_auc_score(Y, P))
    assert test.metrics["sensitivity"].value == approx(CALL[Y == 1].mean())
    assert test.metrics["brier"].value == approx(((P - Y) ** 2).mean(), abs=1e-5)


@pytest.mark.parametrize("form", FORMS)
def test_a_tools_file_gives_the_plain_files_scores(form):
    done = made.command("evaluate", pd.DataFrame(FORMS[form]))
    assert_the_same_answers(done)
    assert form == "Keras, lists" or all(repr(column) in done.stderr for column in FORMS[form])


@pytest.mark.parametrize(
    "columns",
    [
        {"label": WORD, "probability": P},
        {"label": Y, "score": P},
        {"label": WORD, "prob_0": P, "prob_1": 1 - P},
        {"label": Y, "predicted": CALL, "p_1": CONFIDENCE},
        {"truth": Y, "label": CALL, "p_1": P},
        {"outcome": Y, "Label": CALL, "Score": CONFIDENCE},
    ],
)
def test_what_could_invert_or_flatter_is_asked_about(columns):
    assert_the_same_answers(made.settled(made.command("evaluate", pd.DataFrame(columns))))


def test_calls_that_run_against_the_probabilities_stop():
    stop = made.command("evaluate", pd.DataFrame({"label": Y, "predicted": CALL, "p_1": 1 - P}))
    assert stop.exit_code == 2 and "contradicts" in stop.stderr


@pytest.mark.parametrize("own", [{"Prediction": (P > 0.7).astype(int)}, {"Decision_Threshold": 0.7}])
def test_the_files_own_threshold_holds(own):
    done = made.command("evaluate", pd.DataFrame({"Ground_Truth": Y, "Probability_Positive": P} | own))
    assert made.tested(done).metrics["specificity"].value == approx((P[Y == 0] <= 0.7).mean())


@pytest.mark.parametrize(
    "marks",
    [
        lambda repeat: {"rowIndex": ROW, "Resample": [f"Fold{fold}.Rep{repeat:02}" for fold in FOLD]},
        lambda repeat: {".row": ROW, "id": f"Repeat{repeat}", "id2": [f"Fold{fold}" for fold in FOLD]},
        lambda repeat: {"rowIndex": ROW, "Resample": f"Resample{repeat:02}"},
        lambda repeat: {"id": ROW, "fold": FOLD, "repeat": repeat},
    ],
)
def test_repeats_neither_narrow_the_interval_nor_lift_the_score(marks):
    repeats = [special.expit(LOGIT + RANDOM.normal(0, 1, 100)) for _ in range(9)]
    table = pd.concat(pd.DataFrame({"label": Y, "p_1": p} | marks(repeat)) for repeat, p in enumerate(repeats, 1))
    done = made.command("evaluate", table)
    auc = made.tested(done).metrics["auc"]
    assert made.tested(done).n == 100 and "800 rows" in done.stderr
    assert auc.value == approx(np.median([roc_auc_score(Y, p) for p in repeats])) and auc.high - auc.low > 0.15


def test_each_tuned_setting_is_a_model_and_none_is_picked_by_its_test_rows():
    table = pd.concat(pd.DataFrame(FORMS["caret"]).assign(mtry=mtry) for mtry in (2, 5))
    results = made.command("evaluate", table).results
    assert list(results.models) == ["mtry 2", "mtry 5"] and results.selected == "mtry 2"


def test_the_patient_inside_an_images_name():
    names = [f"CNV-{number // 4}-{number % 4}.jpeg" for number in range(100)]
    assert (
        made.tested(made.command("evaluate", pd.DataFrame({"image_name": names, "label": Y, "p_1": P}))).patients == 25
    )


def test_the_test_set_under_new_ids_is_no_external_set():
    test = pd.DataFrame({"label": Y, "p_1": P, "split": "test"})
    copied = made.command("evaluate", pd.concat([test, test.assign(split="external")])).results
    assert made.codes(copied.findings)["duplicate"] == copied.verdict == "fail"
    rounded = pd.concat([test, test.assign(split="external", p_1=1 - P)]).round(2)
    assert "duplicate" not in made.codes(made.command("evaluate", rounded).results.findings)


ACCURACY = np.linspace(0.6, 0.87, 10).round(2)


def curve(history):
    pd.DataFrame(history).to_csv("history.csv", index=False)
    done = made.command("evaluate", pd.DataFrame({"label": Y, "p_1": P}), "--history", "history.csv")
    assert done.exit_code == 0, done.stderr
    return done.results.models["model"]


@pytest.mark.parametrize("name", ["categorical_accuracy", "sparse_categorical_accuracy", "binary_accuracy"])
@pytest.mark.parametrize("epochs", [{}, {"epoch": range(10)}, {"epoch": [*range(6), *range(4)]}])
def test_keras_histories_give_one_curve(name, epochs):
    found = curve(epochs | {name: ACCURACY, f"val_{name}": ACCURACY - 0.02}).learning_curve
    assert found.mean["train_accuracy"] == ACCURACY.tolist() and len(found.folds) == 1


def test_a_log_of_two_trainings_gives_two_curves():
    twice = np.tile(ACCURACY, 2)
    found = curve({"epoch": [*range(10)] * 2, "accuracy": twice, "val_accuracy": twice + np.repeat([0, 0.02], 10)})
    assert len(found.learning_curve.folds) == 2


def test_overfitting_is_judged_at_the_epoch_that_was_kept():
    history = {"epoch": [1, 2, 3, 4], "accuracy": [0.7, 0.82, 0.95, 1], "val_accuracy": [0.7, 0.8, 0.79, 0.78]}
    assert "overfit" in made.codes(curve(history).findings)
    assert curve(history | {"kept": [0, 1, 0, 0]}).healthy_curves
