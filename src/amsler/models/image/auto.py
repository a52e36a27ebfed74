"""The default model of scans. It sizes its training to the data, the device and the user's budget."""

import json
from dataclasses import replace

import numpy as np

from amsler.data.imaging.preprocessing import RETINA
from amsler.data.imaging.retina import COLUMNS, ROWS
from amsler.findings import count
from amsler.models.image.network import fit_network
from amsler.models.image.train_config import AUTO
from amsler.models.interface import FitResult, Task
from amsler.progress import say

BLUEPRINT = {
    "architecture": "auto",
    "name": "resnet18.a1_in1k",
    "preparation": RETINA,
    "mirrored": True,
}
# The most epochs, and the most passes (scans times epochs), on a GPU, a processor with bfloat16, and one without
GPU, QUICK_CPU, PLAIN_CPU = (20, 1_000_000), (20, 120_000), (10, 60_000)
FEWEST_EPOCHS = 2
FEWEST_SCANS = 100
MANY_SCANS = 20_000  # from which larger batches still leave steps enough
MEASURING = 1.25  # an epoch's time, with the measuring of its learning curve


def fit_auto(task: Task) -> FitResult:
    from amsler.models.image.nets.device import Device

    device, (rows, val) = Device.of(task.machine), task.inner_splits[0]
    of_hardware = GPU if device.where.type != "cpu" else QUICK_CPU if device.half else PLAIN_CPU
    most_epochs, passes = task.limits or of_hardware
    passes = _affordable(task) if task.options.budget else passes
    epochs = task.options.epochs or int(np.clip(passes // len(rows), FEWEST_EPOCHS, most_epochs))
    used = rows if task.options.epochs else task.splitter.sample(rows, max(passes // epochs, FEWEST_SCANS))
    scans = count(len(used), "scan") + f" of {len(rows):,}" * (len(used) < len(rows))
    scans = f"the flattened retinas of {scans}"
    say(f"{task.title}: training {BLUEPRINT['name']} on {scans}, for {epochs} epochs on {device.where}.")
    task = replace(task, inner_splits=[(used, val)], options=task.options.model_copy(update={"epochs": epochs}))
    fit = fit_network(task, AUTO if len(used) < MANY_SCANS else replace(AUTO, batch=4 * (AUTO.batch or 1)))
    details = fit.details | {"epochs": epochs, "passes": passes}
    return replace(fit, choice=f"{fit.choice}, on {scans}", details=details, trained_on=used)


def _affordable(task: Task) -> int:
    """The passes that this fit's share of the budget buys. They are kept, so that a resumed run plans the same."""
    from amsler.models.image.nets import loop
    from amsler.models.image.nets.device import Device

    path = task.folder / "passes.json"
    if not (path.exists() and path.stat().st_size):
        rate = loop.scans_a_second(task.start.trainable(), Device.of(task.machine), (AUTO.batch or 1, ROWS, COLUMNS))
        task.folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(int(60 * (task.options.budget or 0) / task.fits * rate / MEASURING)))
    return json.loads(path.read_text())
