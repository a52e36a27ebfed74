"""The contract that every entry of the registry keeps."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import made
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from amsler import InputError
from amsler.config import Machine
from amsler.data.measurements import Measurements
from amsler.inference.classifier import Classifier
from amsler.models.registry import MODELS, find_model
from amsler.models.tabular.encoding import Encoder
from amsler.models.tabular.forest import Forest
from amsler.models.tabular.linear import fit_logistic

CLASSES = ("DRUSEN", "FLUID", "NORMAL")


# The networks are costly, so each takes one count of classes and as few epochs as show that it learns.
CASES = [
    pytest.param((entry, k), marks=[pytest.mark.slow] * (entry.name in ("cnn", "densenet201", "fusion")))
    for index, entry in enumerate(MODELS)
    for k in ([2] if entry.name == "optidon" else [2 + index % 2] if entry.kind == "scans" else (2, 3))
]
EPOCHS = {"vgg16-mlp": 10, "auto": 5}


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case[0].kind}-{case[0].name}-{case[1]}")
def contract(request, tmp_path_factory):
    entry, classes = request.param[0], CLASSES[-request.param[1] :]
    folder = tmp_path_factory.mktemp("contract")
    data = made.eyes(60, classes, 3) if entry.kind == "table" else made.scan_folder(folder / "scans", classes, 10, 1)
    trainer = made.trainer(data, folder / "bench", epochs=EPOCHS.get(entry.name, 3), trials=2)
    trained = trainer.train(entry)[entry.name]
    trained.classifiers[None].save(folder / "model")
    yield entry, trainer, trained, folder / "model"
    shutil.rmtree(folder)


def test_it_learns_and_gives_probabilities_and_a_curve(contract):
    entry, trainer, trained, _ = contract
    rows = trained.predictions
    np.testing.assert_allclose(rows.filter(regex="^p_").sum(axis=1), 1)
    assert sorted(rows["id"]) == sorted(trainer.cohort.samples["id"])
    if entry.is_network:
        seen = rows[rows["split"] == "train"]
        assert np.mean([roc_auc_score(seen["label"] == one, seen[f"raw_{one}"]) for one in set(seen["label"])]) > 0.6
    else:
        new = rows[rows["split"] != "train"]
        assert (new["label"] == new["predicted"]).mean() > 0.6
    assert len(trained.history) > 2 and trained.history["step"].is_monotonic_increasing
    assert trained.history[["train_accuracy", "val_accuracy"]].stack().between(0, 1).all()


def test_a_stored_model_answers_the_same_alone_or_in_a_batch(contract):
    _, trainer, trained, folder = contract
    assert {path.suffix for path in folder.iterdir()} == {".json", ".safetensors"}
    inputs, loaded = trainer.cohort.inputs[np.arange(3)], Classifier.load(folder)
    expected = trained.predictions.filter(regex="^p_").sort_index().to_numpy()
    alone = inputs[np.array([1])]
    if hasattr(alone, "cache"):  # not from cached features
        alone = made.cohort(trainer.study.data, cache="fresh").inputs[np.array([1])]
    np.testing.assert_allclose(loaded.decide(loaded.model.predict(alone, Machine()))[0], expected[1:2], atol=1e-4)


def test_test_rows_change_nothing_that_is_fitted(contract):
    entry, trainer, _, folder = contract
    rows, test = np.arange(len(trainer.cohort.samples)), trainer.splits.final.test
    rows[test] = 0
    labels = trainer.splitter.labels[rows]
    cohort = replace(trainer.cohort, inputs=trainer.cohort.inputs[rows])
    splitter, again = replace(trainer.splitter, labels=labels), folder.with_name("again")
    trained = replace(trainer, cohort=cohort, splitter=splitter, workbench=again / "bench").train(entry)
    trained[entry.name].classifiers[None].save(again / "model")
    assert (again / "model/model.json").read_text() == (folder / "model.json").read_text()  # it has the weights' hash


@pytest.mark.parametrize("classes", [2, 3])
def test_heads_agree_with_scikit_learn(classes):
    random = np.random.default_rng(0)
    matrix, labels = random.normal(size=(700, 5)).astype(np.float32), random.integers(classes, size=700)
    expected = LogisticRegression(C=0.5).fit(matrix, labels).predict_proba(matrix)
    np.testing.assert_allclose(fit_logistic(matrix, labels, None, 0.5)(matrix), expected, atol=1e-5)
    forest = RandomForestClassifier(20, min_samples_leaf=2, random_state=0).fit(matrix[:300], labels[:300])
    expected = (forest.predict_proba(matrix) * 20 + 0.5) / (20 + classes / 2)
    np.testing.assert_allclose(Forest.of(forest.estimators_)(matrix), expected)


def test_encoding_uses_only_the_fitted_rows():
    def table(numbers, words):
        return Measurements(None, np.array(numbers, float), np.array(words, object)[:, None])

    encoder = Encoder.fit(table([[1, 5, np.nan], [3, 5, np.nan], [np.nan, 5, np.nan]], ["f", "m", ""]))
    matrix = encoder(table([[4, 9, 1], [np.nan, 5, 2], [900, 5, 3]], ["m", "new", ""]))
    assert matrix.tolist() == [[2, 0, 0, 0, 1], [0, 0, 0, 0, 0], [6, 0, 0, 0, 0]]


def test_a_damaged_or_newer_model_is_refused():
    made.trainer(made.eyes()).train(find_model("lr", "table"))["lr"].classifiers[None].save(Path("m"))
    weights, settings = Path("m/weights.safetensors"), Path("m/model.json")
    weights.write_bytes(weights.read_bytes()[:-1] + b"x")
    with pytest.raises(InputError, match="damaged"):
        Classifier.load(Path("m"))
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"format": 99}))
    with pytest.raises(InputError, match="newer"):
        Classifier.load(Path("m"))
