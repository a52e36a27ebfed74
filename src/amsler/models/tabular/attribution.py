"""SHAP values of a tabular model: how much each predictor moved a row's probabilities."""

from collections.abc import Callable

import numpy as np

from amsler.arrays import Floats, Ints, batches
from amsler.models.interface import MAX_EXPLAINED_PREDICTORS, OTHER_PREDICTORS, ShapValues
from amsler.parallel import in_parallel
from amsler.stats.shapley import shapley

PREDICTORS_AT_ONCE = 200
ROWS_TO_RANK_ON = 4


def shap_values(
    predict: Callable[[Floats], Floats], matrix: Floats, background: Floats, names: list[str], owners: Ints, jobs: int
) -> ShapValues:
    """`owners` gives, for each column of the encoded `matrix`, its predictor's place in `names`."""
    if len(names) > MAX_EXPLAINED_PREDICTORS:
        kept = np.sort(np.argsort(-_influence(predict, background, owners))[:MAX_EXPLAINED_PREDICTORS])
        new_place = np.full(len(names), len(kept))
        new_place[kept] = np.arange(len(kept))
        owners = new_place[owners]
        names = [*(names[index] for index in kept), OTHER_PREDICTORS]

    def explain(row: Floats) -> Floats:
        return shapley(predict, row, background, owners)

    values = np.stack(list(in_parallel(explain, list(matrix), "Explaining", jobs)))
    return ShapValues(names, values, base=predict(background).mean(0))


def _influence(predict: Callable[[Floats], Floats], background: Floats, owners: Ints) -> Floats:
    """How far each predictor alone moves the probabilities of a few rows, when it is taken from other rows."""
    rows = background[:ROWS_TO_RANK_ON]
    donors = background[ROWS_TO_RANK_ON : 2 * ROWS_TO_RANK_ON]
    before = predict(rows)
    moves = []
    for predictors in batches(np.arange(owners.max() + 1), PREDICTORS_AT_ONCE):
        swapped = np.where(owners == predictors[:, None, None], donors, rows)  # (predictors, rows, columns)
        after = predict(swapped.reshape(-1, len(owners))).reshape(len(predictors), *before.shape)
        moves.append(abs(after - before).sum((1, 2)))
    return np.concatenate(moves)
