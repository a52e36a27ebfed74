"""Classifiers that take each class to be a Gaussian cloud: naive Bayes and quadratic discriminant analysis."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import special

from amsler.arrays import Floats, Ints
from amsler.models.interface import Task
from amsler.models.tabular.heads import temperature
from amsler.models.tabular.span import Span

SHRINKAGE = 0.05  # toward a sphere, without which a class with few rows has no covariance to invert
MOST_DIRECTIONS = 50  # of a table with more columns than rows


@dataclass(frozen=True)
class Gaussians:
    kind: ClassVar[str] = "gaussians"
    whitening: Floats  # (classes, columns, directions); or (classes, columns) for independent columns
    centres: Floats  # (classes, directions), after whitening
    offsets: Floats

    def __call__(self, matrix: Floats) -> Floats:
        return special.softmax(self._scores(matrix), axis=1)

    def tempered(self, matrix: Floats) -> Self:
        heat = temperature(self._scores(matrix[:: len(matrix) // 50 + 1]))
        return replace(
            self, whitening=self.whitening / heat**0.5, centres=self.centres / heat**0.5, offsets=self.offsets / heat
        )

    def _scores(self, matrix: Floats) -> Floats:
        whitened = (matrix @ one if one.ndim == 2 else matrix * one for one in self.whitening)
        distances = [((one - centre) ** 2).sum(1) for one, centre in zip(whitened, self.centres, strict=True)]
        return self.offsets - np.column_stack(distances) / 2


def fit_naive_bayes(matrix: Floats, labels: Ints, task: Task) -> Gaussians:
    from sklearn.naive_bayes import GaussianNB

    # With the default smoothing, a column that is constant in one class would outvote all others.
    fitted = GaussianNB(var_smoothing=1e-3).fit(matrix, labels)
    whitening = np.maximum(fitted.var_, 1e-9, dtype=float) ** -0.5
    offsets = np.log(fitted.class_prior_) + np.log(whitening).sum(1)
    return Gaussians(whitening, fitted.theta_ * whitening, offsets).tempered(matrix)


def fit_quadratic(matrix: Floats, labels: Ints, task: Task) -> Gaussians:
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

    span = Span.of(matrix)
    coordinates = span.coordinates[:, : None if span.mixing is None else MOST_DIRECTIONS].astype(float)
    fitted = QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=SHRINKAGE).fit(coordinates, labels)
    whitening = np.array(fitted.rotations_) / np.sqrt(fitted.scalings_)[:, None]
    offsets = np.log(fitted.priors_) - np.log(fitted.scalings_).sum(1) / 2
    centres = np.einsum("kc,kcd->kd", fitted.means_, whitening)
    return Gaussians(np.stack([span.lift(one) for one in whitening]), centres, offsets).tempered(matrix)
