"""Do the learning curves look like learning, or like memorising?"""

import numpy as np

from amsler.audit import thresholds as limit
from amsler.findings import Finding
from amsler.results.schema import LearningCurve
from amsler.stats.intervals import Estimate, Z


def final_gap(curve: LearningCurve) -> float:
    return round(curve.final["train_accuracy"] - curve.final["val_accuracy"], 9)


def largest_fall(curve: LearningCurve) -> float:
    """Below the best validation accuracy so far."""
    val = np.array(curve.mean["val_accuracy"])
    return round(float((np.maximum.accumulate(val) - val).max()), 9)


def check_curve(curve: LearningCurve, classes: int, accuracy: Estimate) -> list[Finding]:
    """The interval of the validation `accuracy` shows how far the curve may jump by chance."""
    val_error = ((accuracy.high or 0) - (accuracy.low or 0)) / (2 * Z)
    train, val = curve.final["train_accuracy"], curve.final["val_accuracy"]
    gap, fall = final_gap(curve), largest_fall(curve)
    ending = f"{train:.1%} on the training rows and {val:.1%} on the validation rows"
    if curve.kept:
        ending += ", at the epoch that was kept"
    findings = []
    if gap > limit.OVERFIT_GAP:
        message = f"The model fits its training rows much better than new ones: it ends at {ending}."
        findings.append(Finding("overfit", "fail" if gap > limit.FAILING_GAP else "caution", message))
    if train >= limit.SATURATED and gap >= limit.SATURATION_GAP:
        findings.append(Finding("saturation", "caution", f"The model knows its training rows by heart: {ending}."))
    if fall > max(limit.UNSTABLE_FALL, limit.UNSTABLE_ERRORS * val_error):
        message = f"Validation accuracy falls {fall * 100:.1f} points below its earlier best, beyond sampling noise."
        findings.append(Finding("unstable", "caution", message))
    guessing = 1 / classes
    if train < guessing + limit.UNDERFIT_SKILL * (1 - guessing):
        message = f"The model has barely learned its training rows: {train:.1%}, where guessing gives {guessing:.0%}."
        findings.append(Finding("underfit", "caution", message))
    return findings
