"""Each row's predicted class in a table of predictions: read from the file, or decided by a threshold."""

from dataclasses import replace

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats, Ints
from amsler.config import ReadOptions, ThresholdOptions
from amsler.errors import AmbiguityError, InputError, Options, listing
from amsler.io.tables import Table
from amsler.names import unify
from amsler.results.imported.probabilities import PREDICTED_CLASS, ProbabilityColumns
from amsler.results.predictions import CALIBRATED, Predictions
from amsler.stats.comparison import placements
from amsler.stats.ranking import choose_threshold, predict_classes

MIN_ROWS_TO_JUDGE = 10
# Below these, a file's predicted classes contradict its probabilities.
MIN_MOST_PROBABLE_SHARE = 0.5  # with three or more classes, the share of rows that predict the most probable one
MIN_AUC = 0.7  # with two, the AUC of the probability for the predicted class, which is 1 under any threshold
MIN_AUC_IF_ONE_SIDED = 0.98  # the same, if the probabilities may be those of whichever class was predicted


def read_predicted(
    table: Table, column: str, rows: pd.DataFrame, classes: list[str], scores: ProbabilityColumns, options: ReadOptions
) -> pd.Series:
    """The file's own predicted classes. Raise if one is unknown, or if the probabilities contradict them."""
    predicted = pd.Series(unify(table.labels(column), [*options.merges, *classes]))
    is_class = predicted.isin(classes)
    is_merged_class = predicted.isin(list(options.merges)) & (rows["split"] == "external")
    is_valid = is_class | is_merged_class
    if not is_valid.all():
        index = int(is_valid.argmin())
        problem = f"{predicted[index]!r} is none of the classes {listing(classes)} (see --merge)."
        raise table.error(column, index, problem)

    for _, fold_rows in rows[is_class].groupby(["model", "fold"]):
        probabilities = _probabilities(fold_rows, classes)
        class_indices = pd.Index(classes).get_indexer(predicted[fold_rows.index])
        if _contradict(class_indices, probabilities):
            raise _contradiction_error(table, column, scores, probabilities, options)
    return predicted


def with_threshold(predictions: Predictions, options: ThresholdOptions) -> Predictions:
    """Predict the classes anew: at a given threshold, or at one chosen on each fold's validation rows."""
    table = predictions.table.copy()
    classes = predictions.classes
    positive = predictions.positive
    options.check_classes(classes)
    assert positive is not None
    for (model, fold), rows in table.groupby(["model", "fold"]):
        threshold = options.threshold
        if not isinstance(threshold, float):
            validation = _validation_rows(table, model, fold)
            is_positive = (validation["label"] == positive).to_numpy()
            threshold = choose_threshold(is_positive, validation[CALIBRATED + positive].to_numpy(), options.sensitivity)
        table.loc[rows.index, "predicted"] = predict_names(_probabilities(rows, classes), classes, positive, threshold)
    return replace(predictions, table=table)


def predict_names(probabilities: Floats, classes: list[str], positive: str | None, threshold: float | Floats) -> Array:
    """The name of each row's class (rows,), from probabilities (rows, classes) and one threshold or one a row."""
    positive_index = None if positive is None else classes.index(positive)
    return np.array(classes)[predict_classes(probabilities, positive_index, threshold)]


def _validation_rows(table: pd.DataFrame, model: str, fold: str) -> pd.DataFrame:
    """The rows to choose a fold's threshold on: its own validation rows, and those that belong to no fold."""
    rows = table[(table["model"] == model) & (table["split"] == "val")]
    if fold:
        rows = rows[rows["fold"].isin([fold, ""])]
    if rows["label"].nunique() < 2:
        raise InputError(
            f"A threshold is chosen on 'val' rows of both classes, and model {model!r} has none. "
            "Add them, or fix the threshold, as in --threshold 0.5."
        )
    return rows


def _probabilities(rows: pd.DataFrame, classes: list[str]) -> Floats:
    return rows[[CALIBRATED + name for name in classes]].to_numpy()


def _contradict(predicted: Ints, probabilities: Floats) -> bool:
    """Whether the predicted class indices (rows,) cannot have come from the probabilities (rows, classes)."""
    if len(predicted) < MIN_ROWS_TO_JUDGE:
        return False
    if probabilities.shape[1] > 2:
        return bool((probabilities.argmax(axis=1) == predicted).mean() < MIN_MOST_PROBABLE_SHARE)
    if predicted.min() == predicted.max():
        return False
    auc = placements(predicted == 1, probabilities[:, 1], np.arange(len(predicted))).auc
    return auc < (MIN_AUC_IF_ONE_SIDED if _is_one_sided(probabilities) else MIN_AUC)


def _is_one_sided(probabilities: Floats) -> bool:
    """Whether one class has at least half of the probability in every row."""
    return bool((probabilities.min(axis=0) >= 0.5).any())


def _contradiction_error(
    table: Table, column: str, scores: ProbabilityColumns, probabilities: Floats, options: ReadOptions
) -> AmbiguityError:
    choices: dict[str, Options] = {}
    if len(scores.columns) == 1 and _is_one_sided(probabilities):
        rule = f"{PREDICTED_CLASS}={scores.columns[0]}"
        choices["If they are of whichever class was predicted, as in PyCaret"] = {"probability": rule}
    choices[f"If they are right, and {column!r} is not"] = {"ignore": [*options.ignore, column]}
    return AmbiguityError(
        f"{table.name}: the column {column!r} contradicts the probabilities {listing(scores.columns)}. "
        "Check that each is named after the right class.",
        choices,
    )
