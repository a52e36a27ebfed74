"""VGG16's features and DenseNet201's fine-tuning beside plain PyTorch, on the GPU if there is one.

Both sides start from the files. Amsler's fine-tuning includes each epoch's learning curve and checkpoint.

usage: python benchmarks/networks.py [SCANS EPOCHS]
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import plain_networks as plain
import torch
from common import first_task, real_data

from amsler.data.preparation import PLAIN
from amsler.data.sources import read_source
from amsler.models.nets import architectures, loop
from amsler.models.nets.device import Device
from amsler.models.protocol import Machine
from amsler.models.scans.backbone import Backbone
from amsler.models.scans.regimens import FOCAL
from amsler.study import Study


def linked(paths: list[Path], folder: Path) -> Path:
    for path in paths:
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / path.parent.name / path.name).symlink_to(path)
    return folder


def show(work: str, scans: int, theirs: float, ours: float) -> None:
    print(f"| {work} | {scans / theirs:.1f} | {scans / ours:.1f} | {theirs / ours:.1f} |", flush=True)


def features(folder: Path, scratch: Path) -> None:
    expected, theirs = plain.vgg16_features(folder)
    backbone = Backbone.pretrained({"architecture": "vgg16", "name": "vgg16.tv_in1k", "preparation": PLAIN})
    study, start = Study.of(data=folder, cache=scratch / "features"), time.perf_counter()
    source = read_source(folder, study, labelled=False)
    found = backbone.features(source.inputs, Machine(study.jobs))
    ours = time.perf_counter() - start
    error = abs(found[source.samples["id"].argsort()] - expected.numpy()).max() / expected.max().item()
    show(f"VGG16 features (largest difference {error:.0e} of the largest)", len(found), theirs, ours)


def fine_tuning(folder: Path, scratch: Path, epochs: int) -> None:
    def seconds(name: str) -> float:
        network = architectures.build({"architecture": "densenet201", "blocks": 1, "classes": task.classes}, True)
        study, start = Study.of(data=folder, cache=scratch / name), time.perf_counter()
        read_source(folder, study)
        feed = loop.Feed(network, Device.of(task.machine), lambda rows: task.inputs[rows].pixels(), False)
        loop.train(feed, replace(task, folder=scratch / name), replace(FOCAL, epochs=epochs, patience=None))
        return time.perf_counter() - start

    task = first_task(folder, scratch)
    paths = [frame.path for frame in task.inputs[task.train].frames]
    theirs = plain.densenet_seconds(linked(paths, scratch / "train"), epochs)
    show("DenseNet201 fine-tuning", epochs * len(paths), theirs, seconds("mixed"))
    if not torch.cuda.is_available() and Device.of(task.machine).half:
        with mock.patch.object(Device, "half", None):
            show("the same, without bfloat16", epochs * len(paths), theirs, seconds("full"))


if __name__ == "__main__":
    scans, epochs = map(int, sys.argv[1:] or (1000, 3))
    every = sorted(real_data().glob("scans/kermany/*/*"))
    print("| scans a second | plain PyTorch | Amsler | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = linked(every[:: len(every) // scans], Path(scratch, "scans"))
        features(folder, Path(scratch))
        fine_tuning(folder, Path(scratch), epochs)
