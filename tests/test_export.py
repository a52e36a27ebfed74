"""ONNX files, run by ONNX Runtime."""

import json
import os
from dataclasses import replace
from pathlib import Path

import made
import numpy as np
import pytest

import amsler
from amsler import InputError
from amsler.config import Machine, ModelOptions
from amsler.inference.classifier import Classifier
from amsler.models.image.network import NetworkModel
from amsler.models.registry import find_model
from amsler.run.stored import open_model
from amsler.stats.calibration import Calibration

STORED = Path(__file__).with_name("stored") / "format-1"


def check_export(run):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    assert made.cli("export", run, "--out", "model.onnx").exit_code == 0
    session, scans = onnxruntime.InferenceSession("model.onnx"), made.scan_folder("new", patients=3, each=1)
    facts, stored = session.get_modelmeta().custom_metadata_map, open_model(run)[0].classifier
    images = amsler.prepare(scans, facts["preparation"])
    expected = stored.calibration(stored.model.predict_proba(made.read(scans).dataset, Machine()))
    assert json.loads(facts["classes"]) == stored.classes
    for size in (1, 6):
        [found] = session.run(None, {"greys": np.stack(list(images.values()))[:size]})
        np.testing.assert_allclose(found, expected[:size], atol=1e-4)
    assert b"site-packages" not in Path("model.onnx").read_bytes()
    return expected


def test_the_default_model(tiny_run):
    assert np.ptp(check_export(tiny_run.folder)[:, 0]) > 0.1


def test_a_frozen_backbone_under_a_linear_head():
    stored = Classifier.load(STORED / "scans/models/frozen")
    replace(stored, calibration=Calibration(15, 0.3), self_test={}).save(Path("model"))
    assert np.ptp(check_export("model")[:, 0]) > 0.01


@pytest.mark.parametrize(
    ("name", "folds", "scale"),
    [made.slow("vgg16-mlp", 2, 3), made.slow("fusion", 1, 10), ("timm:vit_tiny_patch16_224", 1, 0.5)],
)
def test_other_networks_and_the_mean_of_folds(name, folds, scale):
    model = NetworkModel.mean_of([find_model(name, "scans").initial(ModelOptions(), 3, seed) for seed in range(folds)])
    Classifier(model, ["a", "b", "c"], None, Calibration(scale), None, True).save(Path("model"))
    assert np.ptp(check_export("model"), axis=0).max() > 0.001


def test_what_cannot_be_exported_is_named_and_no_other_file_is_replaced():
    Path("mine.onnx").write_text("my notes")
    for run, out, message in (
        ("table", "model.onnx", "works on a table"),
        ("scans", "model.txt", r"\.onnx file"),
        ("scans", "mine.onnx", "not an earlier export"),
    ):
        with pytest.raises(InputError, match=message):
            amsler.export(STORED / run, out)
    assert [path.read_text() for path in Path().iterdir()] == ["my notes"]
