"""What each part of the default scan model is worth. Each variant trains for 8 epochs, unless it says otherwise.

Forward: 70% of the Kermany patients train. The others are scored as they are, widened by mirroring their sides,
and corrupted; then OCTID's AMD, DR and NORMAL scans. Reverse: 70% of those OCTID scans train, and Kermany is scored.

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

from amsler.data.dataset import Dataset
from amsler.data.imaging.corruptions import CORRUPTIONS
from amsler.data.imaging.preprocessing import STRETCHED
from amsler.data.imaging.reader import scans_in_memory
from amsler.models.image import train_config
from amsler.models.image.auto import ARCHITECTURE
from amsler.models.image.network import NetworkModel, fit_network
from amsler.models.registry import find_model
from amsler.stats.resampling import Scored
from amsler.stats.scores import Scorer

VARIANTS = {  # changes to the architecture, and to its training
    "reference": ({}, {}),
    "20 epochs": ({}, {"epochs": 20}),
    "whole scan at 224 × 224": ({"preparation": STRETCHED}, {}),
    "the papers' augmentation": ({}, {"augmentation": train_config.AUGMENTED_CNN.augmentation}),
    "ConvNeXt-Atto": ({"name": "convnext_atto.d2_in1k"}, {"learning_rate": 5e-4}),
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
    kermany = trainer(real_data() / "scans/kermany", scratch, model="auto")
    octid = trainer(listed, scratch, model="auto")
    held = np.union1d(kermany.splits.final.val, kermany.splits.final.test)
    originals = list(kermany.dataset.scans[held].originals())
    corruptions = cycle(corrupt for _, corrupt in CORRUPTIONS.values())
    altered = ([widened(image) for image in originals], [next(corruptions)(image) for image in originals])
    held_sets = [kermany.dataset[held], *(Dataset.of(scans=scans_in_memory(images, True)) for images in altered)]
    own = kermany.splitter
    other = octid.splitter
    machine = kermany.machine

    print("| variant | Kermany | widened | corrupted | OCTID | OCTID, DR AUC | reverse | reverse, DME AUC |")
    for name in variants:
        architecture, training = VARIANTS[name]
        spec = replace(find_model("auto", "scans"), architecture=replace(ARCHITECTURE, **architecture))
        config = replace(train_config.AUTO, **{"epochs": 8} | training)
        fitted = []
        for source in (kermany, octid):
            folder = Path(tempfile.mkdtemp(dir=scratch))
            task = replace(source.task(source.splits.final), initial=source.initial(spec), folder=folder)
            fitted.append(fit_network(task, config).model)
        for mirrored in (True, False) if name == "reference" else (True,):
            forward, reverse = (with_mirroring(model, mirrored) for model in fitted)
            row = [
                scores(own.labels[held], forward.predict_proba(dataset, machine), own.groups[held])[0]
                for dataset in held_sets
            ]
            on_octid = forward.predict_proba(octid.dataset, machine) @ np.eye(3)[AS_OCTID]
            row += scores(other.labels, on_octid, other.groups)
            row += scores(AS_OCTID[own.labels], reverse.predict_proba(kermany.dataset, machine), own.groups)
            print(f"| {name if mirrored else 'no mirrored view'} | {' | '.join(row)} |", flush=True)


def with_mirroring(model: NetworkModel, mirrored: bool) -> NetworkModel:
    config = replace(model.backbone.config, mirrored=mirrored)
    return replace(model, backbone=replace(model.backbone, config=config))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:] or list(VARIANTS))
