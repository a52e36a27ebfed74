"""A model of measurements: an encoder and the heads that validated best."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, fields, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats, Ints
from amsler.config import Machine
from amsler.data.measurements import Columns, Measurements, Ranges
from amsler.models.interface import FitResult, Settings, Task, Weights, nest, unnest
from amsler.models.tabular.background import background_of
from amsler.models.tabular.boosters import CatBoost, LightGBM, XGBoost
from amsler.models.tabular.encoding import Encoder
from amsler.models.tabular.forest import Forest
from amsler.models.tabular.gaussian import Gaussians
from amsler.models.tabular.heads import Head, Learner
from amsler.models.tabular.kernel import Kernel
from amsler.models.tabular.linear import Linear
from amsler.models.tabular.neighbours import Neighbours
from amsler.stats.calibration import calibrated_losses, log_losses

HEADS: dict[str, Callable[..., Head]] = {
    one.kind: one for one in (Linear, Forest, Gaussians, Neighbours, Kernel, LightGBM, XGBoost, CatBoost)
}
CURVE_SHARES = (0.15, 0.3, 0.6, 1.0)


@dataclass(frozen=True)
class TableModel:
    family: ClassVar[str] = "table"
    columns: Columns
    encoder: Encoder
    heads: list[Head]
    stack: Linear | None = None  # over the heads' probabilities of the second class; without one they are averaged
    background: Floats | None = None  # for explanations

    def predict(self, inputs: Measurements, machine: Machine) -> Floats:
        return self.apply(self.encoder(inputs.only(self.columns)))

    def apply(self, matrix: Floats) -> Floats:
        answers = np.array([head(matrix) for head in self.heads])
        return self.stack(answers[..., 1].T) if self.stack else answers.mean(0)

    def predict_each(self, inputs: Measurements) -> list[Floats]:
        matrix = self.encoder(inputs)
        return [head(matrix) for head in self.heads]

    @property
    def usual_ranges(self) -> Ranges:
        scale = self.encoder.scale
        return self.columns.usual_ranges(self.encoder.mean, np.divide(1, scale, np.zeros_like(scale), where=scale > 0))

    @property
    def holds_rows(self) -> bool:
        """Whether training rows can be read from the stored model."""
        return any(isinstance(head, Kernel | Neighbours) for head in self.heads)

    def with_background(self, fitted: Measurements, seed: int) -> Self:
        return replace(self, background=background_of(self.encoder(fitted.only(self.columns)), seed))

    def state(self) -> tuple[Settings, Weights]:
        weights = {"mean": self.encoder.mean, "scale": self.encoder.scale}
        for index, head in enumerate(self.heads):
            weights |= nest(f"head{index}", {field.name: getattr(head, field.name) for field in fields(head)})
        weights |= nest("stack", vars(self.stack) if self.stack else {})
        weights |= {} if self.background is None else {"background": self.background}
        kinds = [head.kind for head in self.heads]
        encoding = {"levels": self.encoder.levels, "widest": self.encoder.widest}
        return {"columns": asdict(self.columns), **encoding, "heads": kinds}, weights

    @classmethod
    def restore(cls, settings: Settings, weights: Weights) -> Self:
        heads = [HEADS[kind](**unnest(f"head{index}", weights)) for index, kind in enumerate(settings["heads"])]
        encoder = Encoder(weights["mean"], weights["scale"], settings["levels"], settings["widest"])
        stack = unnest("stack", weights)
        return cls(
            Columns.restore(settings["columns"]),
            encoder,
            heads,
            Linear(**stack) if stack else None,
            weights.get("background"),
        )


def fit_table(task: Task, candidates: Sequence[Learner], favourites: Sequence[Learner] = ()) -> FitResult:
    """The candidate that validates best. It joins or replaces the mean of any `favourites` only if it clearly gains."""
    learners = [*favourites, *candidates]
    checked = [_fit(task, rows, learners) for rows, _ in task.inner_splits]
    answers = [model.predict_each(task.inputs[val]) for model, (_, val) in zip(checked, task.inner_splits, strict=True)]
    validation = dict(zip(learners, np.concatenate(answers, axis=1), strict=True))
    val = np.concatenate([val for _, val in task.inner_splits])
    truth, patient = task.labels[val], np.unique(task.groups[val], return_inverse=True)[1]

    def blend(team: list[Learner]) -> Floats:
        return np.mean([validation[learner] for learner in team], axis=0)

    def losses(team: list[Learner]) -> Array:  # by patient
        return np.bincount(patient, calibrated_losses(truth, blend(team)))

    best, team = min(candidates, key=lambda learner: losses([learner]).sum()), list(favourites)
    for rival in ([*team, best], [best]) if team else ():
        lead = losses(team) - losses(rival)
        if lead.sum() > np.sqrt(len(lead)) * lead.std():  # a lead within one standard error is mostly luck
            team = rival
    team = team or [best]

    first, first_rows = checked[0], task.inner_splits[0][0]
    first = TableModel(first.columns, first.encoder, [first.heads[learners.index(one)] for one in team])
    model = first if len(first_rows) == len(task.train) else _fit(task, task.train, team)
    choice = "the mean of " * (len(team) > 1) + " and ".join(learner.name for learner in team)
    curves = learning_curves(
        task,
        *task.inner_splits[0],
        lambda rows: {"": first if len(rows) == len(first_rows) else _fit(task, rows, team)},
    )
    method = model.encoder.in_words()
    if len(learners) > 1:
        kinds = Counter(learner.name.partition(" (")[0] for learner in learners)
        names = "; ".join(name + f" in {number} settings" * (number > 1) for name, number in kinds.items())
        method += f" The model was chosen by calibrated log loss on validation rows from: {names}."
    return FitResult(model, blend(team), curves[""], choice, method)


def _fit(task: Task, rows: Ints, learners: Sequence[Learner]) -> TableModel:
    inputs = task.inputs[rows]
    columns, encoder = inputs.columns, Encoder.fit(inputs)
    inputs = encoder(inputs)
    # The learners' own filters of warnings are not safe in threads, so one outlasts them all.
    with warnings.catch_warnings(action="ignore", category=UserWarning), ThreadPoolExecutor(task.machine.jobs) as pool:
        heads = pool.map(lambda learner: learner.fit(inputs, task.labels[rows], task), learners)
        return TableModel(columns, encoder, list(heads))


def learning_curves(
    task: Task, rows: Ints, val: Ints, fit: Callable[[Ints], dict[str, TableModel]]
) -> dict[str, pd.DataFrame]:
    """For each model that `fit` gives, refitted on growing shares of each class's patients."""
    luck = np.random.default_rng(task.seed).random(task.groups.max() + 1)[task.groups[rows]]
    by_class = pd.Series(luck).groupby(task.labels[rows])
    place = ((by_class.rank(method="dense") - 1) / by_class.transform("nunique")).to_numpy()
    points = defaultdict(list)
    for fitted in (rows[place < share] for share in CURVE_SHARES):
        for name, model in fit(fitted).items():
            point: dict[str, object] = {"step": len(fitted), "unit": "rows"}
            for split, part in (("train", fitted), ("val", val)):
                probabilities = model.predict(task.inputs[part], task.machine)
                point[f"{split}_accuracy"] = (probabilities.argmax(1) == task.labels[part]).mean()
                point[f"{split}_loss"] = log_losses(task.labels[part], probabilities).mean()
            points[name].append(point)
    return {name: pd.DataFrame(own).drop_duplicates("step") for name, own in points.items()}
