"""Amsler's table models beside PyCaret and AutoGluon, on the same folds by patient of four real tables.

FOLDER keeps the folds and each contestant's answers, so that only those that are missing are run.

usage: python benchmarks/tables.py FOLDER [PYCARET_PYTHON AUTOGLUON_PYTHON]
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import trainer
from scipy import stats
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, StratifiedGroupKFold
from timing import real_data, timed

from amsler.models.registry import find_model
from amsler.training.cross_validation import cross_validate

REPEATS, FOLDS = 2, 3
TABLES = {  # the label, the column that groups rows, and those that are no feature
    "GlaucomaM": ("Class", None, []),
    "papila_eyes": ("Diagnosis", "patient_id", ["VF_MD", "eye"]),
    "diabetes_eyes": ("diabetes_type", "pat", []),
    "heart_4centres": ("disease", "centre", ["num"]),
}


def write_folds(folder: Path) -> None:
    for name, (label, group, unused) in TABLES.items():
        table = pd.read_csv(real_data() / f"tables/{name}.csv").drop(columns=unused)
        table["label"] = "c" + pd.Series(pd.factorize(table.pop(label), sort=True)[0]).astype(str)
        groups = table.pop(group) if group else table.index.to_series()
        repeated = [StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed) for seed in range(REPEATS)]
        splitters = [LeaveOneGroupOut()] if group == "centre" else repeated
        patients = table.index.to_series() if group == "centre" else groups
        for number, parts in enumerate(one for cv in splitters for one in cv.split(table, table["label"], groups)):
            for split, rows in zip(("train", "test"), parts, strict=True):
                table.iloc[rows].to_csv(folder / f"{name}.{number}.{split}.csv", index=False)
            patients.iloc[parts[0]].to_csv(folder / f"{name}.{number}.patients.csv", index=False)


def amsler_answers(model: str, folder: Path) -> Iterator[tuple[str, dict[str, object]]]:
    for path in sorted(folder.glob("*.train.csv")):
        train, test, patients = (
            pd.read_csv(str(path).replace(".train.", f".{n}.")) for n in ("train", "test", "patients")
        )
        if model == "optidon" and train["label"].nunique() > 2:
            continue
        train = train.assign(patient="a" + patients.iloc[:, 0].astype(str), split="train")
        table = pd.concat([train, test.assign(patient="b" + test.index.astype(str), split="test")], ignore_index=True)
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as scratch:
            rows = cross_validate(trainer(table, Path(scratch)), find_model(model, "table"))[model].predictions
        answers = rows[rows["split"] == "test"].sort_index().filter(regex="^p_").to_numpy().tolist()
        yield path.name, {"p": answers, "seconds": time.perf_counter() - start}


def scores(contestant: str, folder: Path) -> Iterator[dict[str, object]]:
    for name, answer in json.loads((folder / f"{contestant}.json").read_text()).items():
        labels, risk = pd.read_csv(folder / name.replace(".train.", ".test."))["label"], np.array(answer["p"])
        each = [(labels == f"c{k}", risk[:, k]) for k in range(risk.shape[1])]
        auc, brier = (np.mean([metric(*one) for one in each]) for metric in (roc_auc_score, brier_score_loss))
        yield {"table": name.split(".")[0], "fold": name, "AUC": auc, "Brier": brier, "seconds": answer["seconds"]}


def mean_and_reach(values: pd.Series) -> str:
    """The mean over tables, and half its 95% interval from the spread of the folds."""
    tables = values.groupby("table")
    reach = stats.t.ppf(0.975, len(values) - tables.ngroups) * np.sqrt((tables.sem() ** 2).sum()) / tables.ngroups
    return f"{tables.mean().mean():.3f} ± {reach:.3f}"


if __name__ == "__main__":
    folder, peers = Path(sys.argv[1]), dict(zip(("PyCaret", "AutoGluon"), sys.argv[2:], strict=False))
    folder.mkdir(exist_ok=True)
    write_folds(folder)
    results = {}
    for name in ("auto", "lr", *peers, "optidon"):
        if name in peers and not (folder / f"{name}.json").exists():
            timed(Path(__file__).with_name("table_peers.py"), name, folder, python=peers[name])
        elif not (folder / f"{name}.json").exists():
            (folder / f"{name}.json").write_text(json.dumps(dict(amsler_answers(name, folder))))
        results[name] = pd.DataFrame(scores(name, folder)).set_index(["table", "fold"])
    for metric in ("AUC", "Brier"):
        print(
            f"\n| {metric} | {' | '.join(TABLES)} | mean | minus auto | seconds a fit |\n"
            + "|---" * (len(TABLES) + 4)
            + "|"
        )
        for name, rows in results.items():
            own = [mean_and_reach(rows.loc[[table], metric]) if table in rows.index else "" for table in TABLES]
            whole = mean_and_reach(rows[metric]) if all(own) else ""
            lead = mean_and_reach((rows[metric] - results["auto"][metric]).dropna()) if name != "auto" else ""
            print(f"| {name} | {' | '.join(own)} | {whole} | {lead} | {rows['seconds'].mean():.1f} |")
