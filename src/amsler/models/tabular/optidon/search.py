"""Scores random subsets of features by a cross-validated SVM."""

from collections.abc import Sequence

import numpy as np

from amsler.arrays import Floats, Ints


def draw_subsets(features: int, keep: int, most: int, seed: int) -> Ints:
    """(subsets, keep), none twice, in the order drawn."""
    random = np.random.default_rng(seed)
    subsets = np.sort([random.choice(features, keep, replace=False) for _ in range(most)])
    return subsets[np.sort(np.unique(subsets, axis=0, return_index=True)[1])]


def score_subsets(
    matrix: Floats, owners: Ints, labels: Ints, folds: Sequence[tuple[Ints, Ints]], subsets: Ints
) -> Floats:
    """Each subset's mean AUC, as `cross_val_score(SVC(class_weight="balanced"))` gives it.

    `owners` says which feature each column belongs to. A subset's distances are worked out once for all folds.
    """
    import sklearn
    from scipy.stats import rankdata
    from sklearn.svm import SVC

    matrix, aucs = matrix.astype(float), []
    decisions = [np.empty((len(subsets), len(held))) for _, held in folds]
    orders = [np.concatenate(fold) for fold in folds]
    weights = [(len(fitted) / (2 * np.bincount(labels[fitted])))[labels[fitted]] for fitted, _ in folds]
    svm, chosen = SVC(kernel="precomputed"), np.zeros(owners.max() + 1, bool)
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for index, subset in enumerate(subsets):
            chosen[:], chosen[subset] = False, True
            columns = matrix[:, chosen[owners]]
            lengths = (columns * columns).sum(1)
            closeness = 2 * columns @ columns.T - lengths - lengths[:, None]
            for (fitted, _), order, weight, decision in zip(folds, orders, weights, decisions, strict=True):
                spread = columns[fitted].var() * columns.shape[1] or 1.0
                kernel = np.exp(closeness.take(fitted, 1).take(order, 0) / spread)
                svm.fit(kernel[: len(fitted)], labels[fitted], weight)
                decision[index] = kernel[len(fitted) :, svm.support_] @ svm.dual_coef_[0]
    for (_, held), decision in zip(folds, decisions, strict=True):
        positive = labels[held] == 1
        aucs.append((rankdata(decision, axis=1)[:, positive].mean(1) - (positive.sum() + 1) / 2) / (~positive).sum())
    return np.mean(aucs, axis=0)
