"""history.csv: learning curves, from Amsler or from another tool's training log."""

from itertools import pairwise

import numpy as np
import pandas as pd

from amsler.arrays import Floats
from amsler.errors import InputError, listing
from amsler.findings import count
from amsler.io.tables import Table
from amsler.names import key, unify
from amsler.results.schema import LearningCurve

COLUMNS = ["model", "fold", "step", "unit", "train_accuracy", "val_accuracy", "train_loss", "val_loss"]
KEPT = "kept"  # a further column: 1 at the step whose weights were kept, where that is not simply the last
ACCURACIES = ["train_accuracy", "val_accuracy"]
LOSSES = ["train_loss", "val_loss"]
PERCENT_ABOVE = 1.5  # a column of accuracies with any value above this is in percent

_ACCURACY_NAMES = ("accuracy", "acc", "categorical_accuracy", "sparse_categorical_accuracy", "binary_accuracy")
# Each measure's own name, then what Keras and Lightning call it.
SPELLINGS = {
    "train_accuracy": ("train_accuracy", "train_acc", *_ACCURACY_NAMES),
    "val_accuracy": (*(f"val_{name}" for name in _ACCURACY_NAMES), "valid_accuracy", "validation_accuracy"),
    "train_loss": ("train_loss", "loss"),
    "val_loss": ("val_loss", "valid_loss", "validation_loss"),
}


