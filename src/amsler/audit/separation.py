"""Keeps patients and copies on one side of every split."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from amsler.arrays import Ints, Mask
from amsler.findings import Finding, count


def join(patients: pd.Series, copies: Ints) -> Ints:
    """A number for each sample, shared by one patient's samples and by patients who share a copy."""
    patient = pd.factorize(patients, sort=True)[0]
    first = patient.max() + 1
    size = first + copies.max() + 1
    links = sparse.coo_array((np.ones(len(patient)), (patient, first + copies)), (size, size))
    return csgraph.connected_components(links, directed=False)[1][patient]


def reaches_later(keys: Ints, rank: Ints) -> Mask:
    """Which samples share their key with a sample of a later split."""
    return (pd.Series(rank).groupby(keys).transform("max") > rank).to_numpy()


def id_groups(samples: pd.DataFrame, keys: Ints, among: Mask) -> list[list[str]]:
    """The ids under each key that occurs `among` the samples."""
    rows = np.isin(keys, keys[among])
    return samples["id"][rows].groupby(keys[rows]).agg(list).tolist()


def describe_copies(samples: pd.DataFrame, copies: Ints) -> list[Finding]:
    repeated = np.bincount(copies)[copies] > 1
    if not repeated.any():
        return []
    groups = id_groups(samples, copies, repeated)
    message = f"{count(int(repeated.sum()), 'sample')} are copies of one another, in {count(len(groups), 'group')}."
    return [Finding("duplicate", "info", message, groups)]
