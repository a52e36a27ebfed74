"""Does one column, or its being empty, give the label away?"""

import pandas as pd

from amsler.audit import thresholds as limit
from amsler.audit.contrast import contrasts
from amsler.data.measurements import Measurements
from amsler.findings import Finding

# The balanced accuracy from which a column is a caution, and from which it fails
_LIMITS = {"gaps": limit.TELLING_GAPS, "levels": limit.TELLING_LEVELS, "values": limit.TELLING_VALUES}


def check_leaks(table: Measurements, samples: pd.DataFrame) -> list[Finding]:
    classes = {label: (samples["label"] == label).to_numpy() for label in sorted(samples["label"].unique())}
    least = 2 * min(caution for caution, _ in _LIMITS.values()) - 1
    findings = []
    for one in contrasts(table, classes, pd.factorize(samples["patient"])[0], least):
        accuracy, (caution, fail) = (1 + one.distance) / 2, _LIMITS[one.through]
        if accuracy < caution:
            continue
        subject = f"The empty cells of {one.column!r}" if one.through == "gaps" else f"The values of {one.column!r}"
        message = (
            f"{subject} alone sort the rows into class {one.side} and the rest with {accuracy:.0%} balanced accuracy. "
            "If the column follows from the diagnosis, or defines it, leave it out with --ignore."
        )
        code = "shortcut" if one.through == "gaps" and accuracy < fail else "label-leak"
        findings.append(Finding(code, "fail" if accuracy >= fail else "caution", message, [[one.column]], one.evidence))
    return sorted(findings, key=lambda finding: finding.severity != "fail")