def read_history(table: Table, models: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """Read a training log of the given models. Returns the curves, and notes on how they were read."""
    history = _read_columns(table, models)
    notes = [finding.message for finding in table.findings()]
    for _, curve in history.groupby(["model", "fold"]):
        if runs := _restarted_runs(curve):
            history.loc[curve.index, ["step", "fold"]], note = _renumber(runs)
            notes.append(note)

    steps = _one_row_per_step(history, table)
    history = steps.dropna(subset=ACCURACIES)
    if history.empty:
        raise InputError(f"{table.name} has no step with both a training and a validation accuracy.")
    if incomplete := len(steps) - len(history):
        notes.append(f"Left out {count(incomplete, 'step')} of {table.name} without both accuracies.")
    return in_order(history), notes


def in_order(history: pd.DataFrame) -> pd.DataFrame:
    """The columns of history.csv, in its order."""
    return history[[*COLUMNS, KEPT] if KEPT in history else COLUMNS]


def learning_curve(history: pd.DataFrame | None, model: str) -> LearningCurve | None:
    """A model's curve in each fold and their mean, or None if it has no history."""
    if history is None:
        return None
    rows = history[history["model"] == model]
    if rows.empty:
        return None
    measures = [name for name in ("step", *SPELLINGS) if np.isfinite(rows[name]).all()]
    folds = [fold.sort_values("step")[measures].to_numpy(float) for _, fold in rows.groupby("fold")]

    def by_measure(points: Floats) -> dict[str, list[float]]:
        return dict(zip(measures, points.T.tolist(), strict=True))

    return LearningCurve(
        unit=rows["unit"].iloc[0],
        mean=by_measure(_mean_curve(folds)),
        folds=[by_measure(fold) for fold in folds],
        kept=_mean_kept_point(rows, measures),
    )


def _read_columns(table: Table, models: list[str]) -> pd.DataFrame:
    """The log's rows under Amsler's column names, with defaults for the columns that it lacks."""
    step_column = table.find("step", "epoch")  # Keras's `history.history` has none
    steps = table.numbers(step_column) if step_column else np.arange(len(table)) + 1.0
    history = pd.DataFrame({"step": steps})
    for name, default in (("fold", ""), ("unit", "epoch")):
        column = table.find(name)
        history[name] = [key(cell) or default for cell in table.text(column)] if column else default
    history["model"] = _read_models(table, models)
    for name in ACCURACIES:
        history[name] = _read_accuracy(table, name)
    for name in LOSSES:
        column = table.find(*SPELLINGS[name])
        history[name] = table.numbers(column) if column else np.nan
    if column := table.find(KEPT):
        history[KEPT] = table.numbers(column)
    return history


def _read_models(table: Table, models: list[str]) -> list[str] | str:
    """Each row's model, spelled as in `models`, or the one model of all rows."""
    column = table.find("model")
    if not column:
        if len(models) > 1:
            raise InputError(f"{table.name} needs a 'model' column, since there are several: {listing(models)}.")
        return models[0]
    names = unify(table.filled(column, "Name the model."), models)
    if len(models) == 1 and len(set(names)) <= 1:
        return models[0]  # with one model on each side, their names need not agree
    if unknown := sorted(set(names) - set(models)):
        raise InputError(f"{table.name} has the models {listing(unknown)}; the predictions {listing(models)}.")
    return names


def _read_accuracy(table: Table, name: str) -> Floats:
    """A column of accuracies, from 0 to 1."""
    column = table.find(*SPELLINGS[name]) or table.require(name, "the accuracy at each step")
    values = table.shares(column)
    if (values > PERCENT_ABOVE).any():
        values = values / 100
    out_of_range = np.flatnonzero((values < 0) | (values > 1))
    if out_of_range.size:
        row = out_of_range[0]
        raise table.error(column, row, f"{table.columns[column][row]!r} is not an accuracy.")
    return values


def _restarted_runs(curve: pd.DataFrame) -> list[pd.DataFrame]:
    """The runs of a log that was appended to, so that its epochs start again. Empty for any other log."""
    run_number = (curve["step"].diff() < 0).cumsum()
    runs = [run for _, run in curve.groupby(run_number)]
    validated_steps = curve.dropna(subset="val_accuracy")["step"]
    if len(runs) == 1 or not validated_steps.duplicated().any():
        return []
    if any(run["step"].nunique() < 2 or run["train_accuracy"].isna().all() for run in runs):
        return []
    return runs


def _renumber(runs: list[pd.DataFrame]) -> tuple[pd.DataFrame, str]:
    """New steps and folds for the runs' rows, so that no step occurs twice in a curve, and a note that says so.

    A run that resumes the one before it, as fine-tuning does, carries on its steps. Any other is a new model's curve.
    """
    rows = pd.concat(runs)[["step", "fold"]].assign(curve=1)
    n_curves = 1
    for previous, run in pairwise(runs):
        if _resumes(previous, run):
            next_step = rows.loc[previous.index, "step"].max() + 1
            rows.loc[run.index, "step"] += next_step - run["step"].min()
        else:
            n_curves += 1
        rows.loc[run.index, "curve"] = n_curves
    if n_curves > 1:
        rows["fold"] = (rows["fold"] + " run " + rows["curve"].astype(str)).str.strip()
    restarts = count(len(runs) - 1, "time")
    note = f"The history's epochs start again {restarts}. It was read as {count(n_curves, 'curve')}."
    return rows[["step", "fold"]], note


def _resumes(previous: pd.DataFrame, run: pd.DataFrame) -> bool:
    """Whether a run's training accuracy starts nearer to where the previous run ended than to where it began."""
    previous_start, previous_end = previous["train_accuracy"].dropna().iloc[[0, -1]]
    start = run["train_accuracy"].dropna().iloc[0]
    return abs(start - previous_end) <= abs(start - previous_start)


def _one_row_per_step(history: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Join the rows of each step: some loggers write its training and validation figures on separate rows."""
    keys = ["model", "fold", "step"]
    conflicting = history.groupby(keys)["val_accuracy"].transform("nunique") > 1
    if conflicting.any():
        row = table.rows[int(conflicting.argmax())]
        raise InputError(
            f"{table.name}, row {row}: this step occurs twice. Tell the curves apart by 'fold' or 'model'."
        )
    return history.groupby(keys, as_index=False).last()


def _mean_curve(folds: list[Floats]) -> Floats:
    """The mean of (steps, measures) curves whose first measure is the step.

    A fold that stopped early stays at its last point.
    """
    longest = max(folds, key=len)
    padded = [np.pad(fold, ((0, len(longest) - len(fold)), (0, 0)), mode="edge") for fold in folds]
    mean = np.mean(padded, axis=0)
    mean[:, 0] = longest[:, 0]
    return mean


def _mean_kept_point(rows: pd.DataFrame, measures: list[str]) -> dict[str, float]:
    """The folds' mean at the step that each kept, or at its last if it marks none. Empty if no fold marks one."""
    if KEPT not in rows or not (rows[KEPT] == 1).any():
        return {}
    kept_last = rows.assign(is_kept=rows[KEPT] == 1).sort_values(["is_kept", "step"])
    return kept_last.groupby("fold")[measures].last().mean().to_dict()
