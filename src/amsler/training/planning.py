"""Acts on the duplicate checks: decides which samples are used, and in which split."""

from dataclasses import replace

import numpy as np
import pandas as pd

from amsler.arrays import Ints, Mask
from amsler.audit.duplicates.groups import LeakageGroups, check_duplicates, reaches_later
from amsler.config import SplitOptions, ThresholdOptions
from amsler.data.cohort import Cohort
from amsler.data.splits import SPLIT_RANKS, Splits, Splitter, split_ranks
from amsler.errors import InputError
from amsler.findings import Finding, as_singletons, count

ENOUGH_PATIENTS = 100  # to go on with, when the overlap has taken most of the training rows
_TRAIN = SPLIT_RANKS["train"]
_VAL = SPLIT_RANKS["val"]
_HELD_OUT = SPLIT_RANKS["test"]


def plan(cohort: Cohort, options: SplitOptions, jobs: int, set_aside: bool = False) -> tuple[Cohort, Splitter, Splits]:
    """The cohort without the samples that would leak, and its splits. For `set_aside`, see `Splitter.split`."""
    leakage = LeakageGroups.of(cohort, jobs)
    findings = check_duplicates(cohort, leakage)
    if options.split_by == "row":
        groups: Ints = np.arange(len(cohort.dataset))
        cohort = cohort.with_findings(_when_split_by_row(findings))
    else:
        cohort = cohort.with_findings([_when_kept_together(finding) for finding in findings])
        cohort, groups = _without_overlap(cohort, leakage.group, cross_validated=(options.folds or 1) > 1)
    cohort.require_columns()

    labels = pd.Index(cohort.classes).get_indexer(cohort.samples["label"])
    splitter = Splitter(labels, groups, cohort.classes, options.seed)
    given = cohort.samples["split"].to_numpy()
    if options.test_share:
        given = splitter.with_test(given, options.test_share)
    splits = splitter.split(given, options.folds, is_table=cohort.dataset.scans is None, set_aside=set_aside)
    return cohort, splitter, splits


def describe_splits(samples: pd.DataFrame, splits: Splits, has_network: bool, split_by: str) -> list[str]:
    """Sentences for a methods section."""
    unit = "row, which lets a patient fall on both sides"
    if split_by == "patient":
        unit = "patient, with copies kept together"
    if not splits.cross_validated:
        has_own_split = samples["split"].isin(["val", "test"]).any()
        origin = "The parts that came with the data were kept, and any others" if has_own_split else "The parts were"
        return [f"We used one split, and made every choice on validation rows. {origin} drawn by class and by {unit}."]
    validation = "patients set aside from" if has_network else "inner folds of"
    final = "refitted on all development rows"
    if has_network:
        final += ", or for a trained network the mean of the folds'"
    return [
        f"We used {len(splits.folds)}-fold cross-validation, stratified, and by {unit}. Each test row was scored "
        f"by a model that made every choice without it, on {validation} its own training rows.",
        f"Any holdout or external samples were scored by one final model, {final}.",
    ]


def describe_calibration(positive: str | None, options: ThresholdOptions) -> list[str]:
    """Sentences for a methods section."""
    scaling = "Platt" if positive else "temperature"
    sentences = [f"Probabilities were calibrated on validation rows, by {scaling} scaling."]
    if options.fixed_threshold:
        sentences.append(f"The threshold for {positive} was fixed at {options.fixed_threshold:g}.")
    elif positive:
        aim = f"a sensitivity of {options.sensitivity:g}" if options.sensitivity else "Youden's index"
        sentences.append(f"The threshold for {positive} was chosen on validation rows for {aim}, then held fixed.")
    return sentences


def _when_split_by_row(findings: list[Finding]) -> list[Finding]:
    """Nothing is kept apart, so duplicates leak. Patients are checked after the split."""
    kept = [finding for finding in findings if finding.code != "patient-overlap"]
    return [replace(finding, severity="fail") if finding.code == "duplicate" else finding for finding in kept]


def _when_kept_together(finding: Finding) -> Finding:
    if finding.code == "label-conflict":
        return finding
    message = f"{finding.message} No model was trained on one and scored on another."
    return replace(finding, severity="info", message=message)


def _without_overlap(cohort: Cohort, groups: Ints, cross_validated: bool) -> tuple[Cohort, Ints]:
    overlapping = _development_overlap(cohort.samples, groups, cross_validated)
    cohort = _leave_out(cohort, overlapping, "development sample", "a held-out or external one")
    groups = groups[~overlapping]
    overlapping = _external_overlap(cohort.samples, groups)
    return _leave_out(cohort, overlapping, "external sample", "a test one"), groups[~overlapping]


def _leave_out(cohort: Cohort, overlapping: Mask, noun: str, other: str) -> Cohort:
    ids = cohort.samples["id"][overlapping].tolist()
    message = f"Left out {count(len(ids), noun)} overlapping {other}."
    return cohort.without(overlapping, Finding("left-out", "info", message, as_singletons(ids)))


def _development_overlap(samples: pd.DataFrame, groups: Ints, cross_validated: bool) -> Mask:
    """Development rows whose patient, or duplicate, is in a later split of the user's."""
    rank = split_ranks(samples["split"]).clip(max=_HELD_OUT)
    if cross_validated:  # the user's validation rows are dealt into the folds
        rank[rank == _VAL] = _TRAIN
    overlapping = reaches_later(groups, rank)
    lost = int(overlapping.sum())
    development = int((rank < _HELD_OUT).sum())
    patients_left = len(np.unique(groups[(rank == _TRAIN) & ~overlapping]))
    if lost > development / 2 and patients_left < ENOUGH_PATIENTS:
        raise InputError(
            f"{lost:,} of {development:,} development samples are duplicates of a held-out or external sample, or "
            "share its patient id. Without this overlap too little remains to train on. Use held-out data from other "
            "patients; `amsler check` lists the pairs. If two hospitals merely number patients alike, add a prefix."
        )
    return overlapping


def _external_overlap(samples: pd.DataFrame, groups: Ints) -> Mask:
    """External rows whose patient, or duplicate, is in the user's own test set. They are not from another source."""
    is_tested = split_ranks(samples["split"]) == _HELD_OUT
    is_external = samples["split"] == "external"
    overlapping = is_external & np.isin(groups, groups[is_tested])
    for name, rows in overlapping[is_external].groupby(samples["set"]):
        if rows.mean() > 0.5:
            raise InputError(
                f"{rows.sum():,} of the {len(rows):,} samples of the external set {name!r} are duplicates of a test "
                "sample, or share its patient id. With this overlap it is no external set; `amsler check` lists the "
                "pairs. If two hospitals merely number patients alike, add a prefix."
            )
    return overlapping.to_numpy()
