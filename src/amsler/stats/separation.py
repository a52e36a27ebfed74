"""How well one column alone tells two sets of rows apart."""

import numpy as np
from scipy import special

from amsler.arrays import Floats, Ints, Mask


def by_cut(ordered: Floats, member: Mask) -> float:
    """Kolmogorov and Smirnov's distance for values in rising order."""
    if member.all() or not member.any():
        return 0.0
    gaps = abs(member.cumsum() / member.sum() - (~member).cumsum() / (~member).sum())
    gaps[:-1] *= ordered[1:] != ordered[:-1]
    return float(gaps.max())


def by_level(level: Ints, member: Mask) -> float:
    """The total variation distance between the two sets' levels."""
    ours, theirs = (np.bincount(level, rows) / max(rows.sum(), 1) for rows in (member, ~member))
    return float(abs(ours - theirs).sum() / 2)


def chance_of(distance: float, patients: int, others: int, levels: int = 2) -> float:
    """A bound on the chance of so large a distance between sets that do not differ."""
    if not (patients and others):
        return 1.0
    return float(special.chdtrc(max(levels - 1, 2), 4 * distance**2 * patients * others / (patients + others)))
