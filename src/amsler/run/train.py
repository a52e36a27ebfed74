"""`amsler train`: read, split, fit, explain, assess, report."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from amsler.audit.data import audit_content
from amsler.audit.selection import Selection
from amsler.audit.size import minimum_sample
from amsler.config import Machine, ModelOptions, ReadOptions, SplitOptions, Study, ThresholdOptions
from amsler.data.cohort import Cohort, read_cohort
from amsler.data.imaging.cache import Cache
from amsler.data.imaging.reader import ScanReader
from amsler.data.splits import Splits
from amsler.errors import InputError, require_extra
from amsler.explain.models import Explanations, explain
from amsler.findings import Finding, as_singletons, count
from amsler.inference.classifier import model_folder
from amsler.io.spreadsheets import write_csv
from amsler.models.registry import TIMM, ModelSpec, find_model, needs_flattening
from amsler.names import is_synthetic
from amsler.outcomes import settle_positive
from amsler.progress import announce, say
from amsler.recipes import Kind
from amsler.report.exhibits import Exhibits, gather_exhibits
from amsler.results.predictions import Predictions
from amsler.results.schema import Provenance
from amsler.run import folder, provenance
from amsler.run.assessment import Evidence, assess, scorer_of, write_results, write_tables
from amsler.run.contents import write_contents
from amsler.stats.scores import Scorer
from amsler.training.cross_validation import CVResult, choose_model, combine, cross_validate
from amsler.training.planning import describe_calibration, describe_splits, plan
from amsler.training.trainer import Trainer


def train(study: Study) -> Path:
    """Returns the run folder."""
    out = folder.choose_folder(study.out, [study.data, *study.external])
    if study.ray:
        require_extra("ray", "ray", "--ray")
    reader = ScanReader(Cache(study.cache), study.jobs, flatten=needs_flattening(study.models("scans")))
    whole = read_cohort(study.data, study.external, study.only(ReadOptions), reader)
    specs = _find_models(study, "table" if whole.dataset.scans is None else "scans")
    study.check_classes(whole.classes)
    positive, on_positive = settle_positive(whole.classes, study.positive, study.sensitivity)

    run = provenance.of_cohort("train", whole, study, [library for spec in specs for library in spec.libraries])
    run.notes += on_positive + provenance.departures(run, study.recorded, study.jobs)
    announce([f"Read {count(whole.read, run.noun)}. Classes: {', '.join(whole.classes)}.", *run.notes])
    if folder.holds_run(out, run.fingerprint):
        say(f"{out} already holds this run.")
        return out
    if study.recorded and study.recorded.data != run.data_hashes:  # the recorded epochs may not suit other data
        study = study.model_copy(update={"recorded": None})

    has_network = any(spec.average for spec in specs)
    cohort, splitter, splits = plan(whole, study.only(SplitOptions), study.jobs, set_aside=has_network)
    run.protocol = describe_splits(cohort.samples, splits, has_network, study.split_by)
    run.protocol += describe_calibration(positive, study.only(ThresholdOptions))
    run.notes += splits.notes + run.protocol
    findings = _audit(cohort, splits, run)

    work = _work_key(study, cohort, has_network and splits.cross_validated)
    trainer = Trainer(
        cohort.dataset,
        splitter,
        splits,
        positive,
        synthetic=is_synthetic(cohort.samples["patient"].unique()),
        options=study.only(ModelOptions),
        thresholds=study.only(ThresholdOptions),
        machine=study.only(Machine),
        fit_cache=folder.fit_cache(out, work),
        limits=study.recorded.training_limits if study.recorded else None,
    )
    scorer = scorer_of(study)
    with folder.writing(out, work) as staging:
        models, selection = _fit_all(trainer, specs, scorer, study.ray, run.versions)
        _write_study(study, run, models, staging)
        _write_models(trainer, models, selection, staging)
        explanations = explain(cohort.dataset, models, selection.model, trainer.machine, study.seed)
        table, history = combine(models)
        evidence = Evidence(
            Predictions(table, trainer.classes, positive, study.merges),
            history,
            findings + _unused(models[selection.model].unused, run.noun),
            cohort.read,
            run,
            selection,
            details={name: _details(name, model, explanations) for name, model in models.items()},
            predictors=models[selection.model].final.model.inputs.columns.names,
            cohort=explanations.characteristics,
        )
        results = assess(evidence, scorer)
        write_tables(evidence, staging)
        write_results(results, _exhibits(whole, results.findings, explanations), staging)
    return out


def _find_models(study: Study, kind: Kind) -> list[ModelSpec]:
    study.check_recipe(kind)
    specs = [find_model(name, kind) for name in study.models(kind)]
    if study.weights and sum(spec.name.startswith(TIMM) for spec in specs) != 1:
        raise InputError(f"--weights needs one --model {TIMM}NAME, to say which network the file is for.")
    return specs


def _audit(cohort: Cohort, splits: Splits, run: Provenance) -> list[Finding]:
    """The findings on the data, which are told before the wait for training. Adds the sample size to `run`."""
    findings = cohort.findings + audit_content(cohort)
    announce([*splits.notes, *(f"{finding.severity}: {finding.message}" for finding in findings)])
    if run.features:
        is_used = cohort.samples.index.isin(splits.final.seen)
        run.sample_size, too_small = minimum_sample(cohort.dataset.table, cohort.samples, is_used)
        findings += too_small
    return findings


def _work_key(study: Study, cohort: Cohort, sets_patients_aside: bool) -> str:
    """Finished fits also serve a command that lists other models, as long as the splits are the same."""
    any_models = study.model_copy(update={"model": []})
    return provenance.fingerprint(any_models, cohort.dataset, f"set aside: {sets_patients_aside}")


def _fit_all(
    trainer: Trainer, specs: list[ModelSpec], scorer: Scorer, ray: str | None, versions: dict[str, str]
) -> tuple[dict[str, CVResult], Selection]:
    if ray:
        from amsler.training.cluster import fit_on_cluster

        fit_on_cluster(ray, trainer, specs, versions)
    models: dict[str, CVResult] = {}
    for spec in specs:
        models |= cross_validate(trainer, spec, announce_cached=not ray)
    selection, selected = choose_model(trainer, models, scorer)
    return models | {selection.model: selected}, selection


def _write_study(study: Study, run: Provenance, models: dict[str, CVResult], where: Path) -> None:
    """Adds a note to `run` if it repeats a study on other hardware."""
    recorded = provenance.record(run, [fit for model in models.values() for fit in model.summaries], study.jobs)
    notes = provenance.other_hardware(recorded, study.recorded)
    announce(notes)
    run.notes += notes
    (where / folder.STUDY).write_text(study.to_toml(recorded), encoding="utf-8")


def _write_models(trainer: Trainer, models: dict[str, CVResult], selection: Selection, where: Path) -> None:
    """The final models, and the record of what they were developed on."""
    for name, model in models.items():
        model.final.save(model_folder(where / folder.MODELS, name))
    write_csv(_splits_table(trainer.dataset.samples, trainer.splits), where / folder.SPLITS)
    write_contents(trainer.dataset, models[selection.model].final.model.inputs.columns, where)


def _splits_table(samples: pd.DataFrame, splits: Splits) -> pd.DataFrame:
    parts = []
    for number, fold in splits.numbered().items():
        for split, rows in splits.rows(fold).items():
            listed = np.setdiff1d(rows, fold.train) if split == "val" else rows  # inner folds are training rows
            parts.append(samples[["id", "patient"]].iloc[listed].assign(split=split, fold=number or ""))
    table = pd.concat(parts)
    return table if splits.cross_validated else table.drop(columns="fold")


def _unused(ids: list[str], noun: str) -> list[Finding]:
    message = f"To keep training short, {count(len(ids), noun)} of the training set were not used or scored."
    return [Finding("not-trained-on", "info", message, as_singletons(ids))] if ids else []


def _details(name: str, model: CVResult, explanations: Explanations) -> dict[str, object]:
    return {
        "fitted": model.summaries,
        "member_of": model.member_of,
        "robustness": explanations.robustness.get(name, []),
        "importance": explanations.importance.get(name, {}),
        "rank_agreement": explanations.rank_agreement.get(name, {}),
    }


def _exhibits(whole: Cohort, findings: list[Finding], explanations: Explanations) -> Exhibits:
    return replace(
        gather_exhibits(whole.dataset, findings),
        heat_maps=explanations.heat_maps,
        prepared=explanations.prepared,
        attributions=explanations.attributions,
        profiles=explanations.profiles,
    )
