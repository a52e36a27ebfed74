"""From retinal OCT scans or measurements to a diagnostic model, and a report on whether to trust it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from amsler.api import check, evaluate, train
    from amsler.errors import InputError
    from amsler.events import Cancelled
    from amsler.inference.predictor import Predictor
    from amsler.models.tabular.optidon.estimator import OptiDON
    from amsler.run.export import export, prepare
    from amsler.run.stored import Run, load

__all__ = [
    "Cancelled",
    "InputError",
    "OptiDON",
    "Predictor",
    "Run",
    "check",
    "evaluate",
    "export",
    "load",
    "prepare",
    "train",
]

# Each name is imported at its first use, so that `amsler --help` does not wait for pandas.
_MODULES = {
    "Cancelled": "events",
    "InputError": "errors",
    "OptiDON": "models.tabular.optidon.estimator",
    "Predictor": "inference.predictor",
    "Run": "run.stored",
    "check": "api",
    "evaluate": "api",
    "export": "run.export",
    "load": "run.stored",
    "prepare": "run.export",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'amsler' has no attribute {name!r}")
    return getattr(import_module(f"amsler.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
