"""From retinal OCT scans or measurements to a diagnostic model, and a report on whether to trust it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from amsler.errors import InputError
    from amsler.inference.predictor import Predictor, Run, load
    from amsler.models.tabular.optidon.estimator import OptiDON
    from amsler.run.check import check
    from amsler.run.evaluate import evaluate
    from amsler.run.export import export, prepare
    from amsler.run.train import train

__all__ = ["InputError", "OptiDON", "Predictor", "Run", "check", "evaluate", "export", "load", "prepare", "train"]

# Imported at first use, so that `amsler --help` does not wait for pandas.
_HOMES = {
    "InputError": "errors",
    "OptiDON": "models.tabular.optidon.estimator",
    "check": "run.check",
    "evaluate": "run.evaluate",
    "train": "run.train",
    **dict.fromkeys(("export", "prepare"), "run.export"),
    **dict.fromkeys(("Predictor", "Run", "load"), "inference.predictor"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'amsler' has no attribute {name!r}")
    return getattr(import_module(f"amsler.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
