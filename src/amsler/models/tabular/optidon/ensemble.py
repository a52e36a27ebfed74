"""Selects, tunes, teaches and stacks, on the training rows alone."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from amsler.arrays import Floats, Ints, batches
from amsler.data.measurements import Columns
from amsler.errors import InputError, listing
from amsler.models.interface import FitResult, Settings, Task
from amsler.models.tabular.encoding import Encoder
from amsler.models.tabular.linear import Linear, fit_linear
from amsler.models.tabular.model import TableModel, learning_curves
from amsler.models.tabular.optidon.members import MEMBERS, STUDENTS, TEACHER, Member, with_virtual_rows
from amsler.models.tabular.optidon.search import draw_subsets, score_subsets
from amsler.progress import in_processes
from amsler.stats.calibration import calibrated_losses, fit_calibration

NAME = "optidon"
FOLDS = 5
MOST_ROWS = 3_000  # an SVM's time grows with their square
MOST_SEARCH_ROWS = 400
MOST_KEPT = 0.75  # of a narrow table's features
FOLD_SEARCH = 0.1  # of the subsets, which each inner fold searches again without its own validation rows
SUBSETS_AT_ONCE = 250
BEST_SHARE = 0.01  # of the subsets, in which the features are counted


@dataclass(frozen=True)
class EncodedFold:
    """Rows to learn from and rows to be judged on, encoded."""

    matrix: Floats
    labels: Ints
    held: Floats


def fit_optidon(task: Task) -> FitResult:
    if task.classes != 2:
        raise InputError(f"{NAME} needs exactly two classes, but there are {listing(task.splitter.classes)}.")
    nested = len(task.inner_splits) > 1 and len(task.train) <= MOST_ROWS
    rows = task.train if nested else task.splitter.sample(task.inner_splits[0][0], MOST_ROWS)
    folds = task.inner_splits if nested else task.splitter.folds(rows, FOLDS)
    fewer = ceil(FOLD_SEARCH * task.options.subsets)
    (columns, frequencies), *chosen = _select(task, [(rows, task.options.subsets), *((f, fewer) for f, _ in folds)])

    lessons = [_lesson(task, own, *fold)[1] for (own, _), fold in zip(chosen, folds, strict=True)]
    truth = [task.labels[held] for _, held in folds]
    tuned, answers = _tune_all(task, lessons, np.concatenate(truth))
    oof_proba = np.split(
        np.column_stack([one[:, 1] for one in answers.values()]), np.cumsum(list(map(len, truth)))[:-1]
    )
    stack, fold_stacks = _stack(oof_proba, truth)

    def assemble(own: Columns, fitted: Ints, top: Linear) -> dict[str, TableModel]:
        encoder, lesson = _lesson(task, own, fitted, fitted[:1])
        heads = {"teacher": TEACHER.fit(lesson.matrix, lesson.labels, task.seed, tuned["teacher"])}
        taught = with_virtual_rows(lesson.matrix, lesson.labels, heads["teacher"], task.options.virtual, task.seed)
        heads |= {name: student.fit(*taught, task.seed, tuned[name]) for name, student in STUDENTS.items()}
        members = {name: TableModel(own, encoder, [head]) for name, head in heads.items()}
        return {NAME: TableModel(own, encoder, list(heads.values()), top)} | members

    models = assemble(columns, rows, stack)
    if nested:
        answers[NAME] = np.concatenate([top(one) for top, one in zip(fold_stacks, oof_proba, strict=True)])
        curves = learning_curves(task, *folds[0], lambda some: assemble(chosen[0][0], some, fold_stacks[0]))
    else:
        val = np.concatenate([val for _, val in task.inner_splits])
        answers = {name: model.predict(task.inputs[val], task.machine) for name, model in models.items()}
        curves = learning_curves(task, rows, val, lambda some: assemble(columns, some, stack))
    members = {
        f"{NAME}-{name}": FitResult(models[name], answers[name], curves[name], _in_words(tuned[name]))
        for name in MEMBERS
    }
    choice = f"a stack of {len(MEMBERS)} models of {listing(columns.names, 100)}"
    choice += f", on {len(rows):,} of the {len(task.train):,} training rows" * (len(rows) < len(task.train))
    method = (
        f"{models[NAME].encoder.in_words()} Of up to {task.options.subsets:,} random subsets of {len(columns.names)} "
        "features, the one with an SVM's best cross-validated AUC was kept. An SVM then labelled "
        f"{task.options.virtual:g} virtual rows for each real one, and a random forest, an SVM, XGBoost, LightGBM and "
        f"CatBoost learned from both kinds, with class weights. Each was tuned in {task.options.trials:,} trials on "
        "inner folds, and a linear SVM stacked their out-of-fold probabilities."
    )
    return FitResult(
        models[NAME],
        answers[NAME],
        curves[NAME],
        choice,
        method,
        {"frequencies": frequencies, "weighted": True},
        members,
    )


def _select(task: Task, searches: list[tuple[Ints, int]]) -> list[tuple[Columns, dict[str, float]]]:
    """For each (rows, subsets to try): the best subset, and how often each feature is in the best few."""
    columns, names = task.inputs.columns, task.inputs.columns.names
    keep = min(task.options.keep, ceil(MOST_KEPT * len(names)))
    drawn = [draw_subsets(len(names), keep, most, task.seed) for _, most in searches]
    calls = []
    for (rows, _), subsets in zip(searches, drawn, strict=True):
        rows = task.splitter.sample(rows, MOST_SEARCH_ROWS)
        encoder, splitter = Encoder.fit(task.inputs[rows]), task.splitter.among(rows)
        shared = (
            encoder(task.inputs[rows]),
            encoder.owners,
            splitter.labels,
            splitter.folds(np.arange(len(rows)), FOLDS),
        )
        calls += [(*shared, some) for some in batches(subsets, SUBSETS_AT_ONCE)]
    scores = np.concatenate([*in_processes(score_subsets, calls, f"{task.title}: trying subsets", task.machine.jobs)])
    outcomes = []
    for subsets, own in zip(drawn, np.split(scores, np.cumsum(list(map(len, drawn)))[:-1]), strict=True):
        best = subsets[np.argsort(-own, kind="stable")[: ceil(BEST_SHARE * len(own))]]
        shares = np.bincount(best.ravel(), minlength=len(names)) / len(best)
        frequencies = {names[index]: shares[index] for index in np.argsort(-shares, kind="stable")}
        outcomes.append((columns.only({names[index] for index in best[0]}), frequencies))
    return outcomes


def _lesson(task: Task, columns: Columns, fitted: Ints, held: Ints) -> tuple[Encoder, EncodedFold]:
    inputs = task.inputs.only(columns)
    encoder = Encoder.fit(inputs[fitted])
    return encoder, EncodedFold(encoder(inputs[fitted]), task.labels[fitted], encoder(inputs[held]))


def _tune_all(task: Task, lessons: list[EncodedFold], truth: Ints) -> tuple[dict[str, Settings], dict[str, Floats]]:
    """Each member's best settings, and its out-of-fold answers with them."""
    shared, taught = (truth, task.options.trials, task.seed), []
    first = _tune(TEACHER, lessons, *shared)
    for one in lessons:  # each fold has its own teacher and Gaussians
        teacher = TEACHER.fit(one.matrix, one.labels, task.seed, first[0])
        matrix, labels = with_virtual_rows(one.matrix, one.labels, teacher, task.options.virtual, task.seed)
        taught.append(replace(one, matrix=matrix, labels=labels))
    calls = [(student, taught, *shared) for student in STUDENTS.values()]
    tuned, answers = zip(first, *in_processes(_tune, calls, f"{task.title}: tuning", task.machine.jobs), strict=True)
    return dict(zip(MEMBERS, tuned, strict=True)), dict(zip(MEMBERS, answers, strict=True))


