"""One answer for each eye of a volume, from the probabilities of its slices."""

import numpy as np
import pandas as pd

from amsler.arrays import Floats
from amsler.data.dataset import Dataset
from amsler.outcomes import healthy_class

NEIGHBOURS = 3  # slices that must agree, so that one odd slice makes no diagnosis


def eye_answers(
    dataset: Dataset, proba: Floats, classes: list[str], positive: str | None, threshold: float | None
) -> pd.DataFrame:
    """The columns `eye`, `eye_predicted` and `eye_slices` for every row; or no columns, if there is no volume."""
    samples = dataset.samples
    volumes = dataset.volumes()
    if not volumes:
        return pd.DataFrame(index=samples.index)
    healthy = next(name for name in classes if name != positive) if positive else healthy_class(classes)
    answers = samples[["eye"]].assign(eye_predicted="", eye_slices="")
    for rows in volumes:
        predicted, deciding = _predict_eye(pd.DataFrame(proba[rows], columns=classes), healthy, threshold or 0.5)
        answers.loc[rows, "eye_predicted"] = predicted
        answers.loc[rows, "eye_slices"] = " ".join(map(str, samples["slice"].iloc[rows[deciding]]))
    return answers


def _predict_eye(proba: pd.DataFrame, healthy: str | None, threshold: float) -> tuple[str, slice]:
    """The eye's class, and the neighbouring slices that decided it."""
    window = min(NEIGHBOURS, len(proba))
    smoothed = proba.rolling(window).mean()
    if healthy is None:
        predicted = proba.mean().idxmax()
    else:  # a lesion fills only a few slices, which the mean of all would drown
        disease = smoothed.drop(columns=healthy).max().idxmax()
        predicted = disease if smoothed[disease].max() >= threshold else healthy
    # For a healthy eye, show the slices that came nearest to a disease.
    find = np.nanargmin if predicted == healthy else np.nanargmax
    last = int(find(smoothed[predicted]))
    return predicted, slice(last - window + 1, last + 1)
