"""Was any patient on both sides of a split?"""

from itertools import combinations, product

import numpy as np
import pandas as pd

from amsler.findings import Finding, Severity, count
from amsler.results.predictions import CALIBRATED, Part, Predictions

FEWEST_COPIES = 10


def check_overlap(predictions: Predictions) -> list[Finding]:
    shared: dict[tuple[str, str], set[str]] = {}
    for _, rows in predictions.table[["model", "id", "patient", "split", "fold"]].groupby("model"):
        for fold in sorted(set(rows["fold"].unique()) - {""}) or [""]:
            for pair, patients in _shared_in_fold(rows, fold).items():
                shared.setdefault(pair, set()).update(patients)
    findings = []
    table = predictions.table
    for (earlier, later), patients in shared.items():
        if patients:
            ids = table[table["patient"].isin(patients)].groupby("patient")["id"].unique()
            message = f"{count(len(patients), 'patient')} in {later} also gave {earlier} rows"
            learned = earlier in ("train", "val")
            harm = "so the scores flatter the model" if learned else "so the two are not separate evidence"
            severity: Severity = "fail" if learned else "caution"
            findings.append(Finding("patient-overlap", severity, f"{message}, {harm}.", list(map(list, ids))))
    return findings


def check_copied_answers(predictions: Predictions) -> list[Finding]:
    """An external set whose probabilities are an internal set's, digit for digit, is that set under new ids."""
    parts = next(iter(predictions.parts.values()))
    answers = {name: _telling_answers(part) for name, part in parts.items()}
    internal = {name: own for name, own in answers.items() if not name.startswith("external")}
    findings = []
    for (source, known), name in product(internal.items(), answers.keys() - internal.keys()):
        copies = int(answers[name].isin(known).sum())
        # With few decimals, many answers agree by chance.
        digits = -np.log10(np.diff(np.unique(known.to_numpy())).min(initial=1))
        if copies >= max(FEWEST_COPIES, len(answers[name]) / 2) and len(known) < 10**digits / 20:
            message = (
                f"{count(copies, 'row')} of {name} have exactly the probabilities of {source} rows. "
                "They are copies under other ids, and no external evidence."
            )
            findings.append(Finding("duplicate", "fail", message))
    return sorted(findings, key=lambda finding: finding.message)


def _telling_answers(part: Part) -> pd.Series:
    """A tree gives many cases one probability, so only those count that no other row of the set has."""
    return part.rows[CALIBRATED + part.trained[0]].drop_duplicates(keep=False)


def _shared_in_fold(rows: pd.DataFrame, fold: str) -> dict[tuple[str, str], set[str]]:
    own = dict(iter(rows[rows["fold"].isin([fold, ""])].groupby("split")))
    if fold and "train" not in own and "test" in own:  # then the other folds' rows were the training rows
        others = rows[(rows["split"] == "test") & (rows["fold"] != fold)]
        own["train"] = others[~others["id"].isin(own["test"]["id"])]
    if "train" in own and "val" in own:
        train, val = (set(zip(own[split]["patient"], own[split]["id"], strict=True)) for split in ("train", "val"))
        if val == train or (fold and val < train):  # inner folds of the training rows
            del own["val"]
    order = [split for split in ("train", "val", "test", "holdout", "external") if split in own]
    patients = {split: set(own[split]["patient"].unique()) for split in order}
    return {(a, b): patients[a] & patients[b] for a, b in combinations(order, 2)}
