"""Fits one model on every fold, and turns its answers into rows of predictions.csv."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from amsler.arrays import Floats, Ints
from amsler.data.cohort import Cohort
from amsler.data.splits import Fold, Splits, Splitter
from amsler.models.classifier import Classifier
from amsler.models.protocol import Fit, Machine, Task
from amsler.models.registry import Entry
from amsler.names import is_synthetic
from amsler.progress import track
from amsler.results.history import COLUMNS
from amsler.results.predictions import CALIBRATED, RAW
from amsler.results.schema import Fitted
from amsler.stats.calibration import fit_calibration
from amsler.stats.ranking import choose_threshold
from amsler.study import Study


@dataclass(frozen=True)
class Trained:
    classifier: Classifier  # the one that is stored
    predictions: pd.DataFrame
    history: pd.DataFrame
    fitted: list[Fitted]


@dataclass(frozen=True)
class Trainer:
    cohort: Cohort
    splitter: Splitter
    splits: Splits
    positive: str | None
    study: Study

    @property
    def machine(self) -> Machine:
        return Machine(self.study.jobs, self.study.device)

    def train(self, entry: Entry) -> Trained:
        splits, samples = self.splits, self.cohort.samples
        folds = splits.numbered()
        tables, histories, fitted = [], [], []
        for number, fold in track(folds.items(), f"Fitting {entry.name}", len(folds)):
            fit = self._fit(entry, fold)
            classifier = self._finish(fit, self.splitter.labels[fold.val])
            name = "" if number is None else str(number)
            for split, rows in splits.rows(fold).items():
                raw = fit.validation if split == "val" else fit.model.predict(self.cohort.inputs[rows], self.machine)
                tables.append(answers(samples.iloc[rows], classifier, raw).assign(split=split, fold=name))
            if len(fold.test):
                histories.append(fit.history.assign(model=entry.name, fold=name))
            calibration = asdict(classifier.calibration)
            fitted.append(
                Fitted(fold=number, choice=fit.choice, calibration=calibration, threshold=classifier.threshold)
            )
        return Trained(classifier, pd.concat(tables).assign(model=entry.name), pd.concat(histories)[COLUMNS], fitted)

    def _fit(self, entry: Entry, fold: Fold) -> Fit:
        seen = np.union1d(fold.train, fold.val)
        task = Task(
            inputs=self.cohort.inputs[seen],
            labels=self.splitter.labels[seen],
            groups=np.unique(self.splitter.groups[seen], return_inverse=True)[1],
            classes=len(self.cohort.classes),
            train=seen.searchsorted(fold.train),
            checks=[(seen.searchsorted(rows), seen.searchsorted(val)) for rows, val in fold.checks],
            seed=self.study.seed,
            machine=self.machine,
        )
        # Small products are slower on several threads, and their rounding would vary with --jobs.
        with threadpool_limits(1, "blas"):
            return entry.fit(task)

    def _finish(self, fit: Fit, truth: Ints) -> Classifier:
        """Calibrate, and set the threshold, on the validation rows."""
        classes, calibration = list(self.cohort.classes), fit_calibration(truth, fit.validation)
        threshold = self.study.threshold if isinstance(self.study.threshold, float) else None
        if self.positive is not None and threshold is None:
            k = classes.index(self.positive)
            threshold = choose_threshold(truth == k, calibration(fit.validation)[:, k], self.study.sensitivity)
        synthetic = is_synthetic(self.cohort.samples["patient"].unique())
        return Classifier(fit.model, classes, self.positive, calibration, threshold, synthetic)


def answers(samples: pd.DataFrame, classifier: Classifier, raw: Floats) -> pd.DataFrame:
    probabilities, called = classifier.decide(raw)
    columns = [prefix + name for prefix in (CALIBRATED, RAW) for name in classifier.classes]
    numbers = pd.DataFrame(np.hstack([probabilities, raw]), index=samples.index, columns=columns)
    return samples.assign(predicted=np.array(classifier.classes)[called]).join(numbers)
