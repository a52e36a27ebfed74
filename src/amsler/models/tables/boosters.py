"""Boosted trees, each kept in its library's own format, which holds no code."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from amsler.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class LightGBM:
    kind: ClassVar[str] = "lightgbm"
    content: Array  # of bytes

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.content.tobytes().decode())

    def __call__(self, matrix: Floats) -> Floats:
        return _by_class(self._booster.predict(matrix, num_threads=1))


def fit_lightgbm(matrix: Floats, labels: Ints, seed: int, weights: Floats | None = None, **settings: Any) -> LightGBM:
    import lightgbm

    classes = int(labels.max()) + 1
    settings |= {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
    settings |= {"seed": seed % 2**31, "num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(matrix, labels, weight=weights), keep_training_booster=True)
    return LightGBM(np.frombuffer(booster.model_to_string().encode(), np.uint8))


def _by_class(answers: Any) -> Floats:
    answers = np.asarray(answers, float)
    return np.column_stack([1 - answers, answers]) if answers.ndim == 1 else answers
