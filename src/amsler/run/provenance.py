"""What identifies a run: its data, its settings and the libraries that did the work."""

import hashlib
import json
from collections.abc import Iterable
from importlib.metadata import version
from typing import Literal

import numpy as np
import pandas as pd

from amsler.config import MACHINE_SETTINGS, PATH_SETTINGS, Recorded, Study
from amsler.data.cohort import Cohort
from amsler.data.dataset import Dataset
from amsler.data.sources import data_name
from amsler.errors import listing
from amsler.results.schema import FitSummary, Provenance
from amsler.versions import installed_versions, other_versions

_NO_REPEAT = "This is no exact repeat of the study file's run: {}."


def fingerprint(study: Study, dataset: Dataset | None, *context: pd.DataFrame | str | None) -> str:
    """Equal for the same settings, data and `context`, wherever the files lie."""
    settings = study.model_dump_json(exclude={*MACHINE_SETTINGS, *PATH_SETTINGS}, exclude_defaults=True)
    digest = hashlib.sha256(f"{version('amsler')} {settings}".encode())
    if study.weights:
        with study.weights.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    if dataset is not None:
        digest.update(repr(dataset.table.columns).encode() + dataset.table.numbers.tobytes())
        context += (dataset.samples, pd.DataFrame(dataset.table.categories))
        if dataset.scans is not None:
            context += (pd.DataFrame(dataset.scans.keys),)
    for part in context:
        if isinstance(part, str):
            digest.update(part.encode())
        elif part is not None and part.size:
            digest.update(repr(list(part)).encode() + pd.util.hash_pandas_object(part).to_numpy().tobytes())
    return digest.hexdigest()[:32]


def data_hashes(dataset: Dataset) -> dict[str, str]:
    """For each source, a hash of its labels, patients, given splits and content. Study files record these."""
    hashes = {}
    for name, rows in dataset.samples.groupby("set").indices.items():
        source = dataset[rows]
        facts = source.samples[["label", "patient", "split"]].to_numpy()
        text = source.table.categories if source.scans is None else source.scans.keys
        digest = hashlib.sha256(json.dumps([facts.tolist(), text.tolist()]).encode())
        digest.update(np.nan_to_num(source.table.numbers, nan=np.inf).astype("<f8").tobytes())
        hashes[f"external:{name}" if name else "development"] = digest.hexdigest()
    return hashes


def of_cohort(
    command: Literal["train", "check"], cohort: Cohort, study: Study, libraries: Iterable[str] = ()
) -> Provenance:
    dataset = cohort.dataset
    roles = cohort.roles.settings() if cohort.roles else {}  # the options by which later data is read
    if study.patient_pattern:
        roles["patient_pattern"] = study.patient_pattern
    return Provenance(
        command=command,
        data=data_name(study.data),
        noun="row" if dataset.scans is None else "scan",
        fingerprint=fingerprint(study, dataset, f"{command} {cohort.read}"),
        data_hashes=data_hashes(dataset),
        seed=study.seed,
        documented=True,
        roles=roles,
        notes=list(cohort.notes),
        features=dataset.table.columns.names,
        empty_share=dataset.table.missing_share,
        prevalence=study.prevalence,
        versions=installed_versions(["scikit-learn", *libraries]),
    )


def departures(run: Provenance, recorded: Recorded | None, jobs: int) -> list[str]:
    """Notes on what keeps this from repeating the run whose study file it follows."""
    if recorded is None:
        return []
    reasons = []
    if changed := {name for name, _ in run.data_hashes.items() ^ recorded.data.items()}:
        reasons.append(f"its data differs in {listing(sorted(changed))}")
    if libraries := other_versions(recorded.versions):
        reasons.append(f"it has {libraries}")
    if recorded.threads not in (None, jobs):
        reasons.append(f"it has --jobs {jobs}, not {recorded.threads}")
    return [_NO_REPEAT.format(reason) for reason in reasons]


def record(run: Provenance, fits: list[FitSummary], jobs: int) -> Recorded:
    """What a repeat needs to know of this run, besides its settings."""
    hardware = next((fit.hardware for fit in fits if fit.hardware), None)
    return Recorded(
        data=run.data_hashes,
        versions=run.versions,
        threads=jobs if hardware else None,
        hardware=hardware,
        epochs=max((fit.epochs for fit in fits if fit.epochs), default=None),
        passes=max((fit.passes for fit in fits if fit.passes), default=None),
    )


def other_hardware(now: Recorded, before: Recorded | None) -> list[str]:
    """A note, if a repeat has trained its networks on other hardware."""
    if before is None or None in (now.hardware, before.hardware) or now.hardware == before.hardware:
        return []
    return [_NO_REPEAT.format(f"it trained on {now.hardware}, not {before.hardware}, and so rounded differently")]
