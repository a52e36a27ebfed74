"""Reads a predictions table from any source, and refuses one that cannot be scored rightly."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from amsler.config import ReadOptions, ThresholdOptions
from amsler.data.cohort import unknown_classes
from amsler.data.samples import labelled_samples
from amsler.errors import InputError, listing
from amsler.findings import Finding, count, singly
from amsler.io.tables import Table
from amsler.names import NO_PATIENT, unify
from amsler.outcomes import settle_positive
from amsler.results.imported import resamples
from amsler.results.imported.calls import own_calls, with_threshold
from amsler.results.imported.prediction_roles import PredictionRoles, find_prediction_roles
from amsler.results.imported.probabilities import Scores, find_scores, read_probabilities, with_lists_spread
from amsler.results.predictions import CALIBRATED, RAW, Predictions
from amsler.stats.ranking import call

DEFAULT_MODEL = "model"


@dataclass(frozen=True)
class Reading:
    predictions: Predictions
    findings: list[Finding]
    notes: list[str]


def read_predictions(table: Table, options: ReadOptions, thresholds: ThresholdOptions) -> Reading:
    table = with_lists_spread(table)
    roles = find_prediction_roles(table, options)
    table = table.emptied(options.missing, keep=[name for name in table.columns if name != roles.common.label])
    rows, on_rows = _describe_rows(table, roles, options)

    free = [name for name in table.columns if name not in set(roles.taken())]
    calls = unify(table.labels(roles.predicted), rows["label"].unique()) if roles.predicted else []
    scores = find_scores(table, free, rows["label"].unique(), calls, options)
    rows["label"] = unify(rows["label"].tolist(), ["", *options.merges, *scores.by_class])
    classes = _classes(table, rows[rows["label"] != ""], scores, calls)
    hint = next(iter(scores.by_class)) if len(scores.by_class) == 1 else None
    positive, on_positive = settle_positive(classes, options.positive, thresholds.sensitivity, hint)
    probabilities, on_scale = read_probabilities(table, scores, classes, unify(calls, classes))
    rows[[CALIBRATED + name for name in classes]] = probabilities
    raw = {RAW + name: found for name in classes if (found := table.find(RAW + name))}
    if len(raw) == len(classes):
        rows[list(raw)] = np.column_stack([table.shares(column) for column in raw.values()])

    used = [*scores.columns, *raw.values()]
    settings = resamples.tuned_settings(table, [name for name in free if name not in used], roles.resamples)
    rows["model"] = _models(table, roles.model, settings)
    rows["id"], rows["patient"] = _identities(table, roles, rows, options)
    if roles.predicted:
        rows["predicted"] = own_calls(table, roles.predicted, rows, classes, scores, options)
    else:
        threshold = table.shares(roles.threshold) if roles.threshold else 0.5
        index = None if positive is None else classes.index(positive)
        rows["predicted"] = np.array(classes)[call(probabilities, index, threshold)]

    rows, on_repeats = resamples.one_repeat(table, rows, roles.resamples, classes)
    rows, left_out = _scorable(rows, classes, options)
    predictions = Predictions(rows.reset_index(drop=True), classes, positive, options.merges)
    if thresholds.threshold or thresholds.sensitivity:
        predictions = with_threshold(predictions, thresholds)

    notes = [*table.notes, *roles.summary(), f"Probabilities: {listing(used, None)}."]
    if unused := [name for name in free if name not in (*used, *settings)]:
        notes.append(f"Not used: {listing(unused, None)}.")
    return Reading(predictions, table.findings() + on_repeats + left_out, notes + on_rows + on_scale + on_positive)


def _describe_rows(table: Table, roles: PredictionRoles, options: ReadOptions) -> tuple[pd.DataFrame, list[str]]:
    rows, notes = labelled_samples(table, roles.common, options)
    rows["label"] = unify(rows["label"].tolist())
    rows["site"] = unify(rows["site"].tolist())
    rows["fold"] = roles.resamples.folds
    rows["set"] = unify(table.text(roles.set)) if roles.set else ""
    if not roles.common.split:
        rows["split"] = "external" if options.merge else "test"
    return rows, notes


def _models(table: Table, column: str | None, settings: list[str]) -> list[str] | str:
    """Each row's model, named by its column or else by its tuned settings."""
    if column:
        return table.filled(column, "Name the model.")
    cells = ([f"{name} {cell}" for cell in table.columns[name]] for name in settings)
    return list(map(", ".join, zip(*cells, strict=True))) or DEFAULT_MODEL


def _identities(
    table: Table, roles: PredictionRoles, rows: pd.DataFrame, options: ReadOptions
) -> tuple[pd.Series, pd.Series]:
    """Each row's id and patient."""
    if roles.id:
        ids = pd.Series(table.filled(roles.id, "Give every row its id."))
    else:
        ids = (rows.groupby([rows["model"], pd.Series(roles.resamples.repeats)]).cumcount() + 1).astype(str)
    is_only_id = roles.common.patient == roles.id and roles.common.patients == ids.tolist() and not options.patient
    if roles.common.patient and not is_only_id:
        return ids, pd.Series(unify(roles.common.patients))
    if rows["label"].groupby([rows["model"], ids]).nunique().max() > 1:  # the numbering restarts in each split
        return ids, NO_PATIENT + rows["split"] + rows["fold"] + rows["set"] + " " + ids
    return ids, NO_PATIENT + ids


def _scorable(rows: pd.DataFrame, classes: list[str], options: ReadOptions) -> tuple[pd.DataFrame, list[Finding]]:
    """Without rows that have no label, or a class that the model lacks."""
    findings, labelled = [], rows["label"] != ""
    if blank := rows.loc[~labelled, "id"].tolist():
        message = f"Left out {count(len(blank), 'row')} with no label: {listing(blank)}."
        findings.append(Finding("unreadable", "caution", message, singly(blank)))
    unknown, finding = unknown_classes(rows[labelled], classes, options)
    if unknown.any():
        findings.append(finding)
    return rows[labelled][~unknown], findings


def _classes(table: Table, rows: pd.DataFrame, scores: Scores, calls: list[str]) -> list[str]:
    labels, given = sorted(rows["label"].unique()), scores.by_class
    if scores.of_the_call:
        return sorted({*labels, *unify(calls, labels)} - {""})
    internal = rows[rows["split"] != "external"]
    if len(given) == 1:
        classes = sorted({*given, *(internal if len(internal) else rows)["label"].unique()})
        if len(classes) == 2:
            return classes
        raise InputError(
            f"{table.name} has only the column {listing(given.values())}, but the labels are "
            f"{listing(labels)}. One column serves two classes, and must be named after one of them."
        )
    strangers = internal[~internal["label"].isin(list(given))]
    if len(strangers) or not labels:
        where = f", row {table.rows[strangers.index[0]]}" if len(strangers) else ""
        raise InputError(
            f"{table.name}{where}: the labels {listing(labels)} do not all have a probability column; there are "
            f"{listing(given.values())}. Name the columns p_CLASS after the labels, or use --merge."
        )
    return sorted(given)
