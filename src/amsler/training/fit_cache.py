"""The finished fits of an unfinished run, kept so that the same command can go on where it stopped."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from amsler.arrays import Floats
from amsler.errors import InputError
from amsler.inference.classifier import Classifier
from amsler.results.schema import FitSummary

_INDEX = "fit.json"  # written last
_PROBA = "answers.safetensors"


@dataclass(frozen=True)
class FoldResult:
    """One model, fitted on one fold."""

    classifier: Classifier
    raw: dict[str, Floats]  # by split, the probabilities before calibration
    history: pd.DataFrame
    summary: FitSummary
    unused: list[int]  # those of the fold's training rows that the model did not learn from


def save_fit(results: dict[str, FoldResult], folder: Path) -> None:
    """`results` are by name: a model, and the members of its ensemble if it has any."""
    index = {}
    for number, (name, result) in enumerate(results.items()):
        home = folder / str(number)
        shutil.rmtree(home, ignore_errors=True)
        result.classifier.save(home)
        (home / _PROBA).write_bytes(safetensors.save({split: raw.copy() for split, raw in result.raw.items()}))
        index[name] = {
            "history": result.history.to_dict("list"),
            "fitted": result.summary.model_dump(mode="json"),
            "unused": result.unused,
        }
    (folder / _INDEX).write_text(json.dumps(index), encoding="utf-8")
    for checkpoint in folder.glob("*.safetensors"):
        checkpoint.unlink()


def load_fit(folder: Path) -> dict[str, FoldResult] | None:
    """None if the fit was not begun, was cut short, or no longer passes its self-test."""
    results = {}
    try:
        for number, (name, stored) in enumerate(json.loads((folder / _INDEX).read_bytes()).items()):
            home = folder / str(number)
            classifier = Classifier.load(home)
            classifier.verify(home)
            raw = safetensors.load((home / _PROBA).read_bytes())
            summary = FitSummary(**stored["fitted"])
            results[name] = FoldResult(classifier, raw, pd.DataFrame(stored["history"]), summary, stored["unused"])
    except (FileNotFoundError, json.JSONDecodeError, KeyError, SafetensorError, InputError):
        return None
    return results
