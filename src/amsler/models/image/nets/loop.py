"""The one training loop."""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from amsler.arrays import Array, Ints, batches
from amsler.errors import InputError
from amsler.events import Epoch
from amsler.models.image.nets.architectures import Network
from amsler.models.image.nets.augmentation import augment
from amsler.models.image.nets.checkpoint import Checkpoint
from amsler.models.image.nets.device import Device
from amsler.models.image.train_config import Augmentation, TrainConfig
from amsler.models.interface import Task
from amsler.models.tabular.heads import class_weights
from amsler.progress import Tracker, emit, say

MIN_CURVE_ROWS = 256  # of the training rows; as many are measured as there are validation rows
MAX_MEMOISED_BYTES = 500_000_000
FEATURE_ROWS_AT_ONCE = 1024


def focal_loss(logits: Tensor, labels: Tensor, weights: Tensor, gamma: float, smoothing: float = 0) -> Tensor:
    """For each row. With `gamma` 0 and equal `weights` it is the cross-entropy."""
    loss = functional.cross_entropy(logits.float(), labels, reduction="none", label_smoothing=smoothing)
    return weights[labels] * (-torch.expm1(-loss)) ** gamma * loss


class Feed:
    """Gives the frozen part's output for any rows. `load` gives their images, or that output if it is `precomputed`."""

    def __init__(self, network: Network, device: Device, load: Callable[[Ints], Array], precomputed: bool) -> None:
        self.network = network
        self.device = device
        self.load = load
        self.precomputed = precomputed
        self.rows_at_once = FEATURE_ROWS_AT_ONCE if precomputed else device.training_rows
        self._memo: dict[bytes, Tensor] = {}

    @torch.no_grad()
    def __call__(self, rows: Ints, augmentation: Augmentation | None = None) -> Tensor:
        inputs = self.device.tensor(self.load(rows))
        if self.precomputed:
            return inputs
        if augmentation:
            inputs = augment(inputs, augmentation)
        with self.device.mixed_precision():
            return torch.cat([self.network.frozen(part) for part in torch.split(inputs, self.device.inference_rows)])

    def unaugmented(self, rows: Ints) -> Tensor:
        """These are the same in every epoch, so they are kept while there is room."""
        outputs = self._memo.get(rows.tobytes())
        if outputs is None:
            outputs = self(rows)
            if outputs.nbytes * len(self._memo) < MAX_MEMOISED_BYTES:
                self._memo[rows.tobytes()] = outputs
        return outputs


def train(feed: Feed, task: Task, config: TrainConfig) -> tuple[list[dict[str, float]], int]:
    """Train `feed.network` on the task's first inner split. Returns the history, and the epoch that it keeps."""
    device = feed.device
    rows, val = task.inner_splits[0]
    module = device.place(feed.network).trained
    optimiser = torch.optim.AdamW(
        module.parameters(), config.learning_rate, weight_decay=config.weight_decay, fused=True
    )
    checkpoint = Checkpoint(task.folder / "checkpoint.safetensors", module, optimiser)
    checkpoint.restore()
    first_epoch = len(checkpoint.history)
    if first_epoch:
        say(f"{task.title}: going on after epoch {first_epoch}.")

    weights = class_weights(task.labels[rows]) if config.weighted else np.ones(task.classes, np.float32)
    curve_rows = np.random.default_rng(task.seed).permutation(rows)[: max(MIN_CURVE_ROWS, len(val))]
    batch_size = config.batch_size or len(rows)
    steps = len(batches(rows, batch_size))
    tracker = Tracker(task.title, (config.epochs - first_epoch) * steps, repeats=task.fits_left)

    with device.deterministic(device.jobs), tracker:
        for epoch in range(first_epoch, config.epochs):
            if config.patience and epoch - checkpoint.best_epoch >= config.patience:
                break
            random = np.random.default_rng([task.seed, epoch])  # so that a resumed run draws what an unbroken one does
            torch.manual_seed(random.integers(2**31))
            scaler = torch.amp.GradScaler(device.torch_device.type, 2.0**10, enabled=device.half == torch.float16)
            module.train()
            for step, batch in enumerate(batches(random.permutation(rows), batch_size)):
                optimiser.param_groups[0]["lr"] = config.learning_rate_at(epoch, (step + 0.5) / steps)
                for part in batches(batch, feed.rows_at_once):  # gradients accumulate
                    outputs = feed(part, config.augmentation)
                    with device.mixed_precision():
                        logits = module(outputs)
                    labels = device.tensor(task.labels[part])
                    loss = focal_loss(
                        logits, labels, device.tensor(weights), config.focal_gamma, config.label_smoothing
                    )
                    torch.autograd.backward(scaler.scale(loss.sum() / len(batch)))
                scaler.step(optimiser)
                scaler.update()
                optimiser.zero_grad()
                tracker.step()

            module.eval()
            scores = _measure(feed, task, "train", curve_rows) | _measure(feed, task, "val", val)
            checkpoint.history.append({"step": epoch + 1} | scores)
            if config.patience and checkpoint.best_epoch == epoch + 1:
                checkpoint.best = {name: tensor.clone() for name, tensor in module.state_dict().items()}
            checkpoint.save()
            emit(Epoch(task.title, epoch + 1, scores))

    if not checkpoint.best:
        return checkpoint.history, len(checkpoint.history)
    module.load_state_dict(checkpoint.best)
    return checkpoint.history, checkpoint.best_epoch


def scans_per_second(network: Network, device: Device, shape: tuple[int, ...]) -> float:
    """How fast the network trains here on batches of this shape, once two steps have warmed the device up."""
    network = device.place(network)
    images = torch.zeros(shape, device=device.torch_device)
    seconds = []
    with device.deterministic(device.jobs):
        for _ in range(6):
            start = time.perf_counter()
            with device.mixed_precision():
                loss = network(images).sum()
            loss.backward()
            next(network.trained.parameters()).sum().item()  # waits for a GPU
            seconds.append(time.perf_counter() - start)
    return shape[0] / float(np.median(seconds[2:]))


@torch.no_grad()
def _measure(feed: Feed, task: Task, split: str, rows: Ints) -> dict[str, float]:
    parts = batches(rows, feed.rows_at_once)
    with feed.device.mixed_precision():
        logits = torch.cat([feed.network.trained(feed.unaugmented(part)) for part in parts]).float().cpu()
    if not logits.isfinite().all():
        raise InputError(f"{task.title}: training diverged. Try another model, or check the file given as --weights.")
    labels = torch.from_numpy(task.labels[rows])
    return {
        f"{split}_accuracy": (logits.argmax(1) == labels).double().mean().item(),
        f"{split}_loss": functional.cross_entropy(logits, labels).item(),
    }
