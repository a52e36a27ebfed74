"""Finds each class's probability in a table of predictions, as any tool names and scales it."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import special

from amsler.arrays import Floats, Mask
from amsler.config import ReadOptions
from amsler.errors import AmbiguityError, InputError, listing
from amsler.io.numbers import guess_number
from amsler.io.tables import Table
from amsler.names import key, unify, words
from amsler.outcomes import named_positive
from amsler.results.predictions import CALIBRATED

PREDICTED_CLASS = "predicted"  # in --probability, stands for whichever class was predicted

ROUNDING_ERROR = 0.00501  # how far a probability printed with two decimals may be off
MAX_SUM_ERROR = 0.03  # how far a row's sum may be from 1, however many classes there are
MAX_PROBABILITY = 1 + 1e-6  # allows for single precision
MAX_LOGIT = 100
# Values are logits if more than this share of them is negative.
LOGIT_NEGATIVE_SHARE = 0.05
# They are percentages if more than this share of the rows has a sum above this, and some value is above this.
PERCENT_ROW_SHARE = 0.25
PERCENT_ROW_SUM = 2
PERCENT_LARGEST_VALUE = 20

# The words that tools put in the name of a column of probabilities
_AFFIX = (
    r"(?:y|p|pr|probs?|probas?|probabilit(?:y|ies)|preds?|predictions?|predicted|scores?|logits?|softmax|sigmoid"
    r"|outputs?|confidence|risk|class|of|percent|pct)"
)
# A prefix, class and suffix, as in '.pred_DME', 'prediction_score_DME', 'DME_prob', caret's bare 'DME' and R's 'X1'
_NAME_WITH_CLASS = re.compile(rf"(x(?=\d)|(?:{_AFFIX}(?: |(?=\d)))*)(.+?)((?: {_AFFIX})*)")
_NAME_WITHOUT_CLASS = re.compile(rf"((pos|positive) )?{_AFFIX}( ({_AFFIX}|pos|positive))*")
_SAYS_PROBABILITY = re.compile(r"\b(p|pr|prob\w*|sigmoid|logits?|risk|y \w+)\b")
_PYCARET_SCORES = ("prediction score", "score", "confidence")  # in versions 3 and 2
_LIST = re.compile(r"(?:tensor\(|array\()?\[+([^\[\]]*)\]+\)?")


@dataclass(frozen=True)
class ProbabilityColumns:
    """Where the probabilities are: a column for each class, or one column for whichever class was predicted."""

    by_class: dict[str, str] = field(default_factory=dict)
    confidence: str | None = None  # the column with the probability of each row's predicted class

    @property
    def columns(self) -> list[str]:
        return [self.confidence] if self.confidence else list(self.by_class.values())


def expand_lists(table: Table) -> Table:
    """Turn a column of lists, such as '[0.1, 0.9]', into a column for each position.

    A column of one-hot lists becomes one column, with the position of each 1.
    """
    columns = {}
    for name, cells in table.columns.items():
        lists = _parse_lists(cells)
        if lists is None:
            columns[name] = cells
        elif len(lists[0]) == 1:
            columns[name] = [items[0] for items in lists]
        elif all(_is_one_hot(items) for items in lists):
            columns[name] = [str(np.argmax([guess_number(item) for item in items])) for items in lists]
        else:
            for position, items in enumerate(zip(*lists, strict=True)):
                columns[f"{name} {position}"] = list(items)
    return replace(table, columns=columns)


def find_probability_columns(
    table: Table, free: list[str], labels: Collection[str], predicted: Sequence[str], options: ReadOptions
) -> ProbabilityColumns:
    """Find the probabilities among the `free` columns. `predicted` is each row's class, or empty if none is given."""
    classes = sorted({*labels, *predicted} - {""})
    if options.probability:
        given = dict(_parse_rule(rule, table, classes) for rule in options.probability)
        if list(given) == [PREDICTED_CLASS] and predicted and len(classes) == 2:
            return ProbabilityColumns(confidence=given[PREDICTED_CLASS])
        return ProbabilityColumns(given)

    # Amsler's own names, p_CLASS
    native = {column[len(CALIBRATED) :].strip(): column for column in free if key(column).startswith(CALIBRATED)}
    if set(unify(list(native), classes)) & set(classes):
        return ProbabilityColumns(native)

    numeric = [column for column in free if table.is_numeric(column)]
    if family := _choose_family(table, _families(numeric, classes), classes, predicted):
        return ProbabilityColumns(family)

    without_class = [column for column in numeric if _NAME_WITHOUT_CLASS.fullmatch(words(column))]
    if len(without_class) == 1:
        return _interpret_single_column(table, without_class[0], classes, predicted, options)
    if native:
        return ProbabilityColumns(native)  # they are named after no class, which the caller reports
    problem = (
        f"{table.name} has no probability columns, named p_CLASS. Its columns: {listing(table.columns, 30)}. "
        "To test a finished model on scans or measurements, add --run. Or name them: --probability CLASS=COLUMN."
    )
    positive = named_positive(classes) or "CLASS"
    raise AmbiguityError(problem, {f"If it is {name!r}": _as_options({positive: name}) for name in without_class})