def _tune(member: Member, lessons: list[EncodedFold], truth: Ints, trials: int, seed: int) -> tuple[Settings, Floats]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study, answers = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=8, seed=seed)), []

    def loss(trial: optuna.Trial) -> float:
        settings = member.suggest(trial)
        answers.append(
            np.concatenate([member.fit(one.matrix, one.labels, seed, settings)(one.held) for one in lessons])
        )
        return float(calibrated_losses(truth, answers[-1]).mean())

    study.optimize(loss, trials)
    return study.best_params, answers[study.best_trial.number]


def _stack(oof_proba: list[Floats], truth: list[Ints]) -> tuple[Linear, list[Linear]]:
    """A calibrated linear SVM over all folds' out-of-fold oof_proba, and one for each fold that has not seen its own."""
    from sklearn.svm import LinearSVC

    def fit(without: int | None) -> Linear:
        kept = [fold for fold in range(len(truth)) if fold != without]
        matrix, labels = np.vstack([oof_proba[fold] for fold in kept]), np.concatenate([truth[fold] for fold in kept])
        return fit_linear(LinearSVC(C=0.1, class_weight="balanced", dual=False), matrix, labels)

    whole, partial = fit(None), [fit(fold) for fold in range(len(truth))]
    answers = np.concatenate([top(one) for top, one in zip(partial, oof_proba, strict=True)])
    platt = fit_calibration(np.concatenate(truth), answers)
    whole, *partial = (
        Linear(platt.scale * top.coefficients, platt.scale * top.intercepts + np.array([0, platt.shift]))
        for top in (whole, *partial)
    )
    return whole, partial


def _in_words(settings: Settings) -> str:
    return ", ".join(f"{name} = {value:.3g}" for name, value in settings.items())
