"""The default for tables: two boosters, held back so far that a hundred rows do not mislead them."""

from functools import partial
from typing import Any

import numpy as np

from amsler.arrays import Floats, Ints
from amsler.models.interface import Task
from amsler.models.tabular.boosters import LightGBM, fit_lightgbm
from amsler.models.tabular.heads import Learner

SMALL_TABLE = 1_000  # rows. Each fivefold beyond it buys a level of depth and faster learning.
COLUMNS_A_TREE = (4, 300)


def _fit(matrix: Floats, labels: Ints, task: Task, depth: int, **settings: Any) -> LightGBM:
    (rows, columns), bolder = matrix.shape, int(np.ceil(np.log(max(len(matrix) / SMALL_TABLE, 1)) / np.log(5)))
    return fit_lightgbm(
        matrix,
        labels,
        task.seed,
        num_iterations=150,
        learning_rate=0.04 * (1 + bolder),
        max_depth=depth + bolder,
        min_data_in_leaf=int(np.clip(rows // 8, 1, 8 * 3**bolder)),
        feature_fraction=min(np.clip(0.3 * columns, *COLUMNS_A_TREE) / columns, 1),
        bagging_fraction=0.7,
        bagging_freq=1,
        max_bin=63,
        enable_bundle=columns <= COLUMNS_A_TREE[1],  # its search is quadratic in the columns
        **settings,
    )


DEFAULT_BOOSTERS = [
    Learner("boosted shallow trees", partial(_fit, depth=2)),
    Learner("boosted trees with random cuts", partial(_fit, depth=4, extra_trees=True, lambda_l2=3)),
]
