"""Fits one model on every fold, and turns its answers into rows of predictions.csv."""

from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from amsler.arrays import Floats, Ints
from amsler.config import Machine, ModelOptions, Study
from amsler.data.cohort import Cohort
from amsler.data.measurements import Measurements
from amsler.data.splits import Fold, Splits, Splitter
from amsler.inference.classifier import Classifier
from amsler.inference.ood import OODDetector
from amsler.inference.self_test import make_probe
from amsler.models.image.frozen import FrozenModel
from amsler.models.image.network import NetworkModel
from amsler.models.interface import FitResult, Model, Task
from amsler.models.registry import ModelSpec
from amsler.models.tabular.model import TableModel
from amsler.models.views import examine
from amsler.names import is_synthetic
from amsler.progress import say, track
from amsler.results.history import in_order
from amsler.results.predictions import CALIBRATED, RAW
from amsler.results.schema import FitSummary
from amsler.run.folder import model_folder
from amsler.stats.calibration import fit_calibration
from amsler.stats.ranking import choose_threshold
from amsler.training.fit_cache import FoldResult, load_outcomes, save_outcomes

FAMILIAR_ROWS = 900


@dataclass(frozen=True)
class CVResult:
    classifiers: dict[int | None, Classifier]  # by fold; the one without a number is stored
    predictions: pd.DataFrame
    history: pd.DataFrame
    fitted: list[FitSummary]
    unused: list[str]  # the ids of training samples that no fold's model learned from or was scored on


