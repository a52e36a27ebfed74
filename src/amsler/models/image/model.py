"""What all models of scans share."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from PIL import Image

from amsler.arrays import Array, Floats, batches
from amsler.config import Machine
from amsler.data.dataset import Dataset, Inputs
from amsler.data.imaging import retina
from amsler.data.imaging.preprocessing import preprocess
from amsler.data.imaging.reader import scans_in_memory
from amsler.data.imaging.scans import RETINA, Scans
from amsler.models.image.backbone import Backbone
from amsler.models.interface import PROFILE_LEVELS, Decide, Model, OODFlags, Output, Weights

SCANS_AT_ONCE = 16
SMOOTHED_COLUMNS = 8
# In the order of `OODFlags.beyond`
_DOUBTS = ("its layers are unlike those of the training scans", "it looks unlike the training scans", "upside down")


@dataclass(frozen=True, eq=False)
class ImageModel(Model):
    backbone: Backbone

    @property
    def inputs(self) -> Inputs:
        return Inputs(scans=True)

    @property
    def preprocessing(self) -> str:
        return self.backbone.config.preparation

    @property
    def caches_features(self) -> bool:
        return self.backbone.config.cached

    @abstractmethod
    def _predict_with_features(self, scans: Scans, machine: Machine) -> tuple[Floats, Floats]:
        """Probabilities, and the network's last features, which they come from."""

    def predict_with_embeddings(self, dataset: Dataset, machine: Machine) -> Output:
        """A scan is embedded as its retina's depth profile, and as the network's last features."""
        scans = dataset.require_scans()
        parts = batches(np.arange(len(scans)), SCANS_AT_ONCE)
        profiles = np.concatenate([_depth_profiles(preprocess(scans[rows], RETINA)) for rows in parts])
        proba, features = self._predict_with_features(scans, machine)
        return Output(proba, [profiles, features])

    def doubts(self, dataset: Dataset, output: Output, ood: OODFlags, decide: Decide) -> list[str]:
        reasons = []
        for flags in np.column_stack(ood.beyond):
            reasons.append("; ".join(doubt for doubt, is_flagged in zip(_DOUBTS, flags, strict=False) if is_flagged))
        return reasons

    def reference_inputs(self) -> Weights:
        """Two grainy, curved bands, the second with a white wedge."""
        row, column = np.mgrid[:192, :256]
        depths = [row - 80 - slope * column + ((column - 128) / 40) ** 2 for slope in (0, 0.15)]
        bands = [np.where((depth > 0) & (depth < 45), 150 + 40 * np.cos(depth / 3), 0) for depth in depths]
        images = (bands + np.random.default_rng(0).integers(5, 35, (2, *row.shape))).astype(np.uint8)
        images[1, 8 * row + column < 120] = 255
        return {"pictures": images}

    def reference_dataset(self, arrays: Weights) -> Dataset:
        """In a cache of their own, so that every step of the preprocessing is really run."""
        images = [Image.fromarray(pixels) for pixels in arrays["pictures"]]
        return Dataset.of(scans=scans_in_memory(images, flatten=self.preprocessing == RETINA))


def _depth_profiles(flattened: Array) -> Floats:
    """How bright and how rough each level of a flattened retina is, as (scans, 4 measures × PROFILE_LEVELS)."""
    images = flattened.astype(np.float32) / 255
    smooth = images.reshape(len(images), retina.ROWS, -1, SMOOTHED_COLUMNS).mean(3)
    fine_texture = abs(np.diff(images, axis=2))
    coarse_texture = abs(np.diff(smooth, axis=2))
    layering = abs(np.gradient(smooth, axis=1))
    measures = (images, fine_texture, coarse_texture, layering)
    return np.sqrt(np.hstack([measure.reshape(len(images), PROFILE_LEVELS, -1).mean(2) for measure in measures]))
