"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from amsler.data.cohort import read_cohort
from amsler.demo.scans import CLASSES, DEVICES, draw_scan
from amsler.models.protocol import Task
from amsler.names import positive_class
from amsler.run.fitting import Trainer
from amsler.run.planning import plan
from amsler.study import Study

SCANS_A_PATIENT = 20


def real_data() -> Path:
    if "AMSLER_DATA" not in os.environ:
        sys.exit("Set AMSLER_DATA to the folder of real data (see docs/performance.md).")
    return Path(os.environ["AMSLER_DATA"]).resolve()


def octid_as_external() -> tuple[object, ...]:
    return "--external", real_data() / "scans/octid", "--merge", "AMD=CNV+DRUSEN", "--merge", "DR=DME"


def trainer(data: object, scratch: Path, **settings: object) -> Trainer:
    """For one split, unless `folds` says otherwise."""
    study = Study.of(data=data, **{"folds": 1, "cache": scratch / "cache"} | settings)
    cohort = read_cohort(study)
    return Trainer(*plan(cohort, study), positive_class(cohort.classes), study, scratch / "bench")


def first_task(data: object, scratch: Path, **settings: object) -> Task:
    fitting = trainer(data, scratch, **settings)
    return fitting.task(fitting.splits.folds[0])


def timed(*arguments: object, python: str = sys.executable) -> tuple[float, float]:
    """Seconds and peak megabytes of `python ARGUMENTS`."""
    start = time.perf_counter()
    process = subprocess.Popen([python, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def amsler(*arguments: object) -> tuple[float, float]:
    return timed("-m", "amsler", *arguments)


def write_synthetic_scans(folder: Path, scans: int) -> None:
    """JPEG files of OCT2017's usual size, as CLASS/PATIENT/file."""
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(_write_patient, folder), range(scans // SCANS_A_PATIENT)))


def _write_patient(folder: Path, patient: int) -> None:
    label, random = CLASSES[patient % len(CLASSES)], np.random.default_rng(patient)
    home = folder / label / f"synthetic-{patient}"
    home.mkdir(parents=True, exist_ok=True)
    for scan in range(SCANS_A_PATIENT):
        if not (path := home / f"synthetic-{patient}-{scan}.jpg").exists():
            small = draw_scan(label, replace(DEVICES[0], size=(160, 160)), (0, patient), scan)  # quick to draw
            large = np.asarray(Image.fromarray(small).resize((512, 496), Image.Resampling.BILINEAR))
            Image.fromarray(large - large // 8 + random.integers(0, 28, large.shape, np.uint8)).save(path, quality=75)
