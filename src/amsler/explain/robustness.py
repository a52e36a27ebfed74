"""How a model's accuracy moves when scans are corrupted."""

import pandas as pd

from amsler.arrays import Floats
from amsler.config import Machine
from amsler.data.dataset import Dataset
from amsler.data.imaging.corruptions import CORRUPTIONS
from amsler.data.imaging.reader import scans_in_memory
from amsler.data.imaging.scans import RETINA
from amsler.inference.classifier import Classifier
from amsler.progress import track
from amsler.results.predictions import RAW
from amsler.results.schema import RobustnessResult
from amsler.stats.comparison import accuracy_difference
from amsler.stats.intervals import Estimate
from amsler.stats.resampling import Scored
from amsler.stats.scores import Scorer

MAX_SCANS = 100


def robustness(
    classifier: Classifier, rows: pd.DataFrame, dataset: Dataset, machine: Machine, seed: int
) -> list[RobustnessResult]:
    """`rows` are the classifier's predictions for scans that it has not learned from, indexed as `dataset`."""
    model = classifier.model
    # This would take most of the run of a model that sees each scan only once.
    size = MAX_SCANS // 2 if model.caches_features else MAX_SCANS
    rows = rows.sample(min(len(rows), size), random_state=seed).sort_index()
    truth = pd.Index(classifier.classes).get_indexer(rows["label"])
    patient = pd.factorize(rows["patient"])[0]

    def scored(raw: Floats) -> Scored:
        proba, predicted = classifier.decide(raw)
        return Scored(truth, predicted, proba, patient)

    def accuracy(predictions: Scored) -> Estimate:
        return Scorer(seed=seed).score(predictions, calibrated=False).metrics["accuracy"]

    clean = scored(rows[[RAW + name for name in classifier.classes]].to_numpy())
    how = f"{len(rows)} test scans as they are"
    results = [RobustnessResult(name="none", how=how, accuracy=accuracy(clean), change=None)]
    originals = list(dataset.require_scans()[rows.index.to_numpy()].originals())
    for name, (how, corrupt) in track(CORRUPTIONS.items(), "Corrupting scans", len(CORRUPTIONS)):
        scans = scans_in_memory(originals, model.preprocessing == RETINA, machine.jobs, corrupt)
        corrupted = scored(model.predict_proba(Dataset.of(scans=scans), machine))
        change = accuracy_difference(corrupted, clean).estimate
        results.append(RobustnessResult(name=name, how=how, accuracy=accuracy(corrupted), change=change))
    return results
