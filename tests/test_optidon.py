"""The OCTA study's ensemble, and explanations of table models."""

from pathlib import Path

import made
import numpy as np
import pandas as pd
import pytest
import shap
from scipy import special, stats
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import amsler
from amsler import InputError
from amsler.config import Machine
from amsler.demo.table import DESCRIBED, synthetic_table
from amsler.models.interface import MAX_EXPLAINED_PREDICTORS, OTHER_PREDICTORS
from amsler.models.tabular.background import background_of
from amsler.models.tabular.optidon import ensemble, members, search
from amsler.stats.groups import compare_classes
from amsler.stats.shapley import shapley

pytestmark = pytest.mark.usefixtures("no_figures")
QUICK = {"subsets": 60, "trials": 2}


def test_subsets_score_as_in_scikit_learn():
    random = np.random.default_rng(0)
    labels = (random.random(120) < 0.2).astype(int)
    matrix, owners = random.normal(size=(120, 9)) + 0.5 * labels[:, None], np.array([0, 1, 2, 3, 4, 5, 6, 6, 6])
    folds, subsets = list(StratifiedKFold(5).split(matrix, labels)), search.draw_subsets(7, 3, 12, 0)
    svm = SVC(class_weight="balanced")
    expected = [
        cross_val_score(svm, matrix[:, np.isin(owners, one)], labels, cv=folds, scoring="roc_auc").mean()
        for one in subsets
    ]
    np.testing.assert_allclose(search.score_subsets(matrix, owners, labels, folds, subsets), expected)


def test_virtual_rows_follow_each_class_and_take_the_teachers_label():
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1], [180, 20])
    matrix = (random.normal(size=(200, 3)) @ np.triu(np.ones((3, 3))) + 9 * labels[:, None]).astype(np.float32)
    teacher = members.TEACHER.fit(matrix, labels, 0, {"c": 1, "narrowness": 0.1})
    rows, taught = members.with_virtual_rows(matrix, labels, teacher, 40, 0)
    assert len(rows) == 8200 and (rows[:200] == matrix).all() and (taught[:200] == labels).all()
    assert (taught[200:] == teacher(rows[200:]).argmax(1)).all() and 0.45 < taught[200:].mean() < 0.55
    np.testing.assert_allclose(np.cov(rows[4200:].T), np.cov(matrix[180:].T), atol=0.25)


@pytest.fixture(scope="module")
def hard(tmp_path_factory):
    """The paper's case, with its figures drawn."""
    out = tmp_path_factory.mktemp("optidon") / "run"
    return amsler.train(
        synthetic_table(), recipe="optidon", external_site="Centre 2", describe=DESCRIBED, out=out, **QUICK
    )


def test_the_papers_hard_case(hard):
    results = hard.results
    names = ["optidon", *(f"optidon-{one}" for one in members.MEMBERS), "lr"]
    assert list(results.models) == names and results.selected in ("optidon", "lr")
    splits = results.models["optidon"].splits
    assert splits["test"].n / (splits["test"].n + splits["train"].n) == pytest.approx(0.2, abs=0.02)
    assert splits["val"].distinct == splits["train"].n and splits["external"].metrics["auc"].low > 0.6
    assert set(hard.predictions["id"]) == set(pd.read_csv(hard.folder / "splits.csv", dtype=str)["id"])  # none virtual
    assert len(amsler.load(hard.folder / "models/optidon").classifier.model.columns.names) == 17
    assert sum(results.models["optidon"].fitted[0].frequencies.values()) == pytest.approx(17)
    assert "External AUC, optidon less lr" in repr(hard)
    figures = {path.stem for path in (hard.folder / "figures").iterdir()}
    wanted = ("shap-ranking", "shap-summary-external", "shap-dependence-6")
    assert {"data-features-by-class", "models-external-decision", *(f"optidon-{one}" for one in wanted)} <= figures
    assert {one.centre for one in results.cohort} == {"Centre 1", "Centre 2"}
    assert {one.name for one in results.cohort} >= set(DESCRIBED)


def test_a_stored_ensemble_needs_only_its_features_and_gives_reasons(hard):
    model, table = amsler.load(hard.folder / "models/optidon"), synthetic_table()
    rows = table[table.isin(["Centre 2"]).any(axis=1)][model.classifier.model.columns.names]
    stored = hard.predictions.query("model == 'optidon' and split == 'external'").filter(regex="^p_")
    np.testing.assert_allclose(model.predict(rows).filter(regex="^p_"), stored, atol=1e-6)
    name, value = model.predict(rows[:2], reasons=3)["reason_3"].iloc[0].rsplit(" (", 1)[0].split(" = ")
    assert rows[name].iloc[0] == pytest.approx(float(value))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["noise", "shuffled"])
def test_nothing_is_found_where_there_is_nothing(kind):
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(259, 56))).add_prefix("x")
    if kind == "shuffled":
        table = synthetic_table().select_dtypes("number")[:259]
    table["label"] = random.permutation(np.repeat(["no", "yes"], [231, 28]))
    splits = amsler.train(table, recipe="optidon", folds=3, subsets=400, trials=2).results.models["optidon"].splits
    assert splits["test"].metrics["auc"].low < 0.5 < splits["test"].metrics["auc"].high
    assert splits["val"].metrics["auc"].low < 0.55  # selection's own score would be about 0.75


def test_more_columns_than_rows(real):
    run = amsler.train(real / "tables/diabetes_eyes.csv", label="diabetes_type", recipe="optidon", **QUICK)
    assert run.results.models["optidon"].splits["test"].metrics["auc"].value is not None
    assert len(run.results.models["lr"].importance["test"]) == MAX_EXPLAINED_PREDICTORS + 1


