"""Whether a new sample is like those that a model was developed on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from amsler.arrays import Floats, Mask
from amsler.data.splits import Splitter
from amsler.models.interface import Weights, nest, unnest
from amsler.models.tabular.span import Span

FOLDS = 5
DIRECTIONS = 40
LEVELS = 32  # of a scan's outline, from top to bottom
CLEARLY_UPRIGHT = 2  # in log odds
RARE = 0.01  # of familiar samples, beyond each limit


@dataclass(frozen=True)
class LowRankGaussian:
    """A Gaussian with a few main directions, and the same spread in all others."""

    mean: Floats
    directions: Floats
    variances: Floats  # along each direction, and last in the others

    @classmethod
    def fit(cls, rows: Floats) -> Self:
        mean = rows.mean(0)
        span = Span.of(rows - mean)
        values, vectors = np.linalg.eigh(span.coordinates.T.astype(float) @ span.coordinates / len(rows))
        kept = min(DIRECTIONS, len(rows) // 5 + 1, len(values))
        values, directions = values[::-1].clip(0), span.lift(vectors[:, ::-1][:, :kept])
        rest = values[kept:].sum() / max(min(rows.shape[1], len(rows)) - kept, 1)
        floor = 0.01 * values.mean() + 1e-5
        return cls(mean, directions.astype(np.float32), np.append(values[:kept], rest) + floor)

    def __call__(self, rows: Floats) -> Floats:
        """The logarithm of each row's Mahalanobis distance."""
        centred = rows - self.mean
        along = np.square(centred @ self.directions, dtype=float)
        across = (np.square(centred, dtype=float).sum(1) - along.sum(1)).clip(0)
        return np.log1p(np.column_stack([along, across]) @ (1 / self.variances))

    def shares(self, row: Floats) -> Floats:
        """How much each coordinate adds to one row's squared distance."""
        centred = row - self.mean
        along = centred @ self.directions
        across = centred - self.directions @ along
        return centred * (self.directions @ (along / self.variances[:-1]) + across / self.variances[-1])


@dataclass(frozen=True)
class OODDetector:
    """Several views of a sample, each with the cloud of familiar samples and how far from it one may lie."""

    clouds: list[LowRankGaussian]
    limits: Floats
    upright: Floats | None = None  # of scans: weights that tell an outline from the same upside down

    @classmethod
    def fit(cls, views: Sequence[Floats], splitter: Splitter, learned: Mask) -> Self:
        """Limits come from each row's distance to a cloud fitted without its patient.

        The rows that a network has `learned` lie too close in the last view, its features, and have no say there.
        """
        fold = np.random.default_rng(splitter.seed).permutation(splitter.groups.max() + 1)[splitter.groups] % FOLDS
        distances = np.empty((len(views), len(fold)))
        for held in (fold == number for number in np.unique(fold)):
            distances[:, held] = [LowRankGaussian.fit(view[~held])(view[held]) for view in views]
        limits = [*map(_limit, distances[:-1]), _limit(distances[-1, ~learned])]
        return cls([LowRankGaussian.fit(view) for view in views], np.array(limits))

    def with_upright(self, outlines: Floats) -> Self:
        """Unless the pictures have no up and down, as en-face slabs have not."""
        from sklearn.linear_model import LogisticRegression

        leaning = _lopsidedness(outlines)
        both = np.vstack([leaning, -leaning]), np.repeat([1, 0], len(leaning))
        upright = LogisticRegression(C=30, fit_intercept=False, max_iter=500).fit(*both).coef_[0]
        clear = (leaning @ upright > CLEARLY_UPRIGHT).mean() > 0.9
        return replace(self, upright=upright) if clear else self

    def beyond(self, views: Sequence[Floats]) -> list[Mask]:
        """The samples past each view's limit, and then those that are upside down."""
        beyond = [cloud(view) > limit for cloud, view, limit in zip(self.clouds, views, self.limits, strict=True)]
        beyond += [] if self.upright is None else [_lopsidedness(views[0]) @ self.upright <= 0]
        return beyond

    def state(self) -> Weights:
        weights = {"limits": self.limits} | ({} if self.upright is None else {"upright": self.upright})
        for index, cloud in enumerate(self.clouds):
            weights |= nest(f"cloud{index}", vars(cloud))
        return weights

    @classmethod
    def restore(cls, weights: Weights) -> Self:
        clouds = [LowRankGaussian(**unnest(f"cloud{index}", weights)) for index in range(len(weights["limits"]))]
        return cls(clouds, weights["limits"], weights.get("upright"))


def _limit(distances: Floats) -> float:
    """A few dozen rows do not show how far the rarest lie, so their spread has a say too."""
    middle, high, rare = np.quantile(distances, [0.5, 0.84, 1 - RARE])
    return max(rare, middle + 3 * (high - middle) * (1 + 15 / len(distances))) + 1e-6


def _lopsidedness(outlines: Floats) -> Floats:
    levels = outlines.reshape(len(outlines), -1, LEVELS)
    return (levels - levels[..., ::-1]).reshape(len(outlines), -1)
