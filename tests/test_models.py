"""The contract that every entry of the registry keeps."""

import json
from dataclasses import replace
from pathlib import Path

import made
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from amsler import InputError
from amsler.data.measurements import Measurements
from amsler.models.classifier import Classifier
from amsler.models.encoding import Encoder
from amsler.models.forest import Forest
from amsler.models.linear import fit_linear
from amsler.models.protocol import Machine, Task
from amsler.models.registry import ENTRIES
from amsler.run.fitting import Trainer
from amsler.run.planning import plan
from amsler.study import Study

CLASSES = ("DRUSEN", "FLUID", "NORMAL")


@pytest.fixture(
    scope="module", params=[(e, k) for e in ENTRIES for k in (2, 3)], ids=lambda p: f"{p[0].kind}-{p[0].name}-{p[1]}"
)
def contract(request, tmp_path_factory):
    entry, classes = request.param[0], CLASSES[-request.param[1] :]
    folder = tmp_path_factory.mktemp("contract")
    data = made.eyes(60, classes, 3) if entry.kind == "table" else made.scan_folder(folder / "scans", classes, 14)
    study = Study.of(data=data, folds=1)
    trainer = Trainer(*plan(made.cohort(data), study), "FLUID" if len(classes) == 2 else None, study)
    trained = trainer.train(entry)
    trained.classifier.save(folder / "model")
    return entry, trainer, trained, folder / "model"


def test_it_learns_and_gives_probabilities_and_a_curve(contract):
    _, trainer, trained, _ = contract
    rows = trained.predictions
    np.testing.assert_allclose(rows.filter(regex="^p_").sum(axis=1), 1)
    assert sorted(rows["id"]) == sorted(trainer.cohort.samples["id"])
    new = rows[rows["split"] != "train"]
    assert (new["label"] == new["predicted"]).mean() > 0.7
    assert len(trained.history) > 2 and trained.history["step"].is_monotonic_increasing
    assert trained.history[["train_accuracy", "val_accuracy"]].stack().between(0, 1).all()


def test_a_stored_model_answers_the_same_alone_or_in_a_batch(contract):
    _, trainer, trained, folder = contract
    assert {path.suffix for path in folder.iterdir()} == {".json", ".safetensors"}
    inputs, loaded = trainer.cohort.inputs[np.arange(3)], Classifier.load(folder)
    expected = trained.classifier.decide(trained.classifier.model.predict(inputs, Machine()))[0]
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
    replace(trainer, cohort=cohort, splitter=replace(trainer.splitter, labels=labels)).train(entry).classifier.save(
        Path("again")
    )
    for path in folder.iterdir():
        assert Path("again", path.name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("classes", [2, 3])
def test_heads_agree_with_scikit_learn(classes):
    random = np.random.default_rng(0)
    matrix, labels = random.normal(size=(700, 5)).astype(np.float32), random.integers(classes, size=700)
    task = Task(None, labels, labels, classes, labels, [], 0, Machine())
    expected = LogisticRegression(C=0.5).fit(matrix, labels).predict_proba(matrix)
    np.testing.assert_allclose(fit_linear(matrix, labels, task, 0.5)(matrix), expected, atol=1e-5)
    forest = RandomForestClassifier(20, min_samples_leaf=2, random_state=0).fit(matrix[:300], labels[:300])
    expected = (forest.predict_proba(matrix) * 20 + 0.5) / (20 + classes / 2)
    np.testing.assert_allclose(Forest.of(forest)(matrix), expected)


def test_encoding_uses_only_the_fitted_rows():
    def table(numbers, words):
        return Measurements(None, np.array(numbers, float), np.array(words, object)[:, None])

    encoder = Encoder.fit(table([[1, 5, np.nan], [3, 5, np.nan], [np.nan, 5, np.nan]], ["f", "m", ""]))
    matrix = encoder(table([[4, 9, 1], [np.nan, 5, 2], [900, 5, 3]], ["m", "new", ""]))
    assert matrix.tolist() == [[2, 0, 0, 0, 1], [0, 0, 0, 0, 0], [6, 0, 0, 0, 0]]


def test_a_damaged_or_newer_model_is_refused():
    study = Study.of(data=made.eyes(), folds=1)
    entry = next(entry for entry in ENTRIES if entry.name == "lr")
    Trainer(*plan(made.cohort(study.data), study), "sick", study).train(entry).classifier.save(Path("m"))
    weights, settings = Path("m/weights.safetensors"), Path("m/model.json")
    weights.write_bytes(weights.read_bytes()[:-1] + b"x")
    with pytest.raises(InputError, match="damaged"):
        Classifier.load(Path("m"))
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"format": 99}))
    with pytest.raises(InputError, match="newer"):
        Classifier.load(Path("m"))
