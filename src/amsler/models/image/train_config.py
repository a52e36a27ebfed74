"""How each network is trained."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from amsler.findings import count

WARM_UP = 0.2  # of a cycle


@dataclass(frozen=True)
class Augmentation:
    """The most that a training scan is changed. Half of them are mirrored too."""

    degrees: float = 0
    brightness: float = 0
    contrast: float = 0
    across: tuple[float, float] = (1, 1)  # the range of magnifications
    down: tuple[float, float] = (1, 1)
    shift: float = 0  # this and the next two in half heights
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
    """AdamW, which without `decay` is Adam."""

    epochs: int
    batch: int | None  # None for all rows at once
    rate: float
    decay: float = 0
    schedule: Literal["constant", "cosine", "cycle"] = "constant"
    patience: int | None = None  # epochs without a better validation accuracy; the best epoch is kept
    focus: float = 0  # the focal loss's gamma
    weighted: bool = False
    smoothing: float = 0
    augmentation: Augmentation | None = None

    def in_words(self) -> str:
        schedule = {"constant": "a constant", "cosine": "a cosine decay from a", "cycle": "one cycle up to a"}
        loss = "class-weighted " * self.weighted + (
            f"focal loss (gamma {self.focus:g})" if self.focus else "cross-entropy"
        )
        stopping = f", stopping after {self.patience} without a better validation accuracy and keeping the best"
        return (
            f"by {f'AdamW (weight decay {self.decay:g})' if self.decay else 'Adam'}, with {schedule[self.schedule]} "
            f"learning rate of {self.rate:g}, {f'batches of up to {self.batch}' if self.batch else 'one batch'} and "
            f"{loss}{f' with label smoothing of {self.smoothing:g}' * bool(self.smoothing)}, for "
            f"{count(self.epochs, 'epoch')}{stopping * bool(self.patience)}. "
            + (self.augmentation.in_words() if self.augmentation else "Scans were not augmented.")
        )

    def rate_at(self, epoch: int, within: float) -> float:
        if self.schedule == "constant":
            return self.rate
        done = epoch / self.epochs
        if self.schedule == "cycle":
            done = (done + within / self.epochs - WARM_UP) / (1 - WARM_UP)
        return self.rate * (1 + done * (1 - WARM_UP) / WARM_UP if done < 0 else (1 + math.cos(math.pi * done)) / 2)


CNN = TrainConfig(epochs=10, batch=32, rate=1e-3)
AUGMENTED_CNN = replace(CNN, augmentation=Augmentation(degrees=10, brightness=0.2, contrast=0.2))
MLP = TrainConfig(epochs=10, batch=None, rate=1e-3)
FOCAL = TrainConfig(
    epochs=15,
    batch=128,
    rate=1e-4,
    decay=1e-4,
    schedule="cosine",
    patience=4,
    focus=2,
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
AUTO = TrainConfig(20, 16, 2e-3, decay=0.05, schedule="cycle", weighted=True, smoothing=0.1, augmentation=OTHER_DEVICES)
FINE_TUNING = replace(AUGMENTED_CNN, rate=2e-4, decay=0.01, schedule="cycle", weighted=True)
BOLD_FINE_TUNING = replace(FINE_TUNING, rate=1e-3)  # batch norm bears, and needs, larger steps
