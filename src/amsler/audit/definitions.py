"""Is the label computed from a few columns, as a gain of 15 letters is from two acuities?

Good predictors can separate two classes too, but with few rows near the decision boundary. A definition draws its
boundary through the thick of the rows, and still gets them all right.
"""

import numpy as np
import pandas as pd

from amsler.arrays import Floats, Mask
from amsler.audit import thresholds
from amsler.audit.rule_search import CandidateRule, candidate_rules, complete_rows
from amsler.data.measurements import Measurements
from amsler.errors import listing
from amsler.findings import Finding
from amsler.stats.separation import ks_distance

MAX_ROWS = 2_000
MAX_CLASSES = 10
MAX_LEVELS = 10  # of a category, that each get an indicator
MAX_MAGNITUDE = 1e30  # scikit-learn's trees work in float32
MIN_CLASS_SIZE = 8

# Rows near a rule's boundary are those whose prediction changes when they are perturbed.
PERTURBATIONS = 20  # of each row
NOISE_SD = 0.3  # added to a measurement, in its own standard deviations
SWAP_SHARE = 0.15  # of a binary column's cells, which take another row's value

MIN_SHARE_NEAR_BOUNDARY = 0.04
FEW_COLUMNS = 20  # with more columns than this to choose from, a rule fits more rows by chance
STRONG_YOUDEN_INDEX = 0.65  # of one column alone: sensitivity plus specificity, less 1
EXTRA_ROWS_IF_STRONG = 3


def check_definitions(table: Measurements, labels: pd.Series) -> list[Finding]:
    """Flag the first rule over several columns that seems to define a class."""
    rows = np.sort(np.random.default_rng(0).permutation(len(table))[:MAX_ROWS])
    names, matrix = _as_numbers(table[rows])
    if len(names) < 2:
        return []
    labels = labels.iloc[rows]
    classes = labels.value_counts().index[:MAX_CLASSES]
    if len(classes) == 2:
        classes = classes[1:]  # a rule for one class is a rule for the other
    for label in classes:
        in_class = (labels == label).to_numpy()
        if not _has_enough_rows(in_class):
            continue
        for rule in candidate_rules(matrix, in_class):
            columns = list(dict.fromkeys(names[index] for index in rule.columns))
            if len(columns) < 2:  # the indicators of a single category
                continue
            accuracy = _accuracy_if_defining(rule, matrix, in_class)
            if accuracy is not None:
                return [_definition_finding(columns, label, accuracy)]
    return []


def _definition_finding(columns: list[str], label: str, accuracy: float) -> Finding:
    message = (
        f"Between them, {listing(columns)} sort {accuracy:.0%} of the rows into class {label} and the "
        "rest, even those at the border. The label seems to be computed from them, so a model would "
        "only repeat its definition. Leave out those that are not known beforehand, with --ignore."
    )
    return Finding("label-leak", "fail", message, [columns])


def _as_numbers(table: Measurements) -> tuple[list[str], Floats]:
    """The table as (rows, features) with NaN for empty cells, and the name of each feature's column.

    A category gives an indicator for each common level. Features that are constant or mostly empty are left out.
    """
    names = list(table.columns.numeric)
    blocks = [table.numbers]
    for name, cells in zip(table.columns.categorical, table.categories.T, strict=True):
        levels = pd.Series(cells).value_counts().index[:MAX_LEVELS].drop("", errors="ignore")
        indicators = cells[:, None] == levels.to_numpy()
        blocks.append(np.where((cells == "")[:, None], np.nan, indicators))
        names += [name] * len(levels)
    frame = pd.DataFrame(np.hstack(blocks).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE))
    varies = frame.max() > frame.min()
    is_mostly_filled = frame.count() > len(frame) / 2
    usable = np.flatnonzero(varies & is_mostly_filled)
    return [names[index] for index in usable], frame[usable].to_numpy()


def _has_enough_rows(in_class: Mask) -> bool:
    return min(in_class.sum(), (~in_class).sum()) >= MIN_CLASS_SIZE


def _accuracy_if_defining(rule: CandidateRule, matrix: Floats, in_class: Mask) -> float | None:
    """The rule's accuracy, if it makes far fewer errors than the rows near its boundary would bring by chance."""
    values, in_class = complete_rows(matrix, in_class, rule.columns)
    if not _has_enough_rows(in_class):
        return None
    predicted = rule.predict(values)
    balanced_accuracy = (predicted[in_class].mean() + 1 - predicted[~in_class].mean()) / 2
    if balanced_accuracy < thresholds.DEFINING_ACCURACY:
        return None

    errors = int((predicted != in_class).sum())
    # Each fitted parameter could have put right a few rows by chance, and more so the more columns there were.
    fitted_by_chance = rule.parameters * max(1, np.log(matrix.shape[1]) / np.log(FEW_COLUMNS))
    needed = thresholds.DEFINING_MARGIN * (errors + fitted_by_chance)
    best_youden_index = max(ks_distance(np.sort(column), in_class[column.argsort()]) for column in values.T)
    if best_youden_index > STRONG_YOUDEN_INDEX:
        needed += EXTRA_ROWS_IF_STRONG  # together, honest predictors this strong often separate a few dozen rows
    needed = max(needed, MIN_SHARE_NEAR_BOUNDARY * len(values))
    if _rows_near_boundary(rule, values, predicted) < needed:
        return None
    return 1 - errors / len(values)


def _rows_near_boundary(rule: CandidateRule, values: Floats, predicted: Mask) -> float:
    """How many rows change their prediction, on average, when all are slightly perturbed."""
    rng = np.random.default_rng(0)
    repeated = np.tile(values, (PERTURBATIONS, 1))
    noisy = repeated + NOISE_SD * values.std(axis=0) * rng.normal(size=repeated.shape)
    to_swap = rng.random(repeated.shape) < SWAP_SHARE
    swapped = np.where(to_swap, rng.permutation(repeated), repeated)
    is_binary = np.array([len(np.unique(column)) <= 2 for column in values.T])
    perturbed = np.where(is_binary, swapped, noisy)
    changed = rule.predict(perturbed) != np.tile(predicted, PERTURBATIONS)
    return changed.sum() / PERTURBATIONS
