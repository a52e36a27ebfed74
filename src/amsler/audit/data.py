"""Puts a cohort through the checks of what a model would learn from it."""

import numpy as np
import pandas as pd

from amsler.audit import traits
from amsler.audit.definitions import check_definitions
from amsler.audit.leaks import check_leaks
from amsler.audit.shift import check_shift
from amsler.audit.shortcuts import check_shortcuts
from amsler.data.cohort import Cohort
from amsler.data.dataset import Dataset
from amsler.data.measurements import Columns, Measurements
from amsler.findings import Finding

MAX_SAMPLES = 5_000  # from each source. More would change no finding, and cost time.


def audit_content(cohort: Cohort) -> list[Finding]:
    dataset = _subsample(cohort.dataset)
    samples = dataset.samples
    internal = np.flatnonzero(samples["split"] != "external")
    leaks = []
    shifts = []
    shortcuts = {"site": samples[["site"]]}  # what might tell the class, though it is no property of the eye
    if dataset.table.columns.names:
        leaks += _column_leaks(dataset[internal])
        shifts += check_shift(dataset.table.without_columns(cohort.absent_columns), samples)
    if dataset.scans is not None:
        measured = traits.scan_traits(dataset.scans)
        shortcuts |= {name: measured[columns] for name, columns in traits.FAMILIES.items()}
        shifts += check_shift(_as_measurements(measured), samples)
    shortcuts = {name: columns.iloc[internal] for name, columns in shortcuts.items()}
    return leaks + check_shortcuts(shortcuts, samples.iloc[internal]) + shifts


def _subsample(dataset: Dataset) -> Dataset:
    sources = dataset.samples.groupby([dataset.samples["split"] == "external", "set"]).indices.values()
    rows = [np.random.default_rng(0).permutation(source)[:MAX_SAMPLES] for source in sources]
    return dataset[np.sort(np.concatenate(rows))]


def _column_leaks(dataset: Dataset) -> list[Finding]:
    """Single columns that give the label away, and then combinations of the others."""
    findings = check_leaks(dataset.table, dataset.samples)
    leaking = [column for finding in findings if finding.severity == "fail" for column in finding.items[0]]
    return findings + check_definitions(dataset.table.without_columns(leaking), dataset.samples["label"])


def _as_measurements(measured: pd.DataFrame) -> Measurements:
    numeric = measured.select_dtypes(float)
    return Measurements(Columns(list(numeric), ["file type"]), numeric.to_numpy(), measured[["file type"]].to_numpy())
