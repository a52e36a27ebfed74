"""Generated inputs that a stored model carries with its predictions, to show that it still gives them."""

from pathlib import Path

import numpy as np

from amsler.arrays import Floats
from amsler.config import Machine
from amsler.errors import InputError
from amsler.events import Cancelled
from amsler.models.interface import Model, Weights
from amsler.stats.calibration import Calibration

TOLERANCE = 0.002  # in log probability, so that no probability of two can move by more than 0.001
SMALLEST = 1e-9


def make_self_test(model: Model, calibration: Calibration) -> Weights:
    inputs = model.reference_inputs()
    return inputs | {"answers": _log_proba(inputs, model, calibration)}


def run_self_test(self_test: Weights, model: Model, calibration: Calibration, folder: Path) -> None:
    """Raise unless the model, which was stored in `folder`, predicts what it did then."""
    try:
        if np.allclose(_log_proba(self_test, model, calibration), self_test["answers"], rtol=0, atol=TOLERANCE):
            return
        problem = "no longer gives the answers that were stored with it"
    except (InputError, OSError, Cancelled):
        raise
    except Exception as error:  # each library has its own
        problem = f"can no longer be run ({type(error).__name__})"
    raise InputError(
        f"The model in {folder} {problem}. A library may have changed. "
        "Install the versions that the run's study.toml records, or train again."
    )


def _log_proba(inputs: Weights, model: Model, calibration: Calibration) -> Floats:
    """Before and after calibration. In logarithms, even a near-certain prediction shows a change."""
    raw = model.predict_proba(model.reference_dataset(inputs), Machine(device="cpu"))
    return np.log(np.stack([raw, calibration(raw)]) + SMALLEST)
