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
WEIGHTS_AT_ONCE = 1_000_000  # a batch this size stays in the processor's cache

Statistic = Callable[[Floats], Floats]  # weights (patients, resamples) to values (..., resamples)


@dataclass(frozen=True)
class Scored:
    """One model's answers on some rows."""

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

    def __getitem__(self, rows: Mask | Ints) -> "Scored":
        patient = np.unique(self.patient[rows], return_inverse=True)[1]
        return Scored(self.truth[rows], self.predicted[rows], self.probabilities[rows], patient)

    def patients_among(self, rows: Mask) -> int:
        return int(np.count_nonzero(np.bincount(self.patient[rows])))

    def tally(self, cell: Array, cells: int, amount: Array | float = 1.0) -> Statistic:
        """Sums each row's `amount` into its `cell`. Either may be (several, rows)."""
        cell, amounts, patient = np.broadcast_arrays(cell, np.asarray(amount, float), self.patient)
        used = amounts != 0
        table = sparse.csr_array((amounts[used], (cell[used], patient[used])), (cells, self.patients))
        table = table.tocsc() if cells < 1000 else table  # few cells: read the weights in order
        tables = {np.float64: table, np.float32: table.astype(np.float32)}
        return lambda weights: tables[weights.dtype.type] @ weights


def resample(
    statistics: Sequence[Statistic], patients: int, seed: int, jobs: int = 1, resamples: int = RESAMPLES
) -> list[Floats]:
    """Each statistic as (..., 1 + resamples): first on the data itself, then on each resample."""
    batch = max(16, WEIGHTS_AT_ONCE // patients)

    def measure(weights: Floats) -> list[Floats]:
        with np.errstate(divide="ignore", invalid="ignore"):
            return [statistic(weights) for statistic in statistics]

    def measure_batch(start: int) -> list[Floats]:
        random = np.random.default_rng([seed, start])
        weights = np.empty((min(batch, resamples - start), patients), np.uint8)
        for row in weights:
            row[:] = np.bincount(random.integers(patients, size=patients), minlength=patients)
        return measure(weights.T.astype(np.float32, order="C"))

    with ThreadPoolExecutor(jobs) as pool:
        batches = [measure(np.ones((patients, 1))), *pool.map(measure_batch, range(0, resamples, batch))]
    return [np.concatenate(values, axis=-1) for values in zip(*batches, strict=True)]
