"""Forests, and other votes of scikit-learn's trees."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from amsler.arrays import Floats, Ints, batches
from amsler.models.interface import Task
from amsler.models.tabular.heads import Learner, from_votes

TREES = 120
SMALLEST_LEAF = 4
MOST_ROWS_A_TREE = 5_000  # bounds the time and the stored size on large tables
ROWS_AT_ONCE = 500


@dataclass(frozen=True)
class Forest:
    """All trees' nodes in one list. A leaf's children are itself."""

    kind: ClassVar[str] = "forest"
    roots: Ints
    feature: Ints
    threshold: Floats
    children: Ints  # (nodes, 2): at or below the threshold, above it
    shares: Floats  # (nodes, classes)

    @classmethod
    def of(cls, estimators: list[Any]) -> Self:
        trees = [estimator.tree_ for estimator in estimators]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        feature, threshold, left, right, value = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("feature", "threshold", "children_left", "children_right", "value")
        )
        children = np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]
        children[left < 0] = np.flatnonzero(left < 0)[:, None]
        return cls(roots, feature.clip(min=0), threshold, children, value[:, 0])

    def __call__(self, matrix: Floats) -> Floats:
        return from_votes(np.concatenate([self._vote(part) for part in batches(matrix, ROWS_AT_ONCE)]))

    def _vote(self, matrix: Floats) -> Floats:
        nodes = np.tile(self.roots, len(matrix))
        starts = np.repeat(np.arange(len(matrix)) * matrix.shape[1], len(self.roots))
        moving = np.arange(len(nodes))
        while len(moving):
            here = nodes[moving]
            above = matrix.take(starts[moving] + self.feature[here]) > self.threshold[here]
            nodes[moving] = there = self.children.take(2 * here + above)
            moving = moving[there > here]  # children follow their parent, so this ends on any file
        return self.shares[nodes].reshape(len(matrix), len(self.roots), -1).sum(1)


def fit_forest(matrix: Floats, labels: Ints, task: Task) -> Forest:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(
        TREES,
        min_samples_leaf=SMALLEST_LEAF,
        max_samples=MOST_ROWS_A_TREE if len(matrix) > MOST_ROWS_A_TREE else None,
        n_jobs=task.machine.jobs if matrix.size > 50_000 else 1,  # threads cost small tables more than they save
        random_state=task.seed,
    )
    return Forest.of(forest.fit(matrix, labels).estimators_)


def fit_weighted_forest(matrix: Floats, labels: Ints, seed: int, weights: Floats, **settings: Any) -> Forest:
    from sklearn.ensemble import RandomForestClassifier

    return Forest.of(RandomForestClassifier(random_state=seed, **settings).fit(matrix, labels, weights).estimators_)


FORESTS = [Learner("random forest", fit_forest)]
