"""Boosted trees, each kept in its library's own format, which holds no code."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import numpy as np

from amsler.arrays import Array, Floats, Ints
from amsler.errors import InputError
from amsler.models.tabular.heads import class_probabilities


@dataclass(frozen=True)
class LightGBM:
    kind: ClassVar[str] = "lightgbm"
    content: Array  # the bytes of the library's model file

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.content.tobytes().decode())

    def __call__(self, matrix: Floats) -> Floats:
        return class_probabilities(self._booster.predict(matrix, num_threads=1))


def fit_lightgbm(matrix: Floats, labels: Ints, seed: int, weights: Floats | None = None, **settings: Any) -> LightGBM:
    import lightgbm

    classes = int(labels.max()) + 1
    if classes == 2:
        settings |= {"objective": "binary"}
    else:
        settings |= {"objective": "multiclass", "num_class": classes}
    settings |= {
        "seed": seed % 2**31,  # LightGBM's seed is a signed 32-bit integer
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    dataset = lightgbm.Dataset(matrix, labels, weight=weights)
    booster = lightgbm.train(settings, dataset, keep_training_booster=True)
    return LightGBM(np.frombuffer(booster.model_to_string().encode(), np.uint8))


@dataclass(frozen=True)
class XGBoost:
    kind: ClassVar[str] = "xgboost"
    content: Array  # the bytes of the library's model file

    @cached_property
    def _booster(self) -> Any:
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.content))

    def __call__(self, matrix: Floats) -> Floats:
        return class_probabilities(self._booster.inplace_predict(matrix))


def fit_xgboost(matrix: Floats, labels: Ints, seed: int, weights: Floats, trees: int, **settings: Any) -> XGBoost:
    """For two classes only."""
    import xgboost

    settings |= {"objective": "binary:logistic", "seed": seed, "nthread": 1}
    dataset = xgboost.DMatrix(matrix, labels, weight=weights, nthread=1)
    booster = xgboost.train(settings, dataset, num_boost_round=trees)
    return XGBoost(np.frombuffer(booster.save_raw("ubj"), np.uint8))


@dataclass(frozen=True)
class CatBoost:
    kind: ClassVar[str] = "catboost"
    content: Array  # the bytes of the library's model file

    @cached_property
    def _booster(self) -> Any:
        import catboost

        return catboost.CatBoost().load_model(blob=self.content.tobytes())

    def __call__(self, matrix: Floats) -> Floats:
        return self._booster.predict(np.asfortranarray(matrix), "Probability", thread_count=1)


def fit_catboost(matrix: Floats, labels: Ints, seed: int, weights: Floats, **settings: Any) -> CatBoost:
    import catboost

    if not np.ptp(matrix, axis=0).any():
        raise InputError("None of the chosen features varies among some of the training rows. Add rows or features.")
    settings |= {"random_seed": seed, "thread_count": 1, "allow_writing_files": False, "logging_level": "Silent"}
    booster = catboost.CatBoostClassifier(**settings).fit(matrix, labels, sample_weight=weights)
    # The metadata holds dates and random ids, which would make the files of equal models differ.
    metadata = booster.get_metadata()
    for key in list(metadata):
        del metadata[key]
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.cbm")
        booster.save_model(path)
        return CatBoost(np.fromfile(path, np.uint8))
