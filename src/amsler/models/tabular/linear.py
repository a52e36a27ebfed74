"""Classifiers whose scores are weighted sums of the columns."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import special

from amsler.arrays import Floats, Ints
from amsler.models.interface import Task
from amsler.models.tabular.heads import Learner, temperature
from amsler.stats.span import Span

MAX_SPANNED_ROWS = 500  # the time to find the span grows with their square, and the solver's does not


@dataclass(frozen=True)
class Linear:
    kind: ClassVar[str] = "linear"
    coefficients: Floats  # (features, classes)
    intercepts: Floats  # (classes,)

    def __call__(self, matrix: Floats) -> Floats:
        return special.softmax(np.einsum("rf,fc->rc", matrix, self.coefficients) + self.intercepts, axis=1)


def fit_linear(estimator: Any, matrix: Floats, labels: Ints, tempered: bool = False, spanned: bool = True) -> Linear:
    """Fit a linear scikit-learn classifier and keep its coefficients.

    `tempered` divides the scores by their `temperature`. `spanned` fits a wide matrix in the `Span` of its rows.
    """
    from sklearn.exceptions import ConvergenceWarning

    span = Span.of(matrix) if spanned else Span.identity(matrix)
    # A fit that stops short is still a candidate like any other: the validation rows judge it.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.fit(span.coordinates, labels)
    # (directions + 1, classes), with the intercepts in the last row
    parameters = np.column_stack([np.atleast_2d(estimator.coef_), estimator.intercept_]).T.astype(float)
    if parameters.shape[1] == 1:  # of two classes, scikit-learn scores only the second
        parameters = np.hstack([0 * parameters, parameters])
    if tempered:
        parameters /= temperature(span.coordinates @ parameters[:-1] + parameters[-1])
    return Linear(coefficients=span.lift(parameters[:-1]).astype(float), intercepts=parameters[-1])


def fit_logistic(matrix: Floats, labels: Ints, task: Task, c: float) -> Linear:
    from sklearn.linear_model import LogisticRegression

    return fit_linear(LogisticRegression(C=c, max_iter=200), matrix, labels, spanned=len(matrix) <= MAX_SPANNED_ROWS)


def logistic_regressions(*strengths: float) -> list[Learner]:
    """One learner for each value of scikit-learn's C. A smaller C regularises more."""
    return [Learner(f"logistic regression (C = {c:g})", partial(fit_logistic, c=c)) for c in strengths]


LOGISTIC_REGRESSIONS = logistic_regressions(0.01, 0.03, 0.1, 0.3, 1, 10)