def read_probabilities(
    table: Table, scores: ProbabilityColumns, classes: list[str], predicted: Sequence[str]
) -> tuple[Floats, list[str]]:
    """Return the probabilities (rows, classes), and notes on how they were read."""
    values, notes = _as_probabilities(table, scores.columns)
    if scores.confidence:
        is_predicted = np.array(predicted)[:, None] == np.array(classes)
        note = f"{scores.confidence!r} was read as the probability of each row's predicted class."
        return np.where(is_predicted, values, 1 - values), [*notes, note]

    by_class = dict(zip(scores.by_class, values.T, strict=True))
    complement = 1 - values[:, 0]  # of two classes, one needs no column
    probabilities = np.column_stack([by_class.get(name, complement) for name in classes])
    sums = probabilities.sum(axis=1)
    tolerance = min(ROUNDING_ERROR * len(classes), MAX_SUM_ERROR)
    bad_rows = np.flatnonzero(abs(sums - 1) > tolerance)
    if bad_rows.size:
        row = bad_rows[0]
        raise InputError(
            f"{table.name}, row {table.rows[row]}: the probabilities {listing(scores.columns)} sum to "
            f"{sums[row]:.3g}, not 1. Give one column for every class, after the softmax."
        )
    return probabilities.clip(0, 1), notes


def _parse_lists(cells: list[str]) -> list[list[str]] | None:
    """Each cell's items, or None unless the cells are all lists of the same length, and not empty."""
    if not all(_LIST.fullmatch(cell) for cell in cells):
        return None
    lists = [_LIST.sub(r"\1", cell).replace(",", " ").split() for cell in cells]
    lengths = {len(items) for items in lists}
    return lists if len(lengths) == 1 and lists[0] else None


def _is_one_hot(items: list[str]) -> bool:
    values = [guess_number(item) for item in items]
    return values.count(1) == 1 and values.count(0) == len(values) - 1


def _parse_rule(rule: str, table: Table, classes: list[str]) -> tuple[str, str]:
    """The class and the column of a --probability CLASS=COLUMN."""
    name, _, column = rule.partition("=")
    if not name.strip() or not column.strip():
        raise InputError(f"--probability {rule!r} must look like 'DME=score'.")
    return unify([name.strip()], classes)[0], table.require(column.strip(), "given as --probability")


def _as_options(by_class: dict[str, str]) -> dict[str, list[str]]:
    return {"probability": [f"{name}={column}" for name, column in by_class.items()]}


def _families(columns: list[str], classes: list[str]) -> list[dict[str, str]]:
    """Group the columns whose names differ only in a class. Each family maps class to column; the largest is first."""
    spellings = {words(spelling): name for name in classes for spelling in (name, key(name))}
    families: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)  # by prefix and suffix
    for column in columns:
        name = words(column)
        if name in spellings:
            families["", ""][spellings[name]] = column
        elif match := _NAME_WITH_CLASS.fullmatch(name):
            prefix, stem, suffix = match.groups()
            is_class = stem in spellings or stem.isdecimal()
            # An unknown class needs a prefix or suffix. Otherwise every measurement would count as one.
            may_be_unknown_class = (prefix or suffix) and not _NAME_WITHOUT_CLASS.fullmatch(stem)
            if is_class or may_be_unknown_class:
                families[prefix, suffix][spellings.get(stem, stem)] = column
    return sorted(families.values(), key=len, reverse=True)


def _choose_family(
    table: Table, families: list[dict[str, str]], classes: list[str], predicted: Sequence[str]
) -> dict[str, str] | None:
    """The largest family that names a class, or else the largest that is numbered. Raise if the former is a tie."""
    named = [family for family in families if set(family) & set(classes)]
    if len(named) > 1 and len(named[0]) == len(named[1]):
        raise AmbiguityError(
            f"{table.name}: the probabilities could be in several sets of columns.",
            {f"For {listing(family.values(), 2)}": _as_options(family) for family in named},
        )
    if named:
        return named[0]
    for family in families:
        if len(family) > 1 and all(name.isdecimal() for name in family):
            return _match_numbered_columns(table, list(family.values()), classes, predicted)
    return None


