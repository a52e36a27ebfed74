"""How well probabilities match observed frequencies, and how to correct them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from amsler.arrays import Floats, Ints, Mask
from amsler.stats.confusion_metrics import ONE_CLASS, ratio
from amsler.stats.intervals import TAIL, Estimate, Z, percentile, spanning
from amsler.stats.resampling import Scored, Statistic

BINS = 10
MIN_PROBABILITY = 1e-12  # keeps the logarithm of a probability of 0 finite
SCALE_LIMITS = (0.02, 20.0)  # a positive scale never reverses a model's ranking


def bin_of(probability: Floats) -> Ints:
    """Which of the equally wide bins each probability is in. A bin holds its upper edge."""
    return np.searchsorted(np.arange(1, BINS) / BINS, probability)


def reliability(scored: Scored, probability: Floats, outcome: Mask) -> Statistic:
    """Each bin's rows, observed outcomes and expected outcomes (its summed probability), as (3, BINS, resamples)."""
    bins = bin_of(probability)
    count_outcomes = scored.tally_by_outcome(bins, BINS, outcome)
    sum_probability = scored.tally(bins, BINS, probability)

    def measure(weights: Floats) -> Floats:
        without_outcome, with_outcome = count_outcomes(weights)
        return np.stack([without_outcome + with_outcome, with_outcome, sum_probability(weights)])

    return measure


def calibration_errors(bins: Floats, patients: int) -> tuple[Estimate, Estimate]:
    """The expected and the maximum calibration error (ECE and MCE), each averaged over some reliability curves.

    `bins` stacks the curves' draws of `reliability`, as (curves, 3, BINS, draws).
    """
    rows, observed, expected = bins.swapaxes(0, 1)
    excess = observed - expected
    weighted_gaps = excess / rows.sum(1, keepdims=True)
    gaps = np.nan_to_num(ratio(excess, rows))
    return _calibration_error(weighted_gaps, np.sum, patients), _calibration_error(gaps, np.max, patients)


def _calibration_error(gaps: Floats, combine_bins: Callable[..., Floats], patients: int) -> Estimate:
    """One error from the signed gaps, which are (curves, BINS, draws).

    Noise alone makes the error positive, so a percentile would never reach 0. The lower bound takes
    off as much as noise can add, which is how far the resampled gaps stray from the observed.
    """
    draws = combine_bins(abs(gaps), axis=1).mean(0)
    noise = combine_bins(abs(gaps - gaps[..., :1]), axis=1).mean(0)
    low = max(0.0, draws[0] - np.quantile(noise, 1 - TAIL))
    high = percentile(draws, patients, [1]).high or 0.0
    return spanning(draws[0], low, high)


def brier_scores(scored: Scored) -> Statistic:
    """Each class's Brier score against the rest, as (classes, resamples)."""
    is_class = scored.truth == np.arange(scored.classes)[:, None]
    squared_errors = (scored.probabilities.T - is_class) ** 2  # (classes, rows)
    amounts = np.vstack([squared_errors, np.ones(len(scored.truth))])  # the last cell counts the rows
    tally = scored.tally(np.arange(len(amounts))[:, None], len(amounts), amounts)

    def measure(weights: Floats) -> Floats:
        totals = tally(weights)
        return totals[:-1] / totals[-1]

    return measure


@dataclass(frozen=True)
class Calibration:
    """Scales the log probabilities and shifts the last class's.

    For two classes this is Platt scaling. For more, the shift is 0 and it is temperature scaling.
    """

    scale: float = 1.0
    shift: float = 0.0

    def __call__(self, probabilities: Floats) -> Floats:
        logits = self.scale * _log(probabilities)
        logits[:, -1] += self.shift
        return special.softmax(logits, axis=1)


