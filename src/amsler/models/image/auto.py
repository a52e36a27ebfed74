"""The default model of scans. It sizes its training to the data, the device and the user's budget."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from amsler.data.imaging.retina import COLUMNS, ROWS
from amsler.data.imaging.scans import RETINA
from amsler.findings import count
from amsler.io.atomic import atomic_write
from amsler.models.image.backbone import ArchitectureConfig
from amsler.models.image.network import fit_network
from amsler.models.image.train_config import AUTO, AUTO_BATCH
from amsler.models.interface import FitResult, Task
from amsler.progress import say

if TYPE_CHECKING:
    from amsler.models.image.nets.device import Device

ARCHITECTURE = ArchitectureConfig("auto", "resnet18.a1_in1k", RETINA, mirrored=True)
# The most epochs, and the most passes (scans times epochs), by hardware
GPU = (20, 1_000_000)
BFLOAT16_CPU = (20, 120_000)
PLAIN_CPU = (10, 60_000)
MIN_EPOCHS = 2
MIN_SCANS = 100
MANY_SCANS = 20_000  # from here on, larger batches still leave steps enough
CURVE_OVERHEAD = 1.25  # measuring the learning curve lengthens an epoch by this factor


def fit_auto(task: Task) -> FitResult:
    from amsler.models.image.nets.device import Device

    device = Device.of(task.machine)
    max_epochs, passes = task.limits or _limits_of(device)
    if task.options.budget:
        passes = _affordable_passes(task, device, task.options.budget)
    rows, val = task.inner_splits[0]
    if task.options.epochs:
        epochs = task.options.epochs
        used = rows
    else:
        epochs = int(np.clip(passes // len(rows), MIN_EPOCHS, max_epochs))
        used = task.splitter.sample(rows, max(passes // epochs, MIN_SCANS))

    scans = f"the flattened retinas of {count(len(used), 'scan')}"
    if len(used) < len(rows):
        scans += f" of {len(rows):,}"
    say(f"{task.title}: training {ARCHITECTURE.name} on {scans}, for {epochs} epochs on {device.torch_device}.")
    config = replace(AUTO, epochs=epochs, batch_size=AUTO_BATCH if len(used) < MANY_SCANS else 4 * AUTO_BATCH)
    fit = fit_network(replace(task, inner_splits=[(used, val)]), config)
    details = fit.details | {"epochs": epochs, "passes": passes}
    return replace(fit, choice=f"{fit.choice}, on {scans}", details=details, trained_on=used)


def _limits_of(device: "Device") -> tuple[int, int]:
    if not device.is_cpu:
        return GPU
    return BFLOAT16_CPU if device.half else PLAIN_CPU


def _affordable_passes(task: Task, device: "Device", minutes: float) -> int:
    """What this fit's share of the budget buys. It is saved, so that a resumed run plans the same."""
    from amsler.models.image.nets import loop

    path = task.folder / "passes.json"
    if not path.exists():
        rate = loop.scans_per_second(task.initial.trainable(), device, (AUTO_BATCH, ROWS, COLUMNS))
        with atomic_write(path) as temporary:
            temporary.write_text(json.dumps(int(60 * minutes / task.fits * rate / CURVE_OVERHEAD)))
    return json.loads(path.read_text())
