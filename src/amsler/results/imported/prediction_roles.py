"""Finds the role of each column in a table of predictions, apart from the probabilities."""

import re
from dataclasses import dataclass

from amsler.config import ReadOptions
from amsler.data.columns.roles import Roles, columns_by_role, find_roles
from amsler.errors import AmbiguityError, listing
from amsler.io.numbers import guess_number
from amsler.io.tables import Table
from amsler.names import words
from amsler.results.imported.resamples import ROW_COLUMNS, Resamples, find_resamples

CELLS_SAMPLED = 1_000  # to tell classes from probabilities
MAX_CHOICES = 5  # columns that an error offers as the true class

# The names of the true and the predicted class, as lower-case words
_OF_CLASS = r"( (label|class|diagnosis)s?)?"
_TRUTH = re.compile(rf"(ground ?truth|gt|true|truth|actual|observed|obs|reference){_OF_CLASS}|y (true|test)|labels")
_PREDICTED = re.compile(rf"(y )?(preds?|predicted|predictions?){_OF_CLASS}|y hat")


@dataclass(frozen=True)
class PredictionRoles:
    """The column that has each role, or None where the table has no such column."""

    common: Roles  # the roles that any table has
    resamples: Resamples
    predicted: str | None
    model: str | None
    id: str | None
    threshold: str | None
    set: str | None  # names each row's external test set

    def taken(self) -> list[str]:
        """Every column that has a role."""
        return [*self.common.taken(), *columns_by_role(self).values(), *self.resamples.columns]

    def summary(self) -> list[str]:
        """Notes that tell the user how the columns were read."""
        notes = self.common.summary()
        named = [f"{role} {column!r}" for role, column in columns_by_role(self).items()]
        named += [f"fold {column!r}" for column in self.resamples.columns]
        if named:
            notes.append(f"Further columns: {', '.join(named)}.")
        return notes


def find_prediction_roles(table: Table, options: ReadOptions) -> PredictionRoles:
    """Find the columns that only predictions have, and then the roles of any table among the rest."""
    resamples = find_resamples(table)
    truth, predicted = _find_class_columns(table, options)
    model = table.find("model")
    row = table.find(*ROW_COLUMNS)
    threshold = table.find("threshold", "decision_threshold")

    reserved = frozenset(column for column in (predicted, model, row, threshold, *resamples.columns) if column)
    given = {"label": truth, "split": options.split or table.find("split")}
    common = find_roles(table, options.model_copy(update=given), reserved=reserved)
    if not common.label:
        table.require("label", "the true class; name another with --label")

    id_column = table.find("id")
    if id_column in resamples.columns:
        id_column = None
    external_set = table.find("set")
    if external_set == common.split:
        external_set = None
    return PredictionRoles(common, resamples, predicted, model, row or id_column, threshold, external_set)


def _find_class_columns(table: Table, options: ReadOptions) -> tuple[str | None, str | None]:
    """The columns of the true and the predicted class.

    The first is None unless the user gives it, or it has a name that only tables of predictions use.
    """
    ignored = {column for pattern in (*options.ignore, *options.describe) for column in table.matching(pattern)}
    columns = [column for column in table.columns if column not in ignored]
    given = table.require(options.label, "given as --label") if options.label else None

    candidates = _class_columns(table, columns, _PREDICTED)
    if not candidates and given != "Label" and _is_from_pycaret_2(table, is_label_given=bool(given)):
        candidates = ["Label"]
    truth = given or _find_truth(table, columns)
    candidates = [column for column in candidates if column != truth]

    exactly_named = table.find("predicted")
    if exactly_named in candidates:
        return truth, exactly_named
    # A file may give the predicted class both by name and by number. Prefer the form that the true class has.
    in_same_form = [column for column in candidates if truth and _share_values(table, column, truth)]
    return truth, next(iter(in_same_form or candidates), None)


def _find_truth(table: Table, columns: list[str]) -> str | None:
    """The column with a name such as 'y_true'. Raise if several could be the true class, and they differ."""
    candidates = _class_columns(table, columns, _TRUTH)
    if not candidates:
        return None
    label = table.find("label")
    if label and label in columns:
        candidates = [column for column in candidates if _share_values(table, column, label)]
        candidates.append(label)
    if len({tuple(table.text(column)) for column in candidates}) > 1:
        raise AmbiguityError(
            f"{table.name}: the true class could be any of {listing(candidates)}.",
            {f"If it is {name!r}": {"label": name} for name in candidates},
        )
    return candidates[0]


def _is_from_pycaret_2(table: Table, is_label_given: bool) -> bool:
    """PyCaret 2 appends 'Label' and 'Score' to the data, and its 'Label' is the prediction.

    If the user has not named the true class, and another column could be it, ask.
    """
    columns = list(table.columns)
    if columns[-2:] != ["Label", "Score"]:
        return False
    if is_label_given:
        return True
    classes = set(table.text("Label"))
    with_same_classes = [column for column in reversed(columns[:-2]) if set(table.text(column)) == classes]
    if with_same_classes:
        choices = [*with_same_classes[:MAX_CHOICES], "Label"]
        raise AmbiguityError(
            f"{table.name}: 'Label' may be the prediction, as PyCaret 2 writes it.",
            {f"If {name!r} is the true class": {"label": name} for name in choices},
        )
    return False


def _class_columns(table: Table, columns: list[str], name: re.Pattern[str]) -> list[str]:
    """The columns with such a name and no fractions in them, since 'y_pred' is a probability as often as a class."""
    return [column for column in columns if name.fullmatch(words(column)) and not _has_fractions(table, column)]


def _has_fractions(table: Table, column: str) -> bool:
    return any(guess_number(cell) % 1 > 0 for cell in set(table.columns[column][:CELLS_SAMPLED]))


def _share_values(table: Table, first: str, second: str) -> bool:
    return not set(table.text(first)).isdisjoint(table.text(second))
