"""Selects predictors, tunes the teacher and its students, and stacks them, on the training rows alone."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from amsler.arrays import Floats, Ints
from amsler.data.measurements import Columns
from amsler.errors import InputError, listing
from amsler.models.interface import FitResult, Settings, Task
from amsler.models.tabular.encoding import Encoder
from amsler.models.tabular.fitting import learning_curves
from amsler.models.tabular.linear import Linear, fit_linear
from amsler.models.tabular.model import TableModel
from amsler.models.tabular.optidon.members import MEMBERS, STUDENTS, TEACHER, Member, with_virtual_rows
from amsler.models.tabular.optidon.selection import FOLDS, select_predictors
from amsler.parallel import in_processes
from amsler.stats.calibration import calibrated_losses, fit_calibration

NAME = "optidon"
MAX_ROWS = 3_000  # an SVM's time grows with their square
FOLD_SEARCH_SHARE = 0.1  # of the subsets, which each inner fold searches again without its own validation rows


@dataclass(frozen=True)
class EncodedFold:
    matrix: Floats
    labels: Ints
    held: Floats  # the rows to validate on


def fit_optidon(task: Task) -> FitResult:
    if task.classes != 2:
        raise InputError(f"{NAME} needs exactly two classes, but there are {listing(task.splitter.classes)}.")
    # Where the task's inner splits cover its training rows, they serve as the stack's folds too.
    nested = len(task.inner_splits) > 1 and len(task.train) <= MAX_ROWS
    rows = task.train if nested else task.splitter.sample(task.inner_splits[0][0], MAX_ROWS)
    folds = task.inner_splits if nested else task.splitter.folds(rows, FOLDS)

    fold_tries = ceil(FOLD_SEARCH_SHARE * task.options.subsets)
    searches = [(rows, task.options.subsets)] + [(fitted, fold_tries) for fitted, _ in folds]
    selected, *fold_selected = select_predictors(task, searches)

    encoded = [_encode_fold(task, own.columns, *fold) for own, fold in zip(fold_selected, folds, strict=True)]
    truth = [task.labels[held] for _, held in folds]
    tuned, oof_proba = _tune_all(task, encoded, np.concatenate(truth))
    stack, fold_stacks, oof_proba[NAME] = _fit_stacks(oof_proba, truth)
    models = _fit_members(task, selected.columns, rows, tuned, stack)

    if nested:
        curve_rows, val = folds[0]
        curve_columns = fold_selected[0].columns
        curve_stack = fold_stacks[0]
    else:
        curve_rows = rows
        val = np.concatenate([val for _, val in task.inner_splits])
        curve_columns = selected.columns
        curve_stack = stack
        oof_proba = {name: model.predict_table(task.features(val)) for name, model in models.items()}
    curves = learning_curves(
        task, curve_rows, val, lambda fitted: _fit_members(task, curve_columns, fitted, tuned, curve_stack)
    )

    members = {}
    for name in MEMBERS:
        settings = ", ".join(f"{setting} = {value:.3g}" for setting, value in tuned[name].items())
        members[f"{NAME}-{name}"] = FitResult(models[name], oof_proba[name], curves[name], settings)
    choice = f"a stack of {len(MEMBERS)} models of {listing(selected.columns.names, 100)}"
    if len(rows) < len(task.train):
        choice += f", on {len(rows):,} of the {len(task.train):,} training rows"
    details = {"frequencies": selected.frequencies, "weighted": True}
    return FitResult(models[NAME], oof_proba[NAME], curves[NAME], choice, _method(task, models[NAME]), details, members)


def _encode_fold(task: Task, columns: Columns, fitted: Ints, held: Ints) -> EncodedFold:
    table = task.dataset.table.only(columns)
    encoder = Encoder.fit(table[fitted])
    return EncodedFold(encoder(table[fitted]), task.labels[fitted], encoder(table[held]))


def _fit_members(
    task: Task, columns: Columns, rows: Ints, tuned: dict[str, Settings], stack: Linear
) -> dict[str, TableModel]:
    """The whole ensemble, and each member as a model of its own."""
    table = task.dataset.table.only(columns)[rows]
    encoder = Encoder.fit(table)
    matrix = encoder(table)
    heads = {"teacher": TEACHER.fit(matrix, task.labels[rows], task.seed, tuned["teacher"])}
    matrix, labels = with_virtual_rows(matrix, task.labels[rows], heads["teacher"], task.options.virtual, task.seed)
    for name, student in STUDENTS.items():
        heads[name] = student.fit(matrix, labels, task.seed, tuned[name])
    members = {name: TableModel(columns, encoder, [head]) for name, head in heads.items()}
    return {NAME: TableModel(columns, encoder, list(heads.values()), stack)} | members


def _tune_all(task: Task, folds: list[EncodedFold], truth: Ints) -> tuple[dict[str, Settings], dict[str, Floats]]:
    """Each member's best settings, and its out-of-fold probabilities with them."""
    teacher_settings, teacher_proba = _tune(TEACHER, folds, truth, task.options.trials, task.seed)
    augmented = []
    for fold in folds:  # each has its own teacher and Gaussians
        teacher = TEACHER.fit(fold.matrix, fold.labels, task.seed, teacher_settings)
        matrix, labels = with_virtual_rows(fold.matrix, fold.labels, teacher, task.options.virtual, task.seed)
        augmented.append(replace(fold, matrix=matrix, labels=labels))

    calls = [(student, augmented, truth, task.options.trials, task.seed) for student in STUDENTS.values()]
    results = in_processes(_tune, calls, f"{task.title}: tuning", task.machine.jobs)
    tuned = {"teacher": teacher_settings}
    oof_proba = {"teacher": teacher_proba}
    for name, (settings, proba) in zip(STUDENTS, results, strict=True):
        tuned[name] = settings
        oof_proba[name] = proba
    return tuned, oof_proba


