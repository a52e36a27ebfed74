"""Reads a predictions table from any source, and refuses one that cannot be scored rightly."""

from dataclasses import replace

import numpy as np
import pandas as pd

from amsler.arrays import Floats
from amsler.data import samples
from amsler.data.cohort import unknown_classes
from amsler.data.roles import find_roles
from amsler.data.tables import Table
from amsler.errors import InputError, listing
from amsler.findings import Finding, count, singly
from amsler.names import NO_PATIENT, key, positive_class, unify
from amsler.results.predictions import CALIBRATED, OPTIONAL, RAW, Predictions
from amsler.stats.ranking import call, choose_threshold
from amsler.study import Study

ROUNDING = 0.00501  # how far a probability printed with two decimals may be off
DEFAULT_MODEL = "model"


def read_predictions(table: Table, study: Study) -> tuple[Predictions, list[Finding]]:
    rows = _describe_rows(table, study)
    given = {name[len(CALIBRATED) :].strip(): name for name in table.columns if key(name).startswith(CALIBRATED)}
    given = {name: column for name, column in given.items() if column not in study.describe}
    if not given:
        raise InputError(
            f"{table.name} has no probability columns, named p_CLASS. Its columns: {listing(table.columns, 30)}. "
            "To test a finished model on scans or measurements, add --run."
        )
    rows["label"] = unify(rows["label"].tolist(), ["", *study.merges, *given])
    labelled = rows["label"] != ""
    classes = _classes(table, rows[labelled], given)
    positive = positive_class(classes, study.positive, hint=next(iter(given)) if len(given) == 1 else None)
    probabilities = _probabilities(table, given, classes)
    rows[[CALIBRATED + name for name in classes]] = probabilities
    raw = {name: found for name in classes if (found := table.find(RAW + name))}
    if len(raw) == len(classes):
        rows[[RAW + name for name in classes]] = np.column_stack([table.shares(one) for one in raw.values()])

    index = None if positive is None else classes.index(positive)
    rows["predicted"] = np.array(classes)[call(probabilities, index, 0.5)]
    if own := table.find("predicted"):
        rows["predicted"] = _own_calls(table, own, rows, classes, study)

    findings = []
    if blank := rows.loc[~labelled, "id"].tolist():
        message = f"Left out {count(len(blank), 'row')} with no label: {listing(blank)}."
        findings.append(Finding("unreadable", "caution", message, singly(blank)))
    unknown, finding = unknown_classes(rows[labelled], classes, study)
    findings += [finding] if unknown.any() else []
    predictions = Predictions(rows[labelled][~unknown].reset_index(drop=True), classes, positive, study.merges)
    return (_with_threshold(predictions, study) if study.threshold or study.sensitivity else predictions), findings


def _describe_rows(table: Table, study: Study) -> pd.DataFrame:
    roles = find_roles(table, study)
    rows = pd.DataFrame({"label": table.labels(roles.label or table.require("label", "the true class"))})
    rows["model"] = table.filled(name, "Name the model.") if (name := table.find("model")) else DEFAULT_MODEL
    rows[OPTIONAL] = ""
    if split := table.find("split") or roles.split:
        rows["split"] = samples.split_names(table, split)
    else:
        rows["split"] = "external" if study.merge else "test"
    for field, column in (("fold", table.find("fold")), ("site", roles.site), ("set", table.find("set"))):
        if column and column != split:
            rows[field] = unify(table.text(column))
    rows["fold"] = rows["fold"].str.removesuffix(".0")
    if roles.eye:
        rows["eye"] = samples.eye_names(table, roles.eye)
    for column in roles.describe:
        rows[samples.DESCRIBED + column] = samples.described_values(table, column)

    numbered = (rows.groupby("model").cumcount() + 1).astype(str)
    rows["id"] = table.filled(name, "Give every row its id.") if (name := table.find("id")) else numbered
    if (roles.patient and roles.patient != name) or study.patient:
        rows["patient"] = unify(samples.patient_ids(table, roles.patient or ""))
    elif rows.groupby(["model", "id"])["label"].nunique().max() > 1:  # the numbering restarts in each split
        rows["patient"] = NO_PATIENT + rows["split"] + rows["fold"] + rows["set"] + " " + rows["id"]
    else:
        rows["patient"] = NO_PATIENT + rows["id"]
    return rows


def _classes(table: Table, rows: pd.DataFrame, given: dict[str, str]) -> list[str]:
    labels = sorted(rows["label"].unique())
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


def _probabilities(table: Table, given: dict[str, str], classes: list[str]) -> Floats:
    columns = {name: table.shares(column) for name, column in given.items()}
    for name, values in columns.items():
        if (bad := np.flatnonzero(~((values >= 0) & (values <= 1 + 1e-6)))).size:
            cell = table.columns[given[name]][bad[0]]
            raise table.error(given[name], bad[0], f"{cell!r} is not a probability between 0 and 1.")
    other = 1 - next(iter(columns.values()))
    probabilities = np.column_stack([columns.get(name, other) for name in classes])
    sums = probabilities.sum(1)
    if (bad := np.flatnonzero(abs(sums - 1) > min(ROUNDING * len(classes), 0.03))).size:
        raise InputError(
            f"{table.name}, row {table.rows[bad[0]]}: the probabilities {listing(given.values())} sum to "
            f"{sums[bad[0]]:.3g}, not 1. Give one column for every class, after the softmax."
        )
    return probabilities.clip(0, 1)


def _own_calls(table: Table, column: str, rows: pd.DataFrame, classes: list[str], study: Study) -> pd.Series:
    calls = pd.Series(unify(table.labels(column), [*study.merges, *classes]))
    valid = calls.isin(classes) | (calls.isin(list(study.merges)) & (rows["split"] == "external"))
    if not valid.all():
        index = int(valid.argmin())
        raise table.error(column, index, f"{calls[index]!r} is none of the classes {listing(classes)} (see --merge).")
    return calls


def _with_threshold(predictions: Predictions, study: Study) -> Predictions:
    """Call the classes anew: at a given threshold, or at one chosen on each fold's validation rows."""
    table, classes, positive = predictions.table.copy(), predictions.classes, predictions.positive
    study.check_classes(classes)
    assert positive is not None
    for (model, fold), rows in table.groupby(["model", "fold"]):
        threshold = study.threshold
        if not isinstance(threshold, float):
            val = table[(table["model"] == model) & (table["split"] == "val")]
            val = val[val["fold"].isin([fold, ""])] if fold else val
            if val["label"].nunique() < 2:
                raise InputError(
                    f"A threshold is chosen on 'val' rows of both classes, and model {model!r} has none. "
                    "Add them, or fix the threshold, as in --threshold 0.5."
                )
            sick = (val["label"] == positive).to_numpy()
            threshold = choose_threshold(sick, val[CALIBRATED + positive].to_numpy(), study.sensitivity)
        probabilities = rows[[CALIBRATED + name for name in classes]].to_numpy()
        table.loc[rows.index, "predicted"] = np.array(classes)[call(probabilities, classes.index(positive), threshold)]
    return replace(predictions, table=table)
