"""Scores random subsets of features by a cross-validated SVM."""

from collections.abc import Sequence

import numpy as np

from amsler.arrays import Floats, Ints, Mask
from amsler.models.tabular.kernel import negative_squared_distances


def draw_subsets(features: int, keep: int, max_subsets: int, seed: int) -> Ints:
    """Random subsets of `keep` features, as (subsets, keep), in the order drawn. Repeats are dropped."""
    random = np.random.default_rng(seed)
    subsets = np.sort([random.choice(features, keep, replace=False) for _ in range(max_subsets)])
    _, first_occurrences = np.unique(subsets, axis=0, return_index=True)
    return subsets[np.sort(first_occurrences)]


def score_subsets(
    matrix: Floats, owners: Ints, labels: Ints, folds: Sequence[tuple[Ints, Ints]], subsets: Ints
) -> Floats:
    """Each subset's mean AUC, as `cross_val_score(SVC(class_weight="balanced"))` gives it.

    `matrix` is (rows, columns), and `owners` says which feature each column belongs to. Each fold is its training
    and its validation rows. A subset's distances are worked out once for all folds.
    """
    import sklearn

    matrix = matrix.astype(float)
    scorers = [_FoldScorer(labels, train, validation) for train, validation in folds]
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for subset in subsets:
            chosen = np.zeros(owners.max() + 1, bool)
            chosen[subset] = True
            columns = matrix[:, chosen[owners]]
            similarities = negative_squared_distances(columns, columns)
            for scorer in scorers:
                scorer.add_subset(columns, similarities)
    return np.mean([scorer.aucs() for scorer in scorers], axis=0)


class _FoldScorer:
    """Fits an SVM on one fold for each subset in turn, and keeps its decision values for the validation rows."""

    def __init__(self, labels: Ints, train: Ints, validation: Ints) -> None:
        from sklearn.svm import SVC

        self.train = train
        self.train_then_validation = np.concatenate([train, validation])
        self.train_labels = labels[train]
        balanced_class_weights = len(train) / (2 * np.bincount(self.train_labels))
        self.weights = balanced_class_weights[self.train_labels]
        self.positive: Mask = labels[validation] == 1
        self.svm = SVC(kernel="precomputed")
        self.decisions: list[Floats] = []

    def add_subset(self, columns: Floats, similarities: Floats) -> None:
        """`columns` holds the subset for all rows, and `similarities` their negative squared distances."""
        inverse_gamma = columns[self.train].var() * columns.shape[1] or 1.0  # scikit-learn's gamma="scale"
        kernel = np.exp(similarities.take(self.train, axis=1).take(self.train_then_validation, axis=0) / inverse_gamma)
        train_rows = len(self.train)
        self.svm.fit(kernel[:train_rows], self.train_labels, sample_weight=self.weights)
        # The intercept is left out, as it changes no rank.
        self.decisions.append(kernel[train_rows:, self.svm.support_] @ self.svm.dual_coef_[0])

    def aucs(self) -> Floats:
        """Each subset's AUC, all at once from the positive rows' mean rank (the Mann-Whitney form)."""
        from scipy.stats import rankdata

        mean_rank = rankdata(self.decisions, axis=1)[:, self.positive].mean(1)
        lowest_mean_rank = (self.positive.sum() + 1) / 2
        return (mean_rank - lowest_mean_rank) / (~self.positive).sum()
