"""OptiDON on GlaucomaM: the subset search, SHAP and the whole recipe, beside scikit-learn and shap.

usage: python benchmarks/optidon.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import shap
from common import amsler, real_data
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from amsler import load
from amsler.arrays import batches
from amsler.data.sources import read_source
from amsler.explain.shapley import shapley
from amsler.models.optidon.ensemble import SUBSETS_AT_ONCE
from amsler.models.optidon.search import draw_subsets, score_subsets
from amsler.progress import in_processes
from amsler.study import Study

SUBSETS, PLAIN_SUBSETS, EXPLAINED_ROWS = 10_000, 2_000, 8


def search(path: Path) -> float:
    """Returns the plain loop's seconds, scaled up to all subsets."""
    table = pd.read_csv(path)
    labels = pd.factorize(table.pop("Class"))[0]
    matrix, subsets = scale(table), draw_subsets(table.shape[1], 17, SUBSETS, 42)
    folds, svm = (
        list(StratifiedKFold(5, shuffle=True, random_state=42).split(matrix, labels)),
        SVC(class_weight="balanced"),
    )
    start = time.perf_counter()
    plain = [
        cross_val_score(svm, matrix[:, one], labels, cv=folds, scoring="roc_auc").mean()
        for one in subsets[:PLAIN_SUBSETS]
    ]
    theirs, start = (time.perf_counter() - start) * SUBSETS / PLAIN_SUBSETS, time.perf_counter()
    calls = [(matrix, np.arange(table.shape[1]), labels, folds, some) for some in batches(subsets, SUBSETS_AT_ONCE)]
    scores = np.concatenate(in_processes(score_subsets, calls, "Searching", Study.of(data=path).jobs))
    ours, gap = time.perf_counter() - start, abs(scores[:PLAIN_SUBSETS] - plain).max()
    print(f"Search: plain {theirs:.0f} s, Amsler {ours:.1f} s, ratio {theirs / ours:.1f}; largest difference {gap:.1g}")
    return theirs


def explain(run: Path, path: Path) -> None:
    """Both on one core, against the same background. The truth is the mean of many sweeps."""
    predictor = load(run / "models/optidon")
    model, calibrate = predictor.classifier.model, predictor.classifier.calibration
    inputs = read_source(path, Study.of(data=path), predictor.expected, labelled=False).inputs
    rows, background, owners = (
        model.encoder(inputs)[:: len(inputs) // EXPLAINED_ROWS],
        model.background,
        model.encoder.owners,
    )

    def function(matrix: np.ndarray) -> np.ndarray:
        return calibrate(model.apply(matrix.astype(np.float32)))[:, 1:]

    def show(title: str, explainer, **options) -> None:
        start = time.perf_counter()
        values = np.array([explainer(row, **options) for row in rows])
        seconds, error = (time.perf_counter() - start) / len(rows), np.sqrt(((values - truth) ** 2).mean())
        print(f"| {title} | {error:.5f} | {1000 * seconds:.0f} |")

    truth = np.array([shapley(function, row, background, owners, sweeps=100, seed=1) for row in rows])
    print("| SHAP | RMS error | ms a row |\n|---|---|---|")
    show("Amsler", shapley_of := lambda row, **more: shapley(function, row, background, owners, **more))
    show("Amsler, 4 sweeps", shapley_of, sweeps=4)
    kernel = shap.KernelExplainer(function, background).shap_values
    for samples in (128, 192, 256, 384, 512, 2048):
        show(f"KernelExplainer, {samples} samples", kernel, nsamples=samples, l1_reg=False, silent=True)


if __name__ == "__main__":
    path = real_data() / "tables/GlaucomaM.csv"
    plain_seconds = search(path)
    with tempfile.TemporaryDirectory() as scratch:
        seconds, megabytes = amsler("train", path, "--recipe", "optidon", "--out", scratch)
        print(
            f"Whole recipe: {seconds:.0f} s and {megabytes:.0f} MB, {seconds / plain_seconds:.2f} of the plain search"
        )
        with threadpool_limits(1):
            explain(Path(scratch), path)
