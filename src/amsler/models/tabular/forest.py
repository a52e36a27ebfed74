"""Random forests, and other ensembles of scikit-learn's trees, stored as plain arrays."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from amsler.arrays import Floats, Ints, batches
from amsler.models.interface import Task
from amsler.models.tabular.heads import Learner, probabilities_from_votes

TREES = 120
MIN_LEAF_ROWS = 4
MAX_ROWS_PER_TREE = 5_000  # bounds the time and the stored size on large tables
MAX_CELLS_FOR_ONE_THREAD = 50_000  # on smaller tables, threads cost more than they save
ROWS_PER_BATCH = 500


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees in one list. Both children of a leaf are the leaf itself."""

    kind: ClassVar[str] = "forest"
    roots: Ints  # (trees,)
    feature: Ints  # (nodes,): the column that the node splits on
    threshold: Floats  # (nodes,)
    children: Ints  # (nodes, 2): for values at or below the threshold, and above it
    shares: Floats  # (nodes, classes): the votes that a leaf gives

    @classmethod
    def of(cls, estimators: list[Any]) -> Self:
        """From fitted scikit-learn decision trees."""
        trees = [estimator.tree_ for estimator in estimators]
        node_counts = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *node_counts[:-1]])

        # scikit-learn numbers each tree's nodes from 0, and gives a leaf negative children and a negative feature.
        left = np.concatenate([tree.children_left for tree in trees])
        right = np.concatenate([tree.children_right for tree in trees])
        children = np.column_stack([left, right]) + np.repeat(roots, node_counts)[:, None]
        leaves = np.flatnonzero(left < 0)
        children[leaves] = leaves[:, None]
        return cls(
            roots=roots,
            feature=np.concatenate([tree.feature for tree in trees]).clip(min=0),
            threshold=np.concatenate([tree.threshold for tree in trees]),
            children=children,
            shares=np.concatenate([tree.value[:, 0] for tree in trees]),
        )

    def __call__(self, matrix: Floats) -> Floats:
        votes = [self._votes(batch) for batch in batches(matrix, ROWS_PER_BATCH)]
        return probabilities_from_votes(np.concatenate(votes))

    def _votes(self, matrix: Floats) -> Floats:
        """The trees' summed votes, as (rows, classes). All pairs of a row and a tree descend together."""
        rows, columns = matrix.shape
        trees = len(self.roots)
        nodes = np.tile(self.roots, rows)
        row_starts = np.repeat(np.arange(rows) * columns, trees)  # in the flattened matrix, which `take` indexes
        descending = np.arange(len(nodes))
        while len(descending):
            parents = nodes[descending]
            above = matrix.take(row_starts[descending] + self.feature[parents]) > self.threshold[parents]
            children = self.children.take(2 * parents + above)
            nodes[descending] = children
            # A child comes after its parent. Stopping at any other step makes the loop end even on a damaged file.
            descending = descending[children > parents]
        return self.shares[nodes].reshape(rows, trees, -1).sum(1)


def fit_forest(matrix: Floats, labels: Ints, task: Task) -> Forest:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(
        n_estimators=TREES,
        min_samples_leaf=MIN_LEAF_ROWS,
        max_samples=MAX_ROWS_PER_TREE if len(matrix) > MAX_ROWS_PER_TREE else None,
        n_jobs=task.machine.jobs if matrix.size > MAX_CELLS_FOR_ONE_THREAD else 1,
        random_state=task.seed,
    )
    return Forest.of(forest.fit(matrix, labels).estimators_)


def fit_weighted_forest(matrix: Floats, labels: Ints, seed: int, weights: Floats, **settings: Any) -> Forest:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(random_state=seed, **settings)
    return Forest.of(forest.fit(matrix, labels, sample_weight=weights).estimators_)


FORESTS = [Learner("random forest", fit_forest)]
