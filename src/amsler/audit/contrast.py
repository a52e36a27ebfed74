"""Columns whose values, or whose gaps, differ between two sets of rows by more than chance."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats, Ints, Mask
from amsler.audit import thresholds as limit
from amsler.data.measurements import Measurements
from amsler.stats import separation

MOST_LEVELS = 12  # with no more values than this, numbers may be codes


@dataclass(frozen=True)
class Contrast:
    column: str
    through: Literal["gaps", "levels", "values"]
    side: str  # the set that stands apart from the rest
    distance: float  # 0 for no difference, 1 for no overlap
    evidence: list[dict[str, str]]


def contrasts(table: Measurements, sides: dict[str, Mask], patient: Ints, least: float) -> Iterator[Contrast]:
    """For each column, the largest contrast in its gaps and in its values, from `least` up."""
    columns = table.by_name()
    threshold = limit.CHANCE_CONTRAST / max(2 * len(columns) * len(sides), 1)
    for name, column in columns.items():
        for through, rows, levels, distances in _contrasts(column, sides):
            for side in sorted((one for one in sides if distances[one] >= least), key=lambda one: -distances[one]):
                sizes = (len(np.unique(patient[rows & among])) for among in (sides[side], ~sides[side]))
                if separation.chance_of(distances[side], *sizes, levels=levels) < threshold:  # type: ignore[misc]
                    evidence = [
                        _describe(column, f"{n}{side}", s) for n, s in (("", sides[side]), ("not ", ~sides[side]))
                    ]
                    yield Contrast(name, through, side, distances[side], evidence)
                    break


def _contrasts(
    column: Array, sides: dict[str, Mask]
) -> Iterator[tuple[Literal["gaps", "levels", "values"], Mask, int, dict[str, float]]]:
    codes, values = pd.factorize(column)
    filled = codes >= 0
    if not filled.all():
        gaps = {side: separation.by_level(filled.astype(int), rows) for side, rows in sides.items()}
        yield "gaps", np.ones_like(filled), 2, gaps
    if column.dtype == object or len(values) <= MOST_LEVELS:
        yield (
            "levels",
            filled,
            len(values),
            {s: separation.by_level(codes[filled], r[filled]) for s, r in sides.items()},
        )
    else:
        order = np.argsort(column)[: filled.sum()]
        ordered: Floats = column[order]
        yield "values", filled, 2, {side: separation.by_cut(ordered, rows[order]) for side, rows in sides.items()}


def _describe(column: Array, title: str, rows: Mask) -> dict[str, str]:
    values = pd.Series(column[rows])
    return {"Rows": title, "n": f"{len(values):,}", "Empty": f"{values.isna().mean():.0%}", "Values": typical(values)}


def typical(values: pd.Series) -> str:
    if values.dtype.kind == "f" and values.nunique() > MOST_LEVELS:
        low, middle, high = values.quantile([0.05, 0.5, 0.95])
        return f"median {middle:.4g}; 90% from {low:.4g} to {high:.4g}"
    commonest = values.value_counts(normalize=True).head(4).items()
    return ", ".join(
        f"{value:g} ({share:.0%})" if isinstance(value, float) else f"{value} ({share:.0%})"
        for value, share in commonest
    )
