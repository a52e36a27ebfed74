"""Turns measurements into a matrix of numbers, by what the training rows alone show."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from amsler.arrays import Array, Floats, Ints
from amsler.data.measurements import Measurements

MAX_LEVELS = 50
MAX_Z = 6  # standard deviations, so that one mistyped value cannot outvote every other column
CELLS_AT_ONCE = 2_000_000
_NO_LEVEL = " "  # no cell is this, so a column without any value still has its place in the matrix


@dataclass(frozen=True)
class Encoder:
    """Numbers become z-scores, with mean imputation. Categories are one-hot encoded.

    Unlike scikit-learn's transformers it is stored as plain arrays, and prediction need not import that library.
    """

    mean: Floats
    scale: Floats  # one over the standard deviation, or 0 for a column that did not vary
    levels: list[list[str]]
    max_z: float | None = MAX_Z

    @classmethod
    def fit(cls, table: Measurements) -> Self:
        blocks = _blocks(table.numbers)
        known = np.maximum(sum((~np.isnan(block)).sum(0) for block in blocks), 1)
        mean = sum(np.nansum(block, 0, float) for block in blocks) / known
        if table.one_unit:
            return cls(mean, np.ones_like(mean), [], None)
        deviation = np.sqrt(sum(np.nansum((block - mean) ** 2, 0) for block in blocks) / known)
        scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 1e-9 * abs(mean))
        return cls(mean, scale, [_commonest_levels(column) for column in table.categories.T])

    def __call__(self, table: Measurements) -> Floats:
        numeric = len(self.mean)
        matrix = np.zeros((len(table), sum(self._widths)), np.float32)
        for block, target in zip(_blocks(table.numbers), _blocks(matrix[:, :numeric]), strict=True):
            z_scores = self.z_scores(block)
            if self.max_z:
                z_scores = z_scores.clip(-self.max_z, self.max_z)
            target[:] = np.nan_to_num(z_scores)
        position = numeric
        for column, levels in zip(table.categories.T, self.levels, strict=True):
            for level in levels:
                matrix[:, position] = column == level
                position += 1
        return matrix

    def z_scores(self, numbers: Floats) -> Floats:
        """Not clipped, and NaN where a value is missing."""
        return (numbers - self.mean) * self.scale

    @property
    def deviation(self) -> Floats:
        return np.divide(1, self.scale, out=np.zeros_like(self.scale), where=self.scale > 0)

    @property
    def owners(self) -> Ints:
        """For each column of the matrix, the predictor that it comes from."""
        return np.repeat(np.arange(len(self._widths)), self._widths)

    @property
    def _widths(self) -> list[int]:
        return [1] * len(self.mean) + [len(levels) for levels in self.levels]

    def in_words(self) -> str:
        numbers = f"standardised and cut off at ±{self.max_z:g} SD" if self.max_z else "centred"
        categories = ", and categories became indicators" if self.levels else ""
        return f"By the fitted rows alone, numbers were {numbers}{categories}."


def _commonest_levels(cells: Array) -> list[str]:
    commonest = Counter(filter(None, cells)).most_common(MAX_LEVELS)
    return sorted(level for level, _ in commonest) or [_NO_LEVEL]


def _blocks(matrix: Floats) -> list[Floats]:
    """Views of a few rows each, since a cohort's features may fit in memory only once or twice."""
    return np.array_split(matrix, matrix.size // CELLS_AT_ONCE + 1)
