"""Whether probabilities mean what they say, and how to make them."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from amsler.arrays import Floats, Ints, Mask
from amsler.stats.confusion_metrics import ONE_CLASS, ratio
from amsler.stats.intervals import TAIL, Estimate, Z, around, percentile
from amsler.stats.resampling import Scored, Statistic

BINS = 10
SMALLEST = 1e-12  # keeps the logarithm of a probability of 0 finite
SCALE_LIMITS = (0.02, 20.0)  # a positive scale never reverses a model's ranking


def bin_of(probability: Floats) -> Ints:
    """Ten equal bins, each holding its upper edge."""
    return np.searchsorted(np.arange(1, BINS) / BINS, probability)


def reliability(scored: Scored, probability: Floats, outcome: Mask) -> Statistic:
    """(rows, outcomes, summed probability) in each bin, as (3, BINS, resamples)."""
    bins = bin_of(probability)
    outcomes = scored.tally(2 * bins + outcome, 2 * BINS)
    expected = scored.tally(bins, BINS, probability)

    def measure(weights: Floats) -> Floats:
        counts = outcomes(weights)
        return np.stack([counts[::2] + counts[1::2], counts[1::2], expected(weights)])

    return measure


def calibration_errors(bins: Floats, patients: int) -> tuple[Estimate, Estimate]:
    """ECE and MCE from (forms, 3, BINS, resamples), as means over the forms.

    Noise alone makes both positive, so a percentile would never reach 0. The lower bound takes
    off as much as noise can add, which is how far the resampled gaps stray from the observed.
    """
    rows, excess = bins[:, 0], bins[:, 1] - bins[:, 2]
    weighted, gaps = excess / rows.sum(1, keepdims=True), np.nan_to_num(ratio(excess, rows))
    estimates = []
    for errors, combine in ((weighted, np.sum), (gaps, np.max)):
        draws, noise = (combine(abs(part), axis=1).mean(0) for part in (errors, errors - errors[..., :1]))
        low = max(0.0, draws[0] - np.quantile(noise, 1 - TAIL))
        estimates.append(around(draws[0], low, percentile(draws, patients, [1]).high or 0.0))
    return estimates[0], estimates[1]


def squared_errors(scored: Scored) -> Statistic:
    """Each class's Brier score against the rest, as (classes, resamples)."""
    cells = np.arange(scored.classes + 1)[:, None]
    errors = (scored.probabilities.T - (scored.truth == cells[:-1])) ** 2
    tally = scored.tally(cells, len(cells), np.vstack([errors, np.ones(len(scored.truth))]))

    def measure(weights: Floats) -> Floats:
        totals = tally(weights)
        return totals[:-1] / totals[-1]

    return measure


@dataclass(frozen=True)
class Calibration:
    """Scales the log probabilities and shifts the last class's: Platt for two classes, else temperature."""

    scale: float = 1.0
    shift: float = 0.0

    def __call__(self, probabilities: Floats) -> Floats:
        logits = self.scale * _log(probabilities)
        logits[:, -1] += self.shift
        return special.softmax(logits, axis=1)


def fit_calibration(truth: Ints, probabilities: Floats) -> Calibration:
    """Platt's softened targets keep a small, perfectly classified set from making the model certain."""
    classes, logs = probabilities.shape[1], _log(probabilities)
    sizes = np.bincount(truth, minlength=classes)[truth, None]
    doubt = 1 / (sizes + 2) if classes == 2 else 1 / (len(truth) + 2)
    targets = np.where(truth[:, None] == np.arange(classes), 1 - doubt, doubt / (classes - 1))

    def loss(parameters: Floats) -> tuple[float, Floats]:
        fitted = Calibration(*parameters)(probabilities)
        excess = fitted - targets
        gradient = np.array([(excess * logs).sum(), excess[:, -1].sum()])
        return -(targets * np.log(fitted + 1e-300)).sum() / len(truth), gradient / len(truth)

    bounds = [SCALE_LIMITS, (None, None) if classes == 2 else (0, 0)]
    return Calibration(*optimize.minimize(loss, [1, 0], jac=True, bounds=bounds, tol=1e-10).x.tolist())


def log_losses(truth: Ints, probabilities: Floats) -> Floats:
    return -_log(probabilities[np.arange(len(truth)), truth])


def calibrated_losses(truth: Ints, probabilities: Floats) -> Floats:
    """What choices go by, since the model will be calibrated."""
    return log_losses(truth, fit_calibration(truth, probabilities)(probabilities))


def slope_and_intercept(scored: Scored, k: int) -> tuple[Estimate, Estimate]:
    """Logistic regression of the outcome on the log odds. The intercept holds the slope at 1."""
    outcome, probability = scored.truth == k, scored.probabilities[:, k]
    if outcome.all() or not outcome.any():
        return Estimate(reason=ONE_CLASS), Estimate(reason=ONE_CLASS)
    odds, ones = _log(probability) - _log(1 - probability), np.ones(len(outcome))
    intercept = _last_coefficient(ones[:, None], odds, outcome, scored)
    if odds[outcome].min() >= odds[~outcome].max() or odds[outcome].max() <= odds[~outcome].min():
        return Estimate(reason="the classes' probabilities do not overlap"), intercept
    return _last_coefficient(np.column_stack([ones, odds]), 0 * ones, outcome, scored), intercept


def _last_coefficient(design: Floats, offset: Floats, outcome: Mask, scored: Scored) -> Estimate:
    def loss(beta: Floats) -> tuple[float, Floats]:
        logits = design @ beta + offset
        return (np.logaddexp(0, logits) - outcome * logits).sum(), design.T @ (special.expit(logits) - outcome)

    def information(beta: Floats) -> Floats:
        fitted = special.expit(design @ beta + offset)
        return design.T @ (design * (fitted * (1 - fitted))[:, None])

    beta = optimize.minimize(loss, np.zeros(design.shape[1]), jac=True, hess=information, method="trust-exact").x
    covariance = np.linalg.pinv(information(beta))
    if 1 < scored.patients < len(outcome):  # the sandwich form, summed within patients
        residual = outcome - special.expit(design @ beta + offset)
        pulls = np.stack([np.bincount(scored.patient, column * residual) for column in design.T])
        covariance = covariance @ (pulls @ pulls.T) @ covariance * scored.patients / (scored.patients - 1)
    reach = Z * np.sqrt(abs(covariance[-1, -1]))
    return around(beta[-1], beta[-1] - reach, beta[-1] + reach)


def _log(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, SMALLEST))
