"""An SVM with a Gaussian kernel, for two classes. The stored model holds its support vectors: training rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from amsler.arrays import Floats, Ints, batches
from amsler.models.tabular.heads import class_probabilities

ROWS_PER_BATCH = 500
LOG_ODDS_AT_MARGIN = 2  # a first guess, which calibration corrects


@dataclass(frozen=True)
class Kernel:
    kind: ClassVar[str] = "kernel"
    vectors: Floats  # (support vectors, columns)
    pulls: Floats  # (support vectors,): the dual coefficients
    gamma: Floats  # (1,)
    intercept: Floats  # (1,)

    def __call__(self, matrix: Floats) -> Floats:
        decisions = []
        for batch in batches(matrix.astype(float), ROWS_PER_BATCH):
            kernel = np.exp(self.gamma * negative_squared_distances(batch, self.vectors))
            decisions.append(kernel @ self.pulls + self.intercept)
        return class_probabilities(special.expit(LOG_ODDS_AT_MARGIN * np.concatenate(decisions)))


def negative_squared_distances(rows: Floats, others: Floats) -> Floats:
    """As (rows, others). scikit-learn has this too, but is too slow to import for a prediction."""
    return 2 * rows @ others.T - (others**2).sum(1) - (rows**2).sum(1)[:, None]


def fit_svm(matrix: Floats, labels: Ints, seed: int, weights: Floats | None, c: float, narrowness: float) -> Kernel:
    """`narrowness` is the kernel's gamma times the number of columns. The fit draws nothing, so `seed` is unused."""
    from sklearn.svm import SVC

    gamma = narrowness / matrix.shape[1]
    fitted = SVC(C=c, gamma=gamma).fit(matrix, labels, sample_weight=weights)
    return Kernel(fitted.support_vectors_, fitted.dual_coef_[0], np.array([gamma]), fitted.intercept_)
