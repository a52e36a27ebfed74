"""Fits models on every fold, and gathers their predictions and learning curves."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd

from amsler.arrays import Floats
from amsler.audit.selection import Selection, select
from amsler.data.dataset import VOLUME_FIELDS
from amsler.inference.classifier import Classifier
from amsler.models.registry import ModelSpec
from amsler.names import SPLITS
from amsler.progress import say, track
from amsler.results.history import in_order
from amsler.results.predictions import CALIBRATED, RAW, Predictions
from amsler.results.schema import FitSummary
from amsler.stats.scores import Scorer
from amsler.training.fit_cache import FoldResult, load_fit
from amsler.training.trainer import FoldNumber, Trainer, fit_title


@dataclass(frozen=True)
class CVResult:
    """One model over all folds. A single split counts as one fold, the final one."""

    classifiers: dict[FoldNumber, Classifier]
    predictions: pd.DataFrame  # indexed by the dataset's rows
    history: pd.DataFrame
    summaries: list[FitSummary]
    unused: list[str]  # the ids of training samples that no fold's model learned from or was scored on
    member_of: str | None = None  # the ensemble that it is part of

    @property
    def final(self) -> Classifier:
        return self.classifiers[None]


def cross_validate(trainer: Trainer, spec: ModelSpec, announce_cached: bool = True) -> dict[str, CVResult]:
    """The model, and then the members of its ensemble if it has any. Fits in the fit cache are not made again."""
    initial = cache(partial(trainer.initial, spec))  # pretrained weights are loaded only if a fit needs them
    numbers = trainer.fold_numbers(spec)
    by_fold: dict[FoldNumber, dict[str, FoldResult]] = {}
    for number in track(numbers, f"Fitting {spec.name}", len(numbers)):
        cached = load_fit(trainer.folder(spec, number))
        if cached and announce_cached:
            say(f"{fit_title(spec, number)}: already fitted.")
        by_fold[number] = cached or trainer.fit(spec, number, initial())
    if None not in by_fold:
        by_fold[None] = {spec.name: trainer.average(spec, [fits[spec.name] for fits in by_fold.values()])}

    results = {}
    for name in by_fold[None]:
        folds = {number: fits[name] for number, fits in by_fold.items()}
        results[name] = _gather(trainer, name, folds, member_of=None if name == spec.name else spec.name)
    return results


def choose_model(trainer: Trainer, results: dict[str, CVResult], scorer: Scorer) -> tuple[Selection, CVResult]:
    """The model that the run stands by. Where each fold chooses for itself, that choice is a further model."""
    rivals = [name for name, result in results.items() if not result.member_of]
    if len(rivals) == 1:
        return Selection(rivals[0]), results[rivals[0]]
    table, history = combine(results)
    selection = select(Predictions(table, trainer.classes, trainer.positive), history, rivals, scorer)
    return selection, _best_per_fold(selection, results) if selection.winners else results[selection.model]


def combine(results: dict[str, CVResult]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """All models' predictions, each model's in the order of the splits, and all their learning curves."""
    predictions = [
        result.predictions.sort_values("split", key=lambda splits: splits.map(SPLITS.index), kind="stable")
        for result in results.values()
    ]
    histories = [result.history for result in results.values()]
    return pd.concat(predictions, ignore_index=True), pd.concat(histories, ignore_index=True)


def prediction_rows(samples: pd.DataFrame, classifier: Classifier, raw: Floats) -> pd.DataFrame:
    """The samples with their predicted class and their probabilities, as predictions.csv holds them."""
    proba, predicted = classifier.decide(raw)
    columns = [prefix + name for prefix in (CALIBRATED, RAW) for name in classifier.classes]
    numbers = pd.DataFrame(np.hstack([proba, raw]), index=samples.index, columns=columns)
    return samples.drop(columns=VOLUME_FIELDS).assign(predicted=np.array(classifier.classes)[predicted]).join(numbers)


def fold_number(fold: str) -> FoldNumber:
    """From the column `fold` of the predictions, which is empty for the final fit."""
    return int(fold) if fold else None


def _gather(trainer: Trainer, name: str, folds: dict[FoldNumber, FoldResult], member_of: str | None) -> CVResult:
    samples = trainer.dataset.samples
    tables = []
    histories = []
    for number, fold in trainer.splits.numbered().items():
        result = folds[number]
        origin = {"model": name, "fold": str(number or "")}
        for split, rows in trainer.scored_rows(number, result.unused).items():
            table = prediction_rows(samples.iloc[rows], result.classifier, result.raw[split])
            tables.append(table.assign(split=split, **origin))
        if len(fold.test):
            histories.append(result.history.assign(**origin))
    predictions = pd.concat(tables)
    return CVResult(
        classifiers={number: result.classifier for number, result in folds.items()},
        predictions=predictions,
        history=in_order(pd.concat(histories)),
        summaries=[result.summary for result in folds.values()],
        unused=samples["id"].drop(predictions.index.unique()).tolist(),
        member_of=member_of,
    )


def _best_per_fold(selection: Selection, results: dict[str, CVResult]) -> CVResult:
    """Each fold's winner, with the overall winner as the model to store."""
    classifiers = {}
    summaries = []
    for fold, name in (selection.winners or {}).items():
        number = fold_number(fold)
        classifiers[number] = results[name].classifiers[number]
        summary = next(summary for summary in results[name].summaries if summary.fold == number)
        summaries.append(summary.model_copy(update={"choice": f"{name}: {summary.choice}"}))
    predictions = selection.winning_rows(pd.concat([result.predictions for result in results.values()]))
    history = selection.winning_rows(pd.concat([result.history for result in results.values()]))
    return CVResult(classifiers, predictions.sort_values("fold", kind="stable"), history, summaries, unused=[])
