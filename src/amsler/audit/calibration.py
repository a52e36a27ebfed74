"""Can the probabilities be taken at their word?"""

from amsler.audit import thresholds as limit
from amsler.findings import Finding
from amsler.results.schema import SplitResult


def check_calibration(held_out: dict[str, SplitResult]) -> list[Finding]:
    findings = []
    flattest, steepest = limit.SOUND_SLOPES
    for name, split in held_out.items():
        errors = [split.metrics[form] for form in ("ece", "ece_classwise")]
        clear = [error for error in errors if error.low and (error.value or 0) > limit.MISCALIBRATED_ECE]
        signs = [f"the calibration error is {error}" for error in clear[:1]]
        slope = split.metrics.get("calibration_slope")
        if (
            slope
            and slope.low is not None
            and slope.high is not None
            and (slope.high < flattest or slope.low > steepest)
        ):
            signs.append(f"the calibration slope is {slope}, where 1 is ideal")
        if signs:
            message = f"On {name} the probabilities are off: {' and '.join(signs)}."
            findings.append(Finding("miscalibrated", "caution", message, [[name]]))
    return findings
