"""Do scores fall gently from training to external rows, within what sampling noise explains?"""

from dataclasses import replace
from itertools import combinations
from typing import Literal

import numpy as np

from amsler.audit import thresholds
from amsler.findings import Finding, Severity
from amsler.results.predictions import Part
from amsler.results.schema import Step
from amsler.stats.comparison import Difference, balanced_accuracy_difference


def is_external(split: str) -> bool:
    return split.startswith("external")


def compare_splits(parts: dict[str, Part]) -> list[Step]:
    """Test the change in balanced accuracy from each split to every later one."""
    pairs = _ordered_pairs(list(parts))
    # The tests are one-sided: every pair is tested for a rise, and adjacent splits for a drop too.
    tests = len(pairs) + sum(pairs.values())
    steps = []
    for (earlier, later), is_adjacent in pairs.items():
        change = _change(parts[earlier], parts[later])
        if change is None:
            continue
        is_significant = change.p / 2 < thresholds.SPLIT_CHANGE_ALPHA / tests
        judged = _kind_of_change(change, is_adjacent) if is_significant else None
        steps.append(Step(earlier=earlier, later=later, change=change.estimate, p=change.p, judged=judged))
    return steps


def is_literally_monotonic(parts: dict[str, Part]) -> bool:
    """Whether accuracy never rises from a split to a later one: the published rule, with no allowance for noise."""
    accuracy = {split: (part.scored.truth == part.scored.predicted).mean() for split, part in parts.items()}
    return all(accuracy[earlier] >= accuracy[later] for earlier, later in _ordered_pairs(list(parts)))


def check_generalisation(splits: list[str], steps: list[Step]) -> list[Finding]:
    """Flag rises and steep drops between splits, and the lack of an external set."""
    findings = [_step_finding(step) for step in steps if step.judged]
    if not any(map(is_external, splits)):
        message = "The model was not tested on data from another hospital or device."
        findings.append(Finding("no-external", "caution", message))
    return findings


def _ordered_pairs(splits: list[str]) -> dict[tuple[str, str], bool]:
    """Map each (earlier, later) pair of splits to whether they are adjacent. External sets share the last rank."""
    internal = [split for split in splits if not is_external(split)]
    rank = dict.fromkeys(splits, len(internal))
    rank |= {split: position for position, split in enumerate(internal)}
    return {
        (earlier, later): rank[later] == rank[earlier] + 1
        for earlier, later in combinations(splits, 2)
        if rank[earlier] < rank[later]
    }


def _change(earlier: Part, later: Part) -> Difference | None:
    """The later split's balanced accuracy minus the earlier one's, on the classes that both have, if any."""
    if later.merged:
        earlier = replace(earlier, merged=later.merged)
    shared_classes = np.intersect1d(earlier.scored.truth, later.scored.truth)
    if not len(shared_classes):
        return None
    before = earlier.scored[np.isin(earlier.scored.truth, shared_classes)]
    after = later.scored[np.isin(later.scored.truth, shared_classes)]
    return balanced_accuracy_difference(after, before)


def _kind_of_change(change: Difference, is_adjacent: bool) -> Literal["reversal", "steep-drop"] | None:
    rise = change.estimate.value or 0.0
    if rise > 0:
        return "reversal"
    if is_adjacent and -rise > thresholds.STEEP_DROP:
        return "steep-drop"
    return None


def _step_finding(step: Step) -> Finding:
    assert step.judged
    size = abs(step.change.value or 0.0)
    points = f"{size * 100:.1f} points"
    if step.judged == "reversal":
        # Another hospital's cases can simply be easier; rows from the same source cannot.
        severity: Severity = "caution" if is_external(step.later) or step.later == "holdout" else "fail"
        observed = f"Balanced accuracy is {points} higher on {step.later} than on {step.earlier}"
        cause = "That points to a leak, or to easier cases."
    else:
        severity = "caution" if step.earlier == "train" and size <= thresholds.FAILING_GAP else "fail"
        observed = f"Balanced accuracy drops {points} from {step.earlier} to {step.later}"
        cause = "What the model learned does not carry over."
    message = f"{observed}, beyond sampling noise. {cause}"
    return Finding(step.judged, severity, message, [[step.earlier, step.later]])
