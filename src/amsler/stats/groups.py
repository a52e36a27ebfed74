"""Tests of whether classes differ in one column, as a cohort table gives them."""

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats, Ints

NORMALITY_LEVEL = 0.05  # a group is taken as normal if a test of normality gives a larger p


def compare_classes(values: Array, labels: Ints, patient: Ints) -> tuple[str, float | None]:
    """The name of a suitable test and its p value, or ("", None) if there is too little to compare.

    `values` are numbers or categories, with none missing. All three arrays are (rows,).
    """
    labels, _ = pd.factorize(labels)
    class_sizes = np.bincount(labels)
    if len(class_sizes) < 2 or class_sizes.min() < 2 or len(pd.unique(values)) < 2:
        return "", None
    clustered = len(np.unique(patient)) < len(patient)
    if values.dtype == object:
        return _compare_categories(values, labels, patient, clustered)
    return _compare_numbers(values, labels, patient, clustered)


def _compare_categories(values: Array, labels: Ints, patient: Ints, clustered: bool) -> tuple[str, float]:
    from scipy import stats

    indicators = pd.get_dummies(values).to_numpy(float)
    if clustered:
        return "χ², clustered", _robust_score_test(indicators[:, 1:], labels, patient)
    contingency = _one_hot(labels).T @ indicators
    return "χ²", stats.chi2_contingency(contingency, correction=False).pvalue


def _compare_numbers(values: Floats, labels: Ints, patient: Ints, clustered: bool) -> tuple[str, float]:
    from scipy import stats

    groups = [values[labels == label] for label in np.unique(labels)]
    normal = all(_looks_normal(group) for group in groups)
    if normal:
        name = "t" if len(groups) == 2 else "ANOVA"
        test = stats.f_oneway  # of two classes, F is t squared
    else:
        name = "Kruskal-Wallis"
        test = stats.kruskal
    if clustered:
        column = values if normal else stats.rankdata(values)
        return f"{name}, clustered", _robust_score_test(column[:, None], labels, patient)
    return name, test(*groups).pvalue


def _looks_normal(values: Floats) -> bool:
    from scipy import stats

    if not values.std():
        return False
    return stats.ks_1samp(stats.zscore(values, ddof=1), stats.norm.cdf).pvalue > NORMALITY_LEVEL


def _robust_score_test(columns: Floats, labels: Ints, patient: Ints) -> float:
    """The p value of the covariance between (rows, columns) and the classes, judged by how it varies by patient."""
    from scipy import stats

    classes = _one_hot(labels)[:, 1:]
    products = np.einsum("rk,rc->rkc", classes - classes.mean(0), columns - columns.mean(0))
    patient_scores = pd.DataFrame(products.reshape(len(labels), -1)).groupby(patient).sum().to_numpy()
    total = patient_scores.sum(0)
    covariance = patient_scores.T @ patient_scores
    statistic = total @ np.linalg.pinv(covariance) @ total
    freedom = max(np.linalg.matrix_rank(covariance), 1)
    return float(stats.chi2.sf(statistic, freedom))


def _one_hot(labels: Ints) -> Floats:
    return np.eye(labels.max() + 1)[labels]
