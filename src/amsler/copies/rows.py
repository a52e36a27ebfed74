"""Finds samples that are copies of one another."""

import hashlib

import numpy as np
import pandas as pd

from amsler.arrays import Array, Ints, Mask
from amsler.data.measurements import Measurements
from amsler.data.sources import Inputs

CHANCE_MATCHES = 0.001  # expected in a whole table, were its columns independent


def content_keys(inputs: Inputs) -> Array:
    """A hash of each scan's file, or of each row's values."""
    if not isinstance(inputs, Measurements):
        return inputs.keys
    numbers = np.nan_to_num(inputs.numbers + 0.0, nan=np.inf).astype("<f4")  # one NaN, one zero, seven digits
    rows = (row.tobytes() + "\n".join(words).encode() for row, words in zip(numbers, inputs.categories, strict=True))
    return np.array([hashlib.sha256(row).hexdigest()[:32] for row in rows], object)


def telling(inputs: Inputs) -> Mask:
    """Which samples could not be repeated by chance. Narrow tables of categories repeat innocently."""
    if not isinstance(inputs, Measurements):
        return np.ones(len(inputs), bool)
    codes = (pd.factorize(column, use_na_sentinel=False)[0] for column in (*inputs.numbers.T, *inputs.categories.T))
    rarity = sum(np.log(np.bincount(column)[column] / len(inputs)) for column in codes)
    return rarity + 2 * np.log(len(inputs)) < np.log(CHANCE_MATCHES)


def find_copies(inputs: Inputs) -> Ints:
    """A number for each sample, which its copies share."""
    return np.where(telling(inputs), pd.factorize(content_keys(inputs))[0], len(inputs) + np.arange(len(inputs)))
