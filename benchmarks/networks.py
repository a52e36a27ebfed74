"""Amsler's side of the races of networks. Each starts from the files."""

import tempfile
from dataclasses import replace
from pathlib import Path

from common import read, trainer
from timing import seconds

from amsler import process
from amsler.config import Machine, ModelOptions, Study
from amsler.models.image.nets import loop
from amsler.models.image.nets.device import Device
from amsler.models.image.train_config import FOCAL
from amsler.models.registry import find_model

process.tune()


def vgg16_features(folder: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        backbone = find_model("screen", "scans").initial(ModelOptions(), 2, 0).backbone
        machine = Study.of(data=folder).only(Machine)
        return seconds(lambda: backbone.cache_features(read(folder, cache=cache).scans, machine))


def densenet(folder: str, epochs: str, links: str) -> float:
    """With each epoch's learning curve and checkpoint. The training scans are linked in `links`, for the peer."""
    with tempfile.TemporaryDirectory() as scratch:
        fitting = trainer(folder, Path(scratch))
        task = replace(fitting.task(fitting.splits.final), folder=Path(scratch))
        scans = task.dataset.scans
        for number, (frame, label) in enumerate(zip(scans[task.train].frames, task.labels[task.train], strict=True)):
            Path(links, str(label)).mkdir(parents=True, exist_ok=True)
            Path(links, str(label), f"{number}{frame.path.suffix}").symlink_to(frame.path)
        network = fitting.initial(find_model("densenet201", "scans")).trainable()
        feed = loop.Feed(network, Device.of(task.machine), lambda rows: scans[rows].pixels(), False)
        config = replace(FOCAL, epochs=int(epochs), patience=None)
        return seconds(lambda: read(links, cache=f"{scratch}/new")) + seconds(lambda: loop.train(feed, task, config))
