"""Ranks 14 classical models by cross-validation on the training rows, and fits the winner."""

import time
import warnings
from dataclasses import asdict, replace

import numpy as np

from amsler.arrays import Floats, Ints
from amsler.errors import InputError
from amsler.models.interface import FitResult, Settings, Task
from amsler.models.tabular.baselines import BASELINES
from amsler.models.tabular.encoding import Encoder
from amsler.models.tabular.heads import Learner
from amsler.models.tabular.model import fit_table
from amsler.progress import in_parallel
from amsler.stats.resampling import Scored
from amsler.stats.scores import Scorer

FOLDS = 10
METRICS = ("accuracy", "auc", "recall", "precision", "f1", "kappa", "mcc")
MOST_ROWS = 20_000
MOST_CELLS = 100_000_000  # in memory at once, over all the folds that run side by side


def fit_screen(task: Task) -> FitResult:
    width = max(task.inputs[task.train[:1]].numbers.shape[1], 1)
    rows = task.splitter.sample(task.train, min(MOST_ROWS, MOST_CELLS // width))
    ranking = rank(task, rows, BASELINES, FOLDS, min(task.machine.jobs, max(MOST_CELLS // (width * len(rows)), 1)))
    checks = [(np.intersect1d(fitted, rows), val) for fitted, val in task.inner_splits]
    fit = fit_table(replace(task, train=rows, inner_splits=checks), [BASELINES[ranking[0]["name"]]])
    sampled = f", on {len(rows):,} of the {len(task.train):,} training rows" * (len(rows) < len(task.train))
    return replace(
        fit,
        choice=f"{fit.choice}, the most accurate of {len(ranking)}{sampled}",
        method=f"{fit.method} {len(ranking)} classical models were ranked by accuracy in up to {FOLDS} folds of the "
        "training rows, and the best was kept.",
        details={"screen": ranking},
        trained_on=rows,
    )


def rank(task: Task, rows: Ints, contenders: dict[str, Learner], most_folds: int, jobs: int) -> list[Settings]:
    """The most accurate first. A model that fails stays in the list, with its reason."""
    folds = task.splitter.folds(rows, most_folds)

    def run(fold: tuple[Ints, Ints]) -> list[tuple[Floats | str, float]]:
        inputs = task.inputs[fold[0]]
        encoder = Encoder.fit(inputs)
        inputs, held = encoder(inputs), encoder(task.inputs[fold[1]])
        return [_attempt(learner, inputs, task.labels[fold[0]], held, task) for learner in contenders.values()]

    with warnings.catch_warnings(action="ignore"):  # of collinear columns and the like; the scores tell
        outcomes = list(in_parallel(run, folds, f"{task.title}: ranking {len(contenders)} models", jobs))
    held = np.concatenate([held for _, held in folds])
    truth, patient = task.labels[held], np.unique(task.groups[held], return_inverse=True)[1]
    ranking = []
    for (name, learner), attempts in zip(contenders.items(), zip(*outcomes, strict=True), strict=True):
        answers, seconds = zip(*attempts, strict=True)
        row: Settings = {"name": name, "title": learner.name, "seconds": round(sum(seconds), 2), "metrics": {}}
        if failures := [one for one in answers if isinstance(one, str)]:
            row["failure"] = failures[0]
        else:
            probabilities = np.concatenate(answers)
            scored = Scored(truth, probabilities.argmax(1), probabilities, patient)
            metrics = Scorer(task.positive, seed=task.seed).score(scored, calibrated=False).metrics
            row["metrics"] = {metric: asdict(metrics[metric]) for metric in METRICS}
        ranking.append(row)
    return sorted(ranking, key=lambda row: -row["metrics"]["accuracy"]["value"] if row["metrics"] else 1)


def _attempt(learner: Learner, matrix: Floats, labels: Ints, held: Floats, task: Task) -> tuple[Floats | str, float]:
    start = time.perf_counter()
    try:
        answers: Floats | str = np.asarray_chkfinite(learner.fit(matrix, labels, task)(held))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own
        answers = f"{type(error).__name__}: {error}"[:300]
    return answers, time.perf_counter() - start
