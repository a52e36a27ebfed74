"""Are any samples copies of one another, and do patients or copies cross the user's splits?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from amsler.arrays import Ints, Mask
from amsler.audit.duplicates.rows import duplicate_rows
from amsler.audit.duplicates.scans import connected, duplicate_scans
from amsler.data.cohort import Cohort
from amsler.data.measurements import Measurements
from amsler.data.splits import split_ranks
from amsler.findings import Finding, count
from amsler.names import NO_PATIENT


@dataclass(frozen=True)
class LeakageGroups:
    """Numbers for the samples, equal for those that belong together."""

    patient: Ints
    copy: Ints

    @classmethod
    def of(cls, cohort: Cohort, jobs: int) -> "LeakageGroups":
        if isinstance(cohort.inputs, Measurements):
            copy = duplicate_rows(cohort.inputs.without_columns(set().union(*cohort.absent.values())))
        else:
            copy = duplicate_scans(cohort.inputs, jobs)
        return cls(pd.factorize(cohort.samples["patient"], sort=True)[0], copy)

    @property
    def group(self) -> Ints:
        """One patient's samples, and with them those of any patient who shares a copy."""
        patients = self.patient.max() + 1
        return connected(patients + self.copy.max() + 1, self.patient, patients + self.copy)[self.patient]


def check_duplicates(cohort: Cohort, kin: LeakageGroups) -> list[Finding]:
    """A finding fails where rows reach into a later split."""
    samples = cohort.samples
    rank = split_ranks(samples["split"])
    copied = np.bincount(kin.copy)[kin.copy] > 1
    leaking = np.isin(kin.copy, kin.copy[reaches_later(kin.copy, rank)])
    known = samples["label"].where(samples["label"].isin(cohort.classes))
    named = ~samples["patient"].str.startswith(NO_PATIENT).to_numpy(bool)

    findings = []
    if groups := _id_groups(samples, kin.copy, leaking):
        message = f"{count(len(groups), 'sample')} occurred in two splits, as copies."
        findings.append(Finding("duplicate", "fail", message, groups))
    if groups := _id_groups(samples, kin.copy, copied & ~leaking):
        message = f"{count(len(groups), 'sample')} occurred more than once, as copies."
        findings.append(Finding("duplicate", "caution", message, groups))
    if groups := _id_groups(samples, kin.patient, reaches_later(kin.patient, rank) & named):
        message = f"{count(len(groups), 'patient')} had samples in two splits."
        findings.append(Finding("patient-overlap", "fail", message, groups))
    if groups := _id_groups(samples, kin.copy, known.groupby(kin.copy).transform("nunique").to_numpy() > 1):
        message = f"In {count(len(groups), 'case')}, copies of one sample have different labels. One of them is wrong."
        findings.append(Finding("label-conflict", "caution", message, groups))
    return findings


def reaches_later(keys: Ints, rank: Ints) -> Mask:
    """Which samples share their key with a sample of a later split."""
    return (pd.Series(rank).groupby(keys).transform("max") > rank).to_numpy()


def _id_groups(samples: pd.DataFrame, keys: Ints, among: Mask) -> list[list[str]]:
    rows = np.isin(keys, keys[among])
    return samples["id"][rows].groupby(keys[rows], sort=False).agg(list).tolist()
