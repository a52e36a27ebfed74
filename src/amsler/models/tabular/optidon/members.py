"""The teacher and the five students, and the settings that each is tuned over."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from amsler.arrays import Floats, Ints
from amsler.models.interface import Settings
from amsler.models.tabular.background import gaussian_rows
from amsler.models.tabular.boosters import fit_catboost, fit_lightgbm, fit_xgboost
from amsler.models.tabular.forest import fit_weighted_forest
from amsler.models.tabular.heads import Head, class_weights
from amsler.models.tabular.kernel import fit_svm

TREES = 60
BINS = 31

Ranges = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Member:
    """One kind of model in the ensemble."""

    learn: Callable[..., Head]  # takes the matrix, the labels, a seed, the rows' weights, and settings as keywords
    ranges: Ranges  # of the tuned settings. All are on a log scale, and whole numbers where the ends are.
    fixed: Settings

    def fit(self, matrix: Floats, labels: Ints, seed: int, tuned: Settings) -> Head:
        """Fit with row weights that balance the classes."""
        weights = class_weights(labels)[labels]
        return self.learn(matrix, labels, seed, weights / weights.mean(), **self.fixed, **tuned)

    def suggest(self, trial: Any) -> Settings:
        """Ask an Optuna trial for a value of each tuned setting."""
        settings: Settings = {}
        for name, (low, high) in self.ranges.items():
            if isinstance(low, int):
                settings[name] = trial.suggest_int(name, low, high, log=True)
            else:
                settings[name] = trial.suggest_float(name, low, high, log=True)
        return settings


TEACHER = Member(fit_svm, ranges={"c": (0.1, 30.0), "narrowness": (0.05, 3.0)}, fixed={})
_BOOSTING_RANGES: Ranges = {"learning_rate": (0.02, 0.3), "max_depth": (1, 4)}
STUDENTS = {
    "rf": Member(
        fit_weighted_forest,
        ranges={"min_samples_leaf": (2, 20), "max_features": (0.1, 0.4)},
        fixed={"n_estimators": 40},
    ),
    "svm": TEACHER,
    "xgboost": Member(
        fit_xgboost,
        ranges=_BOOSTING_RANGES | {"colsample_bytree": (0.2, 1.0), "reg_lambda": (0.3, 30.0)},
        fixed={"trees": TREES, "max_bin": BINS},
    ),
    "lightgbm": Member(
        fit_lightgbm,
        ranges=_BOOSTING_RANGES | {"feature_fraction": (0.2, 1.0), "min_data_in_leaf": (4, 30)},
        fixed={"num_iterations": TREES, "max_bin": BINS},
    ),
    "catboost": Member(
        fit_catboost,
        ranges=_BOOSTING_RANGES | {"l2_leaf_reg": (1.0, 30.0)},
        fixed={"iterations": TREES, "border_count": BINS},
    ),
}
MEMBERS = {"teacher": TEACHER} | STUDENTS


def with_virtual_rows(matrix: Floats, labels: Ints, teacher: Head, share: float, seed: int) -> tuple[Floats, Ints]:
    """Add `share` virtual rows for each real one, half from each class's Gaussian, labelled by the teacher."""
    random = np.random.default_rng(seed)
    rows_per_class = round(share * len(matrix) / 2)
    virtual = np.vstack([gaussian_rows(matrix[labels == label], rows_per_class, random) for label in (0, 1)])
    virtual_labels = teacher(virtual).argmax(1)
    return np.vstack([matrix, virtual]), np.concatenate([labels, virtual_labels])
