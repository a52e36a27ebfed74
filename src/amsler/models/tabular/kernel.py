"""An SVM with a Gaussian kernel, for two classes. The stored model holds its support vectors: training rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from amsler.arrays import Floats, Ints, batches
from amsler.models.tabular.heads import by_class

ROWS_AT_ONCE = 500
SLOPE = 2  # log odds at the margin, until calibration says better


@dataclass(frozen=True)
class Kernel:
    kind: ClassVar[str] = "kernel"
    vectors: Floats
    pulls: Floats
    gamma: Floats
    intercept: Floats

    def __call__(self, matrix: Floats) -> Floats:
        lengths, scores = (self.vectors**2).sum(1), []
        for part in batches(matrix.astype(float), ROWS_AT_ONCE):
            closeness = 2 * part @ self.vectors.T - lengths - (part**2).sum(1)[:, None]
            scores.append(np.exp(self.gamma * closeness) @ self.pulls + self.intercept)
        return by_class(special.expit(SLOPE * np.concatenate(scores)))


def fit_svm(matrix: Floats, labels: Ints, seed: int, weights: Floats | None, c: float, narrowness: float) -> Kernel:
    from sklearn.svm import SVC

    gamma = narrowness / matrix.shape[1]
    fitted = SVC(C=c, gamma=gamma).fit(matrix, labels, weights)
    return Kernel(fitted.support_vectors_, fitted.dual_coef_[0], np.array([gamma]), fitted.intercept_)
