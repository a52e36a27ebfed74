"""Scores one model's predictions and puts them through every check."""

import pandas as pd

from amsler.audit import calibration, chance, curves, generalisation, verdict
from amsler.findings import Finding
from amsler.results.history import learning_curve
from amsler.results.predictions import Predictions
from amsler.results.schema import ModelResult, SplitResult
from amsler.results.scoring import score_part
from amsler.stats.intervals import Estimate
from amsler.stats.scores import Scorer


def audit_model(
    name: str,
    predictions: Predictions,
    history: pd.DataFrame | None,
    data_findings: list[Finding],
    scorer: Scorer,
    documented: bool,
) -> ModelResult:
    parts = predictions.parts[name]
    detailed = [split for split, part in parts.items() if part.held_out] or list(parts)[-1:]
    splits = {split: score_part(part, scorer, split in detailed) for split, part in parts.items()}
    held_out = {split: splits[split] for split in detailed}

    curve = learning_curve(history, name)
    ailments = curves.check_curve(curve, len(predictions.classes), _val_accuracy(splits)) if curve else []
    steps = generalisation.compare_splits(parts)
    findings = [
        *ailments,
        *generalisation.check_ladder(list(splits), steps),
        *chance.check_chance(held_out),
        *calibration.check_calibration(held_out),
    ]
    outcome, criteria = verdict.judge(data_findings + findings, splits, curve, documented)
    return ModelResult(
        verdict=outcome,
        healthy_curves=not ailments if curve else None,
        monotonic=not any(step.judged for step in steps) if len(splits) > 1 else None,
        literally_monotonic=generalisation.falls_literally(parts) if len(splits) > 1 else None,
        findings=findings,
        criteria=criteria,
        splits=splits,
        steps=steps,
        learning_curve=curve,
    )


def _val_accuracy(splits: dict[str, SplitResult]) -> Estimate:
    """Without validation rows, take them to be about as many as the test rows."""
    split = splits.get("val") or splits.get("test")
    return split.metrics["accuracy"] if split else Estimate()
