"""SHAP values of any function of a matrix, against a background.

Each background row is turned into the explained row one feature at a time, in a random order and in the reverse
order. A feature's value is the mean change that it brings, so the values always sum to the prediction less the
background's mean.

Most of the noise comes from a probability levelling off at its ends. A surrogate that is additive under such a curve
has the same noise and costs next to nothing, so its error on these orders is measured and taken off (a control
variate).
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from amsler.arrays import Floats, Ints

SURROGATE_ORDERS = 12  # further orders for each background row, on which only the surrogate is run
HEADROOM = 0.015  # of the range of outputs, beyond which the surrogate levels off
MIN_HEADROOM = 1e-9  # for an output that never changes


def shapley(
    function: Callable[[Floats], Floats], row: Floats, background: Floats, owners: Ints, sweeps: int = 1, seed: int = 0
) -> Floats:
    """The SHAP values of one row, as (features, outputs).

    `function` maps (rows, columns) to (rows, outputs). `owners` numbers the feature that each column belongs to.
    Each row of `background` is used `sweeps` times.
    """
    features = int(owners.max()) + 1
    background = np.tile(background, (sweeps, 1))
    random = np.random.default_rng(seed)
    orders = random.random((1 + SURROGATE_ORDERS, len(background), features)).argsort(2)

    mixed = _mixed_rows(row, background, owners, orders[0])
    outputs = function(np.vstack([row, background, mixed]))
    values = []
    for output in outputs.T:
        paths = _paths(output, len(background), features)
        values.append(_contributions(paths, orders[0]).mean(0) - _surrogate_error(paths, orders))
    return np.column_stack(values)


def _mixed_rows(row: Floats, background: Floats, owners: Ints, order: Ints) -> Floats:
    """The rows on the way from each background row to `row`, then those on the way back.

    `order` is (background rows, features): the order in which the features are swapped, on both ways.
    """
    turn_of_column = order.argsort(1)[:, None, owners]
    steps = np.arange(1, order.shape[1])[:, None]
    swapped = turn_of_column < steps  # (background rows, features - 1, columns)
    return np.where(np.stack([swapped, ~swapped]), row, background[:, None]).reshape(-1, len(row))


def _paths(output: Floats, background_rows: int, features: int) -> Floats:
    """One output at each step of the way there and of the way back, as (2, background rows, features + 1).

    `output` holds its value for the explained row, for the background, and for the mixed rows.
    """
    at_row, at_background, at_mixed = np.split(output, [1, 1 + background_rows])
    starts = np.stack([at_background, np.broadcast_to(at_row, background_rows)])[..., None]
    ends = starts[::-1]
    return np.concatenate([starts, at_mixed.reshape(2, background_rows, features - 1), ends], axis=2)


def _contributions(paths: Floats, orders: Ints) -> Floats:
    """The change that each feature brings, averaged over the two ways, as (..., background rows, features)."""
    there, back = paths
    contributions = np.empty(orders.shape)
    np.put_along_axis(contributions, orders, np.diff(there - back) / 2, axis=-1)
    return contributions


def _surrogate_error(paths: Floats, orders: Ints) -> Floats:
    """How far the surrogate's SHAP values on the first orders lie from those on the others, as (features,)."""
    floor = paths.min() - HEADROOM * np.ptp(paths) - MIN_HEADROOM
    height = (1 + 2 * HEADROOM) * np.ptp(paths) + 2 * MIN_HEADROOM
    log_odds = special.logit((paths - floor) / height)

    # In the surrogate, a feature adds the same log odds wherever it comes in the order.
    effects = _contributions(log_odds, orders[0])
    gained = np.zeros((*orders.shape[:2], paths.shape[2]))  # (orders, background rows, features + 1)
    gained[..., 1:] = np.take_along_axis(effects[None], orders, axis=2).cumsum(2)
    at_background, at_row = log_odds[:, :, :1]
    surrogate_paths = height * special.expit(np.stack([at_background + gained, at_row - gained]))

    values = _contributions(surrogate_paths, orders).mean(1)
    return values[0] - values[1:].mean(0)
