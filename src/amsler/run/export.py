"""`amsler export`: a model of scans for other runtimes, and the preprocessing that its inputs need."""

import os
from pathlib import Path

import numpy as np

from amsler.arrays import Floats
from amsler.config import Data, ReadOptions, Study
from amsler.data.dataset import Inputs
from amsler.data.imaging.cache import Cache
from amsler.data.imaging.preprocessing import DESCRIPTIONS, preprocess
from amsler.data.imaging.reader import ScanReader
from amsler.data.imaging.scans import RETINA
from amsler.data.sources import Expected, read_source
from amsler.errors import InputError, listing, require_extra
from amsler.progress import announce
from amsler.run.folder import output_file
from amsler.run.stored import open_model

MAX_BYTES = 2_000_000_000  # that one ONNX file can hold


def export(run: Path | str, out: Path | str) -> Path:
    """Write a model of scans as ONNX, once ONNX Runtime is seen to give its probabilities.

    Parameters
    ----------
    run : a run folder, or one model's folder.
    out : the .onnx file. An earlier export is replaced, but no other file.

    Returns
    -------
    The file's path. Its metadata names the classes and the preparation of scans.

    Examples
    --------
    >>> amsler.export("runs/scans", "model.onnx")
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads this as it starts
    for module in ("onnx", "onnxscript", "onnxruntime"):
        require_extra("onnx", module, "amsler export")
    from amsler.inference.onnx_file import is_export, onnx_bytes

    out = Path(out).expanduser()
    if out.is_dir() or out.suffix.lower() != ".onnx":
        raise InputError(f"--out {out} must name an .onnx file.")
    if out.exists() and not is_export(out.read_bytes()):
        raise InputError(f"{out} exists and is not an earlier export. Choose another --out.")
    predictor, _, _ = open_model(run)
    classifier = predictor.classifier
    if not classifier.model.inputs.scans:
        raise InputError(f"Only models of scans can be exported, and {run} works on a table.")
    _, weights = classifier.model.state()
    if sum(array.nbytes for array in weights.values()) > MAX_BYTES:
        raise InputError(f"The model in {run} is past the 2 GB that an ONNX file can hold. Train with fewer folds.")
    content = onnx_bytes(classifier)
    with output_file(out) as temporary:
        temporary.write_bytes(content)
    return out


def prepare(
    data: Data | str,
    preparation: str,
    *,
    sheet: str | None = None,
    jobs: int | None = None,
    cache: Path | str | None = None,
) -> dict[str, Floats]:
    """Preprocess scans as an exported model takes them.

    Parameters
    ----------
    data : a scan, or a folder or list of scans.
    preparation : the name that the ONNX file's metadata gives.
    sheet, jobs, cache : as in `amsler.train`.

    Returns
    -------
    By id, each scan as (rows, columns) of float32 grey levels from 0 to 255.

    Examples
    --------
    >>> images = amsler.prepare("new-scans", "flat-retina-1")
    """
    if preparation not in DESCRIPTIONS:
        raise InputError(f"There is no preparation {preparation!r}. Choose from {listing(DESCRIPTIONS)}.")
    study = Study.of(data=data, sheet=sheet, jobs=jobs, cache=cache)
    reader = ScanReader(Cache(study.cache), study.jobs, flatten=preparation == RETINA)
    source = read_source(study.data, study.only(ReadOptions), reader, Expected([], Inputs(scans=True)), labelled=False)
    announce([], source.findings)
    images = preprocess(source.dataset.require_scans(), preparation).astype(np.float32)
    return dict(zip(source.samples["id"], images, strict=True))
