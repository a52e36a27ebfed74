"""One answer for each eye of a volume, from the answers for its slices."""

import numpy as np
import pandas as pd

from amsler.arrays import Floats
from amsler.data.imaging.scan_lists import FRAME
from amsler.outcomes import healthy_class

RUN = 3  # neighbouring slices that must agree, so that one odd slice calls no disease


def eye_answers(
    samples: pd.DataFrame, probabilities: Floats, classes: list[str], positive: str | None, threshold: float | None
) -> pd.DataFrame:
    """Columns for the slices of volumes; none if there is no volume."""
    parts = samples["id"].str.extract(rf"^(?P<file>.*){FRAME}(?P<slice>\d+)$").assign(eye=samples["eye"]).dropna()
    if parts.empty:
        return pd.DataFrame(index=samples.index)
    healthy = next(name for name in classes if name != positive) if positive else healthy_class(classes)
    answers = pd.DataFrame("", samples.index, ["eye", "eye_predicted", "eye_slices"]).assign(eye=samples["eye"])
    for _, eye in parts.groupby(["file", "eye"]):
        own, run = pd.DataFrame(probabilities[eye.index], columns=classes), min(RUN, len(eye))
        runs = own.rolling(run).mean()
        if healthy is None:
            called = own.mean().idxmax()
        else:  # a lesion fills only a few slices, which a mean would drown
            called = runs.drop(columns=healthy).max().idxmax()
            called = called if runs[called].max() >= (threshold or 0.5) else healthy
        # For a healthy eye, the slices that came nearest to a disease.
        last = int(np.nanargmin(runs[called]) if called == healthy else np.nanargmax(runs[called]))
        answers.loc[eye.index, ["eye_predicted", "eye_slices"]] = (
            called,
            " ".join(eye["slice"].iloc[last - run + 1 : last + 1]),
        )
    return answers
