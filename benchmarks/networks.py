"""Amsler's side of the races of networks. Each starts from the files."""

import tempfile
from dataclasses import replace
from pathlib import Path

from common import trainer
from timing import seconds

from amsler import process
from amsler.config import Machine, ModelOptions, Study
from amsler.data.sources import read_source
from amsler.models.image.nets import loop
from amsler.models.image.nets.device import Device
from amsler.models.image.network import NetworkModel
from amsler.models.image.train_config import FOCAL
from amsler.models.registry import find_model

process.tune()


def vgg16_features(folder: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        study = Study.of(data=folder, cache=cache)
        backbone = NetworkModel.untrained(
            find_model("screen", "scans").blueprint, study.only(ModelOptions), 2, 0
        ).backbone
        return seconds(lambda: backbone.reader(read_source(study.data, study).inputs, Machine(jobs=study.jobs)))


def densenet(folder: str, epochs: str, links: str) -> float:
    """With each epoch's learning curve and checkpoint. The training scans are linked in `links`, for the peer."""
    with tempfile.TemporaryDirectory() as scratch:
        fitting = trainer(folder, Path(scratch))
        task, start = fitting.task(fitting.splits.final), fitting.start(find_model("densenet201", "scans"))
        for number, (frame, label) in enumerate(
            zip(task.inputs[task.train].frames, task.labels[task.train], strict=True)
        ):
            Path(links, str(label)).mkdir(parents=True, exist_ok=True)
            Path(links, str(label), f"{number}{frame.path.suffix}").symlink_to(frame.path)
        feed = loop.Feed(start.trainable(), Device.of(task.machine), lambda rows: task.inputs[rows].pixels(), False)
        study, regimen = Study.of(data=links, cache=f"{scratch}/new"), replace(FOCAL, epochs=int(epochs), patience=None)
        reading = seconds(lambda: read_source(study.data, study))
        return reading + seconds(lambda: loop.train(feed, replace(task, folder=Path(scratch)), regimen))
