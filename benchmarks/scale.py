"""Whole commands on synthetic data of a large size and a tenth of it. The data is written to FOLDER if not there.

usage: python benchmarks/scale.py FOLDER [scans|tables]
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from synthetic import OCT2017_SCANS, write_scans, write_table
from timing import amsler


def commands(title: str, data: Path, *options: object) -> Iterator[str]:
    """`check` starts from an empty cache, and `train` from the one that it leaves."""
    with tempfile.TemporaryDirectory(dir=data.parent) as scratch:
        os.environ["AMSLER_CACHE"], run = f"{scratch}/cache", Path(scratch, "train")
        tables = [run / "predictions.csv", "--history", run / "history.csv"]
        for verb, arguments in (("check", [data]), ("train", [data, *options]), ("evaluate", tables)):
            seconds, megabytes = amsler(verb, *arguments, "--out", out := Path(scratch, verb))
            report = (out / "report.html").stat().st_size / 1e6
            yield f"| {title} | `{verb}` | {seconds:.1f} | {megabytes:,.0f} | {report:.1f} |"


def scans(folder: Path) -> Iterator[str]:
    # At full size the default takes two epochs. At a tenth it would take many more, which would flatter the ratio.
    for size, options in ((OCT2017_SCANS, []), (OCT2017_SCANS // 10, ["--epochs", 2])):
        yield from commands(f"{size:,} scans", write_scans(folder / str(size), size), *options)


def tables(folder: Path) -> Iterator[str]:
    for rows, columns in ((100_000, 30), (10_000, 30), (1_000, 5_000), (1_000, 500)):
        yield from commands(f"{rows:,} rows, {columns:,} columns", write_table(folder / "table.csv", rows, columns))


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    print("| synthetic data | command | seconds | peak MB | report MB |\n|---|---|---|---|---|")
    for name in sys.argv[2:] or ("tables", "scans"):
        for line in {"scans": scans, "tables": tables}[name](Path(sys.argv[1])):
            print(line, flush=True)
