"""Are any samples duplicates of one another, and do patients or duplicates cross the user's splits?"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from amsler.arrays import Ints, Mask
from amsler.audit.duplicates.rows import duplicate_rows
from amsler.audit.duplicates.scans import connected_components, duplicate_scans
from amsler.data.cohort import Cohort
from amsler.data.splits import split_ranks
from amsler.findings import Finding, count
from amsler.names import NO_PATIENT


@dataclass(frozen=True)
class LeakageGroups:
    """Numbers for the samples, which are equal for those that no split may part."""

    patient: Ints
    duplicate: Ints

    @classmethod
    def of(cls, cohort: Cohort, jobs: int) -> Self:
        """Samples with scans are duplicates if their scans are. Others are if their columns are."""
        dataset = cohort.dataset
        if dataset.scans is not None:
            duplicate = duplicate_scans(dataset.scans, jobs)
        else:
            duplicate = duplicate_rows(dataset.table.without_columns(cohort.absent_columns))
        return cls(pd.factorize(dataset.samples["patient"], sort=True)[0], duplicate)

    @property
    def group(self) -> Ints:
        """One patient's samples, and with them those of any patient who shares a duplicate."""
        patients = self.patient.max() + 1
        nodes = patients + self.duplicate.max() + 1  # each sample links its patient to its set of duplicates
        return connected_components(nodes, self.patient, patients + self.duplicate)[self.patient]


def check_duplicates(cohort: Cohort, leakage: LeakageGroups) -> list[Finding]:
    """A finding fails where samples reach into a later split."""
    samples = cohort.samples
    duplicate = leakage.duplicate
    rank = split_ranks(samples["split"])
    is_duplicated = np.bincount(duplicate)[duplicate] > 1
    is_leaking = np.isin(duplicate, duplicate[reaches_later(duplicate, rank)])
    has_patient_id = ~samples["patient"].str.startswith(NO_PATIENT).to_numpy(bool)
    trained_label = samples["label"].where(samples["label"].isin(cohort.classes))
    is_conflicting = trained_label.groupby(duplicate).transform("nunique").to_numpy() > 1

    findings = []
    if groups := _id_groups(samples, duplicate, is_leaking):
        message = f"{count(len(groups), 'sample')} occurred in two splits, as copies."
        findings.append(Finding("duplicate", "fail", message, groups))
    if groups := _id_groups(samples, duplicate, is_duplicated & ~is_leaking):
        message = f"{count(len(groups), 'sample')} occurred more than once, as copies."
        findings.append(Finding("duplicate", "caution", message, groups))
    if groups := _id_groups(samples, leakage.patient, reaches_later(leakage.patient, rank) & has_patient_id):
        message = f"{count(len(groups), 'patient')} had samples in two splits."
        findings.append(Finding("patient-overlap", "fail", message, groups))
    if groups := _id_groups(samples, duplicate, is_conflicting):
        message = f"In {count(len(groups), 'case')}, copies of one sample have different labels. One of them is wrong."
        findings.append(Finding("label-conflict", "caution", message, groups))
    return findings


def reaches_later(keys: Ints, rank: Ints) -> Mask:
    """Which samples share their key with a sample of a later split."""
    return (pd.Series(rank).groupby(keys).transform("max") > rank).to_numpy()


def _id_groups(samples: pd.DataFrame, keys: Ints, among: Mask) -> list[list[str]]:
    rows = np.isin(keys, keys[among])
    return samples["id"][rows].groupby(keys[rows], sort=False).agg(list).tolist()
