"""1,000 resamples of synthetic predictions, OCT2017's size, beside a plain scikit-learn loop.

usage: python benchmarks/bootstrap.py
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import amsler
from scipy import special
from sklearn import metrics

from amsler.stats.resampling import RESAMPLES, Scored
from amsler.stats.scores import Scorer

ROWS = 83_484
CLASSES = ["CNV", "DME", "DRUSEN", "NORMAL"]
PLAIN_RESAMPLES = 100  # each takes as long as the last, so the time is scaled up to 1,000


def plain_loop(truth: np.ndarray, probabilities: np.ndarray, random: np.random.Generator) -> None:
    for _ in range(PLAIN_RESAMPLES):
        drawn = random.choice(len(truth), len(truth))
        labels, scores = truth[drawn], probabilities[drawn]
        called = scores.argmax(axis=1)
        for metric in (metrics.cohen_kappa_score, metrics.matthews_corrcoef, metrics.precision_recall_fscore_support):
            metric(labels, called)
        for k, column in enumerate(scores.T):
            metrics.roc_auc_score(labels == k, column)
            metrics.average_precision_score(labels == k, column)


def seconds(work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    random = np.random.default_rng(0)
    truth = random.integers(len(CLASSES), size=ROWS)
    probabilities = special.softmax(random.normal(size=(ROWS, 4)) + 2.5 * np.eye(4)[truth], axis=1)
    scored, scorer = Scored(truth, probabilities.argmax(1), probabilities, np.arange(ROWS)), Scorer(jobs=os.cpu_count())
    plain = seconds(lambda: plain_loop(truth, probabilities, random)) * RESAMPLES / PLAIN_RESAMPLES
    times = {
        "plain loop": plain,
        "the loop's metrics": seconds(lambda: scorer.score(scored, calibrated=False)),
        "every metric, curve and band": seconds(lambda: scorer.score(scored, curves=True)),
    }
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame(probabilities, columns=CLASSES).add_prefix("p_").assign(label=np.array(CLASSES)[truth])
        table.to_csv(path := Path(folder, "predictions.csv"), index=False)
        times["`amsler evaluate`, report included"] = amsler("evaluate", path, "--out", Path(folder, "run"))[0]
    print("| work | seconds | times as fast |\n|---|---|---|")
    for work, taken in times.items():
        print(f"| {work} | {taken:.2f} | {plain / taken:.0f} |")


if __name__ == "__main__":
    main()
