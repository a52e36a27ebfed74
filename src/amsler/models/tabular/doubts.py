"""Why the answer for a table's row is not to be relied on, in words that name the column behind it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from amsler.arrays import Floats, Ints, Mask
from amsler.data.dataset import Dataset
from amsler.data.measurements import Measurements
from amsler.errors import listing
from amsler.models.interface import OODFlags
from amsler.models.tabular.encoding import Encoder

NO_ANSWER = "no answer, since every predictor is missing"
NEVER_EXTREME_Z = 5  # no value is flagged within this many standard deviations
NEVER_SPARSE_SHARE = 0.75  # nor a row with this share of its cells known


def row_embeddings(table: Measurements, matrix: Floats, encoder: Encoder) -> list[Floats]:
    """The encoded row; its most extreme value, which the model sees clipped; and the share of it that is known."""
    z_scores = abs(encoder.z_scores(table.numbers))
    largest = np.nan_to_num(z_scores).max(1, initial=NEVER_EXTREME_Z)
    known_cells = np.isfinite(z_scores).sum(1) + matrix[:, len(encoder.mean) :].sum(1)
    known_share = (known_cells / len(table.columns.names)).clip(max=NEVER_SPARSE_SHARE)
    return [matrix, np.log(largest)[:, None], known_share[:, None]]


@dataclass(frozen=True)
class DoubtFinder:
    encoder: Encoder
    background: Floats
    classify: Callable[[Floats], tuple[Floats, Ints]]  # encoded rows to calibrated probabilities and classes

    def reasons(self, dataset: Dataset, matrix: Floats, predicted: Ints, ood: OODFlags) -> list[str]:
        """For each row, why its answer is in doubt, or ''. `matrix` is the encoded table."""
        table = dataset.table
        names = np.array(table.columns.names, object)
        is_distant, is_extreme, is_sparse = ood.beyond  # in the order of `row_embeddings`
        is_empty = dataset.is_empty()
        missing = self._missing(table, matrix)
        effects, could_change = self._worst_case(matrix, missing, predicted)

        reasons = [NO_ANSWER if empty else "" for empty in is_empty]
        for row in np.flatnonzero((is_distant | is_extreme | is_sparse | could_change) & ~is_empty):
            found = []
            if is_extreme[row]:
                column = np.nan_to_num(abs(self.encoder.z_scores(table.numbers[row]))).argmax()
                found.append(f"{names[column]!r} is {table.numbers[row, column]:.6g}, far outside the training data")
            elif is_distant[row]:
                column = np.bincount(self.encoder.owners, ood.shares(matrix[row])).argmax()
                found.append(f"an unusual combination of values, most of all in {names[column]!r}")
            by_effect = np.argsort(-effects[row], kind="stable")
            absent = listing(names[by_effect[missing[row, by_effect]]])
            if could_change[row]:
                found.append(f"the answer could change with the missing or unknown {absent}")
            elif is_sparse[row]:
                found.append(f"much is missing or unknown: {absent}")
            reasons[row] = "; ".join(found)
        return reasons

    def _missing(self, table: Measurements, matrix: Floats) -> Mask:
        """(rows, predictors): the empty cells, and categories that training never met."""
        numeric = len(self.encoder.mean)
        owners = self.encoder.owners
        unknown = [~matrix[:, owners == predictor].any(1) for predictor in range(numeric, len(table.columns.names))]
        return np.column_stack([np.isnan(table.numbers), *unknown])

    def _worst_case(self, matrix: Floats, missing: Mask, predicted: Ints) -> tuple[Floats, Mask]:
        """Fill each missing cell with the plausible value that speaks most against the row's predicted class.

        Returns how far each cell alone lowers that class's probability, and which rows change class with all filled.
        """
        effects = np.zeros(missing.shape)
        could_change = np.zeros(len(matrix), bool)
        incomplete = np.flatnonzero(missing.any(1))
        if not incomplete.size:
            return effects, could_change

        def confidence(encoded: Floats, rows: Ints) -> Floats:
            proba, _ = self.classify(encoded)
            return proba[np.arange(len(rows)), predicted[rows]]

        as_given = np.zeros(len(matrix))
        as_given[incomplete] = confidence(matrix[incomplete], incomplete)
        owners = self.encoder.owners
        worst = matrix.copy()
        for predictor in np.flatnonzero(missing.any(0)):
            rows = np.flatnonzero(missing[:, predictor])
            columns = np.flatnonzero(owners == predictor)
            if predictor < len(self.encoder.mean):
                fills = np.quantile(self.background[:, columns], [0, 1], axis=0)
            else:
                fills = np.eye(len(columns))
            trials = np.repeat(matrix[rows], len(fills), axis=0)
            trials[:, columns] = np.tile(fills, (len(rows), 1))
            by_fill = confidence(trials, np.repeat(rows, len(fills))).reshape(len(rows), -1)
            effects[rows, predictor] = as_given[rows] - by_fill.min(1)
            worst[np.ix_(rows, columns)] = fills[by_fill.argmin(1)]
        _, at_worst = self.classify(worst[incomplete])
        could_change[incomplete] = at_worst != predicted[incomplete]
        return effects, could_change
