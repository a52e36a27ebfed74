"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from pathlib import Path


def real_data() -> Path:
    if "AMSLER_DATA" not in os.environ:
        sys.exit("Set AMSLER_DATA to the folder of real data (see docs/performance.md).")
    return Path(os.environ["AMSLER_DATA"]).resolve()


def timed(*arguments: object) -> tuple[float, float]:
    """Seconds and peak megabytes of `python ARGUMENTS`."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def amsler(*arguments: object) -> tuple[float, float]:
    return timed("-m", "amsler", *arguments)
