"""Coordinates in the span of the training rows.

With more columns than rows, they keep every distance and inner product between rows in far fewer numbers.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from amsler.arrays import Floats

MIN_RELATIVE_EIGENVALUE = 1e-6  # smaller ones are rounding error


@dataclass(frozen=True)
class Span:
    coordinates: Floats  # (rows, directions), with the widest direction first
    matrix: Floats  # (rows, columns): the training rows
    mixing: (
        Floats | None
    )  # (rows, directions): each direction as a sum of rows. None if the directions are the columns.

    @classmethod
    def identity(cls, matrix: Floats) -> Self:
        """The matrix's own columns as the directions."""
        return cls(coordinates=matrix, matrix=matrix, mixing=None)

    @classmethod
    def of(cls, matrix: Floats) -> Self:
        """The principal directions of a wide matrix, from its Gram matrix. Any other matrix keeps its columns."""
        rows, columns = matrix.shape
        if columns <= rows:
            return cls.identity(matrix)
        eigenvalues, eigenvectors = np.linalg.eigh((matrix @ matrix.T).astype(float))  # in rising order
        kept = np.flatnonzero(eigenvalues > MIN_RELATIVE_EIGENVALUE * eigenvalues[-1])[::-1]
        if not len(kept):  # no column varies
            return cls.identity(matrix)
        singular_values = np.sqrt(eigenvalues[kept])
        vectors = eigenvectors[:, kept]
        return cls(coordinates=vectors * singular_values, matrix=matrix, mixing=vectors / singular_values)

    def lift(self, coefficients: Floats) -> Floats:
        """Turn coefficients of the first directions, (directions, outputs), into (columns, outputs)."""
        if self.mixing is None:
            return coefficients
        row_weights = self.mixing[:, : len(coefficients)] @ coefficients
        return self.matrix.T @ row_weights.astype(self.matrix.dtype)
