"""From predictions and history to results and a report. `train` and `evaluate` both end here."""

from pathlib import Path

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
from amsler.results.schema import Provenance, Results
from amsler.run import folder
from amsler.stats.scores import Scorer


def scorer_of(study: Study) -> Scorer:
    return Scorer(prevalence=study.prevalence, seed=study.seed, jobs=study.jobs)


def assess(
    predictions: Predictions,
    history: pd.DataFrame | None,
    findings: list[Finding],
    samples: int,
    run: Provenance,
    study: Study,
    selection: Selection,
    members: dict[str, str] | None = None,
) -> Results:
    """`members` maps a model to the ensemble that it is part of."""
    table = predictions.table
    tested = {
        split: part.rows for parts in predictions.parts.values() for split, part in parts.items() if part.held_out
    }
    findings = [*findings, *check_overlap(predictions), *check_identity(table), *check_size(tested)]
    scorer = scorer_of(study)
    models = {
        name: audit_model(name, predictions, history, findings, scorer, run.documented)
        for name in track(predictions.parts, "Scoring", len(predictions.parts))
    }
    for name, ensemble in (members or {}).items():
        models[name].member_of = ensemble
    comparisons = compare_models(predictions, members or {})
    return Results(
        synthetic=is_synthetic(table["patient"].unique()),
        classes=predictions.classes,
        positive=predictions.positive,
        merges=predictions.merges,
        samples=samples,
        selected=selection.model,
        selection=selection.reason,
        verdict=models[selection.model].verdict,
        findings=findings,
        models=models,
        comparisons=comparisons,
        run=run,
    )


def publish(
    where: Path,
    results: Results,
    exhibits: Exhibits,
    predictions: Predictions | None = None,
    history: pd.DataFrame | None = None,
) -> None:
    if predictions is not None:
        write_csv(predictions.to_frame(), where / folder.PREDICTIONS)
    if history is not None:
        write_csv(history, where / folder.HISTORY)
    write_report(results, exhibits, where / folder.REPORT)
    (where / folder.RESULTS).write_text(results.model_dump_json(), encoding="utf-8")
