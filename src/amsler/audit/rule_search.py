"""Searches for simple rules over two to four columns that might give a class. `definitions` judges them.

Throughout, `matrix` is (rows, columns) with NaN for empty cells, and `in_class` is (rows,).
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from amsler.arrays import Floats, Mask
from amsler.audit import thresholds

MAX_RULE_COLUMNS = 4
SURPLUS_COLUMNS = 2  # that forward selection takes beyond that, for backward elimination to drop

# Each search tries every pair or fits many trees, so each has a limit on the columns that it looks at.
MAX_COLUMNS_FOR_LINEAR = 600
MAX_COLUMNS_FOR_DIFFERENCES = 40
MAX_COLUMNS_FOR_TREES = 80

MAX_LEAVES = 7
# A leaf of a row or two would only mend an error, and bring in a column that has nothing to do with the label.
MIN_LEAF_SIZE = 3
TREE_ACCURACY_SLACK = 0.02  # by which a tree on all columns may miss the defining accuracy, for the search to go on
MIN_RESIDUAL_VARIANCE = 1e-4  # keeps collinear columns from dividing by zero
MIN_LOG_ARGUMENT = 1e-30  # a perturbed value can be negative


@dataclass(frozen=True)
class CandidateRule:
    columns: list[int]
    predict: Callable[[Floats], Mask]  # takes those columns alone, as (rows, len(columns))
    parameters: int  # how many were fitted to the labels


def candidate_rules(matrix: Floats, in_class: Mask) -> Iterator[CandidateRule]:
    """Sums and differences, ratios and products, absolute differences, then cuts joined by 'and' or 'or'."""
    all_columns = np.arange(matrix.shape[1])
    positive_columns = np.flatnonzero(np.nanmin(matrix, axis=0) > 0)
    # Ratios and products are linear in the logarithms.
    for usable, transform in ((all_columns, _identity), (positive_columns, _log)):
        for columns in _promising_sets(transform(matrix[:, usable]), in_class):
            yield _linear_rule(matrix, in_class, usable[columns].tolist(), transform)
    if matrix.shape[1] <= MAX_COLUMNS_FOR_DIFFERENCES:
        yield _absolute_difference_rule(matrix, in_class)
    yield from _tree_rules(matrix, in_class)


def complete_rows(matrix: Floats, in_class: Mask, columns: list[int]) -> tuple[Floats, Mask]:
    """The values of `columns`, and `in_class`, for the rows in which none of them is empty."""
    complete = ~np.isnan(matrix[:, columns]).any(axis=1)
    return matrix[complete][:, columns], in_class[complete]


def _identity(values: Floats) -> Floats:
    return values


def _log(values: Floats) -> Floats:
    return np.log(np.maximum(values, MIN_LOG_ARGUMENT))


def _standardised(matrix: Floats) -> Floats:
    """Z-scores by column, with 0 for empty cells."""
    deviation = np.nanstd(matrix, axis=0)
    return np.nan_to_num((matrix - np.nanmean(matrix, axis=0)) / np.where(deviation > 0, deviation, 1))


def _association(matrix: Floats, in_class: Mask) -> Floats:
    """(columns,): proportional to the size of each column's correlation with the class."""
    return abs(_standardised(matrix).T @ _standardised(in_class.astype(float)))


@dataclass(frozen=True)
class _LeastSquares:
    """Regressions of the class on sets of columns, computed from correlations alone."""

    with_class: Floats  # (columns,)
    between: Floats  # (columns, columns)

    def r_squared(self, columns: list[int]) -> float:
        coefficients = np.linalg.lstsq(self.between[np.ix_(columns, columns)], self.with_class[columns])[0]
        return float(self.with_class[columns] @ coefficients)

    def best_pair(self) -> list[int]:
        first = self.with_class[:, None]
        second = self.with_class[None, :]
        residual_variance = np.maximum(1 - self.between**2, MIN_RESIDUAL_VARIANCE)
        gain_from_second = (second - self.between * first) ** 2 / residual_variance
        np.fill_diagonal(gain_from_second, -np.inf)
        r_squared = first**2 + gain_from_second
        return [int(column) for column in np.unravel_index(r_squared.argmax(), r_squared.shape)]

    def add_best(self, chosen: list[int]) -> list[int]:
        """A step of forward selection."""
        coefficients = np.linalg.lstsq(self.between[np.ix_(chosen, chosen)], self.between[chosen])[0]
        residual_variance = np.maximum(1 - (self.between[chosen] * coefficients).sum(axis=0), MIN_RESIDUAL_VARIANCE)
        gains = (self.with_class - self.with_class[chosen] @ coefficients) ** 2 / residual_variance
        others = (column for column in range(len(gains)) if column not in chosen)
        return [*chosen, max(others, key=lambda column: gains[column])]

    def drop_worst(self, chosen: list[int]) -> list[int]:
        """A step of backward elimination."""
        subsets = (list(subset) for subset in combinations(chosen, len(chosen) - 1))
        return max(subsets, key=self.r_squared)


