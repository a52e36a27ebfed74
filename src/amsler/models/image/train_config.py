"""How each network is trained."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from amsler.findings import count

WARM_UP = 0.2  # the share of a one-cycle schedule in which the learning rate rises


@dataclass(frozen=True)
class Augmentation:
    """The most that a training scan is changed. Half of them are mirrored too."""

    degrees: float = 0
    brightness: float = 0
    contrast: float = 0
    across: tuple[float, float] = (1, 1)  # the range of magnifications
    down: tuple[float, float] = (1, 1)
    shift: float = 0  # this and the next two are in half heights of the scan
    shear: float = 0
    bend: float = 0
    gamma: float = 1
    blur: float = 0  # the largest standard deviation, in pixels
    speckle: float = 0

    def in_words(self) -> str:
        names = {"degrees": "rotation", "across": "width", "down": "height"}
        used = [names.get(name, name) for name, limit in vars(self).items() if limit != getattr(Augmentation, name)]
        return f"Training scans were mirrored at random, and varied in {', '.join(used)}."


@dataclass(frozen=True)
class TrainConfig:
    """The optimiser is AdamW, which without `weight_decay` is Adam."""

    epochs: int
    batch_size: int | None  # None for all rows at once
    learning_rate: float
    weight_decay: float = 0
    schedule: Literal["constant", "cosine", "cycle"] = "constant"
    patience: int | None = None  # epochs without a better validation accuracy; the best epoch is kept
    focal_gamma: float = 0
    weighted: bool = False  # whether rarer classes count for more
    label_smoothing: float = 0
    augmentation: Augmentation | None = None

    def learning_rate_at(self, epoch: int, within: float) -> float:
        """`within` is the share of this epoch that is done. Only the one-cycle schedule changes within an epoch."""
        if self.schedule == "constant":
            return self.learning_rate
        done = epoch / self.epochs
        if self.schedule == "cycle":
            done = (done + within / self.epochs - WARM_UP) / (1 - WARM_UP)  # negative during the warm-up
        if done < 0:
            return self.learning_rate * (1 + done * (1 - WARM_UP) / WARM_UP)
        return self.learning_rate * ((1 + math.cos(math.pi * done)) / 2)

    def in_words(self) -> str:
        optimiser = f"AdamW (weight decay {self.weight_decay:g})" if self.weight_decay else "Adam"
        schedule = {"constant": "a constant", "cosine": "a cosine decay from a", "cycle": "one cycle up to a"}
        batches = f"batches of up to {self.batch_size}" if self.batch_size else "one batch"
        loss = f"focal loss (gamma {self.focal_gamma:g})" if self.focal_gamma else "cross-entropy"
        if self.weighted:
            loss = f"class-weighted {loss}"
        if self.label_smoothing:
            loss += f" with label smoothing of {self.label_smoothing:g}"
        length = count(self.epochs, "epoch")
        if self.patience:
            length += f", stopping after {self.patience} without a better validation accuracy and keeping the best"
        augmentation = self.augmentation.in_words() if self.augmentation else "Scans were not augmented."
        return (
            f"by {optimiser}, with {schedule[self.schedule]} learning rate of {self.learning_rate:g}, {batches} and "
            f"{loss}, for {length}. {augmentation}"
        )


CNN = TrainConfig(epochs=10, batch_size=32, learning_rate=1e-3)
AUGMENTED_CNN = replace(CNN, augmentation=Augmentation(degrees=10, brightness=0.2, contrast=0.2))
MLP = TrainConfig(epochs=10, batch_size=None, learning_rate=1e-3)
FOCAL = TrainConfig(
    epochs=15,
    batch_size=128,
    learning_rate=1e-4,
    weight_decay=1e-4,
    schedule="cosine",
    patience=4,
    focal_gamma=2,
    weighted=True,
    augmentation=Augmentation(degrees=15, brightness=0.1, contrast=0.1),
)
OTHER_DEVICES = Augmentation(
    brightness=0.2,
    contrast=0.15,
    across=(0.6, 1.35),
    down=(0.75, 1.35),
    shift=0.15,
    shear=0.2,
    bend=0.2,
    gamma=1.6,
    blur=1.2,
    speckle=0.25,
)
AUTO_BATCH = 16
AUTO = TrainConfig(
    epochs=20,
    batch_size=AUTO_BATCH,
    learning_rate=2e-3,
    weight_decay=0.05,
    schedule="cycle",
    weighted=True,
    label_smoothing=0.1,
    augmentation=OTHER_DEVICES,
)
FINE_TUNING = replace(AUGMENTED_CNN, learning_rate=2e-4, weight_decay=0.01, schedule="cycle", weighted=True)
BATCH_NORM_FINE_TUNING = replace(FINE_TUNING, learning_rate=1e-3)  # networks with BatchNorm need the higher rate