def test_it_refuses_what_it_cannot_learn_from():
    with pytest.raises(InputError, match="None of the chosen features varies"):
        amsler.train(made.eyes(20)[["patient", "label"]].assign(rnfl=[1] * 39 + [2]), recipe="optidon", **QUICK)
    with pytest.raises(InputError, match="exactly two classes"):
        amsler.train(made.eyes(60, ("a", "b", "c")), recipe="optidon")
    with pytest.raises(InputError, match="not for scans"):
        amsler.train(made.scan_folder("scans", patients=3, each=1), recipe="optidon")


def test_the_estimator_works_in_a_pipeline_and_keeps_patients_together(monkeypatch):
    table, seen, encode = made.eyes(50), [], ensemble._encode_fold
    features, labels, groups = table.drop(columns=["patient", "eye", "label"]), table["label"], table["patient"]
    monkeypatch.setattr(ensemble, "_encode_fold", lambda *given: seen.append(given[2:]) or encode(*given))
    model = clone(amsler.OptiDON(**QUICK)).fit(features, labels, groups)
    assert all(set(groups[fitted]).isdisjoint(groups[held]) for fitted, held in seen[:5])
    new = made.eyes(100, seed=1)
    risk = model.predict_proba(new[list(features)])[:, 1]
    assert roc_auc_score(new["label"], risk) > 0.85 and abs(risk.mean() - 0.5) < 0.1
    assert set(model.predict(features)) == {"healthy", "sick"}
    pipeline, numbers = (
        make_pipeline(StandardScaler(), amsler.OptiDON(**QUICK)),
        features.drop(columns="sex").to_numpy(),
    )
    given = {"optidon__groups": groups}
    assert (
        cross_val_score(pipeline, numbers, labels, groups=groups, cv=StratifiedGroupKFold(2), params=given).mean()
        > 0.75
    )


def test_shap_values_agree_with_the_exact_ones():
    def function(matrix):
        return special.expit(matrix[:, :1] * matrix[:, 1:2] * matrix[:, 2:3] + matrix[:, 3:4] ** 2 - matrix[:, 4:5])

    random = np.random.default_rng(0)
    background, row = random.normal(size=(32, 6)), random.normal(size=6)
    exact = shap.KernelExplainer(function, background).shap_values(row, nsamples=64, l1_reg=False, silent=True)
    ours = shapley(function, row, background, np.arange(6), sweeps=50)
    np.testing.assert_allclose(ours, exact, atol=0.003)
    assert ours[5] == 0


@pytest.mark.parametrize(("name", "classes", "noise"), [("optidon", "ab", 0), ("auto", "abc", 0), ("rf", "ab", 150)])
def test_shap_values_sum_to_the_prediction(name, classes, noise):
    table = made.eyes(40, list(classes)).join(
        pd.DataFrame(np.random.default_rng(0).random((80, noise))).add_prefix("x")
    )
    trainer = made.trainer(table, **QUICK)
    classifier = made.fitted(trainer, name).final
    names, values, base = classifier.model.shap_values(trainer.dataset[:6], classifier.calibration, 2)
    expected = classifier.calibration(classifier.model.predict_proba(trainer.dataset[:6], Machine()))
    np.testing.assert_allclose(base + values.sum(1), expected, atol=1e-9)
    assert {"rnfl", "density"} <= set(names) and (OTHER_PREDICTORS in names) == bool(noise)


def test_a_planted_u_shape_shows_in_the_features_own_units():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(100, 15, (500, 4)), columns=["rnfl", "a", "b", "c"])
    table["label"] = np.where(random.random(500) < special.expit(((table["rnfl"] - 100) / 10) ** 2 - 3), "yes", "no")
    run = amsler.train(table, recipe="optidon", **QUICK)
    values = pd.read_csv(Path(run.folder, "tables/optidon-test-shap-values.csv"))
    means = values["SHAP rnfl"].groupby(np.digitize(table["rnfl"][values["id"] - 1], [80, 92, 108, 120])).mean()
    assert next(iter(run.results.models["optidon"].importance["test"])) == "rnfl"
    assert min(means[0], means[4]) > 0.2 and means[2] < -0.1


def test_the_background_holds_no_patients_row():
    matrix = np.random.default_rng(0).normal(size=(60, 8)).astype(np.float32) @ np.triu(np.ones((8, 8), np.float32))
    background = background_of(matrix, 0)
    assert not (background[:, None] == matrix).all(2).any()
    assert abs(np.corrcoef(background.T) - np.corrcoef(matrix.T)).mean() < 0.15


def test_the_cohort_tables_tests():
    random = np.random.default_rng(0)
    labels, rows = np.arange(200) % 2, np.arange(200)
    normal, skewed = random.normal(labels * 0.3), random.lognormal(labels * 0.3, 2)
    sex = random.choice(np.array(["f", "m"], object), 200)
    expected = {
        "t": (normal, stats.ttest_ind(normal[::2], normal[1::2])),
        "Kruskal-Wallis": (skewed, stats.kruskal(skewed[::2], skewed[1::2])),
        "χ²": (sex, stats.chi2_contingency(pd.crosstab(sex, labels), correction=False)),
    }
    for name, (values, reference) in expected.items():
        assert compare_classes(values, labels, rows) == (name, pytest.approx(reference.pvalue))
        twice = compare_classes(*(np.repeat(one, 2) for one in (values, labels, rows)))  # a second eye like the first
        assert twice == (f"{name}, clustered", pytest.approx(reference.pvalue, abs=0.01))