def _promising_sets(matrix: Floats, in_class: Mask) -> Iterator[list[int]]:
    """The two, three and four columns that explain most of the class by least squares, where they explain enough."""
    if matrix.shape[1] < 2:
        return
    scores = _standardised(matrix)
    with_class = scores.T @ _standardised(in_class.astype(float)) / len(in_class)
    searched = np.argsort(-abs(with_class))[:MAX_COLUMNS_FOR_LINEAR]
    scores = scores[:, searched]
    regression = _LeastSquares(with_class[searched], scores.T @ scores / len(scores))

    # A class that is a cut through a normal score has this R² on that score, and no more.
    prevalence = in_class.mean()
    max_r_squared = np.exp(-(special.ndtri(prevalence) ** 2)) / (2 * np.pi * prevalence * (1 - prevalence))
    for columns in _stepwise_sets(regression):
        if regression.r_squared(columns) > max_r_squared / 2:
            yield searched[columns].tolist()


def _stepwise_sets(regression: _LeastSquares) -> list[list[int]]:
    """The best set of each size that a rule may have, the smallest first."""
    pair = regression.best_pair()
    # An early choice may have stood in for later ones, so take too many, and drop those that matter least.
    chosen = pair
    while len(chosen) < min(MAX_RULE_COLUMNS + SURPLUS_COLUMNS, len(regression.with_class)):
        chosen = regression.add_best(chosen)
    larger_sets = []
    while len(chosen) > len(pair):
        if len(chosen) <= MAX_RULE_COLUMNS:
            larger_sets.append(chosen)
        chosen = regression.drop_worst(chosen)
    return [pair, *reversed(larger_sets)]


def _linear_rule(
    matrix: Floats, in_class: Mask, columns: list[int], transform: Callable[[Floats], Floats]
) -> CandidateRule:
    """A logistic regression on the transformed columns, with next to no penalty."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    complete, in_class = complete_rows(matrix, in_class, columns)
    if len(set(in_class)) < 2:
        return CandidateRule(columns, lambda values: np.zeros(len(values), bool), parameters=0)
    model = make_pipeline(StandardScaler(), LogisticRegression(C=1e4, solver="newton-cholesky", max_iter=40))
    with warnings.catch_warnings(action="ignore"):  # a perfect fit never converges
        model.fit(transform(complete), in_class)
    return CandidateRule(columns, lambda values: model.predict(transform(values)), parameters=len(columns))


def _absolute_difference_rule(matrix: Floats, in_class: Mask) -> CandidateRule:
    """A cut on the size of two columns' difference, as in an asymmetry between the eyes."""
    pairs = np.array(list(combinations(range(matrix.shape[1]), 2)))
    filled = np.where(np.isnan(matrix), np.nanmedian(matrix, axis=0), matrix)
    differences = abs(filled[:, pairs[:, 0]] - filled[:, pairs[:, 1]])
    best = _association(differences, in_class).argmax()
    stump = _fit_tree(differences[:, [best]], in_class, leaves=2)
    return CandidateRule(pairs[best].tolist(), lambda values: stump.predict(abs(np.diff(values))), parameters=2)


def _tree_rules(matrix: Floats, in_class: Mask) -> Iterator[CandidateRule]:
    """Small decision trees on two columns, then three, then four."""
    searched = np.argsort(-_association(matrix, in_class))[:MAX_COLUMNS_FOR_TREES]
    full_tree = _fit_tree(matrix[:, searched], in_class, MAX_LEAVES)
    if full_tree.score(matrix[:, searched], in_class) < thresholds.DEFINING_ACCURACY - TREE_ACCURACY_SLACK:
        return

    def accuracy_with(columns: list[int]) -> float:
        return _fit_tree(matrix[:, columns], in_class, MAX_LEAVES).score(matrix[:, columns], in_class)

    # A tree's last cuts may fit by chance, so only its two main columns are kept, and others are tried one by one.
    columns = searched[np.argsort(-full_tree.feature_importances_)[:2]].tolist()
    yield from _trees_using_all(matrix, in_class, columns)
    while len(columns) < min(MAX_RULE_COLUMNS, len(searched)):
        extended = [[*columns, other] for other in searched.tolist() if other not in columns]
        columns = max(extended, key=accuracy_with)
        yield from _trees_using_all(matrix, in_class, columns)


def _trees_using_all(matrix: Floats, in_class: Mask, columns: list[int]) -> Iterator[CandidateRule]:
    """Trees of rising size that cut on every one of `columns`."""
    for leaves in range(len(columns) + 1, MAX_LEAVES + 1):
        tree = _fit_tree(matrix[:, columns], in_class, leaves)
        if tree.feature_importances_.all():
            yield CandidateRule(columns, tree.predict, parameters=tree.get_n_leaves() - 1)


def _fit_tree(matrix: Floats, in_class: Mask, leaves: int) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, min_samples_leaf=MIN_LEAF_SIZE, random_state=0)
    return tree.fit(matrix, in_class)
