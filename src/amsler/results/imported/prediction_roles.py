"""What each column of a table of predictions is for, the probabilities aside."""

import re
from dataclasses import dataclass

from amsler.config import ReadOptions
from amsler.data.columns.roles import Roles, find_roles
from amsler.errors import AmbiguityError, listing
from amsler.io.numbers import roughly
from amsler.io.tables import Table
from amsler.names import words
from amsler.results.imported.resamples import ROW, Resamples, find_resamples

# As lower-case words
_OF_CLASS = r"( (label|class|diagnosis)s?)?"
_TRUTH = re.compile(rf"(ground ?truth|gt|true|truth|actual|observed|obs|reference){_OF_CLASS}|y (true|test)|labels")
_CALL = re.compile(rf"(y )?(preds?|predicted|predictions?){_OF_CLASS}|y hat")


@dataclass(frozen=True)
class PredictionRoles:
    common: Roles  # those that any table has
    resamples: Resamples
    predicted: str | None
    model: str | None
    id: str | None
    threshold: str | None
    set: str | None

    def own(self) -> dict[str, str]:
        return {role: column for role, column in vars(self).items() if isinstance(column, str)}

    def taken(self) -> list[str]:
        return [*self.common.taken(), *self.own().values(), *self.resamples.columns]

    def summary(self) -> list[str]:
        named = [f"{role} {column!r}" for role, column in self.own().items()]
        named += [f"fold {column!r}" for column in self.resamples.columns]
        return [*self.common.summary(), *([f"Further columns: {', '.join(named)}."] if named else [])]


def find_prediction_roles(table: Table, options: ReadOptions) -> PredictionRoles:
    resamples = find_resamples(table)
    truth, predicted = _truth_and_call(table, options)
    model, row = table.find("model"), table.find(*ROW)
    threshold = table.find("threshold", "decision_threshold")
    reserved = frozenset(filter(None, [predicted, model, row, threshold, *resamples.columns]))
    given = {"label": truth, "split": options.split or table.find("split")}
    common = find_roles(table, options.model_copy(update=given), reserved=reserved)
    if not common.label:
        table.require("label", "the true class; name another with --label")
    own_id = row or (name if (name := table.find("id")) not in resamples.columns else None)
    external_set = name if (name := table.find("set")) != common.split else None
    return PredictionRoles(common, resamples, predicted, model, own_id, threshold, external_set)


def _truth_and_call(table: Table, options: ReadOptions) -> tuple[str | None, str | None]:
    """The true class's column, if it is given or has a name that only predictions use; and the predicted class's."""
    ignored = {name for pattern in (*options.ignore, *options.describe) for name in table.matching(pattern)}
    names = {column: words(column) for column in table.columns if column not in ignored}
    given = table.require(options.label, "given as --label") if options.label else None
    calls = [column for column, name in names.items() if _CALL.fullmatch(name) and _holds_classes(table, column)]
    if not calls and given != "Label" and _is_from_pycaret_2(table, is_label_given=bool(given)):
        calls = ["Label"]
    truths = [column for column, name in names.items() if _TRUTH.fullmatch(name) and _holds_classes(table, column)]
    if (label := table.find("label")) and label in names and truths:
        truths = [*(column for column in truths if set(table.text(column)) & set(table.text(label))), label]
    if not given and len({tuple(table.text(column)) for column in truths}) > 1:
        raise AmbiguityError(
            f"{table.name}: the true class could be any of {listing(truths)}.",
            {f"If it is {name!r}": {"label": name} for name in truths},
        )
    truth = given or next(iter(truths), None)
    calls = [column for column in calls if column != truth]
    # Beside its name, a file may have the class's number.
    reference = set(table.text(truth)) if truth else set()
    calls.sort(key=lambda column: (column != table.find("predicted"), not reference & set(table.text(column))))
    return truth, next(iter(calls), None)


def _is_from_pycaret_2(table: Table, is_label_given: bool) -> bool:
    """It adds 'Label' and 'Score' to the data, and its 'Label' is the prediction."""
    if list(table.columns)[-2:] != ["Label", "Score"]:
        return False
    classes = set(table.text("Label"))
    alike = [name for name in reversed(list(table.columns)[:-2]) if set(table.text(name)) == classes]
    if alike and not is_label_given:
        raise AmbiguityError(
            f"{table.name}: 'Label' may be the prediction, as PyCaret 2 writes it.",
            {f"If {name!r} is the true class": {"label": name} for name in [*alike[:5], "Label"]},
        )
    return is_label_given


def _holds_classes(table: Table, column: str) -> bool:
    """'y_pred' is a probability as often as a class."""
    return not any(roughly(cell) % 1 > 0 for cell in set(table.columns[column][:1000]))
