"""What identifies a run: its data, its settings and the libraries that did the work."""

import hashlib
import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Literal

import numpy as np
import pandas as pd

from amsler.config import MACHINE_SETTINGS, PATH_SETTINGS, Recorded, Study
from amsler.data.cohort import Cohort
from amsler.data.measurements import Measurements
from amsler.data.sources import Inputs, data_name
from amsler.errors import listing
from amsler.results.schema import FitSummary, Provenance

LIBRARIES = ("numpy", "scipy", "pandas")
_NO_REPEAT = "This is no exact repeat of the study file's run: {}."
_OF_SCANS = ("pillow", "torch", "timm")
_OF_MODELS = {
    "auto": ("lightgbm",),
    "screen": ("lightgbm",),
    "optidon": ("lightgbm", "xgboost", "xgboost-cpu", "catboost", "optuna"),
}


def fingerprint(study: Study, tables: Iterable[pd.DataFrame | None], inputs: Inputs | None = None) -> str:
    """Equal for the same content and settings, wherever the files lie."""
    settings = study.model_dump_json(exclude={*MACHINE_SETTINGS, *PATH_SETTINGS}, exclude_defaults=True)
    digest = hashlib.sha256(f"{version('amsler')} {settings}".encode())
    if study.weights:
        with study.weights.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    frames = [table for table in tables if table is not None]
    if isinstance(inputs, Measurements):
        digest.update(repr(inputs.columns).encode() + inputs.numbers.tobytes())
        frames += [pd.DataFrame(inputs.categories)] if inputs.categories.size else []
    elif inputs is not None:
        frames.append(pd.DataFrame(inputs.keys))
    for frame in frames:
        digest.update(repr(list(frame)).encode() + pd.util.hash_pandas_object(frame).to_numpy().tobytes())
    return digest.hexdigest()[:32]


def data_hashes(cohort: Cohort) -> dict[str, str]:
    """Of each source's labels, patients, given splits and content, as read."""
    hashes = {}
    for name, rows in cohort.samples.groupby("set").indices.items():
        facts, inputs = cohort.samples[["label", "patient", "split"]].iloc[rows].to_numpy(), cohort.inputs[rows]
        words = inputs.categories if isinstance(inputs, Measurements) else inputs.keys
        digest = hashlib.sha256(json.dumps([facts.tolist(), words.tolist()]).encode())
        if isinstance(inputs, Measurements):
            digest.update(np.nan_to_num(inputs.numbers, nan=np.inf).astype("<f8").tobytes())
        hashes[f"external:{name}" if name else "development"] = digest.hexdigest()
    return hashes


def versions(*libraries: str) -> dict[str, str]:
    """Of those that are installed."""
    found = {"python": sys.version.split()[0]}
    for name in ("amsler", *LIBRARIES, *libraries):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def model_versions(models: Iterable[str], of_scans: bool) -> dict[str, str]:
    names = (name for name in models if not (of_scans and name == "auto"))
    return versions(*_OF_SCANS * of_scans, *(library for name in names for library in _OF_MODELS.get(name, ())))


def other_versions(expected: dict[str, str]) -> str:
    """Those installed here that are not as expected, in words. A build's tag, such as +cpu, does not count."""
    here = versions(*expected)
    pairs = {name: (here.get(name, "missing"), one) for name, one in expected.items()}
    return ", ".join(
        f"{name} {a} in place of {b}" for name, (a, b) in pairs.items() if a.split("+")[0] != b.split("+")[0]
    )


def departures(run: Provenance, study: Study) -> list[str]:
    """What keeps this from repeating the run whose study file it follows."""
    if (recorded := study.recorded) is None:
        return []
    changed = {name for name, _ in run.data_hashes.items() ^ recorded.data.items()}
    reasons = [f"its data differs in {listing(sorted(changed))}"] * bool(changed)
    reasons += [f"it has {libraries}"] if (libraries := other_versions(recorded.versions)) else []
    reasons += [f"it has --jobs {study.jobs}, not {recorded.threads}"] * (recorded.threads not in (None, study.jobs))
    return list(map(_NO_REPEAT.format, reasons))


def recorded(run: Provenance, study: Study, fits: list[FitSummary]) -> Recorded:
    """What a repeat needs to know of this run, besides its settings."""
    hardware = next((fit.hardware for fit in fits if fit.hardware), None)
    return Recorded(
        data=run.data_hashes,
        versions=run.versions,
        threads=study.jobs if hardware else None,
        hardware=hardware,
        epochs=max((fit.epochs for fit in fits if fit.epochs), default=None),
        passes=max((fit.passes for fit in fits if fit.passes), default=None),
    )


def other_hardware(now: Recorded, study: Study) -> list[str]:
    then = study.recorded.hardware if study.recorded else None
    if then is None or now.hardware in (None, then):
        return []
    return [_NO_REPEAT.format(f"it trained on {now.hardware}, not {then}, and so rounded differently")]


def _roles(cohort: Cohort, study: Study) -> dict[str, str]:
    """As options by which later data is read."""
    pattern = {"patient_pattern": study.patient_pattern} if study.patient_pattern else {}
    return (cohort.roles.settings() if cohort.roles else {}) | pattern


def of_cohort(command: Literal["train", "check"], cohort: Cohort, study: Study) -> Provenance:
    run = Provenance(
        command=command,
        data=data_name(study.data),
        noun="scan",
        fingerprint=fingerprint(study, [cohort.samples, pd.DataFrame([f"{command} {cohort.read}"])], cohort.inputs),
        data_hashes=data_hashes(cohort),
        seed=study.seed,
        documented=True,
        roles=_roles(cohort, study),
        notes=list(cohort.notes),
        prevalence=study.prevalence,
        versions=versions("scikit-learn"),
    )
    if isinstance(table := cohort.inputs, Measurements):
        empty = np.isnan(table.numbers).sum() + (table.categories == "").sum()
        run.noun, run.features = "row", table.columns.names
        run.empty_share = float(empty / (table.numbers.size + table.categories.size))
    return run
