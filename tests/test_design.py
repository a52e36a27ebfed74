"""What the architecture promises: each piece of work is done once, and Python offers what the commands do."""

import inspect
from collections import Counter
from pathlib import Path

import made
import pytest

import amsler
from amsler import cli
from amsler.config import Study
from amsler.data.imaging import retina
from amsler.data.imaging.scans import RESIZED, RETINA
from amsler.io import scan_files
from amsler.models.image.network import NetworkModel

pytestmark = pytest.mark.usefixtures("no_figures")


def keywords(function):
    return set(inspect.signature(function).parameters) - {"self", "progress", "cancel"}


def test_python_takes_the_options_of_each_command_by_name():
    for verb in ("check", "train", "evaluate"):
        assert keywords(getattr(amsler, verb)) == keywords(getattr(cli, verb)) - {"strict", "shareable"}
    assert keywords(amsler.Run.predict) == keywords(amsler.Predictor.predict) == keywords(cli.predict) - {"run", "out"}
    offered = keywords(amsler.train) | keywords(amsler.evaluate)
    assert offered - {"study", "history", "run"} == set(Study.model_fields) - {"recorded"}


def test_the_docstring_of_train_names_every_parameter():
    documented = {word.strip(",") for word in amsler.train.__doc__.split()}
    assert keywords(amsler.train) <= documented


def count_calls(monkeypatch, owner, name, keys):
    counts = Counter()
    original = getattr(owner, name)

    def counting(*arguments, **options):
        counts.update(keys(*arguments))
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, counting)
    return counts


def test_predict_reads_decodes_and_flattens_each_scan_once(tiny_run, monkeypatch):
    folder = made.scan_folder("new", patients=3, each=1)
    model = amsler.load(tiny_run.folder).model
    assert model.classifier.ood  # the self-test has scans of its own
    reads = count_calls(monkeypatch, scan_files, "read_and_hash", lambda path: [path])
    decodes = count_calls(monkeypatch, scan_files, "decode", lambda path, _: [path])
    flattened = count_calls(monkeypatch, retina, "flatten", lambda image: [image.tobytes()])
    model.predict(folder, cache="cache", jobs=1)
    assert [list(counts.values()) for counts in (reads, decodes, flattened)] == [[1] * 6] * 3


def test_train_predicts_each_scan_once_and_caches_no_corrupted_one(monkeypatch, tiny_backbone):
    predicted = count_calls(monkeypatch, NetworkModel, "_predict_with_features", lambda _, scans, *__: scans.keys)
    folder = made.scan_folder("scans", patients=10, each=1)
    run = amsler.train(folder, epochs=1, cache="cache")
    assert len(run.results.models["auto"].robustness) == 6
    keys = made.read(folder).dataset.scans.keys
    assert [predicted[key] for key in keys] == [1] * 20
    cached = {(path.parts[1], path.stem) for path in Path("cache").rglob("*.safetensors")}
    assert cached == {(kind, key) for kind in (RESIZED, RETINA) for key in keys}


def test_a_file_named_like_a_slice_is_no_volume(tiny_run):
    slices = [made.scan(number=number) for number in range(3)]
    folder = made.scans("new", ["volume.tif#2.png"])
    slices[0].save(folder / "volume.tif", save_all=True, append_images=slices[1:])
    dataset = made.read(folder).dataset
    assert [dataset.samples["slice"][rows].tolist() for rows in dataset.volumes()] == [[1, 2, 3]]
    assert (tiny_run.predict(folder)["eye_predicted"] != "").tolist() == [True, True, True, False]
