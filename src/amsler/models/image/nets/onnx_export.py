"""A model of scans as one ONNX graph, from prepared greys to calibrated probabilities."""

import logging
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from amsler.arrays import Floats
from amsler.errors import InputError
from amsler.models.image.frozen import FrozenModel
from amsler.models.image.network import NetworkModel
from amsler.models.tabular.linear import Linear
from amsler.stats.calibration import SMALLEST, Calibration

OPSET = 18


class _LinearHead(nn.Module):
    """Answers as a Ensemble does."""

    def __init__(self, model: FrozenModel) -> None:
        super().__init__()
        encoder, head = model.head.encoder, model.head.heads[0]
        if not isinstance(head, Linear):
            raise InputError(
                f"This model's classifier is {head.kind!r}. Only networks and linear classifiers can be exported."
            )
        self.frozen, self.widest = model.backbone.network.frozen, encoder.widest or np.inf
        self.arrays = nn.ParameterList(
            torch.tensor(one).float() for one in (encoder.mean, encoder.scale, head.coefficients, head.intercepts)
        )

    def forward(self, greys: Tensor) -> tuple[Tensor]:
        mean, scale, coefficients, intercepts = self.arrays
        scores = ((self.frozen(greys) - mean) * scale).clamp(-self.widest, self.widest)
        return ((scores @ coefficients + intercepts)[None],)


class _Calibrated(nn.Module):
    def __init__(self, scorer: nn.Module, calibration: Calibration, classes: int) -> None:
        super().__init__()
        self.scorer, self.scale = scorer, calibration.scale
        self.shift = nn.Buffer(torch.tensor([0.0] * (classes - 1) + [calibration.shift]))

    def forward(self, greys: Tensor) -> Tensor:
        raw = self.scorer(greys)[0].softmax(2).mean(0)
        return (self.scale * raw.clamp(min=SMALLEST).log() + self.shift).softmax(1)


def to_onnx(model: FrozenModel | NetworkModel, calibration: Calibration, classes: int, example: Floats) -> Any:
    scorer = _LinearHead(model) if isinstance(model, FrozenModel) else model.committee(precomputed=False)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    graph = _Calibrated(scorer, calibration, classes).cpu().eval()
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                graph,
                (torch.from_numpy(example),),
                input_names=["greys"],
                output_names=["probabilities"],
                dynamic_shapes=[{0: "scans"}],
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise InputError(f"PyTorch cannot write this network as ONNX: {str(error.__cause__)[:300]}") from None
    assert program is not None
    proto = program.model_proto
    for node in proto.graph.node:
        node.ClearField("metadata_props")  # tracebacks, with this machine's paths
    return proto
