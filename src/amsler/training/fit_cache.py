"""Finished fits of a run that is not finished, so that the same command can go on where it stopped."""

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
_ANSWERS = "answers.safetensors"


@dataclass(frozen=True)
class FoldResult:
    """One model, fitted on one fold."""

    classifier: Classifier
    raw: dict[str, Floats]  # by split, before calibration
    history: pd.DataFrame
    fitted: FitSummary
    unused: list[int]  # those of the fold's training rows that the model did not learn from


def save_outcomes(outcomes: dict[str, FoldResult], folder: Path) -> None:
    index = {}
    for number, (name, one) in enumerate(outcomes.items()):
        shutil.rmtree(home := folder / str(number), ignore_errors=True)
        one.classifier.save(home)
        (home / _ANSWERS).write_bytes(safetensors.save({split: raw.copy() for split, raw in one.raw.items()}))
        fitted = one.fitted.model_dump(mode="json")
        index[name] = {"history": one.history.to_dict("list"), "fitted": fitted, "unused": one.unused}
    (folder / _INDEX).write_text(json.dumps(index), encoding="utf-8")
    for checkpoint in folder.glob("*.safetensors"):
        checkpoint.unlink()


def load_outcomes(folder: Path) -> dict[str, FoldResult] | None:
    outcomes = {}
    try:
        for number, (name, one) in enumerate(json.loads((folder / _INDEX).read_bytes()).items()):
            home = folder / str(number)
            raw = safetensors.load((home / _ANSWERS).read_bytes())
            history, fitted = pd.DataFrame(one["history"]), FitSummary(**one["fitted"])
            outcomes[name] = FoldResult(Classifier.load(home), raw, history, fitted, one["unused"])
    except (FileNotFoundError, json.JSONDecodeError, KeyError, SafetensorError, InputError):  # not begun, or cut short
        return None
    return outcomes
