"""`amsler train`: read, split, fit, assess, report."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from amsler.audit.data import audit_content
from amsler.audit.selection import Selection, select
from amsler.audit.size import minimum_sample
from amsler.config import Data, Study
from amsler.data.cohort import Cohort, read_cohort
from amsler.data.measurements import Measurements
from amsler.data.splits import Splits
from amsler.errors import InputError, require_extra
from amsler.explain.explanations import explain
from amsler.findings import Finding, count, singly
from amsler.inference.predictor import Run
from amsler.io.spreadsheets import write_csv
from amsler.models.registry import TIMM, ModelSpec, find_model
from amsler.names import SPLITS
from amsler.outcomes import settle_positive
from amsler.progress import announce, say
from amsler.recipes import Kind
from amsler.report.exhibits import gather_exhibits
from amsler.results.predictions import Predictions
from amsler.run import folder, provenance
from amsler.run.assessment import assess, publish, scorer_of
from amsler.run.contents import write_contents
from amsler.training.planning import plan, protocol
from amsler.training.trainer import CVResult, Trainer


def train(data: Data | str | None = None, *, study: Path | str | None = None, **settings: Any) -> Run:
    """Fit models on scans or a table, and write the run folder with its report.

    `settings` are the command's options, with underscores: `label="dx", external_site=["B"]`.
    """
    return _train(Study.of(study, data=data, **settings))


def _train(study: Study) -> Run:
    out = folder.choose_folder(study)
    if study.ray:
        require_extra("ray", "ray", "--ray")
    cohort = read_cohort(study)
    is_table, classes = isinstance(cohort.inputs, Measurements), list(cohort.classes)
    kind: Kind = "table" if is_table else "scans"
    entries = [find_model(name, kind) for name in study.models(kind)]
    if study.weights and sum(entry.name.startswith(TIMM) for entry in entries) != 1:
        raise InputError(f"--weights needs one --model {TIMM}NAME, to say which network the file is for.")
    has_network = any(entry.is_network for entry in entries)
    study.check_classes(classes)
    positive, on_positive = settle_positive(classes, study.positive, study.sensitivity)
    run = provenance.of_cohort("train", cohort, study)
    run.versions |= provenance.model_versions(study.models(kind), not is_table)
    run.notes += on_positive + provenance.departures(run, study)
    announce([f"Read {count(cohort.read, run.noun)}. Classes: {', '.join(classes)}.", *run.notes])
    if folder.holds_run(out, run.fingerprint):
        say(f"{out} already holds this run.")
        return Run(out)
    if study.recorded and study.recorded.data != run.data_hashes:  # so its epochs may not suit
        study = study.model_copy(update={"recorded": None})

    whole, (cohort, splitter, splits) = cohort, plan(cohort, study, has_network)
    run.protocol = protocol(cohort, splits, has_network, positive, study)
    run.notes += [*splits.notes, *run.protocol]
    findings = cohort.findings + audit_content(cohort)
    for line in (*splits.notes, *(f"{finding.severity}: {finding.message}" for finding in findings)):
        say(line)
    if isinstance(cohort.inputs, Measurements):
        used = cohort.samples.index.isin(splits.final.seen)
        run.sample_size, small = minimum_sample(cohort.inputs, cohort.samples, used)
        findings += small

    # Finished fits serve a command that lists other models too, as long as the splits are the same.
    alike = study.model_copy(update={"model": ["network"] * (has_network and splits.cross_validated)})
    work = provenance.fingerprint(alike, [cohort.samples], cohort.inputs)
    with folder.writing(out, work) as staging:
        trainer = Trainer(cohort, splitter, splits, positive, study, folder.workbench(out, work))
        if study.ray:
            from amsler.training.cluster import fit_on_cluster

            fit_on_cluster(trainer, entries, run.versions)
        trained, members, selection = _fit_and_select(trainer, entries)
        predictions, history = _tables(trained, trainer)
        selected = trained[selection.model]
        findings += _unused(selected.unused, run.noun)
        recorded = provenance.recorded(run, study, [fit for one in trained.values() for fit in one.fitted])
        announce(on_hardware := provenance.other_hardware(recorded, study))
        run.notes += on_hardware
        results = assess(predictions, history, findings, cohort.read, run, study, selection, members)
        columns = selected.classifiers[None].model.columns
        results.predictors = columns.names if columns else []
        for name, one in trained.items():
            results.models[name].fitted = one.fitted
            one.classifiers[None].save(folder.model_folder(staging / folder.MODELS, name))
        write_csv(_splits_table(cohort, splits), staging / folder.SPLITS)
        write_contents(cohort, columns, staging)
        (staging / folder.STUDY).write_text(study.to_toml(recorded), encoding="utf-8")
        exhibits = explain(trainer, trained, results, gather_exhibits(whole, results.findings))
        publish(staging, results, exhibits, predictions, history)
    return Run(out)


def _fit_and_select(
    trainer: Trainer, entries: list[ModelSpec]
) -> tuple[dict[str, CVResult], dict[str, str], Selection]:
    """Every model by name, the ensemble that each member is part of, and the model that the run stands by."""
    teams = {entry.name: trainer.train(entry, announce=not trainer.study.ray) for entry in entries}
    trained = {name: one for team in teams.values() for name, one in team.items()}
    members = {name: leader for leader, team in teams.items() for name in team if name != leader}
    if len(teams) == 1:
        return trained, members, Selection(entries[0].name)
    selection = select(*_tables(trained, trainer), list(teams), scorer_of(trainer.study))
    if selection.winners:
        trained[selection.model] = _best_per_fold(selection, trained)
    return trained, members, selection


def _tables(trained: dict[str, CVResult], trainer: Trainer) -> tuple[Predictions, pd.DataFrame]:
    """All models' predictions and history."""
    table = pd.concat([_in_ladder_order(one.predictions) for one in trained.values()], ignore_index=True)
    predictions = Predictions(table, list(trainer.cohort.classes), trainer.positive, trainer.study.merges)
    return predictions, pd.concat([one.history for one in trained.values()], ignore_index=True)


def _best_per_fold(selection: Selection, trained: dict[str, CVResult]) -> CVResult:
    """The choice among models as a model of its own: each fold's winner, with the overall winner to store."""
    classifiers, fitted = {}, []
    for fold, name in (selection.winners or {}).items():
        number = int(fold) if fold else None
        classifiers[number] = trained[name].classifiers[number]
        fit = next(one for one in trained[name].fitted if one.fold == number)
        fitted.append(fit.model_copy(update={"choice": f"{name}: {fit.choice}"}))
    predictions = selection.won(pd.concat([one.predictions for one in trained.values()]))
    history = selection.won(pd.concat([one.history for one in trained.values()]))
    return CVResult(classifiers, predictions.sort_values("fold", kind="stable"), history, fitted, unused=[])


def _unused(ids: list[str], noun: str) -> list[Finding]:
    message = f"To keep training short, {count(len(ids), noun)} of the training set were not used or scored."
    return [Finding("not-trained-on", "info", message, singly(ids))] if ids else []


def _in_ladder_order(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("split", key=lambda splits: splits.map(SPLITS.index), kind="stable")


def _splits_table(cohort: Cohort, splits: Splits) -> pd.DataFrame:
    parts = []
    for number, fold in splits.numbered().items():
        rows = splits.rows(fold)
        rows["val"] = np.setdiff1d(rows.get("val", fold.train), fold.train)  # inner folds are training rows
        parts += [cohort.samples.iloc[r].assign(split=split, fold=number or "") for split, r in rows.items()]
    return pd.concat(parts)[["id", "patient", "split", *["fold"] * splits.cross_validated]]
