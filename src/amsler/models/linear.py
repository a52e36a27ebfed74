"""Logistic regression with an L2 penalty."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from scipy import special

from amsler.arrays import Floats, Ints
from amsler.models.heads import Learner
from amsler.models.protocol import Task


@dataclass(frozen=True)
class Linear:
    kind: ClassVar[str] = "linear"
    coefficients: Floats  # (features, classes)
    intercepts: Floats

    def __call__(self, matrix: Floats) -> Floats:
        return special.softmax(np.einsum("rf,fc->rc", matrix, self.coefficients) + self.intercepts, axis=1)


def fit_linear(matrix: Floats, labels: Ints, task: Task, c: float) -> Linear:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    # A fit that stops short is still a candidate like any other: the validation rows judge it.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = LogisticRegression(C=c, max_iter=200).fit(matrix, labels)
    parameters = np.vstack([fitted.coef_.T, fitted.intercept_]).astype(float)
    if task.classes == 2:
        parameters = np.hstack([0 * parameters, parameters])
    return Linear(parameters[:-1], parameters[-1])


def logistic_regressions(*strengths: float) -> list[Learner]:
    return [Learner(f"logistic regression (C = {c:g})", partial(fit_linear, c=c)) for c in strengths]


LOGISTIC_REGRESSIONS = logistic_regressions(0.01, 0.03, 0.1, 0.3, 1, 10)
