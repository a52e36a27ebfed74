"""Each published study's models and protocol."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["scans", "table"]
BASELINE = "lr"  # always shown beside the ensemble


@dataclass(frozen=True)
class Recipe:
    models: dict[Kind, list[str]]
    folds: int
    test_share: float | None = None  # of one split that validates on inner folds


RECIPES = {
    "learning-dynamics": Recipe({"scans": ["screen", "cnn", "cnn-aug", "vgg16-mlp"], "table": ["screen"]}, folds=1),
    "densenet-focal": Recipe({"scans": ["densenet201", "fusion"]}, folds=5),
    "optidon": Recipe({"table": ["optidon"]}, folds=1, test_share=0.2),
}
