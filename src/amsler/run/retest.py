"""`amsler evaluate --run`: tests a finished model on labelled data that came later."""

from pathlib import Path

import pandas as pd

from amsler.audit.selection import Selection
from amsler.config import Machine, ReadOptions, Study
from amsler.data.cohort import Cohort, assemble, read_external, set_name
from amsler.data.dataset import Dataset
from amsler.data.imaging.cache import Cache
from amsler.data.imaging.reader import ScanReader
from amsler.data.imaging.scans import RETINA
from amsler.data.sources import data_name
from amsler.errors import InputError
from amsler.findings import Finding, as_singletons, count
from amsler.io.tables import read_table
from amsler.names import NO_PATIENT, key
from amsler.progress import announce
from amsler.report.exhibits import gather_exhibits
from amsler.results.history import read_history
from amsler.results.predictions import OPTIONAL, Predictions
from amsler.results.schema import Provenance
from amsler.run import folder, provenance
from amsler.run.assessment import Evidence, assess, scorer_of, write_results, write_tables
from amsler.run.contents import without_known
from amsler.run.stored import Run
from amsler.training.cross_validation import prediction_rows

# Faults of the training data that stay with the model. The others are found again from its predictions.
INHERITED = ("label-leak", "shortcut", "label-conflict", "duplicate")


def retest(run: Run, study: Study) -> Path:
    """Returns the new run folder."""
    out = folder.choose_folder(study.out, [study.data], "-evaluated")
    whole = _read_later_data(run, study)
    stored = run.results
    announce(whole.notes, whole.findings)
    fingerprint = provenance.fingerprint(study, whole.dataset, stored.run.fingerprint)
    if folder.holds_run(out, fingerprint):
        return out

    cohort = without_known(whole, run.folder, ScanReader(Cache(study.cache), study.jobs))
    name = stored.selected or ""
    history, _ = read_history(read_table(run.folder / folder.HISTORY), list(stored.models))
    inherited = [finding for finding in stored.findings if _is_inherited(finding)]
    with folder.writing(out) as staging:
        table = _with_later_predictions(run, cohort.dataset, study.only(Machine))
        evidence = Evidence(
            Predictions(table, stored.classes, stored.positive, study.merges),
            history[history["model"] == name],
            inherited + cohort.findings + _left_out(whole, cohort),
            cohort.read,
            _provenance(run, whole, study, fingerprint),
            Selection(name),
            details={name: {"fitted": stored.models[name].fitted}},
            predictors=stored.predictors,
        )
        results = assess(evidence, scorer_of(study))
        write_tables(evidence, staging)
        write_results(results, gather_exhibits(whole.dataset, results.findings), staging)
    return out


def _read_later_data(run: Run, study: Study) -> Cohort:
    classifier = run.model.classifier
    study.check_classes(classifier.classes)
    if study.positive and key(study.positive) != key(classifier.positive or ""):
        raise InputError("With --run, the positive class is the stored one. Leave --positive out.")
    options = study.only(ReadOptions).with_roles(run.model.roles)
    reader = ScanReader(Cache(study.cache), study.jobs, flatten=classifier.model.preprocessing == RETINA)
    source = read_external(study.data, set_name(study.data), options, reader, run.model.expected)
    source.require_columns()
    return assemble([source], classifier.classes, options)


def _with_later_predictions(run: Run, dataset: Dataset, machine: Machine) -> pd.DataFrame:
    """The run's own predictions, with those for this dataset in place of its external ones."""
    name = run.results.selected
    classifier = run.model.classifier
    earlier = run.predictions[(run.predictions["model"] == name) & (run.predictions["split"] != "external")]
    # Ids such as row numbers may recur in the new data without being the same sample.
    patients = dataset.samples["patient"].str.replace(f"^{NO_PATIENT}", f"{NO_PATIENT}later/", regex=True)
    raw = classifier.model.predict_proba(dataset, machine)
    later = prediction_rows(dataset.samples.assign(patient=patients), classifier, raw).assign(model=name)
    columns = list(dict.fromkeys([*later, *OPTIONAL]))
    return pd.concat([rows.reindex(columns=columns, fill_value="") for rows in (earlier, later)], ignore_index=True)


def _provenance(run: Run, whole: Cohort, study: Study, fingerprint: str) -> Provenance:
    stored = run.results
    note = (
        f"The model {stored.selected} of the run {run.folder.resolve().name} was tested as stored, with its "
        f"calibration and threshold. That run's verdict was '{stored.verdict}'; "
        "its other rows are shown for comparison."
    )
    changes = {
        "command": "evaluate",
        "data": data_name(study.data),
        "fingerprint": fingerprint,
        "data_hashes": provenance.data_hashes(whole.dataset),
        "prevalence": study.prevalence,
        "notes": [note, *whole.notes, *stored.run.notes],
    }
    return stored.run.model_copy(update=changes)


def _left_out(whole: Cohort, kept: Cohort) -> list[Finding]:
    ids = whole.samples["id"][~whole.samples["id"].isin(kept.samples["id"])].tolist()
    message = f"Left out {count(len(ids), 'sample')} in all, as the patients concerned are left out whole."
    return [Finding("left-out", "info", message, as_singletons(ids))] if ids else []


def _is_inherited(finding: Finding) -> bool:
    was_kept_apart = finding.code == "duplicate" and finding.severity == "info"  # and so did the model no harm
    return finding.code in INHERITED and not was_kept_apart
