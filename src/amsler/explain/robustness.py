"""How a model's accuracy moves when scans are disturbed."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from amsler.config import Machine
from amsler.data.imaging.corruptions import CORRUPTIONS
from amsler.data.imaging.scans import Scans
from amsler.inference.classifier import Classifier
from amsler.models.image.frozen import FrozenModel
from amsler.models.image.network import NetworkModel
from amsler.progress import track
from amsler.results.schema import RobustnessResult
from amsler.stats.comparison import accuracy_difference
from amsler.stats.resampling import Scored
from amsler.stats.scores import Scorer

MOST_SCANS = 100  # half as many for a model that sees each scan only once, whose run this would dominate


def robustness(
    classifier: Classifier, rows: pd.DataFrame, scans: Scans, machine: Machine, seed: int
) -> list[RobustnessResult]:
    """`rows` are of scans that the classifier has not learned from, indexed as `scans`."""
    assert isinstance(classifier.model, FrozenModel | NetworkModel)
    most = MOST_SCANS // (1 + classifier.model.backbone.is_cached)
    rows = rows.sample(min(len(rows), most), random_state=seed).sort_index()
    scans, truth = scans[rows.index.to_numpy()], pd.Index(classifier.classes).get_indexer(rows["label"])

    def score(some: Scans) -> Scored:
        probabilities, called = classifier.decide(classifier.model.predict(some, machine))
        return Scored(truth, called, probabilities, pd.factorize(rows["patient"])[0])

    scored = {("none", f"{len(rows)} test scans as they are"): (clean := score(scans))}
    for name, (how, disturb) in track(CORRUPTIONS.items(), "Disturbing scans", len(CORRUPTIONS)):
        with TemporaryDirectory() as folder:
            scored[name, how] = score(scans.of_pictures(map(disturb, scans.originals()), Path(folder), machine.jobs))
    return [
        RobustnessResult(
            name=name,
            how=how,
            accuracy=Scorer(seed=seed).score(one, calibrated=False).metrics["accuracy"],
            change=None if one is clean else accuracy_difference(one, clean).estimate,
        )
        for (name, how), one in scored.items()
    ]
