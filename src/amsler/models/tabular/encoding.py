"""Measurements to a matrix of numbers, by what the fitted rows alone show."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from amsler.arrays import Floats, Ints
from amsler.data.measurements import Measurements

MOST_LEVELS = 50
WIDEST_SCORE = 6  # standard deviations, so that one mistyped value cannot outvote every other column
CELLS_AT_ONCE = 2_000_000
_NO_LEVEL = " "  # no cell is this, so a column without any value still has its place in the matrix


@dataclass(frozen=True)
class Encoder:
    """Numbers become z-scores and categories indicators. A missing number is the mean."""

    mean: Floats
    scale: Floats  # 0 for a column that did not vary
    levels: list[list[str]]
    widest: float | None = WIDEST_SCORE

    @classmethod
    def fit(cls, table: Measurements) -> Self:
        blocks = _blocks(table.numbers)
        known = np.maximum(sum((~np.isnan(block)).sum(0) for block in blocks), 1)
        mean = sum(np.nansum(block, 0, float) for block in blocks) / known
        if table.one_unit:
            return cls(mean, np.ones_like(mean), [], None)
        deviation = np.sqrt(sum(np.nansum((block - mean) ** 2, 0) for block in blocks) / known)
        scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 1e-9 * abs(mean))
        commonest = [Counter(filter(None, column)).most_common(MOST_LEVELS) for column in table.categories.T]
        return cls(mean, scale, [sorted(level for level, _ in column) or [_NO_LEVEL] for column in commonest])

    def in_words(self) -> str:
        numbers = f"standardised and cut off at ±{self.widest:g} SD" if self.widest else "centred"
        categories = ", and categories became indicators" * bool(self.levels)
        return f"By the fitted rows alone, numbers were {numbers}{categories}."

    @property
    def owners(self) -> Ints:
        """For each column of the matrix, the feature that it comes from."""
        return np.repeat(np.arange(len(self.mean) + len(self.levels)), self._widths)

    @property
    def _widths(self) -> list[int]:
        return [1] * len(self.mean) + list(map(len, self.levels))

    def __call__(self, table: Measurements) -> Floats:
        numeric = len(self.mean)
        matrix = np.zeros((len(table), sum(self._widths)), np.float32)
        for block, target in zip(_blocks(table.numbers), _blocks(matrix[:, :numeric]), strict=True):
            scores = (block - self.mean) * self.scale
            target[:] = np.nan_to_num(scores.clip(-self.widest, self.widest) if self.widest else scores)
        columns = zip(table.categories.T, self.levels, strict=True)
        for index, indicator in enumerate(column == level for column, levels in columns for level in levels):
            matrix[:, numeric + index] = indicator
        return matrix


def _blocks(matrix: Floats) -> list[Floats]:
    """Views of a few rows each, since a cohort's features may fit in memory only once or twice."""
    return np.array_split(matrix, matrix.size // CELLS_AT_ONCE + 1)
