"""Telling scans: what a model sees of them, and where it looked when it was right, wrong and uncertain."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats, batches
from amsler.config import Machine
from amsler.data.imaging.preprocessing import PLAIN, onto_original
from amsler.data.imaging.scans import Scans
from amsler.inference.classifier import Classifier
from amsler.models.image.frozen import FrozenModel
from amsler.models.image.network import NetworkModel
from amsler.results.explanations import HeatMap, Prepared
from amsler.results.predictions import CALIBRATED

MOST_CLASSES = 12
SCANS_AT_ONCE = 4
WIDEST = 400


def heat_maps(classifier: Classifier, rows: pd.DataFrame, scans: Scans, machine: Machine) -> list[HeatMap]:
    """`rows` are the classifier's predictions for scans that it has not learned from, indexed as `scans`."""
    rows = rows.assign(confidence=[row[CALIBRATED + row["predicted"]] for row in rows.to_dict("records")])
    kinds = dict(_cases(rows, classifier.classes[:MOST_CLASSES]))
    shown = rows.loc[list(kinds)]
    maps = on_originals(classifier, scans[shown.index.to_numpy()], shown["predicted"].tolist(), machine)
    return [
        HeatMap(row.id, row.label, row.predicted, row.confidence, kinds[row.Index], greys, heat)
        for row, (greys, heat) in zip(shown.itertuples(), maps, strict=False)
    ]


def on_originals(
    classifier: Classifier, scans: Scans, called: list[str], machine: Machine
) -> Iterator[tuple[Array, Floats]]:
    """Each scan as it came, and what spoke for its call. Nothing, if the model has no heat maps."""
    model, classes = classifier.model, pd.Index(classifier.classes).get_indexer(called)
    assert isinstance(model, FrozenModel | NetworkModel)
    for part in batches(np.arange(len(scans)), SCANS_AT_ONCE):
        if (maps := model.heat_maps(scans[part], classes[part], machine)) is None:
            return
        for row, heat in zip(part, maps, strict=True):
            greys = _shown(scan := scans[row : row + 1])
            yield greys, onto_original(scan, model.backbone.blueprint["preparation"], heat, greys.shape[::-1])


def before_and_after(classifier: Classifier, samples: pd.DataFrame, scans: Scans) -> list[Prepared]:
    """A scan of each class from each source, if the model's preparation does more than resize."""
    assert isinstance(classifier.model, FrozenModel | NetworkModel)
    backbone, ids = classifier.model.backbone, samples.groupby(["set", "label"])["id"].head(1)[:MOST_CLASSES]
    if backbone.blueprint["preparation"] == PLAIN:
        return []
    chosen = {name: scans[np.array([row])] for row, name in ids.items()}
    return [Prepared(name, _shown(one), backbone.greys(one)[0].astype(np.uint8)) for name, one in chosen.items()]


def _shown(scan: Scans) -> Array:
    picture = next(scan.originals())
    picture.thumbnail((WIDEST, WIDEST))
    return np.asarray(picture)


def _cases(rows: pd.DataFrame, classes: list[str]) -> Iterator[tuple[int, str]]:
    for label in classes:
        own = rows[rows["label"] == label].sort_values("confidence", kind="stable")
        right, wrong = own.index[own["predicted"] == label], own.index[own["predicted"] != label]
        confident = dict.fromkeys(right[-1:], "Most confident right call")
        confident |= dict.fromkeys(wrong[-1:], "Most confident wrong call")
        yield from confident.items()
        yield from ((row, "Least certain call") for row in own.index.drop(list(confident))[:1])
