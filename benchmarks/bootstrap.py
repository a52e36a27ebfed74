"""1,000 resamples of synthetic predictions of OCT2017's size, by Amsler and by a plain scikit-learn loop."""

import os

import numpy as np
import pandas as pd
from scipy import special
from sklearn import metrics
from timing import seconds

from amsler.stats.resampling import RESAMPLES, Scored
from amsler.stats.scores import Scorer

ROWS = 83_484
CLASSES = np.array(["CNV", "DME", "DRUSEN", "NORMAL"])
PLAIN_RESAMPLES = 100  # each takes as long as the last, so the time is scaled up to 1,000

random = np.random.default_rng(0)
truth = random.integers(len(CLASSES), size=ROWS)
probabilities = special.softmax(random.normal(size=(ROWS, 4)) + 2.5 * np.eye(4)[truth], axis=1)


def plain() -> float:
    def resample() -> None:
        drawn = random.choice(len(truth), len(truth))
        labels, scores = truth[drawn], probabilities[drawn]
        predicted = scores.argmax(axis=1)
        for metric in (metrics.cohen_kappa_score, metrics.matthews_corrcoef, metrics.precision_recall_fscore_support):
            metric(labels, predicted)
        for k, column in enumerate(scores.T):
            metrics.roc_auc_score(labels == k, column)
            metrics.average_precision_score(labels == k, column)

    return sum(seconds(resample) for _ in range(PLAIN_RESAMPLES)) * RESAMPLES / PLAIN_RESAMPLES


def ours() -> float:
    scored = Scored(truth, probabilities.argmax(1), probabilities, np.arange(ROWS))
    return seconds(lambda: Scorer(jobs=os.cpu_count()).score(scored, calibrated=False))


def write(path: str) -> None:
    pd.DataFrame(probabilities, columns=CLASSES).add_prefix("p_").assign(label=CLASSES[truth]).to_csv(path, index=False)
