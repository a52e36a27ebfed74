"""A model of table columns: an encoder, and one or more classifiers of its matrix."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from typing import ClassVar, Self

import numpy as np

from amsler.arrays import Floats
from amsler.config import Machine
from amsler.data.dataset import Dataset, Inputs
from amsler.data.measurements import Columns, Measurements
from amsler.models.interface import Decide, Model, OODFlags, Output, Settings, ShapValues, Weights, nest, unnest
from amsler.models.tabular.attribution import shap_values
from amsler.models.tabular.background import background_of
from amsler.models.tabular.boosters import CatBoost, LightGBM, XGBoost
from amsler.models.tabular.doubts import DoubtFinder, row_embeddings
from amsler.models.tabular.encoding import Encoder
from amsler.models.tabular.forest import Forest
from amsler.models.tabular.gaussian import Gaussians
from amsler.models.tabular.heads import Head
from amsler.models.tabular.kernel import Kernel
from amsler.models.tabular.linear import Linear
from amsler.models.tabular.neighbours import Neighbours
from amsler.stats.calibration import Calibration

HEADS: dict[str, Callable[..., Head]] = {
    head.kind: head for head in (Linear, Forest, Gaussians, Neighbours, Kernel, LightGBM, XGBoost, CatBoost)
}
REFERENCE_ROWS = 8


@dataclass(frozen=True)
class TableModel(Model):
    family: ClassVar[str] = "table"
    columns: Columns
    encoder: Encoder
    heads: list[Head]
    stack: Linear | None = None  # over the heads' probabilities of the second class; without one they are averaged
    background: Floats | None = None  # encoded rows that stand for the training data in explanations

    @property
    def inputs(self) -> Inputs:
        return Inputs(columns=self.columns, usual=self.columns.usual_ranges(self.encoder.mean, self.encoder.deviation))

    def predict_proba(self, dataset: Dataset, machine: Machine) -> Floats:
        return self.predict_table(dataset.table)

    def predict_with_embeddings(self, dataset: Dataset, machine: Machine) -> Output:
        table = dataset.table.only(self.columns)
        matrix = self.encoder(table)
        return Output(self.predict_matrix(matrix), row_embeddings(table, matrix, self.encoder))

    def predict_table(self, table: Measurements) -> Floats:
        return self.predict_matrix(self._encode(table))

    def predict_matrix(self, matrix: Floats) -> Floats:
        proba = np.array([head(matrix) for head in self.heads])
        return self.stack(proba[..., 1].T) if self.stack else proba.mean(0)

    def _encode(self, table: Measurements) -> Floats:
        return self.encoder(table.only(self.columns))

    @property
    def holds_rows(self) -> bool:
        return any(isinstance(head, Kernel | Neighbours) for head in self.heads)

    @property
    def categories(self) -> dict[str, list[str]]:
        columns = zip(self.columns.categorical, self.encoder.levels, strict=True)
        return {name: [level for level in levels if level.strip()] for name, levels in columns}

    def with_background(self, training: Dataset, seed: int) -> Self:
        return replace(self, background=background_of(self._encode(training.table), seed))

    def shap_values(self, dataset: Dataset, calibration: Calibration, jobs: int) -> ShapValues:
        assert self.background is not None

        def calibrated(matrix: Floats) -> Floats:
            return calibration(self.predict_matrix(matrix))

        matrix = self._encode(dataset.table)
        return shap_values(calibrated, matrix, self.background, self.columns.names, self.encoder.owners, jobs)

    def doubts(self, dataset: Dataset, output: Output, ood: OODFlags, decide: Decide) -> list[str]:
        assert self.background is not None
        finder = DoubtFinder(self.encoder, self.background, lambda matrix: decide(self.predict_matrix(matrix)))
        _, predicted = decide(output.proba)
        return finder.reasons(dataset, output.embeddings[0], predicted, ood)

    def reference_inputs(self) -> Weights:
        encoder = self.encoder
        random = np.random.default_rng(0)
        z_scores = random.normal(size=(REFERENCE_ROWS, len(encoder.mean)))
        numbers = encoder.mean + z_scores / np.where(encoder.scale, encoder.scale, 1)
        numbers[0, ::2] = np.nan
        return {"numbers": numbers, "levels": random.integers(1000, size=(REFERENCE_ROWS, len(encoder.levels)))}

    def reference_dataset(self, arrays: Weights) -> Dataset:
        categories = [
            [levels[draw % len(levels)] for levels, draw in zip(self.encoder.levels, row, strict=True)]
            for row in arrays["levels"]
        ]
        return Dataset.of(table=Measurements(self.columns, arrays["numbers"], np.array(categories, object)))

    def state(self) -> tuple[Settings, Weights]:
        weights = {"mean": self.encoder.mean, "scale": self.encoder.scale}
        for index, head in enumerate(self.heads):
            weights |= nest(f"head{index}", {field.name: getattr(head, field.name) for field in fields(head)})
        if self.stack:
            weights |= nest("stack", vars(self.stack))
        if self.background is not None:
            weights["background"] = self.background
        settings = {
            "columns": asdict(self.columns),
            "levels": self.encoder.levels,
            "widest": self.encoder.max_z,
            "heads": [head.kind for head in self.heads],
        }
        return settings, weights

    @classmethod
    def restore(cls, settings: Settings, weights: Weights) -> Self:
        stack = unnest("stack", weights)
        return cls(
            columns=Columns.restore(settings["columns"]),
            encoder=Encoder(weights["mean"], weights["scale"], settings["levels"], settings["widest"]),
            heads=[HEADS[kind](**unnest(f"head{index}", weights)) for index, kind in enumerate(settings["heads"])],
            stack=Linear(**stack) if stack else None,
            background=weights.get("background"),
        )
