"""Tests a finished model on labelled data that came later."""

from pathlib import Path

import pandas as pd

from amsler.audit.selection import Selection
from amsler.config import Study
from amsler.data.cohort import assemble, read_external, set_name
from amsler.data.sources import data_name
from amsler.errors import InputError
from amsler.findings import Finding, count, singly
from amsler.inference.predictor import Run
from amsler.io.tables import read_table
from amsler.names import NO_PATIENT, key
from amsler.progress import announce
from amsler.report.exhibits import gather_exhibits
from amsler.results.history import read_history
from amsler.results.predictions import OPTIONAL, Predictions
from amsler.run import folder, provenance
from amsler.run.assessment import assess, publish
from amsler.run.contents import without_known
from amsler.training.trainer import answers

# Faults of the training data that stay with the model. The others are found again from its predictions.
INHERITED = ("label-leak", "shortcut", "label-conflict", "duplicate")


def retest(run: Run, study: Study, out: Path) -> Run:
    model, stored = run.model, run.results
    name, classifier = stored.selected or "", model.classifier
    study.check_classes(stored.classes)
    if study.positive and key(study.positive) != key(stored.positive or ""):
        raise InputError("With --run, the positive class is the stored one. Leave --positive out.")
    source = read_external(study.data, set_name(study.data), study.with_roles(stored.run.roles), model.expected)
    source.require_columns()
    cohort = assemble([source], stored.classes, study)
    announce(cohort.notes, cohort.findings)
    fingerprint = provenance.fingerprint(study, [cohort.samples, pd.DataFrame([stored.run.fingerprint])], cohort.inputs)
    if folder.holds_run(out, fingerprint):
        return Run(out)

    whole, cohort = cohort, without_known(cohort, run.folder, study)
    # Ids such as row numbers may recur in the new data without being the same sample.
    patients = cohort.samples["patient"].str.replace(f"^{NO_PATIENT}", f"{NO_PATIENT}later/", regex=True)
    earlier = run.predictions.query("model == @name and split != 'external'")
    inherited = [finding for finding in stored.findings if _is_inherited(finding)]
    ids = whole.samples["id"][~whole.samples["id"].isin(cohort.samples["id"])].tolist()
    message = f"Left out {count(len(ids), 'sample')} in all, as the patients concerned are left out whole."
    left_out = [Finding("left-out", "info", message, singly(ids))] * bool(ids)
    note = (
        f"The model {name} of the run {run.folder.resolve().name} was tested as stored, with its calibration and "
        f"threshold. That run's verdict was '{stored.verdict}'; its other rows are shown for comparison."
    )
    update: dict[str, object] = {"command": "evaluate", "data": data_name(study.data), "fingerprint": fingerprint}
    update |= {"data_hashes": provenance.data_hashes(whole)}
    update |= {"prevalence": study.prevalence, "notes": [note, *cohort.notes, *stored.run.notes]}
    with folder.writing(out) as staging:
        later = answers(cohort.samples.assign(patient=patients), classifier, model.raw(cohort.inputs, study)).assign(
            model=name
        )
        columns = list(dict.fromkeys([*later, *OPTIONAL]))
        table = pd.concat(
            [rows.reindex(columns=columns, fill_value="") for rows in (earlier, later)], ignore_index=True
        )
        predictions = Predictions(table, stored.classes, stored.positive, study.merges)
        history = read_history(read_table(run.folder / folder.HISTORY), list(stored.models))[0].query("model == @name")
        findings = inherited + cohort.findings + left_out
        origin = stored.run.model_copy(update=update)
        results = assess(predictions, history, findings, cohort.read, origin, study, Selection(name))
        results.predictors = stored.predictors
        results.models[name].fitted = stored.models[name].fitted
        publish(staging, results, gather_exhibits(whole, results.findings), predictions, history)
    return Run(out)


def _is_inherited(finding: Finding) -> bool:
    """Copies that training kept apart did the model no harm."""
    return finding.code in INHERITED and not (finding.code == "duplicate" and finding.severity == "info")
