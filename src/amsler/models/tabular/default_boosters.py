"""The default for tables: two boosters, regularised so strongly that they do not overfit a hundred rows."""

from functools import partial
from typing import Any

import numpy as np

from amsler.arrays import Floats, Ints
from amsler.models.interface import Task
from amsler.models.tabular.boosters import LightGBM, fit_lightgbm
from amsler.models.tabular.heads import Learner

SMALL_TABLE_ROWS = 1_000
GROWTH_PER_SIZE_STEP = 5
SHARE_OF_COLUMNS_PER_TREE = 0.3
MIN_COLUMNS_PER_TREE = 4
MAX_COLUMNS_PER_TREE = 300


def _size_steps(rows: int) -> int:
    """0 for a small table, and 1 more for each fivefold growth beyond that."""
    growth = max(rows / SMALL_TABLE_ROWS, 1)
    return int(np.ceil(np.log(growth) / np.log(GROWTH_PER_SIZE_STEP)))


def _fit(matrix: Floats, labels: Ints, task: Task, depth: int, **settings: Any) -> LightGBM:
    """Each size step gives the trees one more level, larger leaves and a higher learning rate."""
    rows, columns = matrix.shape
    steps = _size_steps(rows)
    leaf_rows = 8 * 3**steps
    columns_per_tree = np.clip(SHARE_OF_COLUMNS_PER_TREE * columns, MIN_COLUMNS_PER_TREE, MAX_COLUMNS_PER_TREE)
    return fit_lightgbm(
        matrix,
        labels,
        task.seed,
        num_iterations=150,
        learning_rate=0.04 * (1 + steps),
        max_depth=depth + steps,
        min_data_in_leaf=int(np.clip(rows // 8, 1, leaf_rows)),  # smaller on a tiny table, so that it can be split
        feature_fraction=min(columns_per_tree / columns, 1),
        bagging_fraction=0.7,
        bagging_freq=1,
        max_bin=63,
        enable_bundle=columns <= MAX_COLUMNS_PER_TREE,  # the search for bundles is quadratic in the columns
        **settings,
    )


DEFAULT_BOOSTERS = [
    Learner("boosted shallow trees", partial(_fit, depth=2)),
    Learner("boosted trees with random cuts", partial(_fit, depth=4, extra_trees=True, lambda_l2=3)),
]
