"""Coordinates in the span of the training rows.

With more columns than rows, they keep every distance and product between rows in far fewer numbers.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from amsler.arrays import Floats


@dataclass(frozen=True)
class Span:
    coordinates: Floats  # of the training rows, with the widest direction first
    matrix: Floats
    mixing: Floats | None  # (rows, directions): each direction as a sum of rows. None where nothing is gained.

    @classmethod
    def of(cls, matrix: Floats) -> Self:
        if matrix.shape[1] <= len(matrix):
            return cls(matrix, matrix, None)
        values, vectors = np.linalg.eigh((matrix @ matrix.T).astype(float))
        kept = np.flatnonzero(values > 1e-6 * values[-1])[::-1]
        if not len(kept):  # no column varies
            return cls(matrix, matrix, None)
        lengths = np.sqrt(values[kept])
        return cls(vectors[:, kept] * lengths, matrix, vectors[:, kept] / lengths)

    def lift(self, coefficients: Floats) -> Floats:
        """Coefficients of the first directions, as coefficients of the matrix's own columns."""
        if self.mixing is None:
            return coefficients
        return self.matrix.T @ (self.mixing[:, : len(coefficients)] @ coefficients).astype(self.matrix.dtype)
