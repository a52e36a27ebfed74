"""Do the learning curves look like learning, or like memorising?"""

import numpy as np

from amsler.audit import thresholds as limit
from amsler.findings import Finding
from amsler.results.schema import LearningCurve


def final_gap(curve: LearningCurve) -> float:
    return round(curve.mean["train_accuracy"][-1] - curve.mean["val_accuracy"][-1], 9)


def largest_fall(curve: LearningCurve) -> float:
    """Below the best validation accuracy so far."""
    val = np.array(curve.mean["val_accuracy"])
    return round(float((np.maximum.accumulate(val) - val).max()), 9)


def check_curve(curve: LearningCurve, classes: int, val_error: float) -> list[Finding]:
    """`val_error` is the standard error of the validation accuracy."""
    train, val = curve.mean["train_accuracy"][-1], curve.mean["val_accuracy"][-1]
    gap, fall = final_gap(curve), largest_fall(curve)
    ending = f"{train:.1%} on the training rows and {val:.1%} on the validation rows"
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
