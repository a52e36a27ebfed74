"""Tests of whether classes differ in one column, as a cohort table gives them."""

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats, Ints

NOT_NORMAL = 0.05


def compare_classes(values: Array, labels: Ints, patient: Ints) -> tuple[str, float | None]:
    """The test's name and its p. `values` are numbers or categories, with none missing."""
    from scipy import stats

    labels, clustered = pd.factorize(labels)[0], len(np.unique(patient)) < len(patient)
    groups = [values[labels == label] for label in np.unique(labels)]
    if len(groups) < 2 or min(map(len, groups)) < 2 or len(pd.unique(values)) < 2:
        return "", None
    if values.dtype == object:
        levels = pd.get_dummies(values).to_numpy(float)
        if clustered:
            return "χ², clustered", _clustered(levels[:, 1:], labels, patient)
        return "χ²", stats.chi2_contingency(np.eye(len(groups))[labels].T @ levels, correction=False).pvalue
    normal = all(
        one.std() and stats.ks_1samp(stats.zscore(one, ddof=1), stats.norm.cdf).pvalue > NOT_NORMAL for one in groups
    )
    name = ("t" if len(groups) == 2 else "ANOVA") if normal else "Kruskal-Wallis"
    if clustered:
        return f"{name}, clustered", _clustered(
            (values if normal else stats.rankdata(values))[:, None], labels, patient
        )
    return name, (stats.f_oneway if normal else stats.kruskal)(*groups).pvalue  # of two classes, F is t squared


def _clustered(columns: Floats, labels: Ints, patient: Ints) -> float:
    """The robust score test: how the columns vary with class, against how that varies from patient to patient."""
    from scipy import stats

    classes = np.eye(labels.max() + 1)[labels][:, 1:]
    products = np.einsum("rk,rc->rkc", classes - classes.mean(0), columns - columns.mean(0)).reshape(len(labels), -1)
    scores = pd.DataFrame(products).groupby(patient).sum().to_numpy()
    total, spread = scores.sum(0), scores.T @ scores
    return float(stats.chi2.sf(total @ np.linalg.pinv(spread) @ total, max(np.linalg.matrix_rank(spread), 1)))
