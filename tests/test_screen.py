"""The screen's models, against scikit-learn and LightGBM themselves."""

import time
from pathlib import Path

import made
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn import discriminant_analysis, dummy, ensemble, linear_model, naive_bayes, neighbors, svm, tree

import amsler
from amsler.config import Machine
from amsler.models.tabular import baselines, screen
from amsler.models.tabular.fitting import fit_table
from amsler.models.tabular.heads import Learner
from amsler.models.tabular.model import TableModel

pytestmark = pytest.mark.usefixtures("no_figures")
REFERENCES = {
    "lightgbm": LGBMClassifier(verbosity=-1, n_jobs=1),
    "lr": linear_model.LogisticRegression(tol=1e-6, max_iter=1000),
    "lda": discriminant_analysis.LinearDiscriminantAnalysis(),
    "svm": svm.LinearSVC(dual=False),
    "ridge": linear_model.RidgeClassifier(),
    "et": ensemble.ExtraTreesClassifier(random_state=42),
    "gbc": ensemble.GradientBoostingClassifier(random_state=42),
    "rf": ensemble.RandomForestClassifier(random_state=42),
    "qda": discriminant_analysis.QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.05),
    "knn": neighbors.KNeighborsClassifier(),
    "nb": naive_bayes.GaussianNB(var_smoothing=1e-3),
    "dt": tree.DecisionTreeClassifier(random_state=42),
    "ada": ensemble.AdaBoostClassifier(random_state=42),
    "dummy": dummy.DummyClassifier(),
}


def agreement(name, classes, columns):
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=400)
    matrix = random.normal(size=(400, columns)) + random.normal(size=(classes, columns))[labels] * 2 / columns**0.5
    matrix, task = matrix.astype(np.float32), made.task(made.eyes(30, list("abc"[:classes])))
    head = baselines.BASELINES[name].fit(matrix[:150], labels[:150], task)
    expected = REFERENCES[name].fit(matrix[:150], labels[:150]).predict(matrix[150:])
    np.testing.assert_allclose(head(matrix).sum(1), 1, atol=1e-5)
    return (head(matrix[150:]).argmax(1) == expected).mean()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", baselines.BASELINES)
def test_each_model_is_what_its_name_says(name, classes):
    assert agreement(name, classes, 6) >= (0.85 if name == "gbc" else 0.99)  # gbc cuts on histograms


@pytest.mark.parametrize("name", ["lr", "ridge", "svm"])
def test_the_span_changes_no_linear_model(name):
    assert agreement(name, 3, 600) >= 0.98


@pytest.mark.parametrize("columns", [0, 200])
@pytest.mark.parametrize("name", baselines.BASELINES)
def test_any_winner_can_be_stored(name, columns):
    table = made.eyes(40, ("a", "b", "c"))
    noise = {f"RNFL [µm], {n}": one for n, one in enumerate(np.random.default_rng(0).normal(size=(columns, 80)))}
    task = made.task(table.join(pd.DataFrame(noise, index=table.index)))
    model = fit_table(task, [baselines.BASELINES[name]]).model
    restored = TableModel.restore(*model.state())
    np.testing.assert_array_equal(
        restored.predict_proba(task.dataset, Machine()), model.predict_proba(task.dataset, Machine())
    )


def test_the_screen_keeps_every_row_with_a_real_auc_or_a_reason(monkeypatch):
    def fail_slowly(*_):
        time.sleep(0.1)
        raise ZeroDivisionError

    monkeypatch.setitem(baselines.BASELINES, "qda", Learner("broken", fail_slowly))
    run = amsler.train(made.eyes(60, ("a", "b", "c")), recipe="learning-dynamics")
    rows = {one.name: one for one in run.results.models["screen"].fitted[0].screen}
    assert set(rows) == set(REFERENCES) and list(rows)[-2:] == ["dummy", "qda"]
    assert rows["dummy"].seconds < 0.1 * screen.FOLDS <= rows["qda"].seconds  # each model's own, summed over the folds
    assert "ZeroDivisionError" in rows.pop("qda").failure
    assert rows.pop("dummy").metrics["auc"].high < 0.7
    assert all(one.metrics["auc"].low > 0.6 for one in rows.values())
    assert next(iter(rows.values())).title in run.results.models["screen"].fitted[0].choice
    assert len(Path(run.folder, "tables/screen-screen.csv").read_text().splitlines()) == 15
