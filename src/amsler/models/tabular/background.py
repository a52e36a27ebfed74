"""Made-up rows that resemble the training rows."""

import numpy as np

from amsler.arrays import Floats

BACKGROUND_ROWS = 32


def gaussian_rows(matrix: Floats, rows: int, random: np.random.Generator) -> Floats:
    """With the matrix's mean and covariance, even where that has no inverse."""
    mean = matrix.mean(0)
    mixing = random.standard_normal((rows, len(matrix)), np.float32) / max(len(matrix) - 1, 1) ** 0.5
    return mean + mixing @ (matrix - mean)


def background_of(matrix: Floats, seed: int) -> Floats:
    """What explanations compare a row with: each column's quantiles, in orders that keep the columns' correlations.

    No patient's row is among them, so they can be stored with a model.
    """
    ranks = gaussian_rows(matrix, BACKGROUND_ROWS, np.random.default_rng(seed)).argsort(0).argsort(0)
    quantiles = np.quantile(matrix, (np.arange(BACKGROUND_ROWS) + 0.5) / BACKGROUND_ROWS, axis=0, method="nearest")
    return np.take_along_axis(quantiles, ranks, 0)
