"""Synthetic data of any size, for timing."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from amsler.demo.scans import DEVICES, draw_scan

OCT2017_SCANS, OCT2017_PATIENTS, OCT2017_TEST_SCANS = 84_484, 4_700, 1_000
CLASS_SHARES = {"FLUID-DRUSEN": 0.445, "FLUID": 0.136, "DRUSEN": 0.104, "NORMAL": 0.315}
WIDTHS = (512, 512, 512, 512, 512, 512, 768, 768, 768, 1536)


def write_scans(folder: Path, scans: int) -> Path:
    """JPEG files in OCT2017's shape: four uneven classes, 18 scans a patient on average, and a small test part."""
    random, patients = np.random.default_rng(0), scans * OCT2017_PATIENTS // OCT2017_SCANS
    sizes = random.lognormal(0, 1, patients)
    sizes = 1 + random.multinomial(scans - patients, sizes / sizes.sum())
    labels = random.choice(list(CLASS_SHARES), patients, p=list(CLASS_SHARES.values()))
    order = np.argsort(sizes, kind="stable")
    tested = order[sizes[order].cumsum() <= scans * OCT2017_TEST_SCANS / OCT2017_SCANS]
    parts = np.where(np.isin(np.arange(patients), tested), "test", "train")
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(_write_patient, folder), range(patients), parts, labels, sizes))
    return folder


def write(folder: str, scans: str) -> None:
    write_scans(Path(folder), int(scans))


def _write_patient(folder: Path, patient: int, part: str, label: str, scans: int) -> None:
    home = folder / part / label / f"synthetic-{patient}"
    home.mkdir(parents=True, exist_ok=True)
    for scan in range(scans):
        if not (path := home / f"synthetic-{patient}-{scan}.jpg").exists():
            small = draw_scan(label, replace(DEVICES[0], size=(160, 160)), (0, patient), scan)  # quick to draw
            large = np.asarray(Image.fromarray(small).resize((WIDTHS[patient % 10], 496), Image.Resampling.BILINEAR))
            grain = np.random.default_rng([patient, scan]).integers(0, 28, large.shape, np.uint8)
            Image.fromarray(large - large // 8 + grain).save(path, quality=75)


def write_table(path: Path, rows: int, columns: int) -> Path:
    """Two rows a patient, and five columns that bear on the label."""
    random = np.random.default_rng(0)
    label = random.integers(2, size=rows)
    table = pd.DataFrame((random.normal(size=(rows, columns)) + np.outer(label, np.arange(columns) < 5)).round(3))
    patients = [f"synthetic-{row // 2}" for row in range(rows)]
    table.add_prefix("x").assign(label=label, patient=patients).to_csv(path, index=False)
    return path
