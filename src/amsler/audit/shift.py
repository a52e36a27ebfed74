"""Dataset shift: does an external set look different from the development data?"""

import numpy as np
import pandas as pd

from amsler.audit import thresholds
from amsler.audit.contrast import Contrast, contrasts
from amsler.data.measurements import Measurements
from amsler.errors import listing
from amsler.findings import Finding, Severity

MAX_COLUMNS_SHOWN = 12


def check_shift(table: Measurements, samples: pd.DataFrame) -> list[Finding]:
    """Compare each external set with the development data. `table` holds the measurements, or the scans' traits."""
    min_distance, _ = thresholds.SHIFT_DISTANCES
    is_external = (samples["split"] == "external").to_numpy()
    findings = []
    for name in samples.loc[is_external, "set"].unique():
        rows = np.flatnonzero(~is_external | (samples["set"] == name).to_numpy())
        patient = pd.factorize(samples["patient"].iloc[rows])[0]
        found = contrasts(table[rows], {"external": is_external[rows]}, patient, min_distance)
        largest_by_column: dict[str, Contrast] = {}
        for contrast in sorted(found, key=lambda contrast: -contrast.distance):
            largest_by_column.setdefault(contrast.column, contrast)
        if largest_by_column:
            findings.append(_shift_finding(name, list(largest_by_column.values())))
    return findings


def _shift_finding(name: str, shifts: list[Contrast]) -> Finding:
    """`shifts` has one contrast for each column that differs, the largest first."""
    columns = [shift.column for shift in shifts]
    evidence = []
    for shift in shifts[:MAX_COLUMNS_SHOWN]:
        external, development = shift.evidence
        evidence.append({"In": shift.column, "Development": _summary(development), name: _summary(external)})
    _, caution_distance = thresholds.SHIFT_DISTANCES
    severity: Severity = "caution" if shifts[0].distance >= caution_distance else "info"
    message = (
        f"The external set {name!r} differs from the development data in {listing(columns)}. "
        "Expect other scores there, and check that units and conventions agree."
    )
    return Finding("shift", severity, message, [columns], evidence)


def _summary(evidence: dict[str, str]) -> str:
    """A row of a contrast's evidence as one phrase: the typical values, and the share of empty cells if any."""
    phrases = []
    if evidence["Values"]:
        phrases.append(evidence["Values"])
    if evidence["Empty"] != "0%":
        phrases.append(f"{evidence['Empty']} empty")
    return "; ".join(phrases)
