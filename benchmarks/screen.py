"""The screen beside PyCaret 3.3.2, on VGG16's features of 700 Kermany scans and the same folds by patient.

usage: python benchmarks/screen.py PYCARET_PYTHON [FOLDS]
"""

import json
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import first_task, real_data, timed
from threadpoolctl import threadpool_limits

from amsler.data.preparation import PLAIN
from amsler.models.scans.backbone import Backbone
from amsler.models.scans.frozen import Features
from amsler.models.tables.contenders import CONTENDERS
from amsler.models.tables.screen import rank
from amsler.stats.intervals import Estimate
from amsler.study import Study


def compare(scratch: Path, folds: int) -> None:
    data = real_data() / "scans/kermany"
    task = first_task(data, scratch, cache=Study.of(data=data).cache)
    backbone = Backbone.pretrained({"architecture": "vgg16", "name": "vgg16.tv_in1k", "preparation": PLAIN})
    task, fold = replace(task, inputs=Features(backbone, task.inputs, task.machine)), np.zeros(len(task.labels), int)
    seconds = {}
    for title, names in (("without gbc", [name for name in CONTENDERS if name != "gbc"]), ("with gbc", CONTENDERS)):
        start = time.perf_counter()
        with threadpool_limits(1, "blas"):
            ranking = rank(task, task.train, {name: CONTENDERS[name] for name in names}, folds, task.machine.jobs)
        seconds[title] = (time.perf_counter() - start, names)
    for number, (_, held) in enumerate(task.splitter.folds(task.train, folds)):
        fold[held] = number
    given = {"features": task.inputs[task.train].numbers, "labels": task.labels[task.train], "folds": fold[task.train]}
    np.savez(scratch / "screen.npz", **given, names=list(CONTENDERS))
    timed(Path(__file__).with_name("table_peers.py"), "screen", scratch, python=sys.argv[1])
    theirs = json.loads((scratch / "screen.json").read_text())
    print("| model | Amsler's accuracy | PyCaret's | PyCaret's seconds |\n|---|---|---|---|")
    for row in ranking:
        peer, ours = theirs[row["name"]], Estimate(**row["metrics"]["accuracy"])
        print(f"| {row['name']} | {ours} | {peer['accuracy']:.3f} | {peer['seconds']:.0f} |")
    for title, (ours, names) in seconds.items():
        total = sum(theirs[name]["seconds"] for name in ("setup", *names))
        print(f"{title}: PyCaret {total:.0f} s, Amsler {ours:.1f} s, ratio {total / ours:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch), int(sys.argv[2]) if len(sys.argv) > 2 else 2)
