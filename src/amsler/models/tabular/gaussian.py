"""Classifiers that model each class as a Gaussian: naive Bayes and quadratic discriminant analysis."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import special

from amsler.arrays import Floats, Ints
from amsler.models.interface import Task
from amsler.models.tabular.heads import temperature
from amsler.stats.span import Span

SHRINKAGE = 0.05  # toward a sphere, without which a class with few rows has no covariance to invert
MAX_DIRECTIONS = 50  # of a table with more columns than rows
TEMPERATURE_ROWS = 50  # at most this many, evenly spaced, are used to find the temperature
MIN_VARIANCE = 1e-9


@dataclass(frozen=True)
class Gaussians:
    """One Gaussian for each class, given by the linear map that turns it into a standard normal."""

    kind: ClassVar[str] = "gaussians"
    whitening: Floats  # (classes, columns, directions); or (classes, columns) for independent columns
    centres: Floats  # (classes, directions), after whitening
    offsets: Floats  # (classes,): the log prior, less half the log determinant of the covariance

    def __call__(self, matrix: Floats) -> Floats:
        return special.softmax(self._scores(matrix), axis=1)

    def tempered(self, matrix: Floats) -> Self:
        """The same classifier, with its scores divided by their `temperature` on these rows."""
        stride = len(matrix) // TEMPERATURE_ROWS + 1
        divisor = temperature(self._scores(matrix[::stride]))
        return replace(
            self,
            whitening=self.whitening / divisor**0.5,
            centres=self.centres / divisor**0.5,
            offsets=self.offsets / divisor,
        )

    def _scores(self, matrix: Floats) -> Floats:
        """The log posteriors up to a constant, as (rows, classes)."""
        squared_distances = []
        for whitening, centre in zip(self.whitening, self.centres, strict=True):
            whitened = matrix @ whitening if whitening.ndim == 2 else matrix * whitening
            squared_distances.append(((whitened - centre) ** 2).sum(1))
        return self.offsets - np.column_stack(squared_distances) / 2


def fit_naive_bayes(matrix: Floats, labels: Ints, task: Task) -> Gaussians:
    from sklearn.naive_bayes import GaussianNB

    # With the default smoothing, a column that is constant in one class would outvote all others.
    fitted = GaussianNB(var_smoothing=1e-3).fit(matrix, labels)
    whitening = np.maximum(fitted.var_, MIN_VARIANCE, dtype=float) ** -0.5
    offsets = np.log(fitted.class_prior_) + np.log(whitening).sum(1)
    return Gaussians(whitening, fitted.theta_ * whitening, offsets).tempered(matrix)


def fit_quadratic(matrix: Floats, labels: Ints, task: Task) -> Gaussians:
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

    span = Span.of(matrix)
    coordinates = span.coordinates if span.mixing is None else span.coordinates[:, :MAX_DIRECTIONS]
    fitted = QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=SHRINKAGE).fit(coordinates.astype(float), labels)
    whitening = np.array(fitted.rotations_) / np.sqrt(fitted.scalings_)[:, None]
    offsets = np.log(fitted.priors_) - np.log(fitted.scalings_).sum(1) / 2
    centres = np.einsum("kc,kcd->kd", fitted.means_, whitening)
    column_whitening = np.stack([span.lift(class_whitening) for class_whitening in whitening])
    return Gaussians(column_whitening, centres, offsets).tempered(matrix)
