"""history.csv: learning curves, from any source."""

from itertools import pairwise

import numpy as np
import pandas as pd

from amsler.errors import InputError, listing
from amsler.findings import count
from amsler.io.tables import Table
from amsler.names import key, unify
from amsler.results.schema import LearningCurve

COLUMNS = ["model", "fold", "step", "unit", "train_accuracy", "val_accuracy", "train_loss", "val_loss"]
KEPT = "kept"  # a further column: 1 at the step whose weights were kept, where that is not simply the last
_ACCURACIES = ("accuracy", "acc", "categorical_accuracy", "sparse_categorical_accuracy", "binary_accuracy")
# Each measure's own name, then what Keras and Lightning call it.
SPELLINGS = {
    "train_accuracy": ("train_accuracy", "train_acc", *_ACCURACIES),
    "val_accuracy": (*(f"val_{name}" for name in _ACCURACIES), "valid_accuracy", "validation_accuracy"),
    "train_loss": ("train_loss", "loss"),
    "val_loss": ("val_loss", "valid_loss", "validation_loss"),
}


def read_history(table: Table, models: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The curves, and notes on how they were read."""
    # Keras's `history.history` has no column of epochs.
    steps = table.numbers(column) if (column := table.find("step", "epoch")) else np.arange(len(table)) + 1.0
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
    if column := table.find(KEPT):
        history[KEPT] = table.numbers(column)

    notes = [finding.message for finding in table.findings()]
    for _, curve in history.groupby(["model", "fold"]):
        history.loc[curve.index, ["step", "fold"]], note = _with_restarts(curve)
        notes += note
    # Some loggers write a step's training and validation figures on separate rows.
    keys = ["model", "fold", "step"]
    clashes = history.groupby(keys)["val_accuracy"].transform("nunique") > 1
    if clashes.any():
        row = table.rows[int(clashes.argmax())]
        raise InputError(
            f"{table.name}, row {row}: this step occurs twice. Tell the curves apart by 'fold' or 'model'."
        )
    steps = history.groupby(keys, as_index=False).last()
    history = steps.dropna(subset=["train_accuracy", "val_accuracy"])
    if history.empty:
        raise InputError(f"{table.name} has no step with both a training and a validation accuracy.")
    if lacking := len(steps) - len(history):
        notes.append(f"Left out {count(lacking, 'step')} of {table.name} without both accuracies.")
    return in_order(history), notes


def in_order(history: pd.DataFrame) -> pd.DataFrame:
    return history[[*COLUMNS, KEPT] if KEPT in history else COLUMNS]


def _with_restarts(curve: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The steps and folds of a log that was appended to, so that its epochs start again.

    A part that starts where the last one ended goes on from it, as fine-tuning does. Another is a new model's.
    """
    parts = [part for _, part in curve.groupby((curve["step"].diff() < 0).cumsum())]
    if len(parts) == 1 or not curve.dropna(subset="val_accuracy")["step"].duplicated().any():
        return curve[["step", "fold"]], []
    if any(part["step"].nunique() < 2 or part["train_accuracy"].isna().all() for part in parts):
        return curve[["step", "fold"]], []
    marked, curves = curve[["step", "fold"]].assign(number=1), 1
    for before, part in pairwise(parts):
        start, end = before["train_accuracy"].dropna().iloc[[0, -1]]
        resumed_at = part["train_accuracy"].dropna().iloc[0]
        if abs(resumed_at - end) <= abs(resumed_at - start):
            marked.loc[part.index, "step"] += marked.loc[before.index, "step"].max() + 1 - part["step"].min()
        else:
            curves += 1
        marked.loc[part.index, "number"] = curves
    if curves > 1:
        marked["fold"] = (marked["fold"] + " run " + marked["number"].astype(str)).str.strip()
    note = f"The history's epochs start again {count(len(parts) - 1, 'time')}. It was read as {count(curves, 'curve')}."
    return marked[["step", "fold"]], [note]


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
    kept = {}
    if KEPT in rows and (rows[KEPT] == 1).any():
        ordered = rows.assign(is_kept=rows[KEPT] == 1).sort_values(["is_kept", "step"])
        kept = ordered.groupby("fold")[measures].last().mean().to_dict()
    return LearningCurve(unit=rows["unit"].iloc[0], mean=curves[0], folds=curves[1:], kept=kept)
