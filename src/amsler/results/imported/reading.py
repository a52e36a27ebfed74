"""Reads a predictions table from any source, and refuses one that cannot be scored correctly."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from amsler.config import ReadOptions, ThresholdOptions
from amsler.data.cohort import unknown_classes
from amsler.data.samples import labelled_samples
from amsler.errors import InputError, listing
from amsler.findings import Finding, as_singletons, count
from amsler.io.tables import Table
from amsler.names import NO_PATIENT, unify
from amsler.outcomes import settle_positive
from amsler.results.imported.predicted_classes import predict_names, read_predicted, with_threshold
from amsler.results.imported.prediction_roles import PredictionRoles, find_prediction_roles
from amsler.results.imported.probabilities import (
    ProbabilityColumns,
    expand_lists,
    find_probability_columns,
    read_probabilities,
)
from amsler.results.imported.resamples import keep_median_repeat, tuned_settings
from amsler.results.predictions import CALIBRATED, RAW, Predictions

DEFAULT_MODEL = "model"
DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class ImportedPredictions:
    predictions: Predictions
    findings: list[Finding]
    notes: list[str]  # on how the file was read


def read_predictions(table: Table, options: ReadOptions, thresholds: ThresholdOptions) -> ImportedPredictions:
    """Convert another tool's table of predictions to Amsler's own form."""
    table = expand_lists(table)
    roles = find_prediction_roles(table, options)
    table = table.emptied(options.missing, keep=[name for name in table.columns if name != roles.common.label])
    rows, row_notes = _describe_rows(table, roles, options)
    taken = set(roles.taken())
    free = [name for name in table.columns if name not in taken]

    # The classes, from the labels and the names of the probability columns
    labels = rows["label"].unique()
    predicted = unify(table.labels(roles.predicted), labels) if roles.predicted else []
    scores = find_probability_columns(table, free, labels, predicted, options)
    rows["label"] = unify(rows["label"].tolist(), ["", *options.merges, *scores.by_class])
    classes = _find_classes(table, rows[rows["label"] != ""], scores, predicted)
    only_scored_class = next(iter(scores.by_class)) if len(scores.by_class) == 1 else None
    positive, positive_notes = settle_positive(classes, options.positive, thresholds.sensitivity, only_scored_class)

    # Each row's probabilities
    probabilities, scale_notes = read_probabilities(table, scores, classes, unify(predicted, classes))
    rows[[CALIBRATED + name for name in classes]] = probabilities
    raw_columns = _add_raw_probabilities(table, rows, classes)
    probability_columns = [*scores.columns, *raw_columns]
    free = [name for name in free if name not in probability_columns]

    # Each row's model, case and predicted class
    settings = tuned_settings(table, free, roles.resamples)
    rows["model"] = _model_names(table, roles.model, settings)
    rows["id"] = _case_ids(table, roles, rows)
    rows["patient"] = _patient_ids(roles, rows, options)
    if roles.predicted:
        rows["predicted"] = read_predicted(table, roles.predicted, rows, classes, scores, options)
    else:
        threshold = table.shares(roles.threshold) if roles.threshold else DEFAULT_THRESHOLD
        rows["predicted"] = predict_names(probabilities, classes, positive, threshold)

    # The rows that are scored
    rows, repeat_findings = keep_median_repeat(table, rows, roles.resamples, classes)
    rows, label_findings = _drop_unscorable(rows, classes, options)
    predictions = Predictions(rows.reset_index(drop=True), classes, positive, options.merges)
    if thresholds.threshold or thresholds.sensitivity:
        predictions = with_threshold(predictions, thresholds)

    notes = [*table.notes, *roles.summary(), f"Probabilities: {listing(probability_columns, None)}."]
    if unused := [name for name in free if name not in settings]:
        notes.append(f"Not used: {listing(unused, None)}.")
    notes += row_notes + scale_notes + positive_notes
    return ImportedPredictions(predictions, table.findings() + repeat_findings + label_findings, notes)


def _describe_rows(table: Table, roles: PredictionRoles, options: ReadOptions) -> tuple[pd.DataFrame, list[str]]:
    """Each row's label, site, split, fold and external set, and notes on how they were read."""
    rows, notes = labelled_samples(table, roles.common, options)
    rows["label"] = unify(rows["label"].tolist())
    rows["site"] = unify(rows["site"].tolist())
    rows["fold"] = roles.resamples.folds
    rows["set"] = unify(table.text(roles.set)) if roles.set else ""
    if not roles.common.split:
        rows["split"] = "external" if options.merge else "test"
    return rows, notes


