"""Example scans: what a model sees of them, and where it looked when it was right, wrong and uncertain."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats, batches
from amsler.config import Machine
from amsler.data.dataset import Dataset
from amsler.data.imaging.preprocessing import PLAIN, onto_original, preprocess
from amsler.data.imaging.scans import Scans
from amsler.inference.classifier import Classifier
from amsler.results.explanations import HeatMap, Prepared
from amsler.results.predictions import CALIBRATED

MAX_CLASSES = 12
SCANS_AT_ONCE = 4
MAX_SIDE = 400  # pixels


def heat_maps(classifier: Classifier, rows: pd.DataFrame, dataset: Dataset, machine: Machine) -> list[HeatMap]:
    """`rows` are the classifier's predictions for scans that it has not learned from, indexed as `dataset`."""
    rows = rows.assign(confidence=[row[CALIBRATED + row["predicted"]] for row in rows.to_dict("records")])
    captions = _examples(rows, classifier.classes[:MAX_CLASSES])
    shown = rows.loc[list(captions)]
    maps = on_originals(classifier, dataset[shown.index.to_numpy()], shown["predicted"].tolist(), machine)
    return [
        HeatMap(row.id, row.label, row.predicted, row.confidence, captions[row.Index], image, heat)
        for row, (image, heat) in zip(shown.itertuples(), maps, strict=False)
    ]


def on_originals(
    classifier: Classifier, dataset: Dataset, predicted: list[str], machine: Machine
) -> Iterator[tuple[Array, Floats]]:
    """Each scan as it came, and the evidence for its predicted class. Nothing, if the model has no heat maps."""
    model = classifier.model
    classes = pd.Index(classifier.classes).get_indexer(predicted)
    for rows in batches(np.arange(len(dataset)), SCANS_AT_ONCE):
        maps = model.heat_maps(dataset[rows], classes[rows], machine)
        if maps is None:
            return
        for row, heat in zip(rows, maps, strict=True):
            scan = dataset.require_scans()[row : row + 1]
            image = _thumbnail(scan)
            height, width = image.shape
            yield image, onto_original(scan, model.preprocessing, heat, (width, height))


def before_and_after(preprocessing: str, dataset: Dataset) -> list[Prepared]:
    """A scan of each class from each source, if the preprocessing does more than resize."""
    if preprocessing == PLAIN:
        return []
    examples = []
    for row, scan_id in dataset.samples.groupby(["set", "label"])["id"].head(1)[:MAX_CLASSES].items():
        scan = dataset.require_scans()[row : row + 1]
        examples.append(Prepared(scan_id, _thumbnail(scan), preprocess(scan, preprocessing)[0].astype(np.uint8)))
    return examples


def _thumbnail(scan: Scans) -> Array:
    image = next(scan.originals())
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    return np.asarray(image)


def _examples(rows: pd.DataFrame, classes: list[str]) -> dict[int, str]:
    """Up to three rows of each class, with their captions."""
    captions = {}
    for label in classes:
        of_class = rows[rows["label"] == label].sort_values("confidence", kind="stable")
        is_right = of_class["predicted"] == label
        if is_right.any():
            captions[of_class.index[is_right][-1]] = "Most confident right call"
        if not is_right.all():
            captions[of_class.index[~is_right][-1]] = "Most confident wrong call"
        others = of_class.index.difference(list(captions), sort=False)
        if len(others):
            captions[others[0]] = "Least certain call"
    return captions
