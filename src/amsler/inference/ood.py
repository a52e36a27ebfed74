"""Out-of-distribution detection: whether a new case is like those that a model was developed on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from amsler.arrays import Floats, Ints, Mask
from amsler.data.splits import random_patient_folds
from amsler.models.interface import PROFILE_LEVELS, OODFlags, Weights, nest, unnest
from amsler.stats.span import Span

FOLDS = 5
MAX_COMPONENTS = 40
ROWS_PER_COMPONENT = 5
FALSE_ALARM_RATE = 0.01  # of familiar cases, for each embedding
CLEARLY_UPRIGHT = 2  # in log odds
MIN_UPRIGHT_SHARE = 0.9


@dataclass(frozen=True)
class LowRankGaussian:
    """A Gaussian with a few principal components, and the same variance in all other directions."""

    mean: Floats
    directions: Floats  # (dimensions, components)
    variances: Floats  # along each component, and last in the other directions

    @classmethod
    def fit(cls, rows: Floats) -> Self:
        mean = rows.mean(0)
        span = Span.of(rows - mean)
        values, vectors = np.linalg.eigh(span.coordinates.T.astype(float) @ span.coordinates / len(rows))
        values = values[::-1].clip(0)
        kept = min(MAX_COMPONENTS, len(rows) // ROWS_PER_COMPONENT + 1, len(values))
        directions = span.lift(vectors[:, ::-1][:, :kept])
        residual = values[kept:].sum() / max(min(rows.shape) - kept, 1)
        floor = 0.01 * values.mean() + 1e-5  # so that a direction that did not vary is not infinitely strict
        return cls(mean, directions.astype(np.float32), np.append(values[:kept], residual) + floor)

    def log_distance(self, rows: Floats) -> Floats:
        """The logarithm of one plus each row's squared Mahalanobis distance."""
        centred = rows - self.mean
        along = np.square(centred @ self.directions, dtype=float)
        across = (np.square(centred, dtype=float).sum(1) - along.sum(1)).clip(0)
        return np.log1p(np.column_stack([along, across]) @ (1 / self.variances))

    def shares(self, row: Floats) -> Floats:
        """How much each dimension adds to one row's squared distance."""
        centred = row - self.mean
        along = centred @ self.directions
        across = centred - along @ self.directions.T
        return centred * ((along / self.variances[:-1]) @ self.directions.T + across / self.variances[-1])


@dataclass(frozen=True)
class OODDetector:
    """For each of a model's embeddings, a Gaussian of the development cases and how far from it a case may lie."""

    gaussians: list[LowRankGaussian]
    limits: Floats
    upright: Floats | None = None  # of scans: weights that tell a depth profile from the same upside down

    @classmethod
    def fit(cls, embeddings: Sequence[Floats], patient: Ints, learned: Mask, seed: int) -> Self:
        """The limits come from each row's distance to a Gaussian that was fitted without its patient.

        Rows that a network has `learned` lie too close in its features, the last embedding, and set no limit there.
        """
        distances = np.empty((len(embeddings), len(patient)))
        for held in random_patient_folds(patient, FOLDS, seed):
            distances[:, held] = [LowRankGaussian.fit(rows[~held]).log_distance(rows[held]) for rows in embeddings]
        limits = [*map(_limit, distances[:-1]), _limit(distances[-1, ~learned])]
        return cls([LowRankGaussian.fit(rows) for rows in embeddings], np.array(limits))

    def with_upright(self, profiles: Floats) -> Self:
        """Also flag scans that are upside down, unless these have no up and down, as en-face slabs have not."""
        from sklearn.linear_model import LogisticRegression

        asymmetry = _asymmetry(profiles)
        both_ways = np.vstack([asymmetry, -asymmetry])
        is_upright = np.repeat([1, 0], len(asymmetry))
        weights = LogisticRegression(C=30, fit_intercept=False, max_iter=500).fit(both_ways, is_upright).coef_[0]
        if (asymmetry @ weights > CLEARLY_UPRIGHT).mean() > MIN_UPRIGHT_SHARE:
            return replace(self, upright=weights)
        return self

    def flag(self, embeddings: Sequence[Floats]) -> OODFlags:
        beyond = [
            gaussian.log_distance(rows) > limit
            for gaussian, rows, limit in zip(self.gaussians, embeddings, self.limits, strict=True)
        ]
        if self.upright is not None:
            beyond.append(_asymmetry(embeddings[0]) @ self.upright <= 0)
        return OODFlags(beyond, self.gaussians[0].shares)

    def state(self) -> Weights:
        weights = {"limits": self.limits}
        if self.upright is not None:
            weights["upright"] = self.upright
        for index, gaussian in enumerate(self.gaussians):
            weights |= nest(f"cloud{index}", vars(gaussian))
        return weights

    @classmethod
    def restore(cls, weights: Weights) -> Self:
        gaussians = [LowRankGaussian(**unnest(f"cloud{index}", weights)) for index in range(len(weights["limits"]))]
        return cls(gaussians, weights["limits"], weights.get("upright"))


def _limit(distances: Floats) -> float:
    """A few dozen rows do not show how far the rarest lie, so the limit is at least three of their spreads out."""
    median, one_sigma, rare = np.quantile(distances, [0.5, 0.84, 1 - FALSE_ALARM_RATE])
    small_sample_margin = 1 + 15 / len(distances)
    return max(rare, median + 3 * (one_sigma - median) * small_sample_margin) + 1e-6


def _asymmetry(profiles: Floats) -> Floats:
    """Each depth profile less the same upside down."""
    levels = profiles.reshape(len(profiles), -1, PROFILE_LEVELS)
    return (levels - levels[..., ::-1]).reshape(len(profiles), -1)
