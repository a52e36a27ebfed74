"""Aliases for array types, and splitting rows into batches."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def batches(rows: Array, max_size: int) -> list[Array]:
    """Split the rows into the fewest batches of at most `max_size` rows. No rows give one empty batch.

    The batches are of nearly equal size, so that the last is not left with a single row.
    """
    n_batches = max(math.ceil(len(rows) / max_size), 1)
    return np.array_split(rows, n_batches)
