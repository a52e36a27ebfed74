"""Tests a finished model on labelled data that came later."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from amsler.audit.duplicates import content_keys, telling
from amsler.data.cohort import Cohort, assemble, read_external, set_name
from amsler.data.sheets import write_csv
from amsler.data.sources import data_name
from amsler.data.tables import read_table
from amsler.errors import InputError
from amsler.findings import Finding, count
from amsler.names import NO_PATIENT, key
from amsler.results.history import read_history
from amsler.results.predictions import OPTIONAL, Predictions
from amsler.run import folder, provenance
from amsler.run.assessment import assess, publish
from amsler.run.finished import Run
from amsler.run.fitting import answers
from amsler.study import Study

# Faults of the training data that stay with the model. The others are found again from its predictions.
INHERITED = ("label-leak", "shortcut", "label-conflict")


def write_contents(cohort: Cohort, where: Path) -> None:
    """Hashes by which later data can be checked against the development data."""
    content = np.where(telling(cohort.inputs), content_keys(cohort.inputs), "")
    table = cohort.samples[["id", "patient"]].assign(content=content)
    write_csv(table[cohort.samples["split"] != "external"], where / folder.CONTENTS)


def retest(run: Run, study: Study, out: Path) -> Run:
    model, stored = run.model, run.results
    name, classifier = model.folder.name, model.classifier
    study.check_classes(stored.classes)
    if study.positive and key(study.positive) != key(stored.positive or ""):
        raise InputError("With --run, the positive class is the stored one. Leave --positive out.")
    roles = {role: column for role, column in stored.run.roles.items() if not getattr(study, role)}
    source = read_external(study.data, set_name(study.data), study.model_copy(update=roles), model.expected)
    cohort = assemble([source], stored.classes, study)
    fingerprint = provenance.fingerprint(study, [cohort.samples, pd.DataFrame([stored.run.fingerprint])], cohort.inputs)
    if folder.holds_run(out, fingerprint):
        return Run(out)

    cohort = _without_known(cohort, run)
    earlier = run.predictions.query("model == @name and split != 'external'")
    inherited = [finding for finding in stored.findings if finding.code in INHERITED]
    note = (
        f"The model {name} of the run {run.folder.resolve().name} was tested as stored, with its calibration and "
        f"threshold. That run's verdict was '{stored.verdict}'; its other rows are shown for comparison."
    )
    update: dict[str, object] = {"command": "evaluate", "data": data_name(study.data), "fingerprint": fingerprint}
    update |= {"prevalence": study.prevalence, "notes": [note, *cohort.notes, *stored.run.notes]}
    with folder.writing(out) as staging:
        later = answers(cohort.samples, classifier, model.raw(cohort.inputs, study)).assign(model=name)
        columns = list(dict.fromkeys([*later, *OPTIONAL]))
        table = pd.concat(
            [rows.reindex(columns=columns, fill_value="") for rows in (earlier, later)], ignore_index=True
        )
        predictions = Predictions(table, stored.classes, stored.positive, study.merges)
        history = read_history(read_table(run.folder / folder.HISTORY), list(stored.models)).query("model == @name")
        findings = inherited + cohort.findings
        results = assess(predictions, history, findings, cohort.read, stored.run.model_copy(update=update), study)
        results.models[name].fitted = stored.models[name].fitted
        publish(staging, results, predictions, history)
    return Run(out)


def _without_known(cohort: Cohort, run: Run) -> Cohort:
    """The model cannot unlearn, so here it is the new samples that are left out."""
    known = pd.DataFrame(read_table(run.folder / folder.CONTENTS).columns)
    samples = cohort.samples
    named = known[~known["patient"].str.startswith(NO_PATIENT)]
    matches = {
        "duplicate": (pd.Series(content_keys(cohort.inputs)), known["content"], known, "are copies of"),
        "patient-overlap": (samples["patient"].map(key), named["patient"].map(key), named, "share a patient with"),
    }
    seen, findings = pd.Series(False, index=samples.index), []
    for code, (new, old, rows, relation) in matches.items():
        twins = new.map(rows["id"].groupby(old).first()).dropna()
        if len(twins):
            message = f"Not scored: {count(len(twins), 'sample')} that {relation} the run's own data."
            items = [list(pair) for pair in zip(samples["id"][twins.index], twins, strict=True)]
            findings.append(Finding(code, "caution", message, items))
            seen[twins.index] = True
    seen = samples["patient"].isin(samples["patient"][seen])
    if seen.all():
        raise InputError(
            f"All {len(seen):,} samples overlap the data of {run.folder}: they are duplicates of its samples, or "
            "share its patient ids. If two hospitals merely number their patients alike, give the new ids a prefix."
        )
    # Ids such as row numbers may recur in the new data without being the same sample.
    unnamed = samples["patient"].str.startswith(NO_PATIENT)
    samples = samples.assign(
        patient=samples["patient"].mask(unnamed, NO_PATIENT + samples["set"] + "/" + samples["id"])
    )
    return replace(cohort, samples=samples).without(seen.to_numpy(), *findings)
