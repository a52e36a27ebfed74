"""The vote of the five nearest training rows, which the stored model therefore holds."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from amsler.arrays import Floats, Ints
from amsler.models.interface import Task
from amsler.models.tabular.heads import from_votes

NEIGHBOURS = 5


@dataclass(frozen=True)
class Neighbours:
    kind: ClassVar[str] = "neighbours"
    rows: Floats
    votes: Floats  # (rows, classes)

    def __call__(self, matrix: Floats) -> Floats:
        from sklearn.neighbors import NearestNeighbors

        voters = min(NEIGHBOURS, len(self.rows))
        nearest = NearestNeighbors(n_neighbors=voters, algorithm="brute").fit(self.rows).kneighbors(matrix)[1]
        return from_votes(self.votes[nearest].sum(1))


def fit_neighbours(matrix: Floats, labels: Ints, task: Task) -> Neighbours:
    return Neighbours(matrix, np.eye(task.classes)[labels])
