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
from amsler.inference.self_test import still_holds
from amsler.models.interface import Model, Settings, Weights, nest, unnest
from amsler.models.registry import FAMILIES
from amsler.stats.calibration import Calibration
from amsler.stats.ranking import call

FORMAT = 1
SETTINGS_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"


@dataclass(frozen=True)
class Classifier:
    model: Model
    classes: list[str]
    positive: str | None  # of two classes
    calibration: Calibration
    threshold: float | None  # on the positive class's calibrated probability
    synthetic: bool
    familiarity: OODDetector | None = None  # a fold's model needs none
    probe: Weights = field(default_factory=dict)  # nor this

    def decide(self, raw: Floats) -> tuple[Floats, Ints]:
        """Calibrated probabilities, and the class called."""
        probabilities = self.calibration(raw)
        positive = None if self.positive is None else self.classes.index(self.positive)
        return probabilities, call(probabilities, positive, self.threshold)

    def save(self, folder: Path) -> None:
        settings, weights = self.model.state()
        weights |= nest("familiarity", self.familiarity.state() if self.familiarity else {}) | nest("probe", self.probe)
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
        return cls.read(folder).checked(folder)

    def checked(self, folder: Path) -> Self:
        """Itself, if it still answers its probe as when it was saved in `folder`."""
        try:
            if not self.probe or still_holds(self.probe, self.model, self.calibration):
                return self
            problem = "no longer gives the answers that were stored with it"
        except (InputError, OSError):
            raise
        except Exception as error:  # each library has its own
            problem = f"can no longer be run ({type(error).__name__})"
        raise InputError(
            f"The model in {folder} {problem}. A library may have changed. "
            "Install the versions that the run's study.toml records, or train again."
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            stored = json.loads((folder / SETTINGS_FILE).read_bytes())
            if stored["format"] > FORMAT or stored["family"] not in FAMILIES:
                raise InputError(f"{folder} was written by a newer Amsler. Upgrade to open it.")
            if "sha256" in stored and stored.pop("sha256") != _digest(stored):
                raise ValueError(f"{SETTINGS_FILE} is not as it was saved")
            content = (folder / WEIGHTS_FILE).read_bytes()
            if hashlib.sha256(content).hexdigest() != stored["weights_sha256"]:
                raise ValueError(f"{WEIGHTS_FILE} is not the file that was saved")
            weights = safetensors.load(content)
            model, familiar = (
                FAMILIES[stored["family"]].restore(stored["settings"], weights),
                unnest("familiarity", weights),
            )
            calibration = Calibration(**stored["calibration"])
            return cls(
                model,
                stored["classes"],
                stored["positive"],
                calibration,
                stored["threshold"],
                stored["synthetic"],
                OODDetector.restore(familiar) if familiar else None,
                unnest("probe", weights),
            )
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"The model in {folder} is damaged ({error}). Restore it, or train again.") from None


def _digest(stored: Settings) -> str:
    return hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()
