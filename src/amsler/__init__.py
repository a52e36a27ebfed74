"""From retinal OCT scans or measurements to a diagnostic model, and a report on whether to trust it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from amsler.errors import InputError
    from amsler.models.optidon.estimator import OptiDON
    from amsler.run.checking import check
    from amsler.run.evaluation import evaluate
    from amsler.run.exporting import export, prepare
    from amsler.run.finished import Predictor, Run, load
    from amsler.run.training import train

__all__ = ["InputError", "OptiDON", "Predictor", "Run", "check", "evaluate", "export", "load", "prepare", "train"]

# Imported at first use, so that `amsler --help` does not wait for pandas.
_HOMES = {
    "InputError": "errors",
    "OptiDON": "models.optidon.estimator",
    "check": "run.checking",
    "evaluate": "run.evaluation",
    "train": "run.training",
    **dict.fromkeys(("export", "prepare"), "run.exporting"),
    **dict.fromkeys(("Predictor", "Run", "load"), "run.finished"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'amsler' has no attribute {name!r}")
    return getattr(import_module(f"amsler.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
