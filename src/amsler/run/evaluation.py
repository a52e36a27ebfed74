"""`amsler evaluate`: the report for anyone's predictions, or for a finished model on later data."""

from pathlib import Path
from typing import Any

import pandas as pd

from amsler.data.sources import data_name
from amsler.data.tables import read_table
from amsler.errors import InputError
from amsler.report.exhibits import Exhibits
from amsler.results.history import read_history
from amsler.results.reading import read_predictions
from amsler.results.schema import Provenance
from amsler.run import folder, provenance
from amsler.run.assessment import assess, publish
from amsler.run.finished import Run
from amsler.run.retest import retest
from amsler.study import Data, Study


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

    predictions, findings = read_predictions(read_table(study.data, study.sheet), study)
    study.check_classes(predictions.classes)
    curves = None
    if history is not None:
        table = read_table(history if isinstance(history, pd.DataFrame) else Path(history))
        curves = read_history(table, list(predictions.parts))
    fingerprint = provenance.fingerprint(study, [predictions.table, curves])
    if not folder.holds_run(out, fingerprint):
        source = Provenance(
            command="evaluate",
            data=data_name(study.data),
            fingerprint=fingerprint,
            seed=study.seed,
            prevalence=study.prevalence,
            versions=provenance.versions(),
        )
        samples = len(predictions.table[["patient", "id"]].drop_duplicates()) + sum(
            len(group) for finding in findings for group in finding.items
        )
        with folder.writing(out) as staging:
            publish(
                staging, assess(predictions, curves, findings, samples, source, study), Exhibits(), predictions, curves
            )
    return Run(out)
