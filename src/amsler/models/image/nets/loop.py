"""The one training loop."""

import time
from collections.abc import Callable
from contextlib import closing

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from amsler.arrays import Array, Ints, batches
from amsler.errors import InputError
from amsler.models.image.nets.architectures import Network
from amsler.models.image.nets.augmentation import augment
from amsler.models.image.nets.checkpoint import Checkpoint
from amsler.models.image.nets.device import Device
from amsler.models.image.train_config import Augmentation, TrainConfig
from amsler.models.interface import Task
from amsler.models.tabular.heads import class_weights
from amsler.progress import say, track

FEWEST_CURVE_ROWS = 256  # of the training rows; as many are measured as there are validation rows
REMEMBERED_BYTES = 500_000_000
FEATURE_ROWS = 1024


def focal_loss(logits: Tensor, labels: Tensor, weights: Tensor, gamma: float, smoothing: float = 0) -> Tensor:
    """For each row. With `gamma` 0 and equal `weights` it is the cross-entropy."""
    loss = functional.cross_entropy(logits.float(), labels, reduction="none", label_smoothing=smoothing)
    return weights[labels] * (-torch.expm1(-loss)) ** gamma * loss


class Feed:
    """What the frozen part makes of some rows. `load` gives their greys, or that output itself if `precomputed`."""

    def __init__(self, network: Network, device: Device, load: Callable[[Ints], Array], precomputed: bool) -> None:
        self.network, self.device, self.load, self.precomputed = network, device, load, precomputed
        self.rows_at_once = FEATURE_ROWS if precomputed else device.training_rows
        self._remembered: dict[bytes, Tensor] = {}

    @torch.no_grad()
    def __call__(self, rows: Ints, augmentation: Augmentation | None = None) -> Tensor:
        inputs = self.device.tensor(self.load(rows))
        if self.precomputed:
            return inputs
        inputs = augment(inputs, augmentation) if augmentation else inputs
        with self.device.mixed_precision():
            return torch.cat([self.network.frozen(part) for part in inputs.split(self.device.inference_rows)])  # type: ignore[no-untyped-call]

    def unchanged(self, rows: Ints) -> Tensor:
        """The same every epoch, so kept while there is room."""
        if (outputs := self._remembered.get(rows.tobytes())) is None:
            outputs = self(rows)
            if outputs.nbytes * len(self._remembered) < REMEMBERED_BYTES:
                self._remembered[rows.tobytes()] = outputs
        return outputs


def train(feed: Feed, task: Task, regimen: TrainConfig) -> tuple[list[dict[str, float]], int]:
    """Train `feed.network` on the task's first check. Returns the history, and the epoch whose weights it holds."""
    device, (rows, val) = feed.device, task.inner_splits[0]
    module = device.hold(feed.network).trained
    optimiser = torch.optim.AdamW(module.parameters(), regimen.rate, weight_decay=regimen.decay, fused=True)
    state = Checkpoint(task.folder / "checkpoint.safetensors", module, optimiser)
    state.restore()
    if state.history:
        say(f"{task.title}: going on after epoch {len(state.history)}.")
    weights = class_weights(task.labels[rows]) if regimen.weighted else np.ones(task.classes, np.float32)
    measured = np.random.default_rng(task.seed).permutation(rows)[: max(FEWEST_CURVE_ROWS, len(val))]
    steps = len(batches(rows, regimen.batch or len(rows)))

    def best_epoch() -> int:
        return 1 + int(np.argmax([point["val_accuracy"] for point in state.history] or [0]))

    left = (regimen.epochs - len(state.history)) * steps
    with device.repeatable(device.jobs), closing(track(range(left), task.title, left, task.repeats)) as ticks:
        for epoch in range(len(state.history), regimen.epochs):
            if regimen.patience and epoch - best_epoch() >= regimen.patience:
                break
            random = np.random.default_rng([task.seed, epoch])  # so that a resumed run draws what an unbroken one does
            torch.manual_seed(random.integers(2**31))
            scaler = torch.amp.GradScaler(device.where.type, 2.0**10, enabled=device.half == torch.float16)
            module.train()
            for step, batch in enumerate(batches(random.permutation(rows), regimen.batch or len(rows))):
                next(ticks)
                optimiser.param_groups[0]["lr"] = regimen.rate_at(epoch, (step + 0.5) / steps)
                for part in batches(batch, feed.rows_at_once):
                    outputs = feed(part, regimen.augmentation)
                    with device.mixed_precision():
                        logits = module(outputs)
                    labels = device.tensor(task.labels[part])
                    losses = focal_loss(logits, labels, device.tensor(weights), regimen.focus, regimen.smoothing)
                    scaler.scale(losses.sum() / len(batch)).backward()  # type: ignore[no-untyped-call]
                scaler.step(optimiser)
                scaler.update()
                optimiser.zero_grad()
            module.eval()
            state.history.append(
                {"step": epoch + 1} | _measure(feed, task, "train", measured) | _measure(feed, task, "val", val)
            )
            if regimen.patience and best_epoch() == epoch + 1:
                state.best = {name: one.clone() for name, one in module.state_dict().items()}
            state.save()
    if state.best:
        module.load_state_dict(state.best)
    return state.history, best_epoch() if state.best else len(state.history)


def scans_a_second(network: Network, device: Device, shape: tuple[int, ...]) -> float:
    """How fast it trains here, once the first steps have warmed the device up."""
    network, greys, seconds = device.hold(network), torch.zeros(shape, device=device.where), []
    with device.repeatable(device.jobs):
        for _ in range(6):
            start = time.perf_counter()
            with device.mixed_precision():
                loss = network(greys).sum()
            loss.backward()
            next(network.trained.parameters()).sum().item()  # waits for a GPU
            seconds.append(time.perf_counter() - start)
    return shape[0] / float(np.median(seconds[2:]))


@torch.no_grad()
def _measure(feed: Feed, task: Task, split: str, rows: Ints) -> dict[str, float]:
    outputs = map(feed.unchanged, batches(rows, feed.rows_at_once))
    with feed.device.mixed_precision():
        logits = torch.cat([feed.network.trained(one) for one in outputs]).float().cpu()
    if not logits.isfinite().all():
        raise InputError(f"{task.title}: training diverged. Try another model, or check the file given as --weights.")
    labels = torch.from_numpy(task.labels[rows])
    accuracy, loss = (logits.argmax(1) == labels).double().mean(), functional.cross_entropy(logits, labels)
    return {f"{split}_accuracy": accuracy.item(), f"{split}_loss": loss.item()}
