"""history.csv: learning curves, from any source."""

import numpy as np
import pandas as pd

from amsler.data.tables import Table
from amsler.errors import InputError, listing
from amsler.names import key, unify
from amsler.results.schema import LearningCurve

COLUMNS = ["model", "fold", "step", "unit", "train_accuracy", "val_accuracy", "train_loss", "val_loss"]
# Each measure's own name, then what Keras and Lightning call it.
SPELLINGS = {
    "train_accuracy": ("train_accuracy", "train_acc", "accuracy", "acc"),
    "val_accuracy": ("val_accuracy", "val_acc", "valid_accuracy", "validation_accuracy"),
    "train_loss": ("train_loss", "loss"),
    "val_loss": ("val_loss", "valid_loss", "validation_loss"),
}


def read_history(table: Table, models: list[str]) -> pd.DataFrame:
    steps = table.numbers(table.find("step", "epoch") or table.require("step", "the epoch or training size"))
    history = pd.DataFrame({"step": steps, "fold": "", "unit": "epoch", "model": models[0]})
    for name in ("fold", "unit"):
        if column := table.find(name):
            history[name] = [key(cell) or history[name][0] for cell in table.text(column)]
    if column := table.find("model"):
        names = unify(table.filled(column, "Name the model."), models)
        if len(models) > 1 or len(set(names)) > 1:
            history["model"] = names
        if strangers := sorted(set(history["model"]) - set(models)):
            raise InputError(f"{table.name} has the models {listing(strangers)}; the predictions {listing(models)}.")
    elif len(models) > 1:
        raise InputError(f"{table.name} needs a 'model' column, since there are several: {listing(models)}.")

    for name, spellings in SPELLINGS.items():
        column = table.find(*spellings)
        if name.endswith("loss"):
            history[name] = table.numbers(column) if column else np.nan
            continue
        column = column or table.require(name, "the accuracy at each step")
        values = table.shares(column)
        values = values / 100 if (values > 1.5).any() else values  # in percent
        if (bad := np.flatnonzero((values < 0) | (values > 1))).size:
            raise table.error(column, bad[0], f"{table.columns[column][bad[0]]!r} is not an accuracy.")
        history[name] = values
    # Some loggers write a step's training and validation figures on separate rows.
    keys = ["model", "fold", "step"]
    clashes = history.groupby(keys)["val_accuracy"].transform("nunique") > 1
    if clashes.any():
        row = table.rows[int(clashes.argmax())]
        raise InputError(
            f"{table.name}, row {row}: this step occurs twice. Tell the curves apart by 'fold' or 'model'."
        )
    history = history.groupby(keys, as_index=False).last().dropna(subset=["train_accuracy", "val_accuracy"])
    if history.empty:
        raise InputError(f"{table.name} has no step with both a training and a validation accuracy.")
    return history[COLUMNS]


def learning_curve(history: pd.DataFrame | None, model: str) -> LearningCurve | None:
    """Each fold's curve and their mean. A fold that stopped early stays at its last point."""
    if history is None or (rows := history[history["model"] == model]).empty:
        return None
    measures = [name for name in ("step", *SPELLINGS) if np.isfinite(rows[name]).all()]
    folds = [fold.sort_values("step")[measures].to_numpy(float) for _, fold in rows.groupby("fold")]
    longest = max(folds, key=len)
    mean = np.mean([np.pad(fold, ((0, len(longest) - len(fold)), (0, 0)), "edge") for fold in folds], axis=0)
    mean[:, 0] = longest[:, 0]
    curves = [dict(zip(measures, points.T.tolist(), strict=True)) for points in (mean, *folds)]
    return LearningCurve(unit=rows["unit"].iloc[0], mean=curves[0], folds=curves[1:])
