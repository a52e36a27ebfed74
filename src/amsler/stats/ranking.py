"""Metrics of how a model ranks rows, and the thresholds that turn its probabilities into classes."""

import numpy as np

from amsler.arrays import Floats, Ints, Mask
from amsler.stats.resampling import Scored, Statistic

CURVE_POINTS = 200  # along each axis of the ROC curve
TOLERANCE = 1e-12  # rates this close are equal but for rounding


def auc_and_average_precision(scored: Scored, k: int) -> Statistic:
    """The AUC and the average precision of class `k` against the rest, as (2, resamples)."""
    positive = scored.truth == k
    score = -scored.probabilities[:, k]  # negated, so that the likeliest rows sort first
    # Only the positives' scores matter as thresholds. A row's level is the first threshold that it passes.
    thresholds = np.append(np.unique(score[positive]), np.inf)
    level = np.searchsorted(thresholds, score)
    count_rows = scored.tally_by_outcome(level, len(thresholds), positive)

    tied_negative = ~positive & (thresholds[level] == score)
    tie_levels, tie_cell = np.unique(np.where(tied_negative, level, 0), return_inverse=True)
    count_ties = scored.tally(tie_cell, len(tie_levels), tied_negative)

    def measure(weights: Floats) -> Floats:
        new_negatives, new_positives = count_rows(weights)  # each (thresholds, resamples)
        false_positives = _cumulative_counts(new_negatives)
        true_positives = _cumulative_counts(new_positives)
        negatives = false_positives[-1]
        positives = true_positives[-1]

        # A pair is misordered if its negative ranks above its positive. A tie counts half.
        tied_pairs = (new_positives[tie_levels] * count_ties(weights)).sum(0)
        misordered_pairs = np.einsum("lb,lb->b", new_positives, false_positives) - tied_pairs / 2
        auc = (positives - misordered_pairs / negatives) / positives

        precision = true_positives + false_positives  # divided in place, since these arrays are large
        np.maximum(precision, 1, out=precision)
        np.divide(true_positives, precision, out=precision)
        average_precision = np.einsum("lb,lb->b", new_positives, precision) / positives
        return np.stack([auc, average_precision])

    return measure


def _cumulative_counts(counts: Floats) -> Floats:
    """The running totals of each column of whole numbers. NumPy adds them up much faster as integers."""
    totals = counts.astype(np.int32)
    np.cumsum(totals, axis=0, out=totals)
    return totals.astype(counts.dtype)


def operating_points(positive: Mask, score: Floats) -> tuple[Floats, Floats, Floats]:
    """Each distinct score from the highest down, with the true and the false positives at or above it."""
    negated_scores, level = np.unique(-score, return_inverse=True)
    true_positives = np.bincount(level, weights=positive).cumsum()
    false_positives = np.bincount(level, weights=~positive).cumsum()
    return -negated_scores, true_positives, false_positives


def curve(positive: Mask, score: Floats) -> dict[str, list[float]]:
    """Enough points to draw the ROC and precision-recall curves."""
    _, true_positives, false_positives = operating_points(positive, score)
    recall = true_positives / true_positives[-1]
    false_positive_rate = false_positives / false_positives[-1]
    precision = true_positives / (true_positives + false_positives)

    # Keep the first point of each equal stretch of the ROC curve, and its end.
    stretch = np.floor((recall + false_positive_rate) * CURVE_POINTS)
    kept = np.diff(stretch, prepend=-1) > 0
    kept[-1] = True
    points = {"recall": recall, "false_positive_rate": false_positive_rate, "precision": precision}
    return {name: values[kept].round(4).tolist() for name, values in points.items()}


def predict_classes(probabilities: Floats, positive: int | None, threshold: float | Floats | None) -> Ints:
    """Each row's predicted class, from (rows, classes) of probabilities.

    With two classes and a threshold, it is `positive` from the threshold up. Otherwise it is the likeliest class.
    """
    if positive is None or threshold is None:
        return probabilities.argmax(1)
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)


def choose_threshold(positive: Mask, score: Floats, sensitivity: float | None = None) -> float:
    """The highest threshold that reaches `sensitivity`, or without one the threshold with the best Youden's index.

    It lies midway between two scores. Of several equally good by Youden's index, the middle one is chosen.
    """
    scores, true_positives, false_positives = operating_points(positive, score)
    next_lower = np.append(scores[1:], scores[-1])
    midpoints = (scores + next_lower) / 2
    sensitivities = true_positives / true_positives[-1]
    if sensitivity is not None:
        first_enough = np.argmax(sensitivities >= sensitivity - TOLERANCE)
        return float(midpoints[first_enough])
    youden = sensitivities - false_positives / false_positives[-1]
    best = np.flatnonzero(youden >= youden.max() - TOLERANCE)
    return float(midpoints[best[len(best) // 2]])
