"""Explains each trained model on rows that it has not learned from."""

from dataclasses import replace

import pandas as pd

from amsler.data.imaging.scans import Scans
from amsler.data.measurements import Measurements
from amsler.explain import cohort, importance
from amsler.explain.heat_maps import before_and_after, heat_maps
from amsler.explain.robustness import robustness
from amsler.inference.classifier import Classifier
from amsler.report.exhibits import Exhibits
from amsler.results.explanations import Attribution
from amsler.results.schema import Results
from amsler.training.trainer import CVResult, Trainer

FEATURES_DESCRIBED = 20


def explain(trainer: Trainer, trained: dict[str, CVResult], results: Results, exhibits: Exhibits) -> Exhibits:
    """Adds the figures to `results`, and returns `exhibits` with what is drawn."""
    inputs, seed = trainer.cohort.inputs, trainer.study.seed
    whole = {name: one for name, one in trained.items() if not results.models[name].member_of}
    if isinstance(inputs, Scans):
        first = {name: _by_fold(one, _held_out(one)["test"])[0] for name, one in whole.items()}
        selected = results.selected or ""
        results.models[selected].robustness = robustness(*first[selected], inputs, trainer.machine, seed)
        return replace(
            exhibits,
            heat_maps={name: heat_maps(*one, inputs, trainer.machine) for name, one in first.items()},
            prepared={name: before_and_after(one, trainer.cohort.samples, inputs) for name, (one, _) in first.items()},
        )

    attributions = {name: _attributions(trainer, one, inputs) for name, one in whole.items()}
    for name, splits in attributions.items():
        model = results.models[name]
        model.importance = {split: importance.importance(one, seed) for split, one in splits.items()}
        later = {split: one for split, one in splits.items() if split != "test"}
        model.rank_agreement = {split: importance.agreement(splits["test"], one, seed) for split, one in later.items()}
    leading = list(results.models[results.selected or ""].importance["test"])[:FEATURES_DESCRIBED]
    results.cohort = cohort.characteristics(trainer.cohort, leading)
    return replace(exhibits, attributions=attributions, profiles=cohort.profiles(trainer.cohort, leading, seed))


def _attributions(trainer: Trainer, trained: CVResult, inputs: Measurements) -> dict[str, Attribution]:
    columns, target, attributions = trained.classifiers[None].model.columns, trainer.positive, {}
    assert columns is not None
    for split, rows in _held_out(trained).items():
        some = importance.rows_to_explain(rows, len(columns.names), trainer.study.seed)
        attributions[split] = importance.attribute(_by_fold(trained, some), inputs, target, trainer.study.jobs)
        target = attributions[split].target
    return attributions


def _held_out(trained: CVResult) -> dict[str, pd.DataFrame]:
    """The test rows, and all external sets together."""
    rows = trained.predictions
    return {split: some for split in ("test", "external") if len(some := rows[rows["split"] == split])}


def _by_fold(trained: CVResult, rows: pd.DataFrame) -> list[tuple[Classifier, pd.DataFrame]]:
    return [(trained.classifiers[int(fold) if fold else None], some) for fold, some in rows.groupby("fold")]
