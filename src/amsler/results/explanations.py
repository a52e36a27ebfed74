"""Explanations that only the report shows. They hold patients' scans, so results.json does not."""

from dataclasses import dataclass

from amsler.arrays import Array, Floats


@dataclass(frozen=True)
class HeatMap:
    id: str
    label: str
    predicted: str
    confidence: float
    kind: str
    greys: Array
    heat: Floats  # from 0 to 1, shaped as `greys`
