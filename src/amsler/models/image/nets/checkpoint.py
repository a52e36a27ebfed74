"""Training as it stands after an epoch, in one file that is replaced whole or not at all."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from amsler.models.interface import nest, unnest


@dataclass
class Checkpoint:
    path: Path
    module: nn.Module
    optimiser: torch.optim.Optimizer
    history: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)  # the best epoch's weights, where those are kept

    def save(self) -> None:
        tensors = nest("now", self.module.state_dict()) | nest("best", self.best)
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= nest(f"moments.{index}", moments)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        try:
            save_file(
                {k: one.contiguous() for k, one in tensors.items()}, partial, {"history": json.dumps(self.history)}
            )
            partial.replace(self.path)
        except SafetensorError as error:
            raise OSError(f"{self.path} could not be written: {error}") from None
        finally:
            partial.unlink(missing_ok=True)

    def restore(self) -> None:
        try:
            with safe_open(self.path, "pt") as file:
                tensors, self.history = file.get_tensors(), json.loads(file.metadata()["history"])
        except (FileNotFoundError, SafetensorError):  # no epoch yet, or one cut short by a power failure
            return
        self.module.load_state_dict(unnest("now", tensors))
        self.best = {name: one.clone() for name, one in unnest("best", tensors).items()}
        parameters, moments = self.optimiser.param_groups[0]["params"], defaultdict[int, dict[str, Tensor]](dict)
        for key, one in unnest("moments", tensors).items():
            index, name = key.split(".")
            # The fused optimiser takes a moment to be laid out in memory as its parameter is.
            like = torch.empty_like(parameters[int(index)] if one.ndim else one)
            moments[int(index)][name] = like.copy_(one)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
