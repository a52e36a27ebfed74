"""Decides which samples are used, and in which split."""

from dataclasses import replace

import numpy as np
import pandas as pd

from amsler.arrays import Ints
from amsler.audit.duplicates import find_copies
from amsler.audit.separation import describe_copies, id_groups, join, reaches_later
from amsler.data.cohort import Cohort
from amsler.data.measurements import Measurements
from amsler.data.splits import Splits, Splitter
from amsler.errors import InputError
from amsler.findings import Finding, count
from amsler.study import Study

ENOUGH_TO_GO_ON = 100  # patients, when the overlap has taken most of the training rows


def plan(cohort: Cohort, study: Study) -> tuple[Cohort, Splitter, Splits]:
    copies = find_copies(cohort.inputs)
    cohort = replace(cohort, findings=cohort.findings + describe_copies(cohort.samples, copies))
    if study.split_by == "row":
        groups: Ints = np.arange(len(copies))
    else:
        cohort, groups = _without_overlap(cohort, join(cohort.samples["patient"], copies), study)
    labels = pd.Index(cohort.classes).get_indexer(cohort.samples["label"])
    splitter = Splitter(labels, groups, cohort.classes, study.seed)
    is_table = isinstance(cohort.inputs, Measurements)
    return cohort, splitter, splitter.split(cohort.samples["split"].to_numpy(), study.folds, is_table)


def _without_overlap(cohort: Cohort, groups: Ints, study: Study) -> tuple[Cohort, Ints]:
    """Leave out development rows whose patient, or copy, is in a part that the user set aside."""
    split = cohort.samples["split"]
    val_is_kept = (study.folds or 1) == 1
    rank = split.map({"": 0, "train": 0, "val": int(val_is_kept)}).fillna(2).to_numpy(int)
    overlapping = reaches_later(groups, rank)
    left = np.unique(groups[(rank == 0) & ~overlapping])
    lost = f"{int(overlapping.sum()):,} of {count(int((rank < 2).sum()), 'development sample')}"
    cause = "share a patient id with a held-out or external sample, or are copies of one"
    if overlapping.sum() > (rank < 2).sum() / 2 and len(left) < ENOUGH_TO_GO_ON:
        raise InputError(
            f"{lost} {cause}. Without this overlap too little remains to train on. Use held-out data from other "
            "patients. If two hospitals merely number their patients alike, give each one's ids a prefix."
        )
    items = id_groups(cohort.samples, groups, overlapping)
    finding = Finding("patient-overlap", "info", f"Left out {lost}: they {cause}.", items)
    return cohort.without(overlapping, finding), groups[~overlapping]
