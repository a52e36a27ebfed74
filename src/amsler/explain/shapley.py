"""SHAP values of any function of a matrix, against a background.

Each background row is turned into the explained row one feature at a time, in a random order and in the reverse
order. A feature's value is the mean change that it brings, so the values always sum to the prediction less the
background's mean. It is exact for effects of one or two features at a time.
"""

from collections.abc import Callable

import numpy as np

from amsler.arrays import Floats, Ints


def shapley(
    function: Callable[[Floats], Floats], row: Floats, background: Floats, owners: Ints, sweeps: int = 1, seed: int = 0
) -> Floats:
    """(features, outputs). `owners` numbers the feature that each column belongs to."""
    features, background = int(owners.max()) + 1, np.tile(background, (sweeps, 1))
    turns = np.random.default_rng(seed).random((len(background), features)).argsort(1)
    turned = turns[:, None, owners] < np.arange(features + 1)[:, None]  # (background, steps, columns)
    paths = np.where(np.stack([turned, ~turned]), row, background[:, None])
    forth, back = function(paths.reshape(-1, len(row))).reshape(2, len(background), features + 1, -1)
    changes = np.diff(forth - back, axis=1) / 2
    return np.take_along_axis(changes, turns[..., None], 1).mean(0)
