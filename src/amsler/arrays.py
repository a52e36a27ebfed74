"""Names for array types, and batches of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def batches(rows: Array, most: int) -> list[Array]:
    """As few as can be, of nearly equal size, so that no row is left alone in the last."""
    return np.array_split(rows, max(-(-len(rows) // most), 1))
