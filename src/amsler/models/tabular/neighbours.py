"""A vote among the five nearest training rows. The stored model therefore holds the training rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from amsler.arrays import Floats, Ints
from amsler.models.interface import Task
from amsler.models.tabular.heads import probabilities_from_votes

NEIGHBOURS = 5


@dataclass(frozen=True)
class Neighbours:
    kind: ClassVar[str] = "neighbours"
    rows: Floats  # (rows, columns)
    votes: Floats  # (rows, classes): the labels, one-hot

    def __call__(self, matrix: Floats) -> Floats:
        from sklearn.neighbors import NearestNeighbors

        index = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(self.rows)), algorithm="brute").fit(self.rows)
        nearest = index.kneighbors(matrix, return_distance=False)
        return probabilities_from_votes(self.votes[nearest].sum(1))


def fit_neighbours(matrix: Floats, labels: Ints, task: Task) -> Neighbours:
    return Neighbours(matrix, np.eye(task.classes)[labels])
