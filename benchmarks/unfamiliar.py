"""How often a run on the Kermany scans flags scans as unfamiliar, and how often runs on the real tables flag rows.

The photographs are crops of those that come with scikit-learn and Matplotlib.

usage: python benchmarks/unfamiliar.py RUN
"""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageOps
from scipy import ndimage, stats
from sklearn.datasets import load_sample_images
from sklearn.model_selection import GroupKFold
from timing import real_data

import amsler

random = np.random.default_rng(0)


def show(title: str, flags: pd.Series) -> None:
    low, high = stats.binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
    print(f"| {title} | {flags.sum()} of {len(flags)} | {flags.mean():.1%} ({low:.1%} to {high:.1%}) |", flush=True)


def photographs(number: int) -> Iterable[Image.Image]:
    sources = [*map(Image.fromarray, load_sample_images().images), Image.open(get_sample_data("grace_hopper.jpg"))]
    for source in (sources[index % len(sources)] for index in range(number)):
        corners = np.tile(source.size, 2) * np.concatenate([random.uniform(0, 0.4, 2), random.uniform(0.6, 1, 2)])
        yield source.crop(corners.tolist()).rotate(90 * random.integers(4), expand=True)


def noise(number: int) -> Iterable[Image.Image]:
    for grain in random.uniform(0, 12, number):
        field = stats.zscore(ndimage.gaussian_filter(random.normal(size=(400, 500)), grain), None)
        yield Image.fromarray((random.uniform(20, 140) + random.uniform(5, 60) * field).clip(0, 255).astype(np.uint8))


def scans(run: amsler.Run, scratch: Path) -> None:
    test = [real_data() / "scans/kermany" / one for one in run.predictions.query("split == 'test'")["id"]]
    pictures = {
        "test scans": map(Image.open, test),
        "the same, upside down": (ImageOps.flip(Image.open(path)) for path in test),
        "photographs": photographs(150),
        "noise": noise(100),
        "blank": (Image.new("L", (512, 496), grey) for grey in range(0, 256, 15)),
    }
    for number, (title, images) in enumerate(pictures.items()):
        (folder := scratch / str(number)).mkdir()
        for index, image in enumerate(images):
            image.save(folder / f"{index}.bmp")
        show(title, run.predict(folder)["unfamiliar"])
    table = run.predict(real_data() / "scans/octid")
    for name, flags in table["unfamiliar"].groupby(table["id"].str.split("/").str[0]):
        show(f"OCTID, {name}", flags)


def tables(scratch: Path) -> None:
    for name, label, patient, ignore in (
        ("GlaucomaM", "Class", None, []),
        ("papila_eyes", "Diagnosis", "patient_id", ["VF_MD"]),
        ("heart_4centres", "disease", None, ["num", "centre"]),
    ):
        table, flags = pd.read_csv(real_data() / f"tables/{name}.csv").drop(columns=ignore), []
        for own, held in GroupKFold(2).split(table, groups=table[patient] if patient else table.index):
            run = amsler.train(table.iloc[own], label=label, model="lr", out=scratch / f"{name}{len(flags)}")
            flags.append(run.predict(table.iloc[held])["unfamiliar"])
        show(f"{name}, the other half of the patients", pd.concat(flags))


if __name__ == "__main__":
    print("| samples | flagged | share |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        scans(amsler.load(sys.argv[1]), Path(scratch))
        tables(Path(scratch))
