"""The screen's 14 models. They keep their libraries' defaults, except for what docs/recipes.md lists."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from amsler.arrays import Floats, Ints
from amsler.models.interface import Task
from amsler.models.tabular.boosters import fit_lightgbm
from amsler.models.tabular.forest import Forest
from amsler.models.tabular.gaussian import fit_naive_bayes, fit_quadratic
from amsler.models.tabular.heads import Head, Learner
from amsler.models.tabular.linear import Linear, fit_linear
from amsler.models.tabular.neighbours import fit_neighbours

MAX_COLUMNS_PER_BOOSTED_TREE = 1_000
WIDE_TABLE_BINS = 15
LDA_SHRINKAGE = 0.1


def _share_of_columns(matrix: Floats) -> float:
    """The share of the columns that each boosted tree sees. It is below 1 only on very wide tables."""
    return min(1.0, MAX_COLUMNS_PER_BOOSTED_TREE / matrix.shape[1])


def _boosted(matrix: Floats, labels: Ints, task: Task, **settings: Any) -> Head:
    share = _share_of_columns(matrix)
    if share < 1:
        settings |= {"feature_fraction": share, "max_bin": WIDE_TABLE_BINS, "enable_bundle": False}
    return fit_lightgbm(matrix, labels, task.seed, **settings)


def _logistic(matrix: Floats, labels: Ints, task: Task) -> Head:
    from sklearn.linear_model import LogisticRegression

    # On rows that can be told apart perfectly, the default tolerance stops far short of the solution.
    return fit_linear(LogisticRegression(tol=1e-6, max_iter=1000), matrix, labels)


def _discriminant(matrix: Floats, labels: Ints, task: Task) -> Head:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    covariance_is_singular = matrix.shape[1] > len(matrix) - task.classes
    if covariance_is_singular:
        estimator = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=LDA_SHRINKAGE)
    else:
        estimator = LinearDiscriminantAnalysis()
    return fit_linear(estimator, matrix, labels, tempered=True)


def _linear_svm(matrix: Floats, labels: Ints, task: Task) -> Head:
    from sklearn.svm import LinearSVC

    return fit_linear(LinearSVC(dual=False), matrix, labels, tempered=True)


def _ridge(matrix: Floats, labels: Ints, task: Task) -> Head:
    from sklearn.linear_model import RidgeClassifier

    return fit_linear(RidgeClassifier(), matrix, labels)


def _random_forest(matrix: Floats, labels: Ints, task: Task) -> Head:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(random_state=task.seed).fit(matrix, labels)
    return Forest.of(forest.estimators_)


def _extra_trees(matrix: Floats, labels: Ints, task: Task) -> Head:
    from sklearn.ensemble import ExtraTreesClassifier

    forest = ExtraTreesClassifier(random_state=task.seed).fit(matrix, labels)
    return Forest.of(forest.estimators_)


def _tree(matrix: Floats, labels: Ints, task: Task) -> Head:
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(random_state=task.seed).fit(np.asfortranarray(matrix), labels)
    return Forest.of([tree])


def _adaboost(matrix: Floats, labels: Ints, task: Task) -> Head:
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.tree import DecisionTreeClassifier

    stump = DecisionTreeClassifier(max_depth=1, max_features=_share_of_columns(matrix))
    fitted = AdaBoostClassifier(stump, random_state=task.seed).fit(np.asfortranarray(matrix), labels)
    stumps = Forest.of(fitted.estimators_)

    # Each stump gives its whole weight to the commonest class of the leaf. Boosting may have stopped early.
    node_counts = [estimator.tree_.node_count for estimator in fitted.estimators_]
    weight_of_node = np.repeat(fitted.estimator_weights_[: len(node_counts)], node_counts)
    votes = np.eye(task.classes)[stumps.shares.argmax(1)]
    return replace(stumps, shares=votes * weight_of_node[:, None])


def _dummy(matrix: Floats, labels: Ints, task: Task) -> Head:
    """Predicts the classes' frequencies for every row."""
    return Linear(coefficients=np.zeros((matrix.shape[1], task.classes)), intercepts=np.log(np.bincount(labels)))


BASELINES = {
    "lightgbm": Learner("LightGBM", _boosted),
    "lr": Learner("logistic regression", _logistic),
    "lda": Learner("linear discriminant analysis", _discriminant),
    "svm": Learner("linear SVM", _linear_svm),
    "ridge": Learner("ridge classifier", _ridge),
    "et": Learner("extra trees", _extra_trees),
    "gbc": Learner("gradient boosting", partial(_boosted, max_depth=3, num_leaves=8, min_data_in_leaf=1)),
    "rf": Learner("random forest", _random_forest),
    "qda": Learner("quadratic discriminant analysis", fit_quadratic),
    "knn": Learner("nearest neighbours", fit_neighbours),
    "nb": Learner("naive Bayes", fit_naive_bayes),
    "dt": Learner("decision tree", _tree),
    "ada": Learner("AdaBoost", _adaboost),
    "dummy": Learner("always the commonest class", _dummy),
}
