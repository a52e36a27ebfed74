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
    """Score and judge the model `name`. `data_findings` count towards its verdict, but are not listed as its own."""
    parts = predictions.parts[name]
    # With no held-out split, the last one stands in for it.
    held_out_names = [split for split, part in parts.items() if part.held_out] or list(parts)[-1:]
    splits = {split: score_part(part, scorer, in_detail=split in held_out_names) for split, part in parts.items()}
    held_out = {split: splits[split] for split in held_out_names}

    curve = learning_curve(history, name)
    curve_findings = curves.check_curve(curve, len(predictions.classes), _val_accuracy(splits)) if curve else []
    steps = generalisation.compare_splits(parts)
    findings = [
        *curve_findings,
        *generalisation.check_generalisation(list(splits), steps),
        *chance.check_chance(held_out),
        *calibration.check_calibration(held_out),
    ]
    model_verdict, criteria = verdict.judge(data_findings + findings, splits, curve, documented)
    has_trend = len(splits) > 1
    return ModelResult(
        verdict=model_verdict,
        healthy_curves=not curve_findings if curve else None,
        monotonic=not any(step.judged for step in steps) if has_trend else None,
        literally_monotonic=generalisation.is_literally_monotonic(parts) if has_trend else None,
        findings=findings,
        criteria=criteria,
        splits=splits,
        steps=steps,
        learning_curve=curve,
    )


def _val_accuracy(splits: dict[str, SplitResult]) -> Estimate:
    """The validation accuracy, for the width of its interval. Failing that, the test set is taken to be as large."""
    split = splits.get("val") or splits.get("test")
    return split.metrics["accuracy"] if split else Estimate()
