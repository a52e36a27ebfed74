"""Explains each trained model on samples that it has not learned from."""

from dataclasses import dataclass, field

import pandas as pd

from amsler.config import Machine
from amsler.data.dataset import Dataset
from amsler.explain import cohort, importance
from amsler.explain.heat_maps import before_and_after, heat_maps
from amsler.explain.robustness import robustness
from amsler.inference.classifier import Classifier
from amsler.results.explanations import Attribution, HeatMap, Prepared
from amsler.results.schema import Characteristic, RobustnessResult
from amsler.stats.intervals import Estimate
from amsler.training.cross_validation import CVResult, fold_number

PREDICTORS_DESCRIBED = 20


@dataclass
class Explanations:
    """Plain data. The dictionaries are by model, and then by split."""

    robustness: dict[str, list[RobustnessResult]] = field(default_factory=dict)
    heat_maps: dict[str, list[HeatMap]] = field(default_factory=dict)
    prepared: dict[str, list[Prepared]] = field(default_factory=dict)
    attributions: dict[str, dict[str, Attribution]] = field(default_factory=dict)
    importance: dict[str, dict[str, dict[str, Estimate]]] = field(default_factory=dict)
    rank_agreement: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    characteristics: list[Characteristic] = field(default_factory=list)
    profiles: pd.DataFrame | None = None


def explain(dataset: Dataset, results: dict[str, CVResult], selected: str, machine: Machine, seed: int) -> Explanations:
    found = Explanations()
    for name, result in results.items():
        if result.member_of:  # only the whole ensemble is explained
            continue
        inputs = result.final.model.inputs
        if inputs.scans:
            classifier, rows = _by_fold(result, _rows_of(result, "test"))[0]
            found.heat_maps[name] = heat_maps(classifier, rows, dataset, machine)
            found.prepared[name] = before_and_after(classifier.model.preprocessing, dataset)
            if name == selected:
                found.robustness[name] = robustness(classifier, rows, dataset, machine, seed)
        if inputs.columns.names:
            by_split = _attributions(result, dataset, machine.jobs, seed)
            found.attributions[name] = by_split
            found.importance[name] = {split: importance.importance(one, seed) for split, one in by_split.items()}
            if "external" in by_split:
                agreement = importance.rank_agreement(by_split["test"], by_split["external"], seed)
                found.rank_agreement[name] = {"external": agreement}
    if selected in found.importance:
        leading = list(found.importance[selected]["test"])[:PREDICTORS_DESCRIBED]
        found.characteristics = cohort.characteristics(dataset, leading)
        found.profiles = cohort.profiles(dataset, leading, seed)
    return found


def _attributions(result: CVResult, dataset: Dataset, jobs: int, seed: int) -> dict[str, Attribution]:
    """Of the test rows, and of all external sets together. Both explain the same class."""
    predictors = len(result.final.model.inputs.columns.names)
    target = result.final.positive
    attributions = {}
    for split in ("test", "external"):
        rows = _rows_of(result, split)
        if len(rows):
            rows = importance.rows_to_explain(rows, predictors, seed)
            attributions[split] = importance.attribute(_by_fold(result, rows), dataset, target, jobs)
            target = attributions[split].target
    return attributions


def _rows_of(result: CVResult, split: str) -> pd.DataFrame:
    return result.predictions[result.predictions["split"] == split]


def _by_fold(result: CVResult, rows: pd.DataFrame) -> list[tuple[Classifier, pd.DataFrame]]:
    """Each fold's model, with those of the rows that it predicted."""
    return [(result.classifiers[fold_number(fold)], own) for fold, own in rows.groupby("fold")]
