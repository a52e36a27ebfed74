"""Do scores fall gently from training to external rows, within what sampling noise explains?"""

from dataclasses import replace
from itertools import combinations
from typing import Literal

import numpy as np

from amsler.audit import thresholds as limit
from amsler.findings import Finding, Severity
from amsler.results.predictions import Part
from amsler.results.schema import Step
from amsler.stats.comparison import balanced_accuracy_difference


def is_external(split: str) -> bool:
    return split.startswith("external")


def _pairs(splits: list[str]) -> dict[tuple[str, str], bool]:
    """Each split with every later one, and whether that is the next. External sets stand side by side."""
    internal = [name for name in splits if not is_external(name)]
    rung = {name: internal.index(name) if name in internal else len(internal) for name in splits}
    return {(a, b): rung[b] == rung[a] + 1 for a, b in combinations(splits, 2) if rung[a] < rung[b]}


def compare_splits(parts: dict[str, Part]) -> list[Step]:
    pairs = _pairs(list(parts))
    tests = len(pairs) + sum(pairs.values())  # one-sided: any step may rise, and a step to the next may drop
    steps = []
    for (earlier, later), is_next in pairs.items():
        after = parts[later].scored
        before = (replace(parts[earlier], merged=parts[later].merged) if parts[later].merged else parts[earlier]).scored
        shared = np.intersect1d(before.truth, after.truth)
        if not len(shared):
            continue
        test = balanced_accuracy_difference(*(one[np.isin(one.truth, shared)] for one in (after, before)))
        judged: Literal["reversal", "steep-drop"] | None = None
        change = test.estimate.value or 0.0
        if test.p / 2 < limit.LADDER_FALSE_ALARMS / tests:
            judged = "reversal" if change > 0 else "steep-drop" if is_next and -change > limit.STEEP_DROP else None
        steps.append(Step(earlier=earlier, later=later, change=test.estimate, p=test.p, judged=judged))
    return steps


def falls_literally(parts: dict[str, Part]) -> bool:
    """The published rule, on accuracy and with no allowance for noise."""
    accuracy = {name: (part.scored.truth == part.scored.predicted).mean() for name, part in parts.items()}
    return all(accuracy[earlier] >= accuracy[later] for earlier, later in _pairs(list(parts)))


def check_ladder(splits: list[str], steps: list[Step]) -> list[Finding]:
    findings = []
    for step in steps:
        points = abs(step.change.value or 0.0)
        size = f"{points * 100:.1f} points"
        if step.judged == "reversal":
            # Another hospital's cases can simply be easier; rows from the same source cannot.
            severity: Severity = "caution" if is_external(step.later) or step.later == "holdout" else "fail"
            message = f"Balanced accuracy is {size} higher on {step.later} than on {step.earlier}"
            cause = "That points to a leak, or to easier cases."
        elif step.judged == "steep-drop":
            severity = "caution" if step.earlier == "train" and points <= limit.FAILING_GAP else "fail"
            message = f"Balanced accuracy drops {size} from {step.earlier} to {step.later}"
            cause = "What the model learned does not carry over."
        else:
            continue
        sentence = f"{message}, beyond sampling noise. {cause}"
        findings.append(Finding(step.judged, severity, sentence, [[step.earlier, step.later]]))
    if not any(map(is_external, splits)):
        message = "The model was not tested on data from another hospital or device."
        findings.append(Finding("no-external", "caution", message))
    return findings
