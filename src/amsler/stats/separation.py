"""How well one column alone tells two sets of rows apart. `member` marks the rows of the first set."""

import numpy as np
from scipy import special

from amsler.arrays import Floats, Ints, Mask


def ks_distance(ordered: Floats, member: Mask) -> float:
    """The Kolmogorov-Smirnov distance between the two sets, for values in rising order."""
    if member.all() or not member.any():
        return 0.0
    members_cdf = member.cumsum() / member.sum()
    others_cdf = (~member).cumsum() / (~member).sum()
    gaps = abs(members_cdf - others_cdf)
    gaps[:-1] *= ordered[1:] != ordered[:-1]  # no threshold falls between equal values, so those gaps become 0
    return float(gaps.max())


def total_variation_distance(level: Ints, member: Mask) -> float:
    """The total variation distance between the two sets, for categories numbered from 0."""

    def frequencies(rows: Mask) -> Floats:
        return np.bincount(level, weights=rows) / max(rows.sum(), 1)

    return float(abs(frequencies(member) - frequencies(~member)).sum() / 2)


def p_value_bound(distance: float, patients: int, others: int, levels: int = 2) -> float:
    """An upper bound on the p value of either distance, between sets of `patients` and of `others` patients."""
    if not (patients and others):
        return 1.0
    chi_squared = 4 * distance**2 * patients * others / (patients + others)
    freedom = max(levels - 1, 2)
    return float(special.chdtrc(freedom, chi_squared))
