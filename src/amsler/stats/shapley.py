"""SHAP values of any function of a matrix, against a background.

Each background row is turned into the explained row one feature at a time, in a random order and in the reverse
order. A feature's value is the mean change that it brings, so the values always sum to the prediction less the
background's mean.

Most of the noise comes from a probability levelling off at its ends. A stand-in that is additive under such a curve
has the same noise and costs next to nothing, so its error on these orders is measured and taken off.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from amsler.arrays import Floats, Ints

STAND_IN_ORDERS = 12
HEADROOM = 0.015  # of the range of answers, beyond which the stand-in levels off


def shapley(
    function: Callable[[Floats], Floats], row: Floats, background: Floats, owners: Ints, sweeps: int = 1, seed: int = 0
) -> Floats:
    """(features, outputs). `owners` numbers the feature that each column belongs to."""
    features, background = int(owners.max()) + 1, np.tile(background, (sweeps, 1))
    orders = np.random.default_rng(seed).random((1 + STAND_IN_ORDERS, len(background), features)).argsort(2)
    turned = orders[0].argsort(1)[:, None, owners] < np.arange(1, features)[:, None]  # (background, steps, columns)
    between = np.where(np.stack([turned, ~turned]), row, background[:, None]).reshape(-1, len(row))
    end, starts, steps = np.split(function(np.vstack([row, background, between])).T, [1, 1 + len(background)], 1)
    values = []
    for last, first, own in zip(end, starts, steps, strict=True):
        ends = np.stack([first, np.broadcast_to(last, first.shape)])[..., None]
        paths = np.concatenate([ends, own.reshape(2, len(first), features - 1), ends[::-1]], axis=2)
        values.append(_changes(paths, orders[0]).mean(0) - _stand_in_error(paths, orders))
    return np.column_stack(values)


def _changes(paths: Floats, orders: Ints) -> Floats:
    """Each feature's change, from (forth and back, ..., steps) of answers."""
    changes = np.empty(orders.shape)
    np.put_along_axis(changes, orders, np.diff(paths[0] - paths[1]) / 2, -1)
    return changes


def _stand_in_error(paths: Floats, orders: Ints) -> Floats:
    """How far its values on the first orders lie from those on the others."""
    low, reach = paths.min() - HEADROOM * np.ptp(paths) - 1e-9, (1 + 2 * HEADROOM) * np.ptp(paths) + 2e-9
    odds = special.logit((paths - low) / reach)
    gained = np.zeros((*orders.shape[:2], paths.shape[2]))
    gained[..., 1:] = np.take_along_axis(_changes(odds, orders[0])[None], orders, 2).cumsum(2)
    answers = reach * special.expit(np.stack([odds[0, :, :1] + gained, odds[1, :, :1] - gained]))
    values = _changes(answers, orders).mean(1)
    return values[0] - values[1:].mean(0)
