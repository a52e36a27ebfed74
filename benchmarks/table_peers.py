"""Runs PyCaret or AutoGluon, in whichever environment has it. The arguments and the result are files in FOLDER.

usage: python benchmarks/table_peers.py PyCaret|AutoGluon FOLDER
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import seconds


def screen(folder: str) -> float:
    """Writes each model's accuracy and seconds, on the folds given."""
    os.chdir(folder)
    from pycaret.classification import ClassificationExperiment
    from sklearn.model_selection import PredefinedSplit

    given = np.load("screen.npz")
    table, start = pd.DataFrame(given["features"]).add_prefix("x").assign(label=given["labels"]), time.perf_counter()
    experiment, unused = ClassificationExperiment(), table[:8].set_axis(range(len(table), len(table) + 8))
    folds = PredefinedSplit(given["folds"])
    experiment.setup(
        table, target="label", test_data=unused, fold_strategy=folds, session_id=42, verbose=False, system_log=False
    )
    rows = {"setup": {"seconds": time.perf_counter() - start}}
    for name in given["names"].tolist():
        start = time.perf_counter()
        experiment.compare_models(include=[name], verbose=False)
        rows[name] = {"accuracy": experiment.pull()["Accuracy"].iloc[0], "seconds": time.perf_counter() - start}
        print(name, rows[name], file=sys.stderr, flush=True)
    Path("screen.json").write_text(json.dumps(rows))
    return sum(row["seconds"] for row in rows.values())


def train(table: str, out: str) -> None:
    """Compares PyCaret's models on GlaucomaM in five folds, and stores the best."""
    os.chdir(Path(out).parent)
    from pycaret.classification import ClassificationExperiment

    experiment = ClassificationExperiment()
    experiment.setup(pd.read_csv(table), target="Class", fold=5, session_id=42, verbose=False, system_log=False)
    experiment.save_model(experiment.finalize_model(experiment.compare_models(verbose=False)), out)


def predict(model: str, table: str, repeats: str) -> float | None:
    """With `repeats`, the median seconds once the model is loaded."""
    os.chdir(Path(model).parent)
    from pycaret.classification import load_model, predict_model

    pipeline = load_model(model)
    times = [
        seconds(lambda: predict_model(pipeline, pd.read_csv(table), verbose=False)) for _ in range(int(repeats) or 1)
    ]
    return float(np.median(times)) if int(repeats) else None


def pycaret(train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    from pycaret.classification import ClassificationExperiment

    experiment = ClassificationExperiment()
    experiment.setup(train, target="label", fold=5, session_id=42, verbose=False, system_log=False)
    best = experiment.compare_models(sort="AUC", exclude=["svm", "ridge"], verbose=False)  # those give no probability
    return pd.DataFrame(experiment.finalize_model(best).predict_proba(test), columns=sorted(set(train["label"])))


def autogluon(train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    from autogluon.tabular import TabularPredictor

    with tempfile.TemporaryDirectory() as scratch:
        return (
            TabularPredictor("label", eval_metric="log_loss", path=scratch, verbosity=0).fit(train).predict_proba(test)
        )


def folds(peer: str, folder: Path) -> dict[str, dict[str, object]]:
    answers = {}
    for path in sorted(folder.glob("*.train.csv")):
        train, test = pd.read_csv(path), pd.read_csv(str(path).replace(".train.", ".test."))
        start = time.perf_counter()
        table = {"PyCaret": pycaret, "AutoGluon": autogluon}[peer](train, test.drop(columns="label"))
        answers[path.name] = {"p": table.sort_index(axis=1).to_numpy().tolist(), "seconds": time.perf_counter() - start}
    return answers


if __name__ == "__main__":
    peer, folder = sys.argv[1], Path(sys.argv[2]).resolve()
    os.chdir(folder)  # PyCaret leaves its log where it runs
    (folder / f"{peer}.json").write_text(json.dumps(folds(peer, folder)))
