"""Does an external set look different from the development data?"""

import numpy as np
import pandas as pd

from amsler.audit import thresholds as limit
from amsler.audit.contrast import Contrast, contrasts
from amsler.data.measurements import Measurements
from amsler.errors import listing
from amsler.findings import Finding

MOST_SHOWN = 12


def check_shift(table: Measurements, samples: pd.DataFrame) -> list[Finding]:
    """`table` holds the measurements, or the scans' traits."""
    findings = []
    external = (samples["split"] == "external").to_numpy()
    for name in samples.loc[external, "set"].unique():
        rows = np.flatnonzero(~external | (samples["set"] == name).to_numpy())
        patient = pd.factorize(samples["patient"].iloc[rows])[0]
        found = contrasts(table[rows], {"external": external[rows]}, patient, limit.SHIFT_DISTANCES[0])
        largest: dict[str, Contrast] = {}
        for one in sorted(found, key=lambda one: -one.distance):
            largest.setdefault(one.column, one)
        if not largest:
            continue
        evidence = [
            {"In": one.column, "Development": _values(one.evidence[1]), name: _values(one.evidence[0])}
            for one in list(largest.values())[:MOST_SHOWN]
        ]
        is_large = max(one.distance for one in largest.values()) >= limit.SHIFT_DISTANCES[1]
        message = (
            f"The external set {name!r} differs from the development data in {listing(largest)}. "
            "Expect other scores there, and check that units and conventions agree."
        )
        findings.append(Finding("shift", "caution" if is_large else "info", message, [list(largest)], evidence))
    return findings


def _values(row: dict[str, str]) -> str:
    return "; ".join(filter(None, [row["Values"], f"{row['Empty']} empty" * (row["Empty"] != "0%")]))
