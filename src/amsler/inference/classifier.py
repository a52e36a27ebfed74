"""A finished model with its classes, calibration and threshold, and its two files on disk."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import numpy as safetensors

from amsler.arrays import Floats, Ints
from amsler.errors import InputError
from amsler.inference.ood import OODDetector
from amsler.inference.self_test import run_self_test
from amsler.models.interface import Model, Settings, Weights, nest, unnest
from amsler.models.registry import FAMILIES
from amsler.stats.calibration import Calibration
from amsler.stats.ranking import predict_classes

FORMAT = 1
SETTINGS_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
# Format 1 gives these arrays the following prefixes.
_OOD_PREFIX = "familiarity"
_SELF_TEST_PREFIX = "probe"


@dataclass(frozen=True)
class Classifier:
    model: Model
    classes: list[str]
    positive: str | None  # of two classes
    calibration: Calibration
    threshold: float | None  # on the positive class's calibrated probability
    synthetic: bool
    # Only the final model of a run has these two. A fold's model never meets new data.
    ood: OODDetector | None = None
    self_test: Weights = field(default_factory=dict)

    def decide(self, raw: Floats) -> tuple[Floats, Ints]:
        """Calibrated probabilities, and the predicted classes."""
        proba = self.calibration(raw)
        positive = None if self.positive is None else self.classes.index(self.positive)
        return proba, predict_classes(proba, positive, self.threshold)

    def verify(self, folder: Path) -> None:
        """Raise if the model no longer predicts as it did when it was saved in `folder`."""
        if self.self_test:
            run_self_test(self.self_test, self.model, self.calibration, folder)

    def save(self, folder: Path) -> None:
        settings, weights = self.model.state()
        weights |= nest(_OOD_PREFIX, self.ood.state() if self.ood else {})
        weights |= nest(_SELF_TEST_PREFIX, self.self_test)
        content = safetensors.save({name: np.asarray(array, order="C") for name, array in weights.items()})
        stored = {
            "format": FORMAT,
            "classes": self.classes,
            "positive": self.positive,
            "calibration": asdict(self.calibration),
            "threshold": self.threshold,
            "synthetic": self.synthetic,
            "weights_sha256": hashlib.sha256(content).hexdigest(),
            "family": self.model.family,
            "settings": settings,
        }
        stored["sha256"] = _digest(stored)
        folder.mkdir(parents=True)
        (folder / WEIGHTS_FILE).write_bytes(content)
        (folder / SETTINGS_FILE).write_text(json.dumps(stored, indent=1), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read the two files and check their hashes. This imports no model's library; `verify` does."""
        try:
            stored, weights = _read_files(folder)
            ood = unnest(_OOD_PREFIX, weights)
            return cls(
                model=FAMILIES[stored["family"]].restore(stored["settings"], weights),
                classes=stored["classes"],
                positive=stored["positive"],
                calibration=Calibration(**stored["calibration"]),
                threshold=stored["threshold"],
                synthetic=stored["synthetic"],
                ood=OODDetector.restore(ood) if ood else None,
                self_test=unnest(_SELF_TEST_PREFIX, weights),
            )
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"The model in {folder} is damaged ({error}). Restore it, or train again.") from None


def model_folder(parent: Path, name: str) -> Path:
    return parent / name.replace(":", "-")  # Windows allows no colon


def _read_files(folder: Path) -> tuple[Settings, Weights]:
    stored = json.loads((folder / SETTINGS_FILE).read_bytes())
    if stored["format"] > FORMAT or stored["family"] not in FAMILIES:
        raise InputError(f"{folder} was written by a newer Amsler. Upgrade to open it.")
    if stored.pop("sha256", None) != _digest(stored):
        raise ValueError(f"{SETTINGS_FILE} is not as it was saved")
    content = (folder / WEIGHTS_FILE).read_bytes()
    if hashlib.sha256(content).hexdigest() != stored["weights_sha256"]:
        raise ValueError(f"{WEIGHTS_FILE} is not the file that was saved")
    return stored, safetensors.load(content)


def _digest(stored: Settings) -> str:
    return hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()
