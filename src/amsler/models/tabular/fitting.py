"""Fits a tabular model: chooses among learners on the validation rows, and draws the learning curve."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats, Ints
from amsler.models.interface import FitResult, Task
from amsler.models.tabular.encoding import Encoder
from amsler.models.tabular.heads import Learner
from amsler.models.tabular.model import TableModel
from amsler.progress import stop_if_cancelled
from amsler.stats.calibration import calibrated_losses, log_losses

CURVE_SHARES = (0.15, 0.3, 0.6, 1.0)


def fit_table(task: Task, candidates: Sequence[Learner], defaults: Sequence[Learner] = ()) -> FitResult:
    """Fit the candidate that validates best. It joins or replaces the mean of `defaults` only for a clear gain."""
    learners = [*defaults, *candidates]
    inner_models = [_fit(task, rows, learners) for rows, _ in task.inner_splits]
    by_split = []
    for model, (_, val) in zip(inner_models, task.inner_splits, strict=True):
        matrix = model.encoder(task.features(val))
        by_split.append([head(matrix) for head in model.heads])
    oof_proba = dict(zip(learners, np.concatenate(by_split, axis=1), strict=True))
    chosen = _choose(task, oof_proba, candidates, defaults)

    first_rows, first_val = task.inner_splits[0]
    first = replace(inner_models[0], heads=[inner_models[0].heads[learners.index(learner)] for learner in chosen])

    def fit_chosen(rows: Ints) -> TableModel:
        is_fitted_already = len(rows) == len(first_rows)
        return first if is_fitted_already else _fit(task, rows, chosen)

    model = fit_chosen(task.train)
    curves = learning_curves(task, first_rows, first_val, lambda rows: {"chosen": fit_chosen(rows)})
    names = " and ".join(learner.name for learner in chosen)
    return FitResult(
        model,
        oof_proba=_mean_of(chosen, oof_proba),
        history=curves["chosen"],
        choice=f"the mean of {names}" if len(chosen) > 1 else names,
        method=model.encoder.in_words() + _selection_in_words(learners),
    )


def _choose(
    task: Task, oof_proba: dict[Learner, Floats], candidates: Sequence[Learner], defaults: Sequence[Learner]
) -> list[Learner]:
    val = np.concatenate([val for _, val in task.inner_splits])
    _, patient = np.unique(task.groups[val], return_inverse=True)

    def loss_by_patient(ensemble: list[Learner]) -> Array:
        return np.bincount(patient, calibrated_losses(task.labels[val], _mean_of(ensemble, oof_proba)))

    best = min(candidates, key=lambda learner: loss_by_patient([learner]).sum())
    if not defaults:
        return [best]
    chosen = list(defaults)
    for rival in ([*defaults, best], [best]):
        gain = loss_by_patient(chosen) - loss_by_patient(rival)
        if gain.sum() > np.sqrt(len(gain)) * gain.std():  # a gain within one standard error is mostly chance
            chosen = rival
    return chosen


def _mean_of(ensemble: list[Learner], proba: dict[Learner, Floats]) -> Floats:
    return np.mean([proba[learner] for learner in ensemble], axis=0)


def _selection_in_words(learners: list[Learner]) -> str:
    if len(learners) == 1:
        return ""
    kinds = Counter(learner.name.partition(" (")[0] for learner in learners)
    names = [f"{name} in {settings} settings" if settings > 1 else name for name, settings in kinds.items()]
    return f" The model was chosen by calibrated log loss on validation rows from: {'; '.join(names)}."


def _fit(task: Task, rows: Ints, learners: Sequence[Learner]) -> TableModel:
    stop_if_cancelled()
    table = task.features(rows)
    columns = table.columns
    encoder = Encoder.fit(table)
    matrix = encoder(table)
    del table  # a backbone's features may fit in memory only once or twice
    # The learners' own filters of warnings are not safe in threads, so one filter outlasts them all.
    with warnings.catch_warnings(action="ignore", category=UserWarning), ThreadPoolExecutor(task.machine.jobs) as pool:
        heads = pool.map(lambda learner: learner.fit(matrix, task.labels[rows], task), learners)
        return TableModel(columns, encoder, list(heads))


def learning_curves(
    task: Task, rows: Ints, val: Ints, fit: Callable[[Ints], dict[str, TableModel]]
) -> dict[str, pd.DataFrame]:
    """For each model that `fit` gives, its scores when refitted on growing shares of each class's patients."""
    draw_of_patient = np.random.default_rng(task.seed).random(task.groups.max() + 1)
    by_class = pd.Series(draw_of_patient[task.groups[rows]]).groupby(task.labels[rows])
    quantile = ((by_class.rank(method="dense") - 1) / by_class.transform("nunique")).to_numpy()
    points = defaultdict(list)
    for share in CURVE_SHARES:
        fitted = rows[quantile < share]
        for name, model in fit(fitted).items():
            point: dict[str, object] = {"step": len(fitted), "unit": "rows"}
            for split, scored in (("train", fitted), ("val", val)):
                proba = model.predict_table(task.features(scored))
                point[f"{split}_accuracy"] = (proba.argmax(1) == task.labels[scored]).mean()
                point[f"{split}_loss"] = log_losses(task.labels[scored], proba).mean()
            points[name].append(point)
    return {name: pd.DataFrame(curve).drop_duplicates("step") for name, curve in points.items()}
