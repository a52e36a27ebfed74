"""Amsler's side of the screen, on VGG16's features of the Kermany training scans. table_peers.py has PyCaret's."""

import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import trainer
from threadpoolctl import threadpool_limits
from timing import real_data

from amsler.models.image.frozen import feature_reader
from amsler.models.registry import find_model
from amsler.models.tabular.baselines import BASELINES
from amsler.models.tabular.screen import rank
from amsler.stats.intervals import Estimate

FOLDS = 2


def ours(scratch: str) -> float:
    """Leaves the features and the folds in `scratch`, for the peer."""
    fitting = trainer(real_data() / "scans/kermany", Path(scratch))
    task = fitting.task(fitting.splits.final)
    backbone = fitting.initial(find_model("screen", "scans")).backbone
    task = replace(task, read_features=feature_reader(backbone, task.dataset.scans, task.machine))
    fold = np.zeros(len(task.labels), int)
    for number, (_, held) in enumerate(task.splitter.folds(task.train, FOLDS)):
        fold[held] = number
    given = {
        "features": task.features(task.train).numbers,
        "labels": task.labels[task.train],
        "folds": fold[task.train],
    }
    np.savez(Path(scratch, "screen.npz"), **given, names=list(BASELINES))
    start = time.perf_counter()
    with threadpool_limits(1, "blas"):
        Path(scratch, "ranking.json").write_text(
            json.dumps(rank(task, task.train, BASELINES, FOLDS, task.machine.jobs))
        )
    return time.perf_counter() - start


def write_accuracies(scratch: str) -> None:
    theirs = json.loads(Path(scratch, "screen.json").read_text())
    lines = ["| model | Amsler's accuracy | PyCaret's | PyCaret's seconds |", "|---|---|---|---|"]
    for row in json.loads(Path(scratch, "ranking.json").read_text()):
        peer, own = theirs[row["name"]], Estimate(**row["metrics"]["accuracy"])
        lines.append(f"| `{row['name']}` | {own} | {peer['accuracy']:.3f} | {peer['seconds']:.0f} |")
    Path(scratch, "screen.md").write_text("\n".join(lines))
