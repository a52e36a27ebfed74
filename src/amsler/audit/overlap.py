"""Do the predictions show the same patients, or the same rows, on both sides of a split?"""

from itertools import combinations, product

import numpy as np
import pandas as pd

from amsler.audit.generalisation import is_external
from amsler.findings import Finding, count
from amsler.names import SPLITS
from amsler.results.predictions import CALIBRATED, Part, Predictions

MIN_DUPLICATES = 10
MIN_POSSIBLE_PER_USED = 20  # probabilities that the decimals allow for each one in use, if a match is to mean anything


def check_overlap(predictions: Predictions) -> list[Finding]:
    """Flag each pair of splits that share patients, for any model in any fold."""
    table = predictions.table
    shared: dict[tuple[str, str], set[str]] = {}
    for _, rows in table[["model", "id", "patient", "split", "fold"]].groupby("model"):
        folds = sorted(set(rows["fold"].unique()) - {""})
        for fold in folds or [""]:
            for pair, patients in _shared_patients(_splits_of_fold(rows, fold)).items():
                shared.setdefault(pair, set()).update(patients)
    return [_overlap_finding(table, *pair, patients) for pair, patients in shared.items() if patients]


def check_duplicate_predictions(predictions: Predictions) -> list[Finding]:
    """Flag an external set whose probabilities are an internal set's, digit for digit: it is that set under new ids."""
    parts = next(iter(predictions.parts.values()))
    probabilities = {split: _unique_probabilities(part) for split, part in parts.items()}
    internal = [split for split in parts if not is_external(split)]
    external = [split for split in parts if is_external(split)]
    findings = []
    for source, name in product(internal, external):
        duplicates = int(probabilities[name].isin(probabilities[source]).sum())
        needed = max(MIN_DUPLICATES, len(probabilities[name]) / 2)
        if duplicates >= needed and _has_enough_decimals(probabilities[source]):
            message = (
                f"{count(duplicates, 'row')} of {name} have exactly the probabilities of {source} rows. "
                "They are copies under other ids, and no external evidence."
            )
            findings.append(Finding("duplicate", "fail", message))
    return sorted(findings, key=lambda finding: finding.message)


def _splits_of_fold(rows: pd.DataFrame, fold: str) -> dict[str, pd.DataFrame]:
    """One model's rows by split, for the splits that must be disjoint in this fold. Rows of no fold are in all."""
    splits = dict(iter(rows[rows["fold"].isin([fold, ""])].groupby("split")))
    if fold and "train" not in splits and "test" in splits:
        # The other folds' test rows were this fold's training rows.
        other_folds = rows[(rows["split"] == "test") & (rows["fold"] != fold)]
        splits["train"] = other_folds[~other_folds["id"].isin(splits["test"]["id"])]
    if "train" in splits and "val" in splits:
        train = _sample_keys(splits["train"])
        val = _sample_keys(splits["val"])
        if val == train or (fold and val < train):  # validated on inner folds of the training rows
            del splits["val"]
    return splits


def _sample_keys(rows: pd.DataFrame) -> set[tuple[str, str]]:
    return set(zip(rows["patient"], rows["id"], strict=True))


def _shared_patients(splits: dict[str, pd.DataFrame]) -> dict[tuple[str, str], set[str]]:
    """The patients in both splits of each (earlier, later) pair."""
    patients = {split: set(splits[split]["patient"].unique()) for split in SPLITS if split in splits}
    return {(earlier, later): patients[earlier] & patients[later] for earlier, later in combinations(patients, 2)}


def _overlap_finding(table: pd.DataFrame, earlier: str, later: str, patients: set[str]) -> Finding:
    ids_by_patient = table[table["patient"].isin(patients)].groupby("patient")["id"].unique()
    items = [list(ids) for ids in ids_by_patient]
    overlap = f"{count(len(patients), 'patient')} in {later} also gave {earlier} rows"
    if earlier in ("train", "val"):
        return Finding("patient-overlap", "fail", f"{overlap}, so the scores flatter the model.", items)
    return Finding("patient-overlap", "caution", f"{overlap}, so the two are not separate evidence.", items)


def _unique_probabilities(part: Part) -> pd.Series:
    """The first class's probabilities that occur only once in the split. A tree gives many cases the same one."""
    return part.rows[CALIBRATED + part.trained[0]].drop_duplicates(keep=False)


def _has_enough_decimals(probabilities: pd.Series) -> bool:
    """With few decimals, many probabilities agree by chance."""
    smallest_step = np.diff(np.unique(probabilities.to_numpy())).min(initial=1)
    decimals = -np.log10(smallest_step)
    return len(probabilities) < 10**decimals / MIN_POSSIBLE_PER_USED