def fit_calibration(truth: Ints, probabilities: Floats) -> Calibration:
    """The calibration with the least cross-entropy on these (rows, classes) of probabilities."""
    rows, classes = probabilities.shape
    log_probabilities = _log(probabilities)
    targets = _smoothed_targets(truth, classes)

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        calibrated = Calibration(*parameters)(probabilities)
        loss = -(targets * np.log(calibrated + 1e-300)).sum()  # the softmax can underflow to 0
        residuals = calibrated - targets
        gradient = np.array([(residuals * log_probabilities).sum(), residuals[:, -1].sum()])
        return loss / rows, gradient / rows

    shift_limits = (None, None) if classes == 2 else (0, 0)
    solution = optimize.minimize(loss_and_gradient, [1, 0], jac=True, bounds=[SCALE_LIMITS, shift_limits], tol=1e-10)
    return Calibration(*solution.x.tolist())


def _smoothed_targets(truth: Ints, classes: int) -> Floats:
    """Platt's targets, as (rows, classes). They keep a small, perfectly classified set from making a model certain."""
    class_sizes = np.bincount(truth, minlength=classes)[truth, None]
    smoothing = 1 / (class_sizes + 2) if classes == 2 else 1 / (len(truth) + 2)
    return np.where(truth[:, None] == np.arange(classes), 1 - smoothing, smoothing / (classes - 1))


def log_losses(truth: Ints, probabilities: Floats) -> Floats:
    """Each row's negative log probability of its true class."""
    return -_log(probabilities[np.arange(len(truth)), truth])


def calibrated_losses(truth: Ints, probabilities: Floats) -> Floats:
    """Each row's log loss after calibration. Candidates are compared by this, as the chosen one will be calibrated."""
    calibration = fit_calibration(truth, probabilities)
    return log_losses(truth, calibration(probabilities))


def slope_and_intercept(scored: Scored, k: int) -> tuple[Estimate, Estimate]:
    """The calibration slope and intercept of class `k`, by logistic regression of the outcome on the log odds.

    The intercept is fitted with the slope held at 1.
    """
    outcome = scored.truth == k
    if outcome.all() or not outcome.any():
        return Estimate(reason=ONE_CLASS), Estimate(reason=ONE_CLASS)
    probability = scored.probabilities[:, k]
    log_odds = _log(probability) - _log(1 - probability)
    ones = np.ones(len(outcome))
    intercept = _last_coefficient(ones[:, None], outcome, scored, offset=log_odds)

    positives = log_odds[outcome]
    negatives = log_odds[~outcome]
    if positives.min() >= negatives.max() or positives.max() <= negatives.min():
        return Estimate(reason="the classes' probabilities do not overlap"), intercept
    slope = _last_coefficient(np.column_stack([ones, log_odds]), outcome, scored)
    return slope, intercept


def _last_coefficient(design: Floats, outcome: Mask, scored: Scored, offset: Floats | float = 0.0) -> Estimate:
    """The last coefficient of a logistic regression on (rows, terms), with its Wald interval.

    scikit-learn's logistic regression takes no offset and gives no standard errors.
    """

    def loss_and_gradient(beta: Floats) -> tuple[float, Floats]:
        logits = design @ beta + offset
        loss = (np.logaddexp(0, logits) - outcome * logits).sum()
        return loss, design.T @ (special.expit(logits) - outcome)

    def information(beta: Floats) -> Floats:
        fitted = special.expit(design @ beta + offset)
        return design.T @ (design * (fitted * (1 - fitted))[:, None])

    start = np.zeros(design.shape[1])
    beta = optimize.minimize(loss_and_gradient, start, jac=True, hess=information, method="trust-exact").x
    covariance = np.linalg.pinv(information(beta))
    patients = scored.patients
    if 1 < patients < len(outcome):  # a patient's rows are correlated, so use the cluster-robust sandwich estimator
        residuals = outcome - special.expit(design @ beta + offset)
        patient_scores = np.stack([np.bincount(scored.patient, weights=term * residuals) for term in design.T])
        covariance = covariance @ (patient_scores @ patient_scores.T) @ covariance * patients / (patients - 1)
    margin = Z * np.sqrt(abs(covariance[-1, -1]))
    return spanning(beta[-1], beta[-1] - margin, beta[-1] + margin)


def _log(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, MIN_PROBABILITY))
