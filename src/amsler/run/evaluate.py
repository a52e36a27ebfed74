"""`amsler evaluate`: the report for anyone's predictions, or for a finished model on later data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from amsler.audit.overlap import check_copied_answers
from amsler.audit.selection import Selection, select
from amsler.config import Data, Study
from amsler.data.sources import data_name
from amsler.errors import InputError
from amsler.inference.predictor import Run
from amsler.io.tables import read_table
from amsler.progress import announce
from amsler.report.accounting import REASONS
from amsler.report.exhibits import Exhibits
from amsler.results.history import read_history
from amsler.results.imported.reading import read_predictions
from amsler.results.predictions import BEST_PER_FOLD, Predictions
from amsler.results.schema import Provenance
from amsler.run import folder, provenance
from amsler.run.assessment import assess, publish, scorer_of
from amsler.run.retest import retest


def evaluate(
    data: Data | str, *, history: Data | str | None = None, run: Run | Path | str | None = None, **settings: Any
) -> Run:
    """Audit a table of predictions; or, with `run`, test that run's model on new labelled data."""
    study = Study.of(data=data, **settings)
    out = folder.choose_folder(study, "-evaluated")
    if run is not None:
        if history is not None or study.threshold or study.sensitivity:
            raise InputError("With --run, the stored history and threshold are used. Leave those options out.")
        return retest(run if isinstance(run, Run) else Run(Path(run).expanduser()), study, out)

    reading = read_predictions(read_table(study.data, study.sheet), study, study)
    predictions, notes, curves = reading.predictions, reading.notes, None
    study.check_classes(predictions.classes)
    if history is not None:
        table = read_table(history if isinstance(history, pd.DataFrame) else Path(history))
        curves, on_history = read_history(table, list(predictions.parts))
        notes = notes + on_history
    announce(notes, reading.findings)
    fingerprint = provenance.fingerprint(study, [predictions.table, curves])
    if folder.holds_run(out, fingerprint):
        return Run(out)

    source = Provenance(
        command="evaluate",
        data=data_name(study.data),
        fingerprint=fingerprint,
        seed=study.seed,
        notes=notes,
        prevalence=study.prevalence,
        versions=provenance.versions(),
    )
    samples = len(predictions.table[["patient", "id"]].drop_duplicates())
    samples += sum(len(group) for one in reading.findings if one.code in REASONS for group in one.items)
    predictions, curves, selection = _with_selection(predictions, curves, study)
    findings = reading.findings + check_copied_answers(predictions)
    with folder.writing(out) as staging:
        results = assess(predictions, curves, findings, samples, source, study, selection)
        publish(staging, results, Exhibits(), predictions, curves)
    return Run(out)


def _with_selection(
    predictions: Predictions, curves: pd.DataFrame | None, study: Study
) -> tuple[Predictions, pd.DataFrame | None, Selection]:
    """With the rows of each fold's best model as a further one, unless `train` has put them there."""
    rivals = [name for name in predictions.parts if name != BEST_PER_FOLD] or [BEST_PER_FOLD]
    selection = select(predictions, curves, rivals, scorer_of(study))
    if selection.model not in predictions.parts:
        table = pd.concat([predictions.table, selection.won(predictions.table)], ignore_index=True)
        predictions = replace(predictions, table=table)
        curves = None if curves is None else pd.concat([curves, selection.won(curves)], ignore_index=True)
    return predictions, curves, selection