def _match_numbered_columns(
    table: Table, columns: list[str], classes: list[str], predicted: Sequence[str]
) -> dict[str, str]:
    """Match columns 0, 1, 2 to named classes. Only the file's own predicted classes can show which is which."""
    if predicted and len(columns) == len(classes):
        most_probable = np.column_stack([table.numbers(column) for column in columns]).argmax(axis=1)
        positions_by_class = pd.Series(most_probable).groupby(list(predicted)).unique()
        are_all_seen = len(positions_by_class) == len(classes) == len(set(most_probable))
        if are_all_seen and all(len(positions) == 1 for positions in positions_by_class):
            return {name: columns[positions[0]] for name, positions in positions_by_class.items()}
    in_order = dict(zip(classes, columns, strict=False))
    raise AmbiguityError(
        f"{table.name}: nothing shows which of the classes {listing(classes)} each of {listing(columns)} is for.",
        {"If they are in alphabetical order, as Keras and torchvision number folders": _as_options(in_order)},
    )


def _interpret_single_column(
    table: Table, column: str, classes: list[str], predicted: Sequence[str], options: ReadOptions
) -> ProbabilityColumns:
    """Decide which class a column such as 'probability' is for. A wrong guess would turn an AUC of 0.9 into 0.1."""
    probabilities, _ = _as_probabilities(table, [column])
    values = probabilities[:, 0]
    if len(classes) != 2:
        raise InputError(
            f"{table.name} has only the score {column!r}, but the classes {listing(classes)} each need a probability. "
            "In PyCaret, use predict_model(..., raw_score=True)."
        )
    if predicted and (scores := _infer_from_predicted(column, values, classes, predicted)):
        return scores

    name = words(column)
    positive = unify([options.positive], classes)[0] if options.positive else named_positive(classes)
    says_positive = bool({"pos", "positive"} & set(name.split()))
    # Libraries give the second class in sorted order, and people the disease. Both must be the same one.
    is_customary = positive == classes[1] and not _could_be_confidence(values) and _SAYS_PROBABILITY.search(name)
    if positive and (says_positive or is_customary):
        return ProbabilityColumns({positive: column})
    positive_first = sorted(classes, key=lambda choice: choice != positive)
    raise AmbiguityError(
        f"{table.name} has no probability columns named p_CLASS, and nothing shows whose probability {column!r} is.",
        {f"If it is that of {choice!r}": _as_options({choice: column}) for choice in positive_first},
    )


def _infer_from_predicted(
    column: str, values: Floats, classes: list[str], predicted: Sequence[str]
) -> ProbabilityColumns | None:
    """What the predicted classes show about a single column of probabilities (rows,) for two classes, if anything."""
    if _could_be_confidence(values) and words(column) in _PYCARET_SCORES:
        return ProbabilityColumns(confidence=column)
    is_second = np.array(predicted) == classes[1]
    if is_second.all() or not is_second.any():
        return None
    # If a threshold separates the predicted classes, the column is for the class above it.
    if values[is_second].min() >= values[~is_second].max():
        return ProbabilityColumns({classes[1]: column})
    if values[is_second].max() <= values[~is_second].min():
        return ProbabilityColumns({classes[0]: column})
    return ProbabilityColumns(confidence=column) if _could_be_confidence(values) else None


def _could_be_confidence(values: Floats) -> bool:
    """Of two classes, the predicted one has a probability of at least a half."""
    return bool(values.min() >= 0.5)


def _as_probabilities(table: Table, columns: list[str]) -> tuple[Floats, list[str]]:
    """Convert probabilities, percentages or logits to probabilities (rows, columns), with a note on the scale.

    One stray value is an error, and no sign of another scale.
    """
    values = np.column_stack([table.shares(column) for column in columns])
    if _are_logits(columns, values):
        _check_cells(table, columns, abs(values) <= MAX_LOGIT, "one of the logits that the others are")
        probabilities = special.softmax(values, axis=1) if len(columns) > 1 else special.expit(values)
        return probabilities, [f"Read as logits: {listing(columns)}."]
    if _are_percentages(values):
        _check_cells(table, columns, (values >= 0) & (values <= 100), "one of the percentages that the others are")
        return values / 100, [f"Read as percentages: {listing(columns)}."]
    _check_cells(table, columns, (values >= 0) & (values <= MAX_PROBABILITY), "a probability between 0 and 1")
    return values, []


def _are_logits(columns: list[str], values: Floats) -> bool:
    if all("logit" in words(column) for column in columns):
        return True
    is_negative = values < 0
    return bool(is_negative.mean() > LOGIT_NEGATIVE_SHARE and is_negative.sum() > 1)


def _are_percentages(values: Floats) -> bool:
    has_large_sum = values.sum(axis=1) > PERCENT_ROW_SUM
    return bool(has_large_sum.mean() > PERCENT_ROW_SHARE and np.nanmax(values) > PERCENT_LARGEST_VALUE)


def _check_cells(table: Table, columns: list[str], is_valid: Mask, expected: str) -> None:
    """Raise at the first cell that `is_valid` (rows, columns) rejects."""
    if not is_valid.all():
        row, position = np.argwhere(~is_valid)[0]
        column = columns[position]
        raise table.error(column, row, f"{table.columns[column][row]!r} is not {expected}.")
