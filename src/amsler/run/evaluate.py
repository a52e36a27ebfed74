"""`amsler evaluate`: the report for the predictions of a model trained anywhere."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from amsler.audit.overlap import check_duplicate_predictions
from amsler.audit.selection import Selection, select
from amsler.config import Data, ReadOptions, Study, ThresholdOptions
from amsler.data.sources import data_name
from amsler.findings import Finding
from amsler.io.tables import read_table
from amsler.progress import announce
from amsler.report.accounting import REASONS
from amsler.report.exhibits import Exhibits
from amsler.results.history import read_history
from amsler.results.imported.reading import read_predictions
from amsler.results.predictions import BEST_PER_FOLD, Predictions
from amsler.results.schema import Provenance
from amsler.run import folder, provenance
from amsler.run.assessment import Evidence, assess, scorer_of, write_results, write_tables
from amsler.stats.scores import Scorer
from amsler.versions import installed_versions


def evaluate(study: Study, history: Data | None) -> Path:
    """Returns the run folder."""
    out = folder.choose_folder(study.out, [study.data], "-evaluated")
    table = read_table(study.data, study.sheet)
    reading = read_predictions(table, study.only(ReadOptions), study.only(ThresholdOptions))
    study.check_classes(reading.predictions.classes)
    curves = None
    on_history: list[str] = []
    if history is not None:
        curves, on_history = read_history(read_table(history), list(reading.predictions.parts))
    notes = reading.notes + on_history
    announce(notes, reading.findings)
    fingerprint = provenance.fingerprint(study, None, reading.predictions.table, curves)
    if folder.holds_run(out, fingerprint):
        return out

    run = Provenance(
        command="evaluate",
        data=data_name(study.data),
        fingerprint=fingerprint,
        seed=study.seed,
        notes=notes,
        prevalence=study.prevalence,
        versions=installed_versions(),
    )
    scorer = scorer_of(study)
    samples = _samples_read(reading.predictions, reading.findings)
    predictions, curves, selection = _with_selection(reading.predictions, curves, scorer)
    evidence = Evidence(
        predictions, curves, reading.findings + check_duplicate_predictions(predictions), samples, run, selection
    )
    with folder.writing(out) as staging:
        write_tables(evidence, staging)
        write_results(assess(evidence, scorer), Exhibits(), staging)
    return out


def _samples_read(predictions: Predictions, findings: list[Finding]) -> int:
    scored = len(predictions.table[["patient", "id"]].drop_duplicates())
    left_out = sum(len(group) for finding in findings if finding.code in REASONS for group in finding.items)
    return scored + left_out


def _with_selection(
    predictions: Predictions, curves: pd.DataFrame | None, scorer: Scorer
) -> tuple[Predictions, pd.DataFrame | None, Selection]:
    """With the rows of each fold's best model as a further model, unless `train` has put them there."""
    rivals = [name for name in predictions.parts if name != BEST_PER_FOLD] or [BEST_PER_FOLD]
    selection = select(predictions, curves, rivals, scorer)
    if selection.model not in predictions.parts:
        table = pd.concat([predictions.table, selection.winning_rows(predictions.table)], ignore_index=True)
        predictions = replace(predictions, table=table)
        if curves is not None:
            curves = pd.concat([curves, selection.winning_rows(curves)], ignore_index=True)
    return predictions, curves, selection
