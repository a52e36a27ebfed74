"""Finds rows of a table that are equal where chance cannot explain it."""

import hashlib

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats, Ints, Mask
from amsler.data.measurements import Measurements

MAX_CHANCE_MATCHES = 0.001  # expected in a whole table
# Columns tend to be correlated, so only a row's rarest values count in full, and the others for less.
RAREST_VALUES = 8
WEIGHT_OF_OTHER_VALUES = 1 / 3
KEY_LENGTH = 32  # hexadecimal digits


def row_keys(table: Measurements) -> Array:
    """A hash of each row's contents. Numbers are compared as float32, so to about seven digits."""
    # Equal values must have equal bytes: adding 0 turns -0 into 0, and NaN has many bit patterns.
    numbers = np.nan_to_num(table.numbers + 0.0, nan=np.inf).astype("<f4")
    keys = []
    for row_numbers, row_categories in zip(numbers, table.categories, strict=True):
        contents = row_numbers.tobytes() + "\n".join(row_categories).encode()
        keys.append(hashlib.sha256(contents).hexdigest()[:KEY_LENGTH])
    return np.array(keys, object)


def distinctive_rows(table: Measurements) -> Mask:
    """Which rows are too distinctive to be repeated by chance. Narrow tables of categories repeat innocently."""
    columns = table.by_name().values()
    if not columns:
        return np.zeros(len(table), bool)
    by_cell = np.column_stack([_log_match_probability(column) for column in columns])
    rarest_first = np.sort(by_cell, axis=1)
    rarest = rarest_first[:, :RAREST_VALUES].sum(axis=1)
    others = rarest_first[:, RAREST_VALUES:].sum(axis=1)
    log_probability = rarest + WEIGHT_OF_OTHER_VALUES * others
    pairs = len(table) ** 2 / 2
    return log_probability + np.log(pairs) < np.log(MAX_CHANCE_MATCHES)


def duplicate_rows(table: Measurements) -> Ints:
    """A group number for each row, which its duplicates share."""
    by_contents = pd.factorize(row_keys(table))[0]
    unshared = len(table) + np.arange(len(table))
    return np.where(distinctive_rows(table), by_contents, unshared)


def _log_match_probability(column: Array) -> Floats:
    """For each cell, the log probability that another row has its value. An empty cell is no evidence, and gives 0."""
    codes = pd.factorize(column)[0]
    is_empty = codes < 0
    n_filled = max(int((~is_empty).sum()), 1)
    counts = np.bincount(codes + 1)  # the empty cells, then each value
    frequency = (counts[codes + 1] - 2) / n_filled  # leaving out the row and its supposed duplicate
    # A value that no other row has takes the rate at which any two cells match, or one row's share if that is less.
    matching_pairs = (counts[1:] * (counts[1:] - 1)).sum()
    floor = min((matching_pairs + 2) / n_filled**2, 1 / n_filled)
    return np.where(is_empty, 0, np.log(np.maximum(frequency, floor))).astype(np.float32)
