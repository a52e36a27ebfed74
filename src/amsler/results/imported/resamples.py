"""Folds, repeats and tuned settings, as R's tidymodels and caret write them beside predictions."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from amsler.findings import Finding, count
from amsler.io.tables import Table
from amsler.names import unify
from amsler.results.predictions import CALIBRATED
from amsler.stats.comparison import placements

ROW = (".row", "rowIndex")  # the case, which `id` is not in these files
_RESAMPLE = re.compile(r"(fold|resample|bootstrap|repeat|rep)[ _]?\d+(\.rep\d+)?|train/test split|validation", re.I)
_REPEAT = re.compile(r"\.?rep(?:eat)?[ _]?(\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Resamples:
    """Each row's fold and repeat, or '' where the file does not say."""

    columns: list[str]
    folds: list[str]
    repeats: list[str]


def find_resamples(table: Table) -> Resamples:
    found = filter(None, map(table.find, ("id", "id2", "Resample")))
    columns = [name for name in found if table.find(*ROW) or all(map(_RESAMPLE.fullmatch, set(table.columns[name])))]
    columns += filter(None, [table.find("fold")])
    names = pd.Series("", index=range(len(table)))
    for column in columns:
        names += table.text(column)
    repeats = names.str.extract(_REPEAT)[0].fillna("")
    own = table.find("repeat", "repetition", "rep") if columns else None  # without folds, it is a repeated scan
    if own:
        repeats = pd.Series(table.text(own))
    folds = names.str.replace(_REPEAT, "", regex=True).str.removesuffix(".0")
    return Resamples([*columns, *filter(None, [own])], unify(folds.tolist()), repeats.tolist())


def tuned_settings(table: Table, unused: list[str], resamples: Resamples) -> list[str]:
    """The columns that tell apart a case's several answers in one fold, such as `.config` or `mtry`."""
    if not (row := table.find(*ROW)):
        return []
    cells = pd.DataFrame({"row": table.columns[row], "fold": resamples.folds, "repeat": resamples.repeats})
    answer = cells.groupby(list(cells)).ngroup()
    if answer.is_unique:
        return []
    if config := table.find(".config"):
        return [config]
    return [name for name in unused if pd.Series(table.columns[name]).groupby(answer).nunique().max() > 1]


def one_repeat(
    table: Table, rows: pd.DataFrame, resamples: Resamples, classes: list[str]
) -> tuple[pd.DataFrame, list[Finding]]:
    """Of repeated cross-validation, each model's middle repeat.

    All repeats together would count each case many times, and their mean would score better than the model does.
    """
    repeats = pd.Series(resamples.repeats)
    if table.find(*ROW) and not repeats.any():  # as in the bootstrap, where a case is left out several times
        repeats = rows.groupby(["model", "split", "id"]).cumcount().astype(str)
    if (times := repeats[repeats != ""].nunique()) < 2:
        return rows, []
    kept = repeats == ""
    for _, own in rows[~kept].groupby("model"):
        runs = [one for _, one in own.groupby(repeats)]
        whole = [one for one in runs if len(one) == max(map(len, runs))]
        kept[sorted(whole, key=lambda one: _auc(one, classes))[(len(whole) - 1) // 2].index] = True
    message = (
        f"The cases were predicted in up to {times:,} repeats. The repeat with the median "
        f"AUC was scored, so that each case counts once; {count(int((~kept).sum()), 'row')} of the others "
        "were set aside."
    )
    return rows[kept], [Finding("repeats", "info", message)]


def _auc(rows: pd.DataFrame, classes: list[str]) -> float:
    members = {name: (rows["label"] == name).to_numpy() for name in classes}
    return sum(
        placements(member, rows[CALIBRATED + name].to_numpy(), np.arange(len(rows))).auc
        for name, member in members.items()
        if member.any() and not member.all()
    ) / len(classes)
