"""What identifies a run: its data, its settings and the libraries that did the work."""

import hashlib
import sys
from collections.abc import Iterable
from importlib.metadata import version
from typing import Literal

import pandas as pd

from amsler.data.cohort import Cohort
from amsler.data.measurements import Measurements
from amsler.data.sources import Inputs, data_name
from amsler.results.schema import Provenance
from amsler.study import MACHINE_SETTINGS, PATH_SETTINGS, Study

LIBRARIES = ("numpy", "scipy", "pandas")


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


def versions(*libraries: str) -> dict[str, str]:
    return {"python": sys.version.split()[0]} | {name: version(name) for name in ("amsler", *LIBRARIES, *libraries)}


def of_cohort(command: Literal["train", "check"], cohort: Cohort, study: Study) -> Provenance:
    return Provenance(
        command=command,
        data=data_name(study.data),
        noun="row" if isinstance(cohort.inputs, Measurements) else "scan",
        fingerprint=fingerprint(study, [cohort.samples, pd.DataFrame([f"{command} {cohort.read}"])], cohort.inputs),
        seed=study.seed,
        documented=True,
        roles=cohort.roles.settings() if cohort.roles else {},
        notes=list(cohort.notes),
        prevalence=study.prevalence,
        versions=versions("scikit-learn"),
    )
