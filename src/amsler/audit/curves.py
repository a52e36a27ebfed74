"""Do the learning curves show overfitting, saturation, instability or underfitting?"""

import numpy as np

from amsler.audit import thresholds
from amsler.findings import Finding, Severity
from amsler.results.schema import LearningCurve
from amsler.stats.intervals import Estimate, Z

DECIMALS = 9  # differences are rounded so that floating-point error cannot carry one across a threshold


def final_gap(curve: LearningCurve) -> float:
    """Training accuracy minus validation accuracy, for the model that was scored."""
    return round(curve.final["train_accuracy"] - curve.final["val_accuracy"], DECIMALS)


def largest_fall(curve: LearningCurve) -> float:
    """The furthest that validation accuracy falls below its best so far."""
    val = np.array(curve.mean["val_accuracy"])
    falls = np.maximum.accumulate(val) - val
    return round(float(falls.max()), DECIMALS)


def check_curve(curve: LearningCurve, n_classes: int, val_accuracy: Estimate) -> list[Finding]:
    """Judge a learning curve. The interval of `val_accuracy` shows how far the curve may jump by chance."""
    train = curve.final["train_accuracy"]
    val = curve.final["val_accuracy"]
    ending = f"{train:.1%} on the training rows and {val:.1%} on the validation rows"
    if curve.kept:
        ending += ", at the epoch that was kept"
    findings = []

    gap = final_gap(curve)
    if gap > thresholds.OVERFIT_GAP:
        severity: Severity = "fail" if gap > thresholds.FAILING_GAP else "caution"
        message = f"The model fits its training rows much better than new ones: it ends at {ending}."
        findings.append(Finding("overfit", severity, message))
    if train >= thresholds.SATURATED and gap >= thresholds.SATURATION_GAP:
        findings.append(Finding("saturation", "caution", f"The model knows its training rows by heart: {ending}."))

    fall = largest_fall(curve)
    standard_error = ((val_accuracy.high or 0) - (val_accuracy.low or 0)) / (2 * Z)
    if fall > max(thresholds.UNSTABLE_FALL, thresholds.UNSTABLE_ERRORS * standard_error):
        message = f"Validation accuracy falls {fall * 100:.1f} points below its earlier best, beyond sampling noise."
        findings.append(Finding("unstable", "caution", message))

    chance = 1 / n_classes
    if train < chance + thresholds.UNDERFIT_SKILL * (1 - chance):
        message = f"The model has barely learned its training rows: {train:.1%}, where guessing gives {chance:.0%}."
        findings.append(Finding("underfit", "caution", message))
    return findings
