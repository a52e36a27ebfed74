"""Metrics of how a model ranks samples, whatever the threshold."""

import numpy as np

from amsler.arrays import Floats, Ints, Mask
from amsler.stats.resampling import Scored, Statistic

CURVE_POINTS = 200


def auc_and_average_precision(scored: Scored, k: int) -> Statistic:
    """Class `k` against the rest, as (2, resamples)."""
    positive, score = scored.truth == k, -scored.probabilities[:, k]
    # Only the positives' scores matter as thresholds. Each row enters at the first one it passes.
    thresholds = np.append(np.unique(score[positive]), np.inf)
    level = np.searchsorted(thresholds, score)
    tied = ~positive & (thresholds[level] == score)
    entering = scored.tally(2 * level + positive, 2 * len(thresholds))
    tie_levels, tie_cell = np.unique(np.where(tied, level, 0), return_inverse=True)
    ties = scored.tally(tie_cell, len(tie_levels), tied)

    def measure(weights: Floats) -> Floats:
        counts = entering(weights).reshape(len(thresholds), -1)
        # Viewed as complex numbers, two columns are summed in the time of one.
        passed = counts.view(np.result_type(counts, np.complex64)).cumsum(0).view(counts.dtype)
        (false, true), found = np.hsplit(passed, 2), np.hsplit(counts, 2)[1]
        outranked = np.einsum("lb,lb->b", found, false) - (found[tie_levels] * ties(weights)).sum(0) / 2
        precision = true + false
        np.divide(true, np.maximum(precision, 1, out=precision), out=precision)
        return np.stack([true[-1] - outranked / false[-1], np.einsum("lb,lb->b", found, precision)]) / true[-1]

    return measure


def operating_points(positive: Mask, score: Floats) -> tuple[Floats, Floats, Floats]:
    """Each distinct score from the highest down, with the true and false positives at or above it."""
    scores, level = np.unique(-score, return_inverse=True)
    return -scores, np.bincount(level, positive).cumsum(), np.bincount(level, ~positive).cumsum()


def curve(positive: Mask, score: Floats) -> dict[str, list[float]]:
    """Enough points to draw the ROC and precision-recall curves."""
    _, true, false = operating_points(positive, score)
    recall, fallout = true / true[-1], false / false[-1]
    steps = np.diff(np.floor((recall + fallout) * CURVE_POINTS), prepend=-1) > 0
    steps[-1] = True
    points = {"recall": recall, "false_positive_rate": fallout, "precision": true / (true + false)}
    return {name: values[steps].round(4).tolist() for name, values in points.items()}


def call(probabilities: Floats, positive: int | None, threshold: float | Floats | None) -> Ints:
    """The likeliest class, or of two the positive one from the threshold up."""
    if positive is None or threshold is None:
        return probabilities.argmax(1)
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)


def choose_threshold(positive: Mask, score: Floats, sensitivity: float | None = None) -> float:
    """The highest threshold that reaches a sensitivity, or else Youden's; midway between two scores."""
    scores, true, false = operating_points(positive, score)
    midpoints = (scores + np.append(scores[1:], scores[-1])) / 2
    if sensitivity is not None:
        return float(midpoints[np.argmax(true / true[-1] >= sensitivity - 1e-12)])
    youden = true / true[-1] - false / false[-1]
    best = np.flatnonzero(youden >= youden.max() - 1e-12)
    return float(midpoints[best[len(best) // 2]])
