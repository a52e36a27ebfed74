"""Feature selection: the random subset of predictors with which an SVM cross-validates best."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from amsler.arrays import Floats, Ints, batches
from amsler.data.measurements import Columns
from amsler.models.interface import Task
from amsler.models.tabular.encoding import Encoder
from amsler.models.tabular.optidon.search import draw_subsets, score_subsets
from amsler.parallel import in_processes

FOLDS = 5
MAX_SEARCH_ROWS = 400
MAX_KEPT_SHARE = 0.75  # of a narrow table's predictors
SUBSETS_AT_ONCE = 250
BEST_SHARE = 0.01  # of the subsets, in which the predictors are counted


@dataclass(frozen=True)
class Selected:
    columns: Columns
    frequencies: dict[str, float]  # how often each predictor is in the best few subsets


def select_predictors(task: Task, searches: list[tuple[Ints, int]]) -> list[Selected]:
    """Make each search, given as (rows, subsets to try). They run together, so that all cores stay busy."""
    columns = task.dataset.table.columns
    keep = min(task.options.keep, ceil(MAX_KEPT_SHARE * len(columns.names)))
    drawn = [draw_subsets(len(columns.names), keep, tries, task.seed) for _, tries in searches]
    calls = []
    for (rows, _), subsets in zip(searches, drawn, strict=True):
        problem = _search_problem(task, rows)
        calls += [(*problem, batch) for batch in batches(subsets, SUBSETS_AT_ONCE)]
    aucs = np.concatenate(list(in_processes(score_subsets, calls, f"{task.title}: trying subsets", task.machine.jobs)))
    ends = np.cumsum([len(subsets) for subsets in drawn])
    return [_best(columns, *search) for search in zip(drawn, np.split(aucs, ends[:-1]), strict=True)]


def _search_problem(task: Task, rows: Ints) -> tuple[Any, ...]:
    """The arguments of `score_subsets`, but for the subsets."""
    rows = task.splitter.sample(rows, MAX_SEARCH_ROWS)
    table = task.features(rows)
    encoder = Encoder.fit(table)
    splitter = task.splitter.among(rows)
    return encoder(table), encoder.owners, splitter.labels, splitter.folds(np.arange(len(rows)), FOLDS)


def _best(columns: Columns, subsets: Ints, aucs: Floats) -> Selected:
    names = columns.names
    best = subsets[np.argsort(-aucs, kind="stable")[: ceil(BEST_SHARE * len(aucs))]]
    shares = np.bincount(best.ravel(), minlength=len(names)) / len(best)
    frequencies = {names[index]: shares[index] for index in np.argsort(-shares, kind="stable")}
    return Selected(columns.only({names[index] for index in best[0]}), frequencies)
