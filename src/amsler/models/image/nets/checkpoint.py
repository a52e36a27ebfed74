"""Training as it stands after an epoch, in one file that is replaced whole or not at all."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from amsler.io.atomic import atomic_write
from amsler.models.interface import nest, unnest


@dataclass
class Checkpoint:
    path: Path
    module: nn.Module
    optimiser: torch.optim.Optimizer
    history: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)  # the best epoch's weights, where those are kept

    @property
    def best_epoch(self) -> int:
        """The first epoch with the highest validation accuracy, counted from 1."""
        accuracies = [point["val_accuracy"] for point in self.history]
        return 1 + accuracies.index(max(accuracies)) if accuracies else 1

    def save(self) -> None:
        tensors = nest("now", self.module.state_dict()) | nest("best", self.best)
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= nest(f"moments.{index}", moments)
        tensors = {name: tensor.contiguous() for name, tensor in tensors.items()}
        try:
            with atomic_write(self.path) as temporary:
                save_file(tensors, temporary, {"history": json.dumps(self.history)})
        except SafetensorError as error:
            raise OSError(f"{self.path} could not be written: {error}") from None

    def restore(self) -> None:
        try:
            with safe_open(self.path, "pt") as file:
                tensors = file.get_tensors()
                self.history = json.loads(file.metadata()["history"])
        except (FileNotFoundError, SafetensorError):  # no epoch yet, or one cut short by a power failure
            return
        self.module.load_state_dict(unnest("now", tensors))
        self.best = {name: tensor.clone() for name, tensor in unnest("best", tensors).items()}
        parameters = self.optimiser.param_groups[0]["params"]
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, moment in unnest("moments", tensors).items():
            index, name = key.split(".")
            # The fused optimiser takes a moment to be laid out in memory as its parameter is.
            layout = parameters[int(index)] if moment.ndim else moment
            moments[int(index)][name] = torch.empty_like(layout).copy_(moment)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
