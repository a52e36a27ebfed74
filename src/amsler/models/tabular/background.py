"""Synthetic rows that resemble the training rows."""

import numpy as np

from amsler.arrays import Floats

BACKGROUND_ROWS = 32


def gaussian_rows(matrix: Floats, rows: int, random: np.random.Generator) -> Floats:
    """Draw (rows, columns) from the Gaussian with the matrix's mean and covariance.

    Each is a random sum of the centred rows, which works even where the covariance has no inverse.
    """
    mean = matrix.mean(0)
    freedom = max(len(matrix) - 1, 1)
    weights = random.standard_normal((rows, len(matrix)), np.float32) / freedom**0.5
    return mean + weights @ (matrix - mean)


def background_of(matrix: Floats, seed: int) -> Floats:
    """The rows that explanations compare a row with, as (BACKGROUND_ROWS, columns).

    They hold each column's quantiles, in orders that keep the columns' correlations.
    No patient's row is among them, so they can be stored with a model.
    """
    correlated = gaussian_rows(matrix, BACKGROUND_ROWS, np.random.default_rng(seed))
    ranks = correlated.argsort(0).argsort(0)
    levels = (np.arange(BACKGROUND_ROWS) + 0.5) / BACKGROUND_ROWS
    quantiles = np.quantile(matrix, levels, axis=0, method="nearest")
    return np.take_along_axis(quantiles, ranks, axis=0)
