"""Heat maps of telling cases: for each class a confident right call, a confident wrong one, and an uncertain one."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from amsler.arrays import batches
from amsler.data.scans import Scans
from amsler.models.classifier import Classifier
from amsler.models.protocol import Machine
from amsler.models.scans.frozen import FrozenModel
from amsler.models.scans.network import NetworkModel
from amsler.results.explanations import HeatMap
from amsler.results.predictions import CALIBRATED

MOST_CLASSES = 12
SCANS_AT_ONCE = 4


def heat_maps(classifier: Classifier, rows: pd.DataFrame, scans: Scans, machine: Machine) -> list[HeatMap]:
    """`rows` are the classifier's predictions for scans that it has not learned from, indexed as `scans`."""
    model, maps = classifier.model, []
    assert isinstance(model, FrozenModel | NetworkModel)
    rows = rows.assign(confidence=[row[CALIBRATED + row["predicted"]] for row in rows.to_dict("records")])
    kinds = dict(_cases(rows, classifier.classes[:MOST_CLASSES]))
    for part in batches(np.array(list(kinds)), SCANS_AT_ONCE):
        shown = rows.loc[part]
        heat = model.heat_maps(scans[part], pd.Index(classifier.classes).get_indexer(shown["predicted"]), machine)
        if heat is None:
            return []
        for row, greys, one in zip(shown.itertuples(), scans[part].pixels(), heat, strict=True):
            maps.append(HeatMap(row.id, row.label, row.predicted, row.confidence, kinds[row.Index], greys, one))
    return maps


def _cases(rows: pd.DataFrame, classes: list[str]) -> Iterator[tuple[int, str]]:
    for label in classes:
        own = rows[rows["label"] == label].sort_values("confidence", kind="stable")
        right, wrong = own.index[own["predicted"] == label], own.index[own["predicted"] != label]
        confident = dict.fromkeys(right[-1:], "Most confident right call")
        confident |= dict.fromkeys(wrong[-1:], "Most confident wrong call")
        yield from confident.items()
        yield from ((row, "Least certain call") for row in own.index.drop(list(confident))[:1])
