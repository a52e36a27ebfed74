"""Numbers that are no measurement: missing-value codes, and absurd values. Neither is judged by the outcome."""

from collections.abc import Sequence

import numpy as np

from amsler.arrays import Floats, Mask
from amsler.names import words

_NINES = [99, 999, 9999, 99999, 999999, 99.9, 99.99, 999.9, 999.99, 9999.9]
_LARGE_CODES = [*_NINES, 77, 88, 98, 777, 888, 997, 998, 7777, 8888, 9998]
CODES = [-1, -9, 9, *_LARGE_CODES, *(-code for code in _LARGE_CODES)]
FEWEST_VALUES = 20  # to judge one of them by
OLDEST = 120


def missing_codes(values: Floats, usual: Sequence[float] = ()) -> list[float]:
    """The customary codes that lie apart from a column's other values: 99 in IOP, but not in age.

    For later data, `usual` is the column's range in training, since one row shows none.
    """
    is_code = np.isin(values, CODES)
    others = np.append(values[~is_code & ~np.isnan(values)], usual)
    if not is_code.any() or not len(others) or others.min() == others.max():
        return []
    low, high, codes = others.min(), others.max(), []
    # Nearest first, so that a true 88 widens the range that 99 is judged by.
    candidates, counts = np.unique(values[is_code], return_counts=True)
    for code, times in sorted(zip(candidates, counts, strict=True), key=lambda one: max(low - one[0], one[0] - high)):
        gap = max(low - code, code - high) / (high - low)  # in widths of the range
        is_far = gap > (1 if abs(code) in _NINES or abs(code) < 10 else 3)
        # In a visual field, -1 is a point below 0 dB.
        has_wrong_sign = (code < -1 and low >= 0) or (code == -1 and low > 0 and (gap > 1 / 3 or low >= 15))
        piles_up = abs(code) in _NINES and ((times >= 3 and gap > 1 / 10) or _is_spike(values, code))
        if is_far or has_wrong_sign or piles_up:
            codes.append(float(code))
        else:
            low, high = min(low, code), max(high, code)
    return sorted(codes)


def _is_spike(values: Floats, code: float) -> bool:
    """Whether the code is far commoner than any other value of a column that has many."""
    _, counts = np.unique(values[(values != code) & ~np.isnan(values)], return_counts=True)
    return len(counts) >= FEWEST_VALUES and (values == code).sum() >= max(8, 4 * counts.max())


def absurd(column: str, values: Floats) -> Mask:
    """A slipped decimal point, sign or unit: a few values that lie many times the others' range away."""
    ordered = np.sort(values[~np.isnan(values)])
    if len(ordered) < FEWEST_VALUES:
        return np.zeros(len(values), bool)
    is_few = len(ordered) < 50
    strays = 1 if is_few else max(3, len(ordered) // 100)
    low, high = ordered[strays], ordered[-1 - strays]
    middle_half = ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4]
    if low == high:
        return np.zeros(len(values), bool)
    # A column with a long tail has true values far out.
    tail = (high - low) / max(middle_half, (high - low) / 60)
    reach = (high - low) * max(8 if is_few else 6, tail**2 / 3)
    found = (values > high + reach) | (values < low - reach)
    if low > (high - low) / 3:  # well clear of zero, as a thickness is
        found |= (values <= -low) | ((values > 0) & (values < low / 50))
    if words(column) in ("age", "age years") and low > 0 and 18 < high < OLDEST - 10:
        found |= (values > OLDEST) | (values < 0)
    return found
