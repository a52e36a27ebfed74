"""Label leakage: do one column's values, or its empty cells, give the label away?"""

import pandas as pd

from amsler.audit import thresholds
from amsler.audit.contrast import Aspect, Contrast, contrasts
from amsler.data.measurements import Measurements
from amsler.findings import Finding, Severity

# The balanced accuracy from which a column is a caution, and that from which it fails
_ACCURACY_LIMITS: dict[Aspect, tuple[float, float]] = {
    "missing": thresholds.LEAK_ACCURACY_MISSING,
    "levels": thresholds.LEAK_ACCURACY_LEVELS,
    "values": thresholds.LEAK_ACCURACY_VALUES,
}


def check_leaks(table: Measurements, samples: pd.DataFrame) -> list[Finding]:
    """Flag each column that alone separates a class from the rest. Failures come first."""
    classes = {label: (samples["label"] == label).to_numpy() for label in sorted(samples["label"].unique())}
    patient = pd.factorize(samples["patient"])[0]
    # The best rule on one column has a balanced accuracy of (1 + distance) / 2.
    min_distance = 2 * min(caution for caution, _ in _ACCURACY_LIMITS.values()) - 1
    findings = []
    for contrast in contrasts(table, classes, patient, min_distance):
        accuracy = (1 + contrast.distance) / 2
        caution_from, fail_from = _ACCURACY_LIMITS[contrast.aspect]
        if accuracy >= caution_from:
            findings.append(_leak_finding(contrast, accuracy, "fail" if accuracy >= fail_from else "caution"))
    return sorted(findings, key=lambda finding: finding.severity != "fail")


def _leak_finding(contrast: Contrast, accuracy: float, severity: Severity) -> Finding:
    by_missing = contrast.aspect == "missing"
    subject = "empty cells" if by_missing else "values"
    message = (
        f"The {subject} of {contrast.column!r} alone sort the rows into class {contrast.group} and the rest with "
        f"{accuracy:.0%} balanced accuracy. "
        "If the column follows from the diagnosis, or defines it, leave it out with --ignore."
    )
    code = "shortcut" if by_missing and severity == "caution" else "label-leak"
    return Finding(code, severity, message, [[contrast.column]], contrast.evidence)