@dataclass(frozen=True)
class Trainer:
    cohort: Cohort
    splitter: Splitter
    splits: Splits
    positive: str | None
    study: Study
    workbench: Path

    @property
    def machine(self) -> Machine:
        return Machine(jobs=self.study.jobs, device=self.study.device)

    def train(self, entry: ModelSpec, announce: bool = True) -> dict[str, CVResult]:
        """The entry's model, and then its members if it has any. Fits that are on the workbench are not made again."""
        numbers, start = self.numbers(entry), cache(partial(self.start, entry))
        done: dict[int | None, dict[str, FoldResult]] = {}
        for number in track(numbers, f"Fitting {entry.name}", len(numbers)):
            if (outcomes := load_outcomes(self.folder(entry, number))) and announce:
                say(f"{_title(entry, number)}: already fitted.")
            done[number] = outcomes or self.fit(entry, number, start())
        if None not in done:
            done[None] = {entry.name: self._average([one[entry.name] for one in done.values()])}
        return {name: self._gather(name, {number: one[name] for number, one in done.items()}) for name in done[None]}

    def numbers(self, entry: ModelSpec) -> list[int | None]:
        """Of the fits to make. With folds, a network's final model is their mean, and needs no fit."""
        averaged = entry.is_network and self.splits.cross_validated
        return [number for number in self.splits.numbered() if number or not averaged]

    def folder(self, entry: ModelSpec, number: int | None) -> Path:
        return model_folder(self.workbench, entry.name) / str(number or "final")

    def start(self, entry: ModelSpec) -> NetworkModel | None:
        if entry.blueprint is None:
            return None
        return NetworkModel.untrained(
            entry.blueprint, self.study.only(ModelOptions), len(self.cohort.classes), self.study.seed
        )

    def fit(self, entry: ModelSpec, number: int | None, start: NetworkModel | None) -> dict[str, FoldResult]:
        """One fit, which is left on the workbench. This is the task that a cluster's workers run too."""
        fold, numbers, folder = self.splits.numbered()[number], self.numbers(entry), self.folder(entry, number)
        task = replace(self.task(fold), start=start, folder=folder, title=_title(entry, number))
        # Small products are slower on several threads, and their rounding would vary with --jobs.
        with threadpool_limits(1, "blas"):
            fit = entry.fit(replace(task, fits=len(numbers), repeats=len(numbers) - numbers.index(number)))
            outcomes = {
                name: self._finish(one, number, [fold]) for name, one in ({entry.name: fit} | fit.members).items()
            }
        save_outcomes(outcomes, folder)
        return outcomes

    def task(self, fold: Fold) -> Task:
        seen, recorded = fold.seen, self.study.recorded
        return Task(
            inputs=self.cohort.inputs[seen],
            splitter=self.splitter.among(seen),
            train=seen.searchsorted(fold.train),
            inner_splits=[(seen.searchsorted(rows), seen.searchsorted(val)) for rows, val in fold.inner_splits],
            positive=None if self.positive is None else self.cohort.classes.index(self.positive),
            options=self.study.only(ModelOptions),
            machine=self.machine,
            limits=(recorded.epochs, recorded.passes) if recorded and recorded.epochs and recorded.passes else None,
        )

    def _average(self, folds: list[FoldResult]) -> FoldResult:
        models = [one.classifier.model for one in folds]
        model = NetworkModel.mean_of([one for one in models if isinstance(one, NetworkModel)])
        validation = np.concatenate([one.raw["val"] for one in folds])
        first = folds[0].fitted
        fit = FitResult(
            model,
            validation,
            pd.DataFrame(),
            f"the mean of the {len(folds)} folds' networks",
            first.method,
            {"weighted": first.weighted, "hardware": first.hardware},
        )
        with threadpool_limits(1, "blas"):
            return self._finish(fit, None, self.splits.folds)

    def _finish(self, fit: FitResult, number: int | None, folds: list[Fold]) -> FoldResult:
        """Calibrate, and set the threshold, on the validation rows of the folds that it was fitted on. Then answer."""
        classes, truth = list(self.cohort.classes), self.splitter.labels[np.concatenate([one.val for one in folds])]
        calibration = fit_calibration(truth, fit.validation)
        threshold = self.study.threshold if isinstance(self.study.threshold, float) else None
        if self.positive is not None and threshold is None:
            k = classes.index(self.positive)
            threshold = choose_threshold(truth == k, calibration(fit.validation)[:, k], self.study.sensitivity)
        synthetic = is_synthetic(self.cohort.samples["patient"].unique())
        unused = [] if fit.trained_on is None else np.setdiff1d(folds[0].train, folds[0].seen[fit.trained_on]).tolist()
        raw = {
            split: fit.validation if split == "val" else fit.model.predict(self.cohort.inputs[rows], self.machine)
            for split, rows in self._answered(self.splits.numbered()[number], unused).items()
        }
        model, inputs = fit.model, self.cohort.inputs
        head = model.head if isinstance(model, FrozenModel) else model
        fitted = FitSummary(
            fold=number,
            choice=fit.choice,
            method=fit.method,
            holds_rows=isinstance(head, TableModel) and head.holds_rows,
            calibration=asdict(calibration),
            threshold=threshold,
            **fit.details,
        )
        if isinstance(model, TableModel) and isinstance(inputs, Measurements):
            model = model.with_background(inputs[folds[0].train], self.study.seed)
        classifier = Classifier(model, classes, self.positive, calibration, threshold, synthetic)
        if number is None:
            classifier = replace(
                classifier, familiarity=self._familiarity(model, folds[0]), probe=make_probe(model, calibration)
            )
        return FoldResult(classifier, raw, fit.history, fitted, unused)

    def _answered(self, fold: Fold, unused: list[int]) -> dict[str, Ints]:
        """By split, the rows that a fold's model is scored on. Its training rows are those that it learned from."""
        rows = self.splits.rows(fold)
        return rows | {"train": np.setdiff1d(rows["train"], unused)} if unused and "train" in rows else rows

    def _familiarity(self, model: Model, fold: Fold) -> OODDetector:
        unseen = self.splitter.sample(fold.val, FAMILIAR_ROWS)
        rows = np.concatenate([unseen, self.splitter.sample(np.setdiff1d(fold.train, fold.val), FAMILIAR_ROWS // 3)])
        views = examine(model, self.cohort.inputs[rows], self.machine)[1]
        learned = ~np.isin(rows, unseen) & isinstance(model, NetworkModel)
        familiarity = OODDetector.fit(views, self.splitter.among(rows), learned)
        return familiarity if model.columns else familiarity.with_upright(views[0])

    def _gather(self, name: str, outcomes: dict[int | None, FoldResult]) -> CVResult:
        tables, histories = [], []
        for number, fold in self.splits.numbered().items():
            one, marks = outcomes[number], {"model": name, "fold": str(number or "")}
            for split, rows in self._answered(fold, one.unused).items():
                table = answers(self.cohort.samples.iloc[rows], one.classifier, one.raw[split])
                tables.append(table.assign(split=split, **marks))
            if len(fold.test):
                histories.append(one.history.assign(**marks))
        classifiers = {number: one.classifier for number, one in outcomes.items()}
        fitted = [one.fitted for one in outcomes.values()]
        table = pd.concat(tables)
        unused = self.cohort.samples["id"].drop(table.index.unique()).tolist()
        return CVResult(classifiers, table, in_order(pd.concat(histories)), fitted, unused)


def _title(entry: ModelSpec, number: int | None) -> str:
    return entry.name + (f", fold {number}" if number else "")


def answers(samples: pd.DataFrame, classifier: Classifier, raw: Floats) -> pd.DataFrame:
    probabilities, called = classifier.decide(raw)
    columns = [prefix + name for prefix in (CALIBRATED, RAW) for name in classifier.classes]
    numbers = pd.DataFrame(np.hstack([probabilities, raw]), index=samples.index, columns=columns)
    return samples.assign(predicted=np.array(classifier.classes)[called]).join(numbers)
