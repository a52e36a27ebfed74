"""Is the model any better than guessing?"""

from amsler.audit import thresholds as limit
from amsler.findings import Finding
from amsler.results.schema import SplitResult


def check_chance(held_out: dict[str, SplitResult]) -> list[Finding]:
    findings = []
    for name, split in held_out.items():
        auc = split.metrics["auc"]
        if auc.value is None or auc.low is None or (auc.low > 0.5 and auc.value >= limit.USELESS_AUC):
            continue
        message = f"On {name} the AUC is {auc}, which is not clearly better than guessing (0.5)."
        findings.append(Finding("underfit", "fail" if auc.value < limit.USELESS_AUC else "caution", message, [[name]]))
    return findings
