"""Each published study's models and protocol."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["scans", "table"]


@dataclass(frozen=True)
class Recipe:
    models: dict[Kind, list[str]]
    folds: int


RECIPES = {
    "learning-dynamics": Recipe({"scans": ["screen", "cnn", "cnn-aug", "vgg16-mlp"], "table": ["screen"]}, folds=1),
    "densenet-focal": Recipe({"scans": ["densenet201", "fusion"]}, folds=5),
}