def _find_classes(table: Table, rows: pd.DataFrame, scores: ProbabilityColumns, predicted: list[str]) -> list[str]:
    """The model's classes, sorted. Raise if a labelled row outside the external sets has no probability."""
    labels = sorted(rows["label"].unique())
    if scores.confidence:
        return sorted({*labels, *unify(predicted, labels)} - {""})

    by_class = scores.by_class
    internal = rows[rows["split"] != "external"]
    if len(by_class) == 1:
        model_labels = internal["label"].unique() if len(internal) else labels
        classes = sorted({*by_class, *model_labels})
        if len(classes) != 2:
            raise InputError(
                f"{table.name} has only the column {listing(by_class.values())}, but the labels are "
                f"{listing(labels)}. One column serves two classes, and must be named after one of them."
            )
        return classes

    without_column = internal[~internal["label"].isin(list(by_class))]
    if len(without_column) or not labels:
        where = f", row {table.rows[without_column.index[0]]}" if len(without_column) else ""
        raise InputError(
            f"{table.name}{where}: the labels {listing(labels)} do not all have a probability column; there are "
            f"{listing(by_class.values())}. Name the columns p_CLASS after the labels, or use --merge."
        )
    return sorted(by_class)


def _add_raw_probabilities(table: Table, rows: pd.DataFrame, classes: list[str]) -> list[str]:
    """Add the uncalibrated probabilities to `rows`, if every class has them. Return the columns that were found."""
    columns = [column for name in classes if (column := table.find(RAW + name))]
    if len(columns) == len(classes):
        rows[[RAW + name for name in classes]] = np.column_stack([table.shares(column) for column in columns])
    return columns


def _model_names(table: Table, column: str | None, settings: list[str]) -> list[str]:
    """Each row's model, named by its column or else by its tuned settings."""
    if column:
        return table.filled(column, "Name the model.")
    if not settings:
        return [DEFAULT_MODEL] * len(table)
    by_setting = [[f"{name} {cell}" for cell in table.columns[name]] for name in settings]
    return [", ".join(parts) for parts in zip(*by_setting, strict=True)]


def _case_ids(table: Table, roles: PredictionRoles, rows: pd.DataFrame) -> pd.Series:
    """Each row's id. Without a column for it, the rows of each model and repeat are numbered from 1."""
    if roles.id:
        return pd.Series(table.filled(roles.id, "Give every row its id."))
    positions = rows.groupby([rows["model"], pd.Series(roles.resamples.repeats)]).cumcount()
    return (positions + 1).astype(str)


def _patient_ids(roles: PredictionRoles, rows: pd.DataFrame, options: ReadOptions) -> pd.Series:
    """Each row's patient. Where the file names none, each case is an unknown patient of its own."""
    ids = rows["id"]
    is_only_case_id = roles.common.patient == roles.id and roles.common.patients == ids.tolist() and not options.patient
    if roles.common.patient and not is_only_case_id:
        return pd.Series(unify(roles.common.patients))
    # An id with two labels shows that the numbering restarts in each split.
    if rows["label"].groupby([rows["model"], ids]).nunique().max() > 1:
        return NO_PATIENT + rows["split"] + rows["fold"] + rows["set"] + " " + ids
    return NO_PATIENT + ids


def _drop_unscorable(
    rows: pd.DataFrame, classes: list[str], options: ReadOptions
) -> tuple[pd.DataFrame, list[Finding]]:
    """Drop the rows that have no label, or a class that the model lacks, and report each kind."""
    findings = []
    has_label = rows["label"] != ""
    if unlabelled := rows.loc[~has_label, "id"].tolist():
        message = f"Left out {count(len(unlabelled), 'row')} with no label: {listing(unlabelled)}."
        findings.append(Finding("unreadable", "caution", message, as_singletons(unlabelled)))
    labelled = rows[has_label]
    is_unknown, finding = unknown_classes(labelled, classes, options)
    if is_unknown.any():
        findings.append(finding)
    return labelled[~is_unknown], findings
