"""Reads folds, repeats and tuned settings, as R's tidymodels and caret write them beside predictions."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from amsler.findings import Finding, count
from amsler.io.tables import Table
from amsler.names import unify
from amsler.results.predictions import CALIBRATED
from amsler.stats.comparison import placements

ROW_COLUMNS = (".row", "rowIndex")  # these identify the case; in such files, `id` names the resample
_RESAMPLE = re.compile(r"(fold|resample|bootstrap|repeat|rep)[ _]?\d+(\.rep\d+)?|train/test split|validation", re.I)
_REPEAT = re.compile(r"\.?rep(?:eat)?[ _]?(\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Resamples:
    """Each row's fold and repeat, or '' where the file does not say."""

    columns: list[str]  # the columns that they were read from
    folds: list[str]
    repeats: list[str]


def find_resamples(table: Table) -> Resamples:
    """Read the folds and repeats from cells such as 'Fold1.Rep2', or from a column for each."""
    columns = _fold_columns(table)
    names = pd.Series("", index=range(len(table)))
    for column in columns:
        names += table.text(column)
    folds = names.str.replace(_REPEAT, "", regex=True).str.removesuffix(".0").tolist()

    repeat_column = table.find("repeat", "repetition", "rep")
    if repeat_column and columns:  # without folds, such a column numbers repeated scans
        columns.append(repeat_column)
        repeats = table.text(repeat_column)
    else:
        repeats = names.str.extract(_REPEAT)[0].fillna("").tolist()
    return Resamples(columns, unify(folds), repeats)


def tuned_settings(table: Table, unused: list[str], resamples: Resamples) -> list[str]:
    """The columns, such as `.config` or `mtry`, that tell apart a case's several predictions in one fold."""
    row_column = table.find(*ROW_COLUMNS)
    if not row_column:
        return []
    keys = pd.DataFrame({"row": table.columns[row_column], "fold": resamples.folds, "repeat": resamples.repeats})
    case_in_fold = keys.groupby(list(keys)).ngroup()
    if case_in_fold.is_unique:
        return []
    if config := table.find(".config"):
        return [config]
    return [name for name in unused if pd.Series(table.columns[name]).groupby(case_in_fold).nunique().max() > 1]


def keep_median_repeat(
    table: Table, rows: pd.DataFrame, resamples: Resamples, classes: list[str]
) -> tuple[pd.DataFrame, list[Finding]]:
    """Of repeated cross-validation, keep only each model's repeat with the median AUC.

    All repeats together would count each case many times, and their mean would score better than the model does.
    """
    repeats = pd.Series(resamples.repeats)
    if table.find(*ROW_COLUMNS) and not repeats.any():  # as in the bootstrap, where a case is left out several times
        repeats = rows.groupby(["model", "split", "id"]).cumcount().astype(str)
    n_repeats = repeats[repeats != ""].nunique()
    if n_repeats < 2:
        return rows, []

    is_kept = repeats == ""
    for _, model_rows in rows[~is_kept].groupby("model"):
        is_kept[_median_repeat(model_rows, repeats, classes).index] = True
    message = (
        f"The cases were predicted in up to {n_repeats:,} repeats. The repeat with the median "
        f"AUC was scored, so that each case counts once; {count(int((~is_kept).sum()), 'row')} of the others "
        "were set aside."
    )
    return rows[is_kept], [Finding("repeats", "info", message)]


def _fold_columns(table: Table) -> list[str]:
    """The columns that together name each row's resample."""
    has_row_column = bool(table.find(*ROW_COLUMNS))
    columns = []
    for name in ("id", "id2", "Resample"):
        column = table.find(name)
        if column and (has_row_column or all(_RESAMPLE.fullmatch(cell) for cell in set(table.columns[column]))):
            columns.append(column)
    if fold := table.find("fold"):
        columns.append(fold)
    return columns


def _median_repeat(rows: pd.DataFrame, repeats: pd.Series, classes: list[str]) -> pd.DataFrame:
    """The rows of the complete repeat with the median AUC, or of the lower of the two in the middle."""
    runs = [run for _, run in rows.groupby(repeats)]
    full_size = max(len(run) for run in runs)
    complete = [run for run in runs if len(run) == full_size]
    complete.sort(key=lambda run: _macro_auc(run, classes))
    return complete[(len(complete) - 1) // 2]


def _macro_auc(rows: pd.DataFrame, classes: list[str]) -> float:
    """The mean one-versus-rest AUC, in which a class that has none counts as 0."""
    aucs = []
    for name in classes:
        is_member = (rows["label"] == name).to_numpy()
        if is_member.any() and not is_member.all():
            aucs.append(placements(is_member, rows[CALIBRATED + name].to_numpy(), np.arange(len(rows))).auc)
    return sum(aucs) / len(classes)
