"""A model of scans as one ONNX graph, from preprocessed images to calibrated probabilities."""

import logging
import warnings

import numpy as np
import torch
from onnx import ModelProto
from torch import Tensor, nn

from amsler.arrays import Floats
from amsler.errors import InputError
from amsler.models.tabular.encoding import Encoder
from amsler.models.tabular.linear import Linear
from amsler.stats.calibration import MIN_PROBABILITY, Calibration

OPSET = 18


class LinearProbe(nn.Module):
    """A frozen backbone under a linear classifier. Its outputs have the form of an Ensemble's."""

    def __init__(self, backbone: nn.Module, encoder: Encoder, head: Linear) -> None:
        super().__init__()
        self.backbone = backbone
        self.max_z = encoder.max_z or np.inf
        self.mean = nn.Buffer(torch.tensor(encoder.mean).float())
        self.scale = nn.Buffer(torch.tensor(encoder.scale).float())
        self.coefficients = nn.Buffer(torch.tensor(head.coefficients).float())
        self.intercepts = nn.Buffer(torch.tensor(head.intercepts).float())

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = self.backbone(images)
        z_scores = ((features - self.mean) * self.scale).clamp(-self.max_z, self.max_z)
        logits = z_scores @ self.coefficients + self.intercepts
        return logits[None], features


class _Calibrated(nn.Module):
    def __init__(self, network: nn.Module, calibration: Calibration, classes: int) -> None:
        super().__init__()
        self.network = network
        self.scale = calibration.scale
        self.shift = nn.Buffer(torch.zeros(classes))
        self.shift[-1] = calibration.shift

    def forward(self, images: Tensor) -> Tensor:
        logits, _ = self.network(images)
        raw = logits.softmax(2).mean(0)
        return (self.scale * raw.clamp(min=MIN_PROBABILITY).log() + self.shift).softmax(1)


def to_onnx(network: nn.Module, calibration: Calibration, classes: int, example: Floats) -> ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    graph = _Calibrated(network, calibration, classes).cpu().eval()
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
