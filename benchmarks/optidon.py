"""OptiDON's subset search and SHAP on GlaucomaM, by Amsler, scikit-learn and shap."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from timing import real_data, seconds

from amsler import load
from amsler.arrays import batches
from amsler.config import ReadOptions, Study
from amsler.models.tabular.optidon.search import draw_subsets, score_subsets
from amsler.models.tabular.optidon.selection import SUBSETS_AT_ONCE
from amsler.parallel import in_processes
from amsler.stats.shapley import shapley

SUBSETS, PLAIN_SUBSETS, EXPLAINED_ROWS = 10_000, 2_000, 8
KERNEL_SAMPLES = (64, 96, 128, 160, 192, 224, 256, 320, 384, 512, 1024, 2048)
PATH = real_data() / "tables/GlaucomaM.csv"


def search(who: str) -> float:
    """The plain loop's seconds are scaled up to all subsets."""
    table = pd.read_csv(PATH)
    labels = pd.factorize(table.pop("Class"))[0]
    matrix, subsets = scale(table), draw_subsets(table.shape[1], 17, SUBSETS, 42)
    folds = list(StratifiedKFold(5, shuffle=True, random_state=42).split(matrix, labels))
    if who == "Amsler":
        calls = [(matrix, np.arange(table.shape[1]), labels, folds, some) for some in batches(subsets, SUBSETS_AT_ONCE)]
        return seconds(lambda: list(in_processes(score_subsets, calls, "Searching", Study.of(data=PATH).jobs)))
    svm, some = SVC(class_weight="balanced"), subsets[:PLAIN_SUBSETS]
    taken = seconds(lambda: [cross_val_score(svm, matrix[:, one], labels, cv=folds, scoring="roc_auc") for one in some])
    return taken * SUBSETS / PLAIN_SUBSETS


@threadpool_limits.wrap(1)
def explain(who: str, run: str) -> float:
    """Seconds a row, on one core. shap gets the most samples that leave its error no smaller than Amsler's."""
    predictor = load(Path(run, "models/optidon"))
    model, calibrate = predictor.classifier.model, predictor.classifier.calibration
    table = predictor.read(PATH, ReadOptions(), Path(run), 1).dataset.table
    background = model.background
    owners = model.encoder.owners
    rows = model.encoder(table)[:: len(table) // EXPLAINED_ROWS]

    def function(matrix: np.ndarray) -> np.ndarray:
        return calibrate(model.predict_matrix(matrix.astype(np.float32)))[:, 1:]

    def measure(explainer, *arguments, **options) -> tuple[float, float]:
        start = time.perf_counter()
        values = np.array([explainer(row, *arguments, **options) for row in rows])
        return (time.perf_counter() - start) / len(rows), np.sqrt(((values - truth) ** 2).mean())

    truth = np.array([shapley(function, row, background, owners, sweeps=100, seed=1) for row in rows])
    taken, error = measure(lambda row: shapley(function, row, background, owners))
    if who == "Amsler":
        return taken
    import shap

    kernel = shap.KernelExplainer(function, background).shap_values
    tries = [measure(kernel, nsamples=samples, l1_reg=False, silent=True) for samples in KERNEL_SAMPLES]
    return max((one for one in tries if one[1] >= error), default=tries[0])[0]
