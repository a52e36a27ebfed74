"""How often the audit is right, on simulated studies with five scans a patient.

usage: python benchmarks/audit.py [STUDIES]
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

from amsler.audit import generalisation
from amsler.audit.models import audit_model
from amsler.results.history import COLUMNS
from amsler.results.predictions import OPTIONAL, Predictions
from amsler.stats.resampling import Scored
from amsler.stats.scores import Scorer

SCANS = 5
SPLITS = ("train", "val", "test", "external")
TRUTH = 0.85
EPOCHS = 10
random = np.random.default_rng(2027)


def right(rows: int, accuracy: float) -> np.ndarray:
    """A scan shares its patient's outcome with probability √0.5, so two scans correlate at 0.5."""
    shared = np.repeat(random.random(rows // SCANS), SCANS)
    return np.where(random.random(rows) < np.sqrt(0.5), shared, random.random(rows)) < accuracy


def study(rows: int, classes: int, **accuracies: float) -> Predictions:
    names, tables = np.array(list("abcd"[:classes])), []
    for split in SPLITS:
        truth = np.repeat(random.integers(classes, size=rows // SCANS), SCANS)
        predicted = (truth + ~right(rows, accuracies.get(split, TRUTH)) * random.integers(1, classes, rows)) % classes
        probabilities = np.where(np.eye(classes)[predicted], TRUTH, (1 - TRUTH) / (classes - 1))
        patient = [f"{split}{row // SCANS}" for row in range(rows)]
        table = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in names])
        tables.append(table.assign(patient=patient, split=split, label=names[truth], predicted=names[predicted]))
    table = pd.concat(tables, ignore_index=True).assign(model="m", id="", **dict.fromkeys(OPTIONAL, ""))
    return Predictions(table, names.tolist(), "b" if classes == 2 else None)


def false_alarms(studies: int) -> None:
    print("| rows a split | classes | false alarms | the literal rule |\n|---|---|---|---|")
    for rows in (100, 300, 1_000, 10_000):
        for classes in (2, 4):
            parts = (study(rows, classes).parts["m"] for _ in range(studies))
            outcomes = [
                (
                    any(s.judged for s in generalisation.compare_splits(one)),
                    not generalisation.is_literally_monotonic(one),
                )
                for one in parts
            ]
            print(f"| {rows:,} | {classes} | {share([a for a, _ in outcomes])} | {share([b for _, b in outcomes])} |")


def planted_faults(studies: int) -> None:
    learning = TRUTH - 0.3 * 0.5 ** np.arange(EPOCHS)
    dips = 0.12 * np.isin(np.arange(EPOCHS), (5, 8))
    faults = {
        "test lifted by 10 points": ({"test": 0.95}, learning, learning, {"reversal"}),
        "external lifted by 10 points": ({"external": 0.95}, learning, learning, {"reversal"}),
        "20-point cliff to external": ({"external": 0.65}, learning, learning, {"steep-drop"}),
        "memorising": ({"train": 1.0}, np.minimum(learning + 0.2, 1), learning, {"saturation", "overfit"}),
        "two epochs dip by 12 points": ({}, learning, learning - dips, {"unstable"}),
        "none (any finding on the curves)": ({}, learning, learning, {"saturation", "overfit", "unstable"}),
    }
    print("\n| planted fault | found |\n|---|---|")
    for fault, (accuracies, train, val, codes) in faults.items():
        found = []
        for index in range(studies):
            # Each epoch is drawn afresh, which is noisier than scoring the same rows again.
            curves = {f"{n}_accuracy": [right(1000, a).mean() for a in c] for n, c in (("train", train), ("val", val))}
            history = pd.DataFrame(curves).assign(step=range(EPOCHS), model="m", fold="", unit="epoch")
            predictions = study(1000, (2, 4)[index % 2], **accuracies)
            model = audit_model("m", predictions, history.reindex(columns=COLUMNS), [], Scorer(seed=index), True)
            found.append(any(finding.code in codes for finding in model.findings))
        print(f"| {fault} | {share(found)} |")


def coverage(studies: int) -> None:
    def sample(patients: int, prevalence: float, half_distance: float) -> Scored:
        patient = np.repeat(np.arange(patients), SCANS)
        truth = (random.random(patients) < prevalence).astype(int)[patient]
        # Scores that correlate at 0.75 give errors that correlate at about 0.5.
        noise = np.sqrt(0.75) * random.normal(size=patients)[patient] + 0.5 * random.normal(size=len(patient))
        risk = special.expit(noise + half_distance * (2 * truth - 1))
        return Scored(truth, (risk >= 0.5).astype(int), np.column_stack([1 - risk, risk]), patient)

    names = ("accuracy", "sensitivity", "specificity", "auc")
    print("\n| patients | prevalence | accuracy | sensitivity | specificity | AUC |\n|---|---|---|---|---|---|")
    for patients, prevalence in ((50, 0.5), (50, 0.3), (200, 0.5), (200, 0.15), (2000, 0.5)):
        covered = []
        for index, truth in enumerate(np.resize(np.linspace(0.7, 0.95, 6), studies)):
            scorer, distance = Scorer(1, seed=index), special.ndtri(truth)
            metrics = scorer.score(sample(patients, prevalence, distance), calibrated=False).metrics
            ranked = scorer.score(sample(patients, prevalence, distance / np.sqrt(2)), calibrated=False).metrics
            metrics["auc"] = ranked["auc"]
            covered.append([metrics[name].low <= truth <= metrics[name].high for name in names])
        print(f"| {patients:,} | {prevalence} | " + " | ".join(map(share, np.transpose(covered))) + " |")


def share(outcomes) -> str:
    return f"{np.mean(outcomes):.1%} ± {1.96 * np.std(outcomes) / np.sqrt(len(outcomes)):.1%}"


if __name__ == "__main__":
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    coverage(3 * studies)
    false_alarms(studies)
    random = np.random.default_rng(2028)
    planted_faults(studies // 2)
