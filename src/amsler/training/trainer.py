"""Fits a model on one fold, calibrates it, and predicts the fold's rows."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from amsler.arrays import Floats, Ints
from amsler.config import Machine, ModelOptions, ThresholdOptions
from amsler.data.dataset import Dataset
from amsler.data.imaging.preprocessing import flatten_missing
from amsler.data.splits import Fold, Splits, Splitter
from amsler.inference.classifier import Classifier, model_folder
from amsler.inference.ood import OODDetector
from amsler.inference.self_test import make_self_test
from amsler.models.interface import FitResult, Model, Task
from amsler.models.registry import ModelSpec
from amsler.results.schema import FitSummary
from amsler.stats.calibration import fit_calibration
from amsler.stats.ranking import choose_threshold
from amsler.training.fit_cache import FoldResult, save_fit

# The out-of-distribution detector is fitted on up to this many rows.
OOD_VALIDATION_ROWS = 900
OOD_TRAINING_ROWS = 300

FoldNumber = int | None  # None is the final fit, whose model is stored


@dataclass(frozen=True)
class Trainer:
    dataset: Dataset
    splitter: Splitter
    splits: Splits
    positive: str | None
    synthetic: bool
    options: ModelOptions
    thresholds: ThresholdOptions
    machine: Machine
    fit_cache: Path
    limits: tuple[int, int] | None = None  # see `Task`

    @property
    def classes(self) -> list[str]:
        return list(self.splitter.classes)

    def fold_numbers(self, spec: ModelSpec) -> list[FoldNumber]:
        """The fits to make. With folds, a network's final model is their mean, and needs no fit."""
        is_averaged = spec.average is not None and self.splits.cross_validated
        return [number for number in self.splits.numbered() if number or not is_averaged]

    def folder(self, spec: ModelSpec, number: FoldNumber) -> Path:
        return model_folder(self.fit_cache, spec.name) / str(number or "final")

    def initial(self, spec: ModelSpec) -> Any:
        return spec.initial(self.options, len(self.classes), self.splitter.seed)

    def task(self, fold: Fold) -> Task:
        seen = fold.seen
        return Task(
            dataset=self.dataset[seen],
            splitter=self.splitter.among(seen),
            train=seen.searchsorted(fold.train),
            inner_splits=[(seen.searchsorted(rows), seen.searchsorted(val)) for rows, val in fold.inner_splits],
            positive=None if self.positive is None else self.classes.index(self.positive),
            options=self.options,
            machine=self.machine,
            limits=self.limits,
        )

    def fit(self, spec: ModelSpec, number: FoldNumber, initial: Any) -> dict[str, FoldResult]:
        """Make one fit and save it in the fit cache. A cluster's workers run this too.

        Returns the model and, after it, the members of its ensemble if it has any.
        """
        fold = self.splits.numbered()[number]
        numbers = self.fold_numbers(spec)
        task = replace(
            self.task(fold),
            initial=initial,
            folder=self.folder(spec, number),
            title=fit_title(spec, number),
            fits=len(numbers),
            fits_left=len(numbers) - numbers.index(number),
        )
        # Small matrix products are slower on several threads, and their rounding would vary with --jobs.
        with threadpool_limits(1, "blas"):
            fit = spec.fit(task)
            fits = {spec.name: fit} | fit.members
            results = {name: self._finish(one, number, [fold]) for name, one in fits.items()}
        save_fit(results, task.folder)
        return results

    def average(self, spec: ModelSpec, folds: list[FoldResult]) -> FoldResult:
        """The final model as the ensemble of the folds' models."""
        assert spec.average is not None
        first = folds[0].summary
        fit = FitResult(
            model=spec.average([fold.classifier.model for fold in folds]),
            oof_proba=np.concatenate([fold.raw["val"] for fold in folds]),
            history=pd.DataFrame(),
            choice=f"the mean of the {len(folds)} folds' networks",
            method=first.method,
            details={"weighted": first.weighted, "hardware": first.hardware},
        )
        with threadpool_limits(1, "blas"):
            return self._finish(fit, None, self.splits.folds)

    def scored_rows(self, number: FoldNumber, unused: list[int]) -> dict[str, Ints]:
        """By split, the rows that a fold's model is scored on. Its training rows are those that it learned from."""
        rows = self.splits.rows(self.splits.numbered()[number])
        if unused and "train" in rows:
            rows["train"] = np.setdiff1d(rows["train"], unused)
        return rows

    def _finish(self, fit: FitResult, number: FoldNumber, folds: list[Fold]) -> FoldResult:
        """Predict each row once, and calibrate on the validation rows of the `folds` that the model was fitted on."""
        fold = folds[0]
        val = np.concatenate([each.val for each in folds])
        model = fit.model.with_background(self.dataset[fold.train], self.splitter.seed)
        unused = [] if fit.trained_on is None else np.setdiff1d(fold.train, fold.seen[fit.trained_on]).tolist()
        scored = self.scored_rows(number, unused)

        proba = np.full((len(self.dataset), len(self.classes)), np.nan)
        ood = None
        if number is None:
            ood, rows, proba_of_rows = self._fit_ood(model, fold)
            proba[rows] = proba_of_rows
        is_wanted = np.zeros(len(proba), bool)
        for split, rows in scored.items():
            if split != "val" or fit.oof_proba is None:
                is_wanted[rows] = True
        rows = np.flatnonzero(is_wanted & np.isnan(proba[:, 0]))
        if len(rows):
            proba[rows] = model.predict_proba(self.dataset[rows], self.machine)
        oof_proba = proba[val] if fit.oof_proba is None else fit.oof_proba
        raw = {split: oof_proba if split == "val" else proba[rows] for split, rows in scored.items()}

        classifier = self._calibrated(model, self.splitter.labels[val], oof_proba)
        if number is None:
            classifier = replace(classifier, ood=ood, self_test=make_self_test(model, classifier.calibration))
        return FoldResult(classifier, raw, fit.history, _summary(fit, number, classifier), unused)

    def _calibrated(self, model: Model, truth: Ints, oof_proba: Floats) -> Classifier:
        calibration = fit_calibration(truth, oof_proba)
        threshold = self.thresholds.fixed_threshold
        if self.positive is not None and threshold is None:
            positive = self.classes.index(self.positive)
            risk = calibration(oof_proba)[:, positive]
            threshold = choose_threshold(truth == positive, risk, self.thresholds.sensitivity)
        return Classifier(model, self.classes, self.positive, calibration, threshold, self.synthetic)

    def _fit_ood(self, model: Model, fold: Fold) -> tuple[OODDetector, Ints, Floats]:
        """The detector, the rows that it was fitted on, and their probabilities, which come with their embeddings."""
        validation = self.splitter.sample(fold.val, OOD_VALIDATION_ROWS)
        training = self.splitter.sample(np.setdiff1d(fold.train, fold.val), OOD_TRAINING_ROWS)
        rows = np.concatenate([validation, training])
        dataset = self.dataset[rows]
        if dataset.scans is not None:  # the detector needs flattened retinas, which not every model trains on
            flatten_missing(dataset.scans, self.machine.jobs)
        output = model.predict_with_embeddings(dataset, self.machine)
        learned = np.isin(rows, training) & model.trains_embedding
        ood = OODDetector.fit(output.embeddings, self.splitter.among(rows).groups, learned, self.splitter.seed)
        if model.inputs.scans:
            ood = ood.with_upright(output.embeddings[0])
        return ood, rows, output.proba


def fit_title(spec: ModelSpec, number: FoldNumber) -> str:
    return f"{spec.name}, fold {number}" if number else spec.name


def _summary(fit: FitResult, number: FoldNumber, classifier: Classifier) -> FitSummary:
    return FitSummary(
        fold=number,
        choice=fit.choice,
        method=fit.method,
        holds_rows=classifier.model.holds_rows,
        calibration=asdict(classifier.calibration),
        threshold=classifier.threshold,
        **fit.details,
    )
