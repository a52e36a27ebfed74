"""Time and peak memory of work in a process of its own. It imports little, since a child's peak counts its parent's."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent


class Timing(NamedTuple):
    seconds: float
    megabytes: float


def real_data() -> Path:
    if "AMSLER_DATA" not in os.environ:
        sys.exit("Set AMSLER_DATA to the folder of real data (see docs/performance.md).")
    return Path(os.environ["AMSLER_DATA"]).resolve()


def octid_as_external() -> tuple[object, ...]:
    return "--external", real_data() / "scans/octid", "--merge", "AMD=CNV+DRUSEN", "--merge", "DR=DME"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def timed(*arguments: object, python: object = sys.executable) -> Timing:
    """Of `python ARGUMENTS`, unless its last line is 'seconds N'. The memory is that of its largest process."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, [python, *arguments])), stdout=subprocess.PIPE, text=True) as process:
        *_, word, number = ["", "", *process.stdout.read().split()]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    taken = float(number) if word == "seconds" else time.perf_counter() - start
    return Timing(taken, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def amsler(*arguments: object) -> Timing:
    return timed("-m", "amsler", *arguments)


def call(function: str, *arguments: object, python: object = sys.executable) -> Timing:
    """Of 'module.function' in this folder, on text arguments. Seconds that it returns count, else the process's."""
    code = (
        f"import sys; sys.path[:0] = {[str(HERE), str(HERE.parent / 'src')]}; import {function.split('.')[0]}\n"
        f"if (taken := {function}(*sys.argv[1:])) is not None: print('\\nseconds', taken)"
    )
    return timed("-c", code, *arguments, python=python)
