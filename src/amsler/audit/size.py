"""Are there enough patients, and is it known who they are?"""

import numpy as np
import pandas as pd

from amsler.audit import thresholds
from amsler.data.measurements import Measurements
from amsler.errors import listing
from amsler.findings import Finding, Severity, count
from amsler.names import NO_PATIENT
from amsler.results.schema import SampleSize
from amsler.stats.sample_size import riley_criteria


def check_size(parts: dict[str, pd.DataFrame]) -> list[Finding]:
    """Flag each split that has too few patients, in all or in one class."""
    findings = []
    for split, rows in parts.items():
        patients = rows["patient"].nunique()
        by_class = rows.groupby("label")["patient"].nunique()
        small_classes = by_class[by_class < thresholds.MIN_PATIENTS_PER_CLASS]
        if patients >= thresholds.MIN_PATIENTS and small_classes.empty:
            continue
        message = f"The {split} rows come from {count(patients, 'patient')}"
        if not small_classes.empty:
            message += ", only " + ", ".join(f"{number} with {label}" for label, number in small_classes.items())
        findings.append(Finding("small-sample", "caution", f"{message}: too few for a firm claim.", [[split]]))
    return findings


def check_identity(samples: pd.DataFrame) -> list[Finding]:
    """Flag samples that have no patient id."""
    unknown = samples[samples["patient"].str.startswith(NO_PATIENT)]
    if unknown.empty:
        return []
    where = ""
    risk = "the intervals are too narrow"
    if not (unknown["split"] == "external").all():
        risk += " and the scores may be too high"
    elif unknown["set"].all():
        where = f" in the external {listing(unknown['set'].unique())}"
    message = (
        f"There is no patient id for {count(unknown['patient'].nunique(), 'sample')}{where}, so each counts as one "
        f"patient. If a patient gave several, {risk}."
    )
    return [Finding("no-patient-ids", "caution", message)]


def minimum_sample(table: Measurements, samples: pd.DataFrame, used: pd.Series) -> tuple[SampleSize, list[Finding]]:
    """Compare the patients in the `used` rows with the minimum sample size from Riley's criteria.

    Each class is set against the rest, and the one that needs most patients decides.
    """
    samples = samples[used]
    available = samples["patient"].nunique()
    parameters = _parameter_count(table)
    prevalences = samples["label"].value_counts(normalize=True)
    needed = max(max(riley_criteria(parameters, prevalence)) for prevalence in prevalences)
    size = SampleSize(parameters=parameters, available=available, needed=needed)
    if available >= needed:
        return size, []
    message = (
        f"Riley's criteria ask for about {needed:,} patients to develop a model with {parameters:,} parameters; "
        f"there are {available:,}. Fewer columns, chosen in advance, would need fewer."
    )
    severity: Severity = "caution" if available < thresholds.RILEY_SHARE * needed else "info"
    return size, [Finding("small-sample", severity, message)]


def _parameter_count(table: Measurements) -> int:
    """One for each numeric column, and one for each level of a category except its first."""
    parameters = int(np.size(table.numbers, 1))
    for column in table.categories.T:
        levels = set(column) - {""}
        parameters += max(len(levels) - 1, 0)
    return max(parameters, 1)
