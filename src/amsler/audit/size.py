"""Are there enough patients, and is it known who they are?"""

import numpy as np
import pandas as pd

from amsler.audit import thresholds as limit
from amsler.data.measurements import Measurements
from amsler.errors import listing
from amsler.findings import Finding, Severity, count
from amsler.names import NO_PATIENT
from amsler.results.schema import SampleSize
from amsler.stats.sample_size import riley_criteria


def check_size(parts: dict[str, pd.DataFrame]) -> list[Finding]:
    findings = []
    for name, rows in parts.items():
        patients, by_class = rows["patient"].nunique(), rows.groupby("label")["patient"].nunique()
        few = by_class[by_class < limit.FEWEST_PATIENTS_A_CLASS]
        if patients < limit.FEWEST_PATIENTS or len(few):
            classes = ", ".join(f"{number} with {label}" for label, number in few.items())
            message = f"The {name} rows come from {count(patients, 'patient')}{', only ' * len(few[:1])}{classes}"
            findings.append(Finding("small-sample", "caution", f"{message}: too few for a firm claim.", [[name]]))
    return findings


def check_identity(samples: pd.DataFrame) -> list[Finding]:
    unknown = samples[samples["patient"].str.startswith(NO_PATIENT)]
    if unknown.empty:
        return []
    external = unknown["split"] == "external"
    where = f" in the external {listing(unknown['set'].unique())}" if external.all() and unknown["set"].all() else ""
    risk = "the intervals are too narrow" + ("" if external.all() else " and the scores may be too high")
    message = (
        f"There is no patient id for {count(unknown['patient'].nunique(), 'sample')}{where}, so each counts as one "
        f"patient. If a patient gave several, {risk}."
    )
    return [Finding("no-patient-ids", "caution", message)]


def minimum_sample(table: Measurements, samples: pd.DataFrame, used: pd.Series) -> tuple[SampleSize, list[Finding]]:
    """Riley's criteria, for the class that asks most when set against the rest."""
    samples = samples[used]
    levels = sum(max(len(set(column) - {""}) - 1, 0) for column in table.categories.T)
    parameters = max(int(np.size(table.numbers, 1)) + levels, 1)
    needed = max(max(riley_criteria(parameters, share)) for share in samples["label"].value_counts(normalize=True))
    size = SampleSize(parameters=parameters, available=samples["patient"].nunique(), needed=needed)
    message = (
        f"Riley's criteria ask for about {needed:,} patients to develop a model with {parameters:,} parameters; "
        f"there are {size.available:,}. Fewer columns, chosen in advance, would need fewer."
    )
    severity: Severity = "caution" if size.available < limit.RILEY_SHARE * needed else "info"
    return size, [Finding("small-sample", severity, message)] * (size.available < needed)
