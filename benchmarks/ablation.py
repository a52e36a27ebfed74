"""What each part of the default scan model is worth. Each variant trains for 8 epochs, unless it says otherwise.

Forward: 70% of the Kermany patients train. The others are scored as they are, widened by mirroring their sides,
and disturbed; then OCTID's AMD, DR and NORMAL scans. Reverse: 70% of those OCTID scans train, and Kermany is scored.

usage: python benchmarks/ablation.py [VARIANT ...]
"""

import sys
import tempfile
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from common import trainer
from PIL import Image
from timing import real_data

from amsler.data.imaging.corruptions import CORRUPTIONS
from amsler.data.imaging.preprocessing import EVENED
from amsler.models.image import train_config
from amsler.models.image.auto import BLUEPRINT
from amsler.models.image.network import fit_network
from amsler.models.registry import find_model
from amsler.stats.resampling import Scored
from amsler.stats.scores import Scorer

VARIANTS = {  # changes to the blueprint, and to the regimen
    "reference": ({}, {}),
    "20 epochs": ({}, {"epochs": 20}),
    "whole scan at 224 × 224": ({"preparation": EVENED}, {}),
    "the papers' augmentation": ({}, {"augmentation": train_config.AUGMENTED_CNN.augmentation}),
    "ConvNeXt-Atto": ({"name": "convnext_atto.d2_in1k"}, {"rate": 5e-4}),
}
AS_OCTID = np.array([0, 1, 0, 2])  # CNV, DME, DRUSEN and NORMAL, as AMD, DR and NORMAL


def widened(image: Image.Image) -> Image.Image:
    return Image.fromarray(np.pad(np.asarray(image)[:, 6:-6], ((0, 0), (image.width // 4,) * 2), "reflect"))


def scores(truth: np.ndarray, probabilities: np.ndarray, groups: np.ndarray) -> tuple[str, str]:
    """Accuracy, and the AUC of the diabetic class."""
    scored = Scored(truth, probabilities.argmax(1), probabilities, np.unique(groups, return_inverse=True)[1])
    found = Scorer().score(scored, calibrated=False)
    return str(found.metrics["accuracy"]), str(found.classes[1]["auc"])


def main(scratch: Path, variants: list[str]) -> None:
    paths = [path for name in ("AMD", "DR", "NORMAL") for path in sorted(real_data().glob(f"scans/octid/{name}/*"))]
    listed = pd.DataFrame({"path": map(str, paths), "label": [path.parent.name for path in paths]})
    kermany, octid = trainer(real_data() / "scans/kermany", scratch), trainer(listed, scratch)
    held = np.union1d(kermany.splits.final.val, kermany.splits.final.test)
    clean, changes = kermany.cohort.inputs[held], cycle(change for _, change in CORRUPTIONS.values())
    wide = clean.of_pictures(map(widened, clean.originals()), scratch, 1)
    disturbed = clean.of_pictures((next(changes)(one) for one in clean.originals()), scratch, 1)
    print("| variant | Kermany | widened | disturbed | OCTID | OCTID, DR AUC | reverse | reverse, DME AUC |")
    for name in variants:
        blueprint, regimen = (
            BLUEPRINT | VARIANTS[name][0],
            replace(train_config.AUTO, **{"epochs": 8} | VARIANTS[name][1]),
        )
        entry = replace(find_model("auto", "scans"), blueprint=blueprint)
        tasks = [
            replace(one.task(one.splits.final), start=one.start(entry), folder=Path(tempfile.mkdtemp(dir=scratch)))
            for one in (kermany, octid)
        ]
        fitted = [fit_network(task, regimen).model for task in tasks]
        for mirrored in (True, False) if name == "reference" else (True,):
            forward, reverse = (
                replace(one, backbone=replace(one.backbone, blueprint=one.backbone.blueprint | {"mirrored": mirrored}))
                for one in fitted
            )
            own, other, machine = kermany.splitter, octid.splitter, kermany.machine
            row = [
                scores(own.labels[held], forward.predict(one, machine), own.groups[held])[0]
                for one in (clean, wide, disturbed)
            ]
            row += scores(
                other.labels, forward.predict(octid.cohort.inputs, machine) @ np.eye(3)[AS_OCTID], other.groups
            )
            row += scores(AS_OCTID[own.labels], reverse.predict(kermany.cohort.inputs, machine), own.groups)
            print(f"| {name if mirrored else 'no mirrored view'} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:] or list(VARIANTS))