def _tune(member: Member, folds: list[EncodedFold], truth: Ints, trials: int, seed: int) -> tuple[Settings, Floats]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=8, seed=seed))
    proba_by_trial = []

    def loss(trial: optuna.Trial) -> float:
        settings = member.suggest(trial)
        proba = np.concatenate([member.fit(fold.matrix, fold.labels, seed, settings)(fold.held) for fold in folds])
        proba_by_trial.append(proba)
        return float(calibrated_losses(truth, proba).mean())

    study.optimize(loss, trials)
    return study.best_params, proba_by_trial[study.best_trial.number]


def _fit_stacks(oof_proba: dict[str, Floats], truth: list[Ints]) -> tuple[Linear, list[Linear], Floats]:
    """Calibrated linear SVMs over the members' out-of-fold probabilities.

    Returns the one fitted on all folds, one for each fold that has not seen it, and the latter's probabilities.
    """
    from sklearn.svm import LinearSVC

    matrix = np.column_stack([proba[:, 1] for proba in oof_proba.values()])
    labels = np.concatenate(truth)
    fold_of_row = np.repeat(np.arange(len(truth)), [len(fold) for fold in truth])

    def fit(rows: Ints | slice) -> Linear:
        return fit_linear(LinearSVC(C=0.1, class_weight="balanced", dual=False), matrix[rows], labels[rows])

    def predict_held_out(stacks: list[Linear]) -> Floats:
        return np.concatenate([stack(matrix[fold_of_row == fold]) for fold, stack in enumerate(stacks)])

    fold_stacks = [fit(np.flatnonzero(fold_of_row != fold)) for fold in range(len(truth))]
    platt = fit_calibration(labels, predict_held_out(fold_stacks))

    def calibrated(stack: Linear) -> Linear:
        return Linear(platt.scale * stack.coefficients, platt.scale * stack.intercepts + np.array([0, platt.shift]))

    fold_stacks = [calibrated(stack) for stack in fold_stacks]
    return calibrated(fit(slice(None))), fold_stacks, predict_held_out(fold_stacks)


def _method(task: Task, model: TableModel) -> str:
    options = task.options
    return (
        f"{model.encoder.in_words()} Of up to {options.subsets:,} random subsets of {len(model.columns.names)} "
        "features, the one with an SVM's best cross-validated AUC was kept. An SVM then labelled "
        f"{options.virtual:g} virtual rows for each real one, and a random forest, an SVM, XGBoost, LightGBM and "
        f"CatBoost learned from both kinds, with class weights. Each was tuned in {options.trials:,} trials on "
        "inner folds, and a linear SVM stacked their out-of-fold probabilities."
    )
