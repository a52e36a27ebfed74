"""The patient-level bootstrap.

A resample is a weight for each patient: how many times they were drawn. Rows are sorted and
tallied by patient once, so that a statistic costs one sparse product for many resamples at a time.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from amsler.arrays import Array, Floats, Ints, Mask

RESAMPLES = 1000
WEIGHTS_PER_BATCH = 1_000_000  # a batch this size stays in the processor's cache
MIN_RESAMPLES_PER_BATCH = 16
FEW_CELLS = 1000  # below this, a product is faster column by column, which reads the weights in order

# Maps whole-number weights (patients, resamples) to values (..., resamples).
Statistic = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Scored:
    """One model's predictions for some rows, with each row's true class and patient."""

    truth: Ints
    predicted: Ints
    probabilities: Floats  # (rows, classes)
    patient: Ints  # numbered from 0 without gaps

    @property
    def classes(self) -> int:
        return self.probabilities.shape[1]

    @cached_property
    def patients(self) -> int:
        return int(self.patient.max()) + 1

    @property
    def correct(self) -> Mask:
        return self.predicted == self.truth

    def __getitem__(self, rows: Mask | Ints) -> "Scored":
        """These rows, with their patients numbered afresh."""
        _, patient = np.unique(self.patient[rows], return_inverse=True)
        return Scored(self.truth[rows], self.predicted[rows], self.probabilities[rows], patient)

    def patients_among(self, rows: Mask) -> int:
        """How many patients have at least one of these rows."""
        return int(np.count_nonzero(np.bincount(self.patient[rows])))

    def tally(self, cell: Array, cells: int, amount: Array | float = 1.0) -> Statistic:
        """The sum of the rows' `amount` in each `cell`, as (cells, resamples).

        `cell` and `amount` are (rows,), or (several, rows) if a row adds to several cells.
        """
        cell, amounts, patient = np.broadcast_arrays(cell, np.asarray(amount, float), self.patient)
        nonzero = amounts != 0
        table = sparse.csr_array((amounts[nonzero], (cell[nonzero], patient[nonzero])), shape=(cells, self.patients))
        if cells < FEW_CELLS:
            table = table.tocsc()
        # The data themselves are measured in float64, and the resamples in float32 for speed.
        tables = {np.float64: table, np.float32: table.astype(np.float32)}
        return lambda weights: tables[weights.dtype.type] @ weights

    def tally_by_outcome(self, level: Ints, levels: int, outcome: Mask) -> Statistic:
        """How many rows each level has without the outcome and with it, as (2, levels, resamples)."""
        tally = self.tally(2 * level + outcome, 2 * levels)
        return lambda weights: tally(weights).reshape(levels, 2, -1).swapaxes(0, 1)

    def tally_at_or_above(self, level: Ints, levels: int, outcome: Mask) -> Statistic:
        """Like `tally_by_outcome`, but each level also counts the rows of all higher levels."""
        tally = self.tally_by_outcome(level, levels, outcome)
        return lambda weights: tally(weights)[:, ::-1].cumsum(axis=1)[:, ::-1]


def resample(
    statistics: Sequence[Statistic], patients: int, seed: int, jobs: int = 1, resamples: int = RESAMPLES
) -> list[Floats]:
    """Each statistic's draws, as (..., 1 + resamples): first on the data themselves, then on each resample.

    Every statistic sees the same resamples, and they do not depend on `jobs`.
    """
    batch_size = max(MIN_RESAMPLES_PER_BATCH, WEIGHTS_PER_BATCH // patients)

    def measure(weights: Floats) -> list[Floats]:
        with np.errstate(divide="ignore", invalid="ignore"):  # a resample may lack a class
            return [statistic(weights) for statistic in statistics]

    def measure_batch(start: int) -> list[Floats]:
        random = np.random.default_rng([seed, start])
        return measure(_draw_weights(patients, min(batch_size, resamples - start), random))

    observed = measure(np.ones((patients, 1)))
    with ThreadPoolExecutor(jobs) as pool:
        batches = list(pool.map(measure_batch, range(0, resamples, batch_size)))
    return [np.concatenate(values, axis=-1) for values in zip(observed, *batches, strict=True)]


def _draw_weights(patients: int, resamples: int, random: np.random.Generator) -> Floats:
    """How many times each patient is drawn, as (patients, resamples)."""
    weights = np.empty((resamples, patients), np.uint8)
    for row in weights:
        drawn = random.integers(patients, size=patients)
        row[:] = np.bincount(drawn, minlength=patients)
    return weights.T.astype(np.float32, order="C")
