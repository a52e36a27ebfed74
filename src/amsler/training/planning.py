"""Acts on the duplicate checks: decides which samples are used, and in which split."""

from dataclasses import replace

import numpy as np
import pandas as pd

from amsler.arrays import Ints, Mask
from amsler.audit.duplicates.groups import LeakageGroups, check_duplicates, reaches_later
from amsler.config import Study
from amsler.data.cohort import Cohort
from amsler.data.measurements import Measurements
from amsler.data.splits import Splits, Splitter, split_ranks
from amsler.errors import InputError
from amsler.findings import Finding, singly
from amsler.recipes import RECIPES

ENOUGH_TO_GO_ON = 100  # patients, when the overlap has taken most of the training rows


def plan(cohort: Cohort, study: Study, set_aside: bool = False) -> tuple[Cohort, Splitter, Splits]:
    kin = LeakageGroups.of(cohort, study.jobs)
    findings = check_duplicates(cohort, kin)
    if study.split_by == "row":  # nothing is kept apart, so copies leak; patients are checked after the split
        groups: Ints = np.arange(len(cohort.samples))
        findings = [replace(one, severity="fail") if one.code == "duplicate" else one for one in findings]
        cohort = replace(cohort, findings=cohort.findings + [one for one in findings if one.code != "patient-overlap"])
    else:
        cohort = replace(cohort, findings=cohort.findings + list(map(_dealt_with, findings)))
        groups = kin.group
        for overlap, what in (
            (_development_overlap, "development {} overlapping a held-out or external one"),
            (_external_overlap, "external {} overlapping a test one"),
        ):
            overlapping = overlap(cohort.samples, groups, study)
            ids = cohort.samples["id"][overlapping].tolist()
            message = f"Left out {len(ids):,} {what.format('sample' if len(ids) == 1 else 'samples')}."
            cohort = cohort.without(overlapping, Finding("left-out", "info", message, singly(ids)))
            groups = groups[~overlapping]
    cohort.require_columns()
    labels = pd.Index(cohort.classes).get_indexer(cohort.samples["label"])
    splitter = Splitter(labels, groups, cohort.classes, study.seed)
    is_table = isinstance(cohort.inputs, Measurements)
    given = cohort.samples["split"].to_numpy()
    if study.recipe and study.folds == 1 and (share := RECIPES[study.recipe].test_share):
        given = splitter.with_test(given, share)
    return cohort, splitter, splitter.split(given, study.folds, is_table, set_aside)


def protocol(cohort: Cohort, splits: Splits, has_network: bool, positive: str | None, study: Study) -> list[str]:
    """The plan in words."""
    unit = "patient, with copies kept together"
    unit = unit if study.split_by == "patient" else "row, which lets a patient fall on both sides"
    if splits.cross_validated:
        checks = "patients set aside from" if has_network else "inner folds of"
        final = "refitted on all development rows" + ", or for a trained network the mean of the folds'" * has_network
        notes = [
            f"We used {len(splits.folds)}-fold cross-validation, stratified, and by {unit}. Each test row was scored "
            f"by a model that made every choice without it, on {checks} its own training rows.",
            f"Any holdout or external samples were scored by one final model, {final}.",
        ]
    else:
        given = cohort.samples["split"].isin(["val", "test"]).any()
        origin = "The parts that came with the data were kept, and any others" if given else "The parts were"
        notes = [f"We used one split, and made every choice on validation rows. {origin} drawn by class and by {unit}."]
    scaling = "Platt" if positive else "temperature"
    notes.append(f"Probabilities were calibrated on validation rows, by {scaling} scaling.")
    if isinstance(study.threshold, float):
        notes.append(f"The threshold for {positive} was fixed at {study.threshold:g}.")
    elif positive:
        aim = f"a sensitivity of {study.sensitivity:g}" if study.sensitivity else "Youden's index"
        notes.append(f"The threshold for {positive} was chosen on validation rows for {aim}, then held fixed.")
    return notes


def _dealt_with(finding: Finding) -> Finding:
    if finding.code == "label-conflict":
        return finding
    return replace(
        finding, severity="info", message=f"{finding.message} No model was trained on one and scored on another."
    )


def _external_overlap(samples: pd.DataFrame, groups: Ints, study: Study) -> Mask:
    """External rows whose patient, or copy, is in the user's own test set. They are not from another source."""
    is_tested = samples["split"].isin(["test", "holdout"]).to_numpy()
    overlapping = (samples["split"] == "external") & np.isin(groups, groups[is_tested])
    for name, rows in overlapping[samples["split"] == "external"].groupby(samples["set"]):
        if rows.mean() > 0.5:
            raise InputError(
                f"{rows.sum():,} of the {len(rows):,} samples of the external set {name!r} are duplicates of a test "
                "sample, or share its patient id. With this overlap it is no external set; `amsler check` lists the "
                "pairs. If two hospitals merely number patients alike, add a prefix."
            )
    return overlapping.to_numpy()


def _development_overlap(samples: pd.DataFrame, groups: Ints, study: Study) -> Mask:
    """Development rows whose patient, or copy, is in a part that the user set aside."""
    rank = split_ranks(samples["split"]).clip(max=2)
    if (study.folds or 1) > 1:  # the user's validation rows are dealt into the folds
        rank[rank == 1] = 0
    overlapping = reaches_later(groups, rank)
    lost, development = int(overlapping.sum()), int((rank < 2).sum())
    if lost > development / 2 and len(np.unique(groups[(rank == 0) & ~overlapping])) < ENOUGH_TO_GO_ON:
        raise InputError(
            f"{lost:,} of {development:,} development samples are duplicates of a held-out or external sample, or "
            "share its patient id. Without this overlap too little remains to train on. Use held-out data from other "
            "patients; `amsler check` lists the pairs. If two hospitals merely number patients alike, add a prefix."
        )
    return overlapping
