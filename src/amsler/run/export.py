"""`amsler export`: a model of scans for other runtimes, and the preparation that its inputs need."""

import json
import os
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from amsler.arrays import Floats
from amsler.config import Data, Machine, Study
from amsler.data.imaging import preprocessing as preparing
from amsler.data.imaging.scans import Scans
from amsler.data.sources import Expected, read_source
from amsler.errors import InputError, listing, require_extra
from amsler.inference import self_test
from amsler.inference.predictor import open_model
from amsler.models.image.frozen import FrozenModel
from amsler.models.image.network import NetworkModel
from amsler.progress import say
from amsler.run import folder

PRODUCER = "amsler"
TOLERANCE = 0.001
MOST_BYTES = 2_000_000_000  # that one ONNX file can hold


def export(run: Path | str, out: Path | str) -> Path:
    """Write a run's model of scans as ONNX, once ONNX Runtime is seen to give its answers."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads this as it starts
    for module in ("onnx", "onnxscript", "onnxruntime"):
        require_extra("onnx", module, "amsler export")
    _check_free(out := Path(out).expanduser())
    predictor, _, _ = open_model(run)
    classifier, model = predictor.classifier, predictor.classifier.model
    if not isinstance(model, FrozenModel | NetworkModel):
        raise InputError(f"Only models of scans can be exported, and {run} works on a table.")
    if sum(array.nbytes for array in model.state()[1].values()) > MOST_BYTES:
        raise InputError(f"The model in {run} is past the 2 GB that an ONNX file can hold. Train with fewer folds.")
    import onnx

    from amsler.models.image.nets.onnx_export import to_onnx

    with self_test.as_scans(self_test.pictures()) as scans:
        greys = model.backbone.greys(scans).astype(np.float32)
        expected = classifier.calibration(model.predict(scans, Machine(device="cpu")))
    proto = to_onnx(model, classifier.calibration, len(classifier.classes), greys)
    name = model.backbone.blueprint["preparation"]
    facts = {key: getattr(classifier, key) for key in ("classes", "positive", "threshold", "synthetic")}
    metadata = {
        key: json.dumps(fact) for key, fact in (facts | {"calibration": asdict(classifier.calibration)}).items()
    }
    steps = f"Each B-scan is {preparing.PREPARATIONS[name]}. Greys run from 0 to 255."
    onnx.helper.set_model_props(proto, metadata | {"preparation": name, "preparation_steps": steps})
    proto.producer_name, proto.producer_version = PRODUCER, version("amsler")
    content = proto.SerializeToString()
    if not (gap := abs(_run(content, greys[[1, 0, 1]]) - expected[[1, 0, 1]]).max()) <= TOLERANCE:
        raise InputError(f"ONNX Runtime's probabilities differ from the model's by {gap:.2g}, so nothing was written.")
    with folder.replacing(out) as partial:
        partial.write_bytes(content)
    return out


def prepare(data: Data | str, preparation: str, **settings: Any) -> dict[str, Floats]:
    """By id, each scan as an exported model takes it. The file's metadata names its `preparation`."""
    if preparation not in preparing.PREPARATIONS:
        raise InputError(f"There is no preparation {preparation!r}. Choose from {listing(preparing.PREPARATIONS)}.")
    study = Study.of(data=data, **settings)
    source = read_source(study.data, study, Expected([], None), labelled=False)
    assert isinstance(source.inputs, Scans)
    for finding in source.findings:
        say(finding.message)
    preparing.prepare_ahead(source.inputs, preparation, study.jobs)
    greys = preparing.prepare(source.inputs, preparation).astype(np.float32)
    return dict(zip(source.samples["id"], greys, strict=True))


def _run(content: bytes, greys: Floats) -> Floats:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"]).run(None, {"greys": greys})[0]


def _check_free(out: Path) -> None:
    """An earlier export may be replaced, but no other file."""
    import onnx
    from google.protobuf.message import DecodeError

    if out.is_dir() or out.suffix.lower() != ".onnx":
        raise InputError(f"--out {out} must name an .onnx file.")
    try:
        is_free = not out.exists() or onnx.load_from_string(out.read_bytes()).producer_name == PRODUCER
    except DecodeError:
        is_free = False
    if not is_free:
        raise InputError(f"{out} exists and is not an earlier export. Choose another --out.")
