"""From predictions and learning curves to results and a report. `train` and `evaluate` both end here."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from amsler.audit.models import audit_model
from amsler.audit.overlap import check_overlap
from amsler.audit.selection import Selection
from amsler.audit.size import check_identity, check_size
from amsler.config import Study
from amsler.findings import Finding
from amsler.io.spreadsheets import write_csv
from amsler.names import is_synthetic
from amsler.progress import track
from amsler.report.exhibits import Exhibits
from amsler.report.page import write_report
from amsler.results.comparisons import compare_models
from amsler.results.predictions import Predictions
from amsler.results.schema import Characteristic, Provenance, Results
from amsler.run import folder
from amsler.stats.scores import Scorer


@dataclass(frozen=True)
class Evidence:
    """All that results are computed from. It is plain data: no model runs after this."""

    predictions: Predictions
    history: pd.DataFrame | None
    findings: list[Finding]
    samples: int  # that were read
    run: Provenance
    selection: Selection
    # The rest is known only of models that Amsler trained.
    details: dict[str, dict[str, Any]] = field(default_factory=dict)  # by model, further fields of `ModelResult`
    predictors: list[str] = field(default_factory=list)
    cohort: list[Characteristic] = field(default_factory=list)


def scorer_of(study: Study) -> Scorer:
    return Scorer(prevalence=study.prevalence, seed=study.seed, jobs=study.jobs)


def assess(evidence: Evidence, scorer: Scorer) -> Results:
    predictions = evidence.predictions
    held_out = {
        split: part.rows for parts in predictions.parts.values() for split, part in parts.items() if part.held_out
    }
    findings = [
        *evidence.findings,
        *check_overlap(predictions),
        *check_identity(predictions.table),
        *check_size(held_out),
    ]
    models = {}
    for name in track(predictions.parts, "Scoring", len(predictions.parts)):
        audited = audit_model(name, predictions, evidence.history, findings, scorer, evidence.run.documented)
        models[name] = audited.model_copy(update=evidence.details.get(name))
    members = {name: model.member_of for name, model in models.items() if model.member_of}
    return Results(
        synthetic=is_synthetic(predictions.table["patient"].unique()),
        classes=predictions.classes,
        positive=predictions.positive,
        merges=predictions.merges,
        samples=evidence.samples,
        selected=evidence.selection.model,
        selection=evidence.selection.reason,
        predictors=evidence.predictors,
        verdict=models[evidence.selection.model].verdict,
        findings=findings,
        models=models,
        comparisons=compare_models(predictions, members),
        cohort=evidence.cohort,
        run=evidence.run,
    )


def write_tables(evidence: Evidence, where: Path) -> None:
    write_csv(evidence.predictions.to_frame(), where / folder.PREDICTIONS)
    if evidence.history is not None:
        write_csv(evidence.history, where / folder.HISTORY)


def write_results(results: Results, exhibits: Exhibits, where: Path) -> None:
    write_report(results, exhibits, where / folder.REPORT)
    (where / folder.RESULTS).write_text(results.model_dump_json(), encoding="utf-8")
