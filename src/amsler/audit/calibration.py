"""Calibration: do the probabilities match how often the model is right?"""

from amsler.audit import thresholds
from amsler.findings import Finding
from amsler.results.schema import SplitResult
from amsler.stats.intervals import Estimate


def check_calibration(held_out: dict[str, SplitResult]) -> list[Finding]:
    """Flag each split whose calibration error or slope is off by more than sampling noise."""
    findings = []
    for name, split in held_out.items():
        signs = []
        for error in (split.metrics["ece"], split.metrics["ece_classwise"]):
            if _is_large_error(error):
                signs.append(f"the calibration error is {error}")
                break
        slope = split.metrics.get("calibration_slope")
        if slope and _is_poor_slope(slope):
            signs.append(f"the calibration slope is {slope}, where 1 is ideal")
        if signs:
            message = f"On {name} the probabilities are off: {' and '.join(signs)}."
            findings.append(Finding("miscalibrated", "caution", message, [[name]]))
    return findings


def _is_large_error(error: Estimate) -> bool:
    """Whether the error is above the threshold, with an interval that excludes 0."""
    return bool(error.low) and (error.value or 0) > thresholds.MISCALIBRATED_ECE


def _is_poor_slope(slope: Estimate) -> bool:
    """Whether the slope's whole interval lies outside the acceptable range."""
    if slope.low is None or slope.high is None:
        return False
    flattest, steepest = thresholds.SOUND_SLOPES
    return slope.high < flattest or slope.low > steepest
