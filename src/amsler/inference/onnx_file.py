"""A stored model of scans as the bytes of an ONNX file, checked by ONNX Runtime."""

import json
from dataclasses import asdict
from importlib.metadata import version

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError

from amsler.arrays import Floats
from amsler.config import Machine
from amsler.data.imaging.preprocessing import DESCRIPTIONS, preprocess
from amsler.errors import InputError
from amsler.inference.classifier import Classifier

PRODUCER = "amsler"
TOLERANCE = 0.001


def onnx_bytes(classifier: Classifier) -> bytes:
    model = classifier.model
    reference = model.reference_dataset(model.reference_inputs())
    images = preprocess(reference.require_scans(), model.preprocessing).astype(np.float32)
    expected = classifier.calibration(model.predict_proba(reference, Machine(device="cpu")))

    proto = model.to_onnx(classifier.calibration, len(classifier.classes), images)
    onnx.helper.set_model_props(proto, _metadata(classifier))
    proto.producer_name = PRODUCER
    proto.producer_version = version("amsler")
    content = proto.SerializeToString()

    rows = [1, 0, 1]  # a batch of another size than the graph was traced with
    gap = abs(_run(content, images[rows]) - expected[rows]).max()
    if np.isnan(gap) or gap > TOLERANCE:
        raise InputError(f"ONNX Runtime's probabilities differ from the model's by {gap:.2g}, so nothing was written.")
    return content


def is_export(content: bytes) -> bool:
    try:
        return onnx.load_from_string(content).producer_name == PRODUCER
    except DecodeError:
        return False


def _metadata(classifier: Classifier) -> dict[str, str]:
    preprocessing = classifier.model.preprocessing
    return {
        "classes": json.dumps(classifier.classes),
        "positive": json.dumps(classifier.positive),
        "threshold": json.dumps(classifier.threshold),
        "synthetic": json.dumps(classifier.synthetic),
        "calibration": json.dumps(asdict(classifier.calibration)),
        "preparation": preprocessing,
        "preparation_steps": f"Each B-scan is {DESCRIPTIONS[preprocessing]}. Greys run from 0 to 255.",
    }


def _run(content: bytes, images: Floats) -> Floats:
    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"]).run(None, {"greys": images})[0]
