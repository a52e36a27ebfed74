"""Time, memory and scores of whole commands, from an empty cache.

usage: python benchmarks/main_job.py                on the real data
       python benchmarks/main_job.py FOLDER         on synthetic data, at one size and at ten times that
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import amsler, real_data, write_synthetic_scans


def measure(title: str, scratch: Path, *arguments: object) -> Path:
    out = Path(tempfile.mkdtemp(dir=scratch)) / ("new.csv" if arguments[0] == "predict" else "run")
    with tempfile.TemporaryDirectory(dir=scratch) as cache:
        os.environ["AMSLER_CACHE"] = cache
        seconds, megabytes = amsler(*arguments, "--out", out)
    scores = []
    if arguments[0] == "train":
        for split, scored in json.loads((out / "results.json").read_text())["models"].popitem()[1]["splits"].items():
            for name in ("accuracy", "auc") if split in ("test", "external") else ():
                scores.append(
                    "{} {} {value:.3f} ({low:.3f} to {high:.3f})".format(split, name, **scored["metrics"][name])
                )
    print(f"| {title} | {seconds:.1f} | {megabytes:.0f} | {'; '.join(scores)} |", flush=True)
    return out


def real(scratch: Path) -> None:
    kermany, octid, tables = (real_data() / name for name in ("scans/kermany", "scans/octid", "tables"))
    measure("demo", scratch, "demo")
    run = measure("train --model frozen, Kermany", scratch, "train", kermany, "--model", "frozen")
    measure("predict with it, OCTID", scratch, "predict", run, octid)
    measure("check, OCTID", scratch, "check", octid)
    run = measure("train, GlaucomaM", scratch, "train", tables / "GlaucomaM.csv")
    measure("predict, GlaucomaM", scratch, "predict", run, tables / "GlaucomaM.csv")
    measure("train, heart", scratch, "train", tables / "heart_4centres.csv", "--ignore", "num", "--external-site", "va")


def synthetic(scratch: Path, folder: Path) -> None:
    random = np.random.default_rng(0)
    for rows, columns in ((10_000, 30), (100_000, 30), (300, 500), (300, 5_000)):
        label = random.integers(2, size=rows)
        table = pd.DataFrame((random.normal(size=(rows, columns)) + np.outer(label, np.arange(columns) < 5)).round(3))
        table.add_prefix("x").assign(label=label, patient=np.arange(rows) // 2).to_csv(
            scratch / "table.csv", index=False
        )
        measure(f"train, {rows:,} rows of {columns:,} columns", scratch, "train", scratch / "table.csv")
    for scans in (1_000, 10_000):
        write_synthetic_scans(folder / str(scans), scans)
        measure(f"train --model frozen, {scans:,} scans", scratch, "train", folder / str(scans), "--model", "frozen")


if __name__ == "__main__":
    print("| command | seconds | peak MB | scores |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        synthetic(Path(scratch), Path(sys.argv[1])) if len(sys.argv) > 1 else real(Path(scratch))
