"""Rows of a table that are equal where chance cannot explain it."""

import hashlib

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats, Ints, Mask
from amsler.data.measurements import Measurements

CHANCE_MATCHES = 0.001  # expected in a whole table
COLUMNS_IN_FULL = 8  # columns tend to move together, so a row's commoner values count for less
WEIGHT_OF_THE_REST = 1 / 3


def row_keys(table: Measurements) -> Array:
    numbers = np.nan_to_num(table.numbers + 0.0, nan=np.inf).astype("<f4")  # one NaN, one zero, seven digits
    rows = (row.tobytes() + "\n".join(words).encode() for row, words in zip(numbers, table.categories, strict=True))
    return np.array([hashlib.sha256(row).hexdigest()[:32] for row in rows], object)


def telling(table: Measurements) -> Mask:
    """Which rows could not be repeated by chance. Narrow tables of categories repeat innocently."""
    columns = table.by_name().values()
    if not columns:
        return np.zeros(len(table), bool)
    chances = np.sort(np.column_stack([_log_chance(pd.factorize(column)[0]) for column in columns]), axis=1)
    chance = chances[:, :COLUMNS_IN_FULL].sum(1) + WEIGHT_OF_THE_REST * chances[:, COLUMNS_IN_FULL:].sum(1)
    return chance + np.log(len(table) ** 2 / 2) < np.log(CHANCE_MATCHES)


def duplicate_rows(table: Measurements) -> Ints:
    """A number for each row, which its copies share."""
    return np.where(telling(table), pd.factorize(row_keys(table))[0], len(table) + np.arange(len(table)))


def _log_chance(codes: Ints) -> Floats:
    """That another row has this row's value, leaving out the row and its supposed copy. A gap (-1) says nothing."""
    counts, rows = np.bincount(codes + 1), max(int((codes >= 0).sum()), 1)
    unseen_value = min(((counts[1:] * (counts[1:] - 1)).sum() + 2) / rows**2, 1 / rows)
    return np.where(codes < 0, 0, np.log(np.maximum((counts[codes + 1] - 2) / rows, unseen_value))).astype(np.float32)
