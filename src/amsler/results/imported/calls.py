"""The class that each row of a table of predictions is called."""

from dataclasses import replace

import numpy as np
import pandas as pd

from amsler.arrays import Floats, Ints
from amsler.config import ReadOptions, ThresholdOptions
from amsler.errors import AmbiguityError, InputError, Options, listing
from amsler.io.tables import Table
from amsler.names import unify
from amsler.results.imported.probabilities import OF_THE_CALL, Scores
from amsler.results.predictions import CALIBRATED, Predictions
from amsler.stats.comparison import placements
from amsler.stats.ranking import call, choose_threshold

FEWEST_ROWS_TO_JUDGE = 10


def own_calls(
    table: Table, column: str, rows: pd.DataFrame, classes: list[str], scores: Scores, options: ReadOptions
) -> pd.Series:
    """The file's predicted classes. They hold, unless the probabilities contradict them."""
    calls = pd.Series(unify(table.labels(column), [*options.merges, *classes]))
    valid = calls.isin(classes) | (calls.isin(list(options.merges)) & (rows["split"] == "external"))
    if not valid.all():
        index = int(valid.argmin())
        raise table.error(column, index, f"{calls[index]!r} is none of the classes {listing(classes)} (see --merge).")
    for _, own in rows[calls.isin(classes)].groupby(["model", "fold"]):
        probabilities = own[[CALIBRATED + name for name in classes]].to_numpy()
        if _contradict(pd.Index(classes).get_indexer(calls[own.index]), probabilities):
            choices: dict[str, Options] = {}
            if len(scores.columns) == 1 and _is_one_sided(probabilities):
                rule = f"{OF_THE_CALL}={scores.columns[0]}"
                choices["If they are of whichever class was predicted, as in PyCaret"] = {"probability": rule}
            choices[f"If they are right, and {column!r} is not"] = {"ignore": [*options.ignore, column]}
            raise AmbiguityError(
                f"{table.name}: the column {column!r} contradicts the probabilities {listing(scores.columns)}. "
                "Check that each is named after the right class.",
                choices,
            )
    return calls


def _contradict(called: Ints, probabilities: Floats) -> bool:
    if len(called) < FEWEST_ROWS_TO_JUDGE:
        return False
    if probabilities.shape[1] > 2:
        return bool((probabilities.argmax(1) == called).mean() < 0.5)
    if called.min() == called.max():
        return False
    agreement = placements(called == 1, probabilities[:, 1], np.arange(len(called))).auc  # 1 under any threshold
    return agreement < (0.98 if _is_one_sided(probabilities) else 0.7)


def _is_one_sided(probabilities: Floats) -> bool:
    return bool((probabilities.min(0) >= 0.5).any())


def with_threshold(predictions: Predictions, options: ThresholdOptions) -> Predictions:
    """Call the classes anew: at a given threshold, or at one chosen on each fold's validation rows."""
    table, classes, positive = predictions.table.copy(), predictions.classes, predictions.positive
    options.check_classes(classes)
    assert positive is not None
    for (model, fold), rows in table.groupby(["model", "fold"]):
        threshold = options.threshold
        if not isinstance(threshold, float):
            val = table[(table["model"] == model) & (table["split"] == "val")]
            val = val[val["fold"].isin([fold, ""])] if fold else val
            if val["label"].nunique() < 2:
                raise InputError(
                    f"A threshold is chosen on 'val' rows of both classes, and model {model!r} has none. "
                    "Add them, or fix the threshold, as in --threshold 0.5."
                )
            sick = (val["label"] == positive).to_numpy()
            threshold = choose_threshold(sick, val[CALIBRATED + positive].to_numpy(), options.sensitivity)
        probabilities = rows[[CALIBRATED + name for name in classes]].to_numpy()
        table.loc[rows.index, "predicted"] = np.array(classes)[call(probabilities, classes.index(positive), threshold)]
    return replace(predictions, table=table)
