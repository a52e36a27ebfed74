"""The contract that every model in the registry keeps."""

import json
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import made
import numpy as np
import pytest
from PIL import Image
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from amsler import InputError
from amsler.config import Machine
from amsler.data.measurements import Measurements
from amsler.inference.classifier import Classifier
from amsler.models.registry import MODELS, ModelSpec
from amsler.models.tabular.encoding import Encoder
from amsler.models.tabular.forest import Forest
from amsler.models.tabular.linear import fit_logistic
from amsler.stats.scores import Scorer
from amsler.training.cross_validation import CVResult, choose_model, cross_validate
from amsler.training.trainer import Trainer

CLASSES = ("plain", "spotted", "striped")
COSTLY = ("cnn", "cnn-aug", "densenet201", "fusion", "screen")
EPOCHS = {"vgg16-mlp": 10, "auto": 6, "cnn": 10, "cnn-aug": 6, "densenet201": 8, "fusion": 15}


def cases():
    """Models of scans are costly, so each takes one count of classes."""
    for index, spec in enumerate(MODELS):
        counts = [2 + index % 2] if spec.kind == "scans" else [2] if spec.name == "optidon" else [2, 3]
        marks = [pytest.mark.slow] if spec.kind == "scans" and spec.name in COSTLY else []
        yield from (pytest.param((spec, count), marks=marks, id=f"{spec.kind}-{spec.name}-{count}") for count in counts)


def patterned_scans(folder, classes, each, seed):
    """Synthetic scans with a pattern for each class, so plain that a few epochs on a few of them must learn it."""
    for number in range(each * len(classes)):
        label = classes[number % len(classes)]
        pixels = np.array(made.scan(patient=1000 * seed + number))
        rows, columns = np.indices(pixels.shape)
        cells = np.random.default_rng([seed, number]).random((32, 32)) < 0.5  # a shared pattern would make duplicates
        pattern = {"plain": rows < 0, "spotted": cells[rows // 12, columns // 12], "striped": cells[0, columns // 12]}
        pixels[pattern[label]] = pixels[pattern[label]] // 4 + (170 if label == "striped" else 0)
        Path(folder, label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(Path(folder, label, f"{number}.png"), compress_level=0)
    return folder


@dataclass
class Contract:
    spec: ModelSpec
    data: object
    new_data: object
    trainer: Trainer
    result: CVResult
    folder: Path


@pytest.fixture(scope="module", params=list(cases()))
def contract(request, tmp_path_factory):
    spec, count = request.param
    classes = CLASSES[-count:]
    folder = tmp_path_factory.mktemp("contract")
    if spec.kind == "table":
        data = made.eyes(60, classes, 3)
        new_data = made.eyes(60, classes, 3, seed=1)
    else:
        data = patterned_scans(folder / "scans", classes, 10, seed=1)
        new_data = patterned_scans(folder / "new", classes, 6, seed=2)
    trainer = made.trainer(data, folder / "fits", model=spec.name, epochs=EPOCHS.get(spec.name), trials=2)
    result = cross_validate(trainer, spec)[spec.name]
    result.final.save(folder / "model")
    yield Contract(spec, data, new_data, trainer, result, folder / "model")
    shutil.rmtree(folder)


def test_it_gives_probabilities_and_a_curve(contract):
    rows = contract.result.predictions
    history = contract.result.history
    np.testing.assert_allclose(rows.filter(regex="^p_").sum(axis=1), 1)
    assert sorted(rows["id"]) == sorted(contract.trainer.dataset.samples["id"])
    assert len(history) > 2 and history["step"].is_monotonic_increasing
    assert history[["train_accuracy", "val_accuracy"]].stack().between(0, 1).all()


def test_it_learns_what_holds_for_new_patients(contract):
    new = made.cohort(contract.new_data).dataset
    output = contract.result.final.model.predict_with_embeddings(new, Machine(jobs=2))
    for index, name in enumerate(contract.trainer.classes):
        assert roc_auc_score(new.samples["label"] == name, output.proba[:, index]) > 0.9
    assert all(len(embedding) == len(new) and np.isfinite(embedding).all() for embedding in output.embeddings)
    if not contract.spec.average:
        held_out = contract.result.predictions.query("split != 'train'")
        assert (held_out["label"] == held_out["predicted"]).mean() > 0.6


def test_a_stored_model_answers_the_same_alone_or_in_a_batch(contract):
    assert {path.suffix for path in contract.folder.iterdir()} == {".json", ".safetensors"}
    loaded = Classifier.load(contract.folder)
    loaded.verify(contract.folder)
    expected = contract.result.predictions.filter(regex="^p_").sort_index().to_numpy()
    alone = made.cohort(contract.data, cache="fresh").dataset[1:2]  # not from cached features
    np.testing.assert_allclose(loaded.decide(loaded.model.predict_proba(alone, Machine()))[0], expected[1:2], atol=1e-4)


def with_other_test_rows(trainer, fold, folder):
    """The fold's test rows all get the inputs and label of one of its training rows."""
    rows = np.arange(len(trainer.dataset))
    rows[fold.test] = fold.train[0]
    splitter = replace(trainer.splitter, labels=trainer.splitter.labels[rows])
    return replace(trainer, dataset=trainer.dataset[rows], splitter=splitter, fit_cache=Path(folder))


def stored(classifier):
    """model.json, which holds the calibration, the threshold and a hash of the weights."""
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(Path(folder, "model"))
        return Path(folder, "model/model.json").read_text()


def test_test_rows_change_nothing_that_is_fitted(contract):
    trainer = with_other_test_rows(contract.trainer, contract.trainer.splits.final, contract.folder.with_name("again"))
    assert stored(cross_validate(trainer, contract.spec)[contract.spec.name].final) == stored(contract.result.final)


@pytest.mark.parametrize(("kind", "names"), [("table", ["auto", "lr", "rf"]), ("scans", ["frozen", "auto"])])
def test_in_every_fold_its_test_rows_change_no_model_and_not_the_choice_among_them(kind, names, tiny_backbone):
    data = made.eyes(60, signal=0.5) if kind == "table" else made.scan_folder("scans", patients=14, each=1)
    trainer = made.trainer(data, set_aside=kind == "scans", folds=2, epochs=1)

    def fit(trainer):
        results = {name: made.fitted(trainer, name, kind) for name in names}
        _, chosen = choose_model(trainer, results, Scorer())
        return [
            {fold: stored(one) for fold, one in result.classifiers.items()} for result in (*results.values(), chosen)
        ]

    before = fit(trainer)
    for number, fold in enumerate(trainer.splits.folds, 1):
        # Other folds train on these rows, so they keep their labels, and only swap their inputs among themselves.
        rows = np.arange(len(trainer.dataset))
        rows[fold.test] = fold.test[::-1]
        dataset = replace(trainer.dataset[rows], samples=trainer.dataset.samples)
        after = fit(replace(trainer, dataset=dataset, fit_cache=Path(f"again-{number}")))
        for old, new in zip(before, after, strict=True):
            assert [fold for fold in old if old[fold] == new[fold]] == [number]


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
    made.fitted(made.trainer(made.eyes()), "lr").final.save(Path("m"))
    weights, settings = Path("m/weights.safetensors"), Path("m/model.json")
    weights.write_bytes(weights.read_bytes()[:-1] + b"x")
    with pytest.raises(InputError, match="damaged"):
        Classifier.load(Path("m"))
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"format": 99}))
    with pytest.raises(InputError, match="newer"):
        Classifier.load(Path("m"))
