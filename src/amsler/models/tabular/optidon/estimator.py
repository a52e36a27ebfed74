"""The ensemble as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from amsler.arrays import Array, Floats
from amsler.config import Machine, ModelOptions
from amsler.data.dataset import Dataset
from amsler.data.measurements import Columns, Measurements
from amsler.data.splits import Splitter
from amsler.errors import InputError
from amsler.models.interface import Task
from amsler.models.tabular.optidon.ensemble import fit_optidon
from amsler.models.tabular.optidon.selection import FOLDS

_DEFAULTS = ModelOptions()


class OptiDON(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The OptiDON ensemble for two classes. It takes an array or DataFrame, with missing cells and text columns.

    Parameters
    ----------
    subsets : how many random subsets of predictors to try.
    keep : how many predictors each subset has.
    trials : tuning trials for each member.
    virtual : virtual rows for each real one.
    random_state, n_jobs : as elsewhere in scikit-learn.

    Examples
    --------
    Pass each row's patient as `groups`, so that no inner fold parts a patient.

    >>> model = OptiDON(subsets=500).fit(X, y, groups=patients)
    >>> model.predict_proba(X_new)
    """

    def __init__(
        self,
        subsets: int = _DEFAULTS.subsets,
        keep: int = _DEFAULTS.keep,
        trials: int = _DEFAULTS.trials,
        virtual: float = _DEFAULTS.virtual,
        random_state: int = 42,
        n_jobs: int | None = None,
    ) -> None:
        self.subsets = subsets
        self.keep = keep
        self.trials = trials
        self.virtual = virtual
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit on the rows of `X` and their labels `y`. `groups` holds each row's patient."""
        table = self._table(X, reset=True)
        y = column_or_1d(y)
        check_consistent_length(table, y, groups)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        numeric = list(table.infer_objects().select_dtypes(["number", "bool"]))
        self.columns_ = Columns(numeric, [name for name in table if name not in numeric])
        rows = np.arange(len(labels))
        patients = rows if groups is None else pd.factorize(column_or_1d(groups))[0]
        if (patients < 0).any():
            raise InputError("Every row needs its patient, but `groups` has a missing value.")
        splitter = Splitter(labels, patients, list(map(str, self.classes_)), self.random_state)
        options = ModelOptions(subsets=self.subsets, keep=self.keep, trials=self.trials, virtual=self.virtual)
        machine = Machine(jobs=effective_n_jobs(self.n_jobs))
        inner_splits = splitter.folds(rows, FOLDS)
        fit = fit_optidon(Task(self._dataset(table), splitter, rows, inner_splits, options=options, machine=machine))
        self.model_ = fit.model
        self.frequencies_ = pd.Series(fit.details["frequencies"])
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.model_.predict_proba(self._dataset(self._table(X, reset=False)), Machine())

    def predict(self, X: Any) -> Array:
        predicted = self.predict_proba(X).argmax(1)
        return self.classes_[predicted]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True
        tags.input_tags.string = True
        tags.classifier_tags.multi_class = False
        return tags

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        checked = validate_data(
            self,
            X,
            reset=reset,
            dtype=None,
            ensure_all_finite="allow-nan",
            skip_check_array=isinstance(X, pd.DataFrame),
        )
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)])
        return pd.DataFrame(checked).set_axis(names, axis=1)

    def _dataset(self, table: pd.DataFrame) -> Dataset:
        numbers = table[self.columns_.numeric].astype("Float64").to_numpy(float, na_value=np.nan)
        words = table[self.columns_.categorical].astype("string").to_numpy(object, na_value="")
        return Dataset.of(table=Measurements(self.columns_, numbers, words))
