"""ONNX Runtime and OpenVINO in full precision, from the files. Each core reads and runs a batch of its own."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image
from timing import seconds

BATCH = 4


def _open(runtime: str, model: str) -> Callable[[np.ndarray], np.ndarray]:
    if runtime == "OpenVINO":
        import openvino

        settings = {"INFERENCE_PRECISION_HINT": "f32", "NUM_STREAMS": os.cpu_count()}
        compiled = openvino.Core().compile_model(model, "CPU", settings)
        return lambda batch: compiled.create_infer_request().infer([batch])[0]
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    return lambda batch: session.run(None, {session.get_inputs()[0].name: batch})[0]


def _over(folder: str, run: Callable[..., np.ndarray], prepare: Callable[[Image.Image], np.ndarray]) -> dict:
    def answer(some: list[Path]) -> np.ndarray:
        return run(np.stack([prepare(Image.open(path).convert("L")) for path in some], dtype=np.float32))

    paths = sorted(Path(folder).glob("*/*"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        answers = np.concatenate(list(pool.map(answer, (paths[k : k + BATCH] for k in range(0, len(paths), BATCH)))))
    return {f"{path.parent.name}/{path.name}": one for path, one in zip(paths, answers, strict=True)}


def vgg16_features(runtime: str, model: str, folder: str) -> float:
    run, (mean, std) = _open(runtime, model), np.reshape([0.485, 0.456, 0.406, 0.229, 0.224, 0.225], (2, 3, 1, 1))
    return seconds(lambda: _over(folder, run, lambda one: (np.asarray(one.resize((224, 224), 2)) / 255 - mean) / std))


def predict(runtime: str, model: str, folder: str, out: str) -> None:
    from amsler.data.imaging.retina import flatten

    answers = _over(folder, _open(runtime, model), lambda image: flatten(image)[0])
    Path(out).write_text(json.dumps(answers, default=np.ndarray.tolist))
