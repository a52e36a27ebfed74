"""Is the model any better than guessing?"""

from amsler.audit import thresholds
from amsler.findings import Finding, Severity
from amsler.results.schema import SplitResult

CHANCE_AUC = 0.5


def check_chance(held_out: dict[str, SplitResult]) -> list[Finding]:
    """Flag each split whose AUC is low, or has an interval that reaches chance."""
    findings = []
    for name, split in held_out.items():
        auc = split.metrics["auc"]
        if auc.value is None or auc.low is None:
            continue
        if auc.low > CHANCE_AUC and auc.value >= thresholds.USELESS_AUC:
            continue
        severity: Severity = "fail" if auc.value < thresholds.USELESS_AUC else "caution"
        message = f"On {name} the AUC is {auc}, which is not clearly better than guessing ({CHANCE_AUC})."
        findings.append(Finding("underfit", severity, message, [[name]]))
    return findings
