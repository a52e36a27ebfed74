"""Do a few columns determine the label between them, as two acuities do a gain of 15 letters?

Good predictors can separate two classes too, but with few rows near the border. A definition draws its border
through the thick of the rows, and still gets them all right.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from amsler.arrays import Floats, Mask
from amsler.audit import thresholds as limit
from amsler.data.measurements import Measurements
from amsler.errors import listing
from amsler.findings import Finding
from amsler.stats.separation import by_cut

MOST_ROWS = 2_000
MOST_SEARCHED = 600  # columns, of which every pair is tried
MOST_FOR_DISTANCES = 40  # and of which the size of every pair's difference is
MOST_FOR_TREES = 80
MOST_IN_A_RULE = 4
MOST_LEAVES = 7
MOST_CLASSES = 10
FEWEST_IN_A_CLASS = 8
STRONG_ALONE = 0.65  # sensitivity plus specificity, less 1
NUDGE = 0.3  # standard deviations, by which rows are moved to find those near the border
NUDGED_LEVELS = 0.15  # the share of a category's cells that are swapped to the same end

Rule = Callable[[Floats], Mask]


@dataclass(frozen=True)
class Candidate:
    columns: list[int]
    rule: Rule
    parameters: int  # that were fitted to the labels


def check_definitions(table: Measurements, labels: pd.Series) -> list[Finding]:
    rows = np.sort(np.random.default_rng(0).permutation(len(table))[:MOST_ROWS])
    names, matrix = _as_numbers(table[rows])
    labels = labels.iloc[rows]
    classes = labels.value_counts().index[:MOST_CLASSES]
    for label in classes[1:] if len(classes) == 2 else classes:
        member = (labels == label).to_numpy()
        if matrix.shape[1] < 2 or min(member.sum(), (~member).sum()) < FEWEST_IN_A_CLASS:
            continue
        for candidate in _candidates(matrix, member):
            columns = list(dict.fromkeys(names[index] for index in candidate.columns))
            if len(columns) > 1 and (accuracy := _accuracy_if_defining(candidate, matrix, member)):
                message = (
                    f"Between them, {listing(columns)} sort {accuracy:.0%} of the rows into class {label} and the "
                    "rest, even those at the border. The label seems to be computed from them, so a model would "
                    "only repeat its definition. Leave out those that are not known beforehand, with --ignore."
                )
                return [Finding("label-leak", "fail", message, [columns])]
    return []


def _as_numbers(table: Measurements) -> tuple[list[str], Floats]:
    """The numbers, and an indicator for each common category, without the columns that never vary."""
    names, columns = list(table.columns.numeric), [table.numbers]
    for name, cells in zip(table.columns.categorical, table.categories.T, strict=True):
        levels = pd.Series(cells).value_counts().index[:MOST_CLASSES].drop("", errors="ignore")
        names += [name] * len(levels)
        columns.append(np.where((cells == "")[:, None], np.nan, cells[:, None] == levels.to_numpy()))
    frame = pd.DataFrame(np.hstack(columns).clip(-1e30, 1e30))
    varies = np.flatnonzero((frame.max() > frame.min()) & (frame.count() > len(frame) / 2))
    return [names[index] for index in varies], frame[varies].to_numpy()


def _candidates(matrix: Floats, member: Mask) -> Iterator[Candidate]:
    """Rules that might give the label: sums and differences, ratios and products, and cuts joined by and or or."""
    is_positive = np.nanmin(matrix, axis=0) > 0
    for transform in (np.asarray, lambda values: np.log(np.maximum(values, 1e-30))):
        usable = np.flatnonzero(is_positive | (transform is np.asarray))
        for columns in _promising_sets(transform(matrix[:, usable]), member):
            yield _linear(matrix, member, usable[columns].tolist(), transform)
    yield from _distance(matrix, member)
    yield from _cuts(matrix, member)


def _standardised(matrix: Floats) -> Floats:
    deviation = np.nanstd(matrix, axis=0)
    return np.nan_to_num((matrix - np.nanmean(matrix, axis=0)) / np.where(deviation > 0, deviation, 1))


def _promising_sets(matrix: Floats, member: Mask) -> Iterator[list[int]]:
    """The pair that explains most of the label by least squares, and then the best three and four columns."""
    if matrix.shape[1] < 2:
        return
    scores, outcome = _standardised(matrix), _standardised(member.astype(float))
    alone = scores.T @ outcome / len(outcome)
    searched = np.argsort(-abs(alone))[:MOST_SEARCHED]
    scores, alone = scores[:, searched], alone[searched]
    between = scores.T @ scores / len(scores)
    # What each column adds to each other one
    added = (alone[None, :] - between * alone[:, None]) ** 2 / np.maximum(1 - between**2, 1e-4)
    np.fill_diagonal(added, -np.inf)
    chosen = [int(one) for one in np.unravel_index((alone[:, None] ** 2 + added).argmax(), added.shape)]
    # A cut through a normal score can explain no more than this.
    share = member.mean()
    ceiling = np.exp(-(special.ndtri(share) ** 2)) / (2 * np.pi * share * (1 - share))

    def explained(columns: list[int]) -> float:
        return float(alone[columns] @ np.linalg.lstsq(between[np.ix_(columns, columns)], alone[columns])[0])

    sets = [chosen]
    while len(chosen) < min(MOST_IN_A_RULE + 2, len(alone)):
        others = (one for one in range(len(alone)) if one not in chosen)
        fitted = np.linalg.lstsq(between[np.ix_(chosen, chosen)], between[chosen])[0]
        gains = (alone - alone[chosen] @ fitted) ** 2 / np.maximum(1 - (between[chosen] * fitted).sum(0), 1e-4)
        chosen = [*chosen, max(others, key=gains.__getitem__)]
    # An early choice may have stood in for later ones, so take too many, and drop those that matter least.
    while len(chosen) > 2:
        if len(chosen) <= MOST_IN_A_RULE:
            sets.insert(1, chosen)
        chosen = max(map(list, combinations(chosen, len(chosen) - 1)), key=explained)
    yield from (searched[columns].tolist() for columns in sets if explained(columns) > ceiling / 2)


def _linear(matrix: Floats, member: Mask, columns: list[int], transform: Callable[[Floats], Floats]) -> Candidate:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    complete = ~np.isnan(matrix[:, columns]).any(1)
    if len(set(member[complete])) < 2:
        return Candidate(columns, lambda values: np.zeros(len(values), bool), 0)
    model = make_pipeline(StandardScaler(), LogisticRegression(C=1e4, solver="newton-cholesky", max_iter=40))
    with warnings.catch_warnings(action="ignore"):  # a perfect fit never converges
        model.fit(transform(matrix[complete][:, columns]), member[complete])
    return Candidate(columns, lambda values: model.predict(transform(values)), len(columns))


def _distance(matrix: Floats, member: Mask) -> Iterator[Candidate]:
    """The size of a difference, whichever its sign, as in an asymmetry between the eyes."""
    if matrix.shape[1] > MOST_FOR_DISTANCES:
        return
    pairs = np.array(list(combinations(range(matrix.shape[1]), 2)))
    filled = np.where(np.isnan(matrix), np.nanmedian(matrix, axis=0), matrix)
    distances = abs(filled[:, pairs[:, 0]] - filled[:, pairs[:, 1]])
    best = abs(_standardised(distances).T @ _standardised(member.astype(float))).argmax()
    stump = _tree(distances[:, [best]], member, leaves=2)
    yield Candidate(pairs[best].tolist(), lambda values: stump.predict(abs(np.diff(values))), 2)


def _cuts(matrix: Floats, member: Mask) -> Iterator[Candidate]:
    leading = np.argsort(-abs(_standardised(matrix).T @ _standardised(member.astype(float))))[:MOST_FOR_TREES]
    whole = _tree(matrix[:, leading], member, MOST_LEAVES)
    if whole.score(matrix[:, leading], member) < limit.DEFINING_ACCURACY - 0.02:
        return

    def fit_of(columns: list[int]) -> float:
        return _tree(matrix[:, columns], member, MOST_LEAVES).score(matrix[:, columns], member)

    # A tree's last cuts may be lucky ones, so further columns are tried one by one.
    columns = leading[np.argsort(-whole.feature_importances_)[:2]].tolist()
    while True:
        for leaves in range(len(columns) + 1, MOST_LEAVES + 1):
            tree = _tree(matrix[:, columns], member, leaves)
            if tree.feature_importances_.all():
                yield Candidate(columns, tree.predict, tree.get_n_leaves() - 1)
        if len(columns) == min(MOST_IN_A_RULE, len(leading)):
            return
        columns = max(([*columns, other] for other in leading.tolist() if other not in columns), key=fit_of)


def _tree(matrix: Floats, member: Mask, leaves: int) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    # A leaf of a row or two would only mend an error, and bring in a column that has nothing to do with the label.
    return DecisionTreeClassifier(max_leaf_nodes=leaves, min_samples_leaf=3, random_state=0).fit(matrix, member)


def _accuracy_if_defining(candidate: Candidate, matrix: Floats, member: Mask) -> float | None:
    """The rule's accuracy, if it makes far fewer errors than the rows near its border would bring by chance."""
    complete = ~np.isnan(matrix[:, candidate.columns]).any(1)
    values, member = matrix[complete][:, candidate.columns], member[complete]
    if min(member.sum(), (~member).sum()) < FEWEST_IN_A_CLASS:
        return None
    called = candidate.rule(values)
    errors = int((called != member).sum())
    if (called[member].mean() + 1 - called[~member].mean()) / 2 < limit.DEFINING_ACCURACY:
        return None
    random, copies = np.random.default_rng(0), np.tile(values, (20, 1))
    nudged = copies + NUDGE * values.std(0) * random.normal(size=copies.shape)
    is_category = np.array([len(np.unique(column)) <= 2 for column in values.T])
    swapped = np.where(random.random(copies.shape) < NUDGED_LEVELS, random.permutation(copies), copies)
    near_border = (candidate.rule(np.where(is_category, swapped, nudged)) != np.tile(called, 20)).sum() / 20
    # Each fitted parameter could have put right a few rows by luck, and more so the more columns there were.
    luck = candidate.parameters * max(1, np.log(matrix.shape[1]) / np.log(20))
    needed = limit.DEFINING_MARGIN * (errors + luck)
    if max(by_cut(np.sort(column), member[column.argsort()]) for column in values.T) > STRONG_ALONE:
        needed += 3  # together, honest predictors this strong often part a few dozen rows
    return 1 - errors / len(member) if near_border >= max(needed, 0.04 * len(member)) else None
