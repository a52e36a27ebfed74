"""A model of measurements: an encoder and the heads that validated best."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats, Ints
from amsler.data.measurements import Columns, Measurements
from amsler.models.protocol import Fit, Machine, Settings, Task, Weights, nest, unnest
from amsler.models.tables.boosters import LightGBM
from amsler.models.tables.encoding import Encoder
from amsler.models.tables.forest import Forest
from amsler.models.tables.gaussian import Gaussians
from amsler.models.tables.heads import Head, Learner
from amsler.models.tables.linear import Linear
from amsler.models.tables.neighbours import Neighbours
from amsler.stats.calibration import fit_calibration, log_losses

HEADS: dict[str, Callable[..., Head]] = {one.kind: one for one in (Linear, Forest, Gaussians, Neighbours, LightGBM)}
CURVE_SHARES = (0.15, 0.3, 0.6, 1.0)


@dataclass(frozen=True)
class TableModel:
    family: ClassVar[str] = "table"
    columns: Columns
    encoder: Encoder
    heads: list[Head]

    def predict(self, inputs: Measurements, machine: Machine) -> Floats:
        return np.mean(self.predict_each(inputs), axis=0)

    def predict_each(self, inputs: Measurements) -> list[Floats]:
        matrix = self.encoder(inputs)
        return [head(matrix) for head in self.heads]

    def state(self) -> tuple[Settings, Weights]:
        weights = {"mean": self.encoder.mean, "scale": self.encoder.scale}
        for index, head in enumerate(self.heads):
            weights |= nest(f"head{index}", {field.name: getattr(head, field.name) for field in fields(head)})
        kinds = [head.kind for head in self.heads]
        return {"columns": asdict(self.columns), "levels": self.encoder.levels, "heads": kinds}, weights

    @classmethod
    def restore(cls, settings: Settings, weights: Weights) -> Self:
        heads = [HEADS[kind](**unnest(f"head{index}", weights)) for index, kind in enumerate(settings["heads"])]
        encoder = Encoder(weights["mean"], weights["scale"], settings["levels"])
        return cls(Columns(**settings["columns"]), encoder, heads)


def fit_table(task: Task, families: Sequence[Sequence[Learner]]) -> Fit:
    """Take each family's best learner on the validation rows, and average them unless one is clearly best."""
    learners = [learner for family in families for learner in family]
    checked = [_fit(task, rows, learners) for rows, _ in task.checks]
    answers = [model.predict_each(task.inputs[val]) for model, (_, val) in zip(checked, task.checks, strict=True)]
    validation = dict(zip(learners, np.concatenate(answers, axis=1), strict=True))
    val = np.concatenate([val for _, val in task.checks])
    truth, patient = task.labels[val], np.unique(task.groups[val], return_inverse=True)[1]

    def blend(team: list[Learner]) -> Floats:
        return np.mean([validation[learner] for learner in team], axis=0)

    def losses(team: list[Learner]) -> Array:  # by patient, and calibrated, as the model will be
        probabilities = blend(team)
        return np.bincount(patient, log_losses(truth, fit_calibration(truth, probabilities)(probabilities)))

    team = [min(family, key=lambda learner: losses([learner]).sum()) for family in families]
    leader = min(team, key=lambda learner: losses([learner]).sum())
    lead = losses(team) - losses([leader])
    if lead.sum() > np.sqrt(len(lead)) * lead.std():  # a lead within one standard error is mostly luck
        team = [leader]

    first, first_rows = checked[0], task.checks[0][0]
    first = TableModel(first.columns, first.encoder, [first.heads[learners.index(one)] for one in team])
    model = first if len(first_rows) == len(task.train) else _fit(task, task.train, team)
    choice = "the mean of " * (len(team) > 1) + " and ".join(learner.name for learner in team)
    return Fit(model, blend(team), _learning_curve(task, team, first), choice)


def _fit(task: Task, rows: Ints, learners: Sequence[Learner]) -> TableModel:
    inputs = task.inputs[rows]
    columns, encoder = inputs.columns, Encoder.fit(inputs)
    inputs = encoder(inputs)
    return TableModel(columns, encoder, [learner.fit(inputs, task.labels[rows], task) for learner in learners])


def _learning_curve(task: Task, team: list[Learner], whole: TableModel) -> pd.DataFrame:
    """Refit the first check on growing shares of each class's patients."""
    rows, val = task.checks[0]
    luck = np.random.default_rng(task.seed).random(task.groups.max() + 1)[task.groups[rows]]
    by_class = pd.Series(luck).groupby(task.labels[rows])
    place = ((by_class.rank(method="dense") - 1) / by_class.transform("nunique")).to_numpy()
    points = []
    for share in CURVE_SHARES:
        fitted = rows[place < share]
        model = whole if len(fitted) == len(rows) else _fit(task, fitted, team)
        point: dict[str, object] = {"step": len(fitted), "unit": "rows"}
        for name, part in (("train", fitted), ("val", val)):
            probabilities = model.predict(task.inputs[part], task.machine)
            point[f"{name}_accuracy"] = (probabilities.argmax(1) == task.labels[part]).mean()
            point[f"{name}_loss"] = log_losses(task.labels[part], probabilities).mean()
        points.append(point)
    return pd.DataFrame(points).drop_duplicates("step")
