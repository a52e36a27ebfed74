"""Ranks 14 classical models by cross-validation on the training rows, and fits the winner."""

import time
import warnings
from dataclasses import asdict, dataclass, replace

import numpy as np

from amsler.arrays import Floats, Ints
from amsler.errors import InputError
from amsler.models.interface import FitResult, Settings, Task
from amsler.models.tabular.baselines import BASELINES
from amsler.models.tabular.encoding import Encoder
from amsler.models.tabular.fitting import fit_table
from amsler.models.tabular.heads import Learner
from amsler.parallel import in_parallel
from amsler.stats.resampling import Scored
from amsler.stats.scores import Scorer

FOLDS = 10
METRICS = ("accuracy", "auc", "recall", "precision", "f1", "kappa", "mcc")
MAX_ROWS = 20_000
MAX_CELLS = 100_000_000  # in memory at once, over all the folds that run side by side


@dataclass(frozen=True)
class _Attempt:
    """One learner on one fold."""

    proba: Floats | None
    failure: str
    seconds: float


def fit_screen(task: Task) -> FitResult:
    width = max(task.features(task.train[:1]).numbers.shape[1], 1)
    rows = task.splitter.sample(task.train, min(MAX_ROWS, MAX_CELLS // width))
    folds_in_memory = max(MAX_CELLS // (width * len(rows)), 1)
    ranking = rank(task, rows, BASELINES, FOLDS, jobs=min(task.machine.jobs, folds_in_memory))
    inner_splits = [(np.intersect1d(fitted, rows), val) for fitted, val in task.inner_splits]
    fit = fit_table(replace(task, train=rows, inner_splits=inner_splits), [BASELINES[ranking[0]["name"]]])

    choice = f"{fit.choice}, the most accurate of {len(ranking)}"
    if len(rows) < len(task.train):
        choice += f", on {len(rows):,} of the {len(task.train):,} training rows"
    method = (
        f"{fit.method} {len(ranking)} classical models were ranked by accuracy in up to {FOLDS} folds of the "
        "training rows, and the best was kept."
    )
    return replace(fit, choice=choice, method=method, details={"screen": ranking}, trained_on=rows)


def rank(task: Task, rows: Ints, learners: dict[str, Learner], max_folds: int, jobs: int) -> list[Settings]:
    """The most accurate first. A model that fails comes last, with its reason."""
    folds = task.splitter.folds(rows, max_folds)

    def run_fold(fold: tuple[Ints, Ints]) -> dict[str, _Attempt]:
        fitted, held = fold
        table = task.features(fitted)
        encoder = Encoder.fit(table)
        matrix = encoder(table)
        del table  # as large as the matrix
        held_matrix = encoder(task.features(held))
        labels = task.labels[fitted]
        return {name: _attempt(learner, matrix, labels, held_matrix, task) for name, learner in learners.items()}

    with warnings.catch_warnings(action="ignore"):  # of collinear columns and the like, which the scores show
        by_fold = list(in_parallel(run_fold, folds, f"{task.title}: ranking {len(learners)} models", jobs))
    held = np.concatenate([held for _, held in folds])
    ranking = [
        {"name": name, "title": learner.name} | _scores([attempts[name] for attempts in by_fold], held, task)
        for name, learner in learners.items()
    ]
    return sorted(ranking, key=_accuracy, reverse=True)


def _attempt(learner: Learner, matrix: Floats, labels: Ints, held: Floats, task: Task) -> _Attempt:
    start = time.perf_counter()
    try:
        proba = np.asarray_chkfinite(learner.fit(matrix, labels, task)(held))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own
        return _Attempt(None, f"{type(error).__name__}: {error}"[:300], time.perf_counter() - start)
    return _Attempt(proba, "", time.perf_counter() - start)


def _scores(attempts: list[_Attempt], held: Ints, task: Task) -> Settings:
    seconds = round(sum(attempt.seconds for attempt in attempts), 2)
    if failures := [attempt.failure for attempt in attempts if attempt.failure]:
        return {"seconds": seconds, "metrics": {}, "failure": failures[0]}
    proba = np.concatenate([attempt.proba for attempt in attempts if attempt.proba is not None])
    _, patient = np.unique(task.groups[held], return_inverse=True)
    scored = Scored(task.labels[held], proba.argmax(1), proba, patient)
    metrics = Scorer(task.positive, seed=task.seed).score(scored, calibrated=False).metrics
    return {"seconds": seconds, "metrics": {name: asdict(metrics[name]) for name in METRICS}}


def _accuracy(row: Settings) -> float:
    return row["metrics"]["accuracy"]["value"] if row["metrics"] else -1
