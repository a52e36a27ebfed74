"""Finds numbers that are not measurements: missing-value codes and implausible values. Neither uses the outcome."""

from collections.abc import Sequence

import numpy as np

from amsler.arrays import Floats, Mask
from amsler.names import words

_NINES = [99, 999, 9999, 99999, 999999, 99.9, 99.99, 999.9, 999.99, 9999.9]
_LARGE_CODES = [*_NINES, 77, 88, 98, 777, 888, 997, 998, 7777, 8888, 9998]
MISSING_CODES = [-1, -9, 9, *_LARGE_CODES, *(-code for code in _LARGE_CODES)]

MIN_VALUES = 20  # with fewer, a column does not show what is usual for it

# How far outside the other values' range a number must lie to be a code, in widths of that range
COMMON_CODE_GAP = 1  # for a run of nines or a single digit
RARE_CODE_GAP = 3  # for the others, such as 77 and 998
MINUS_ONE_GAP = 1 / 3  # for -1 below positive values
REPEATED_NINES_GAP = 1 / 10  # for a run of nines that occurs at least MIN_REPEATS times
MIN_REPEATS = 3
FAR_ABOVE_ZERO = 15  # if no other value is lower, -1 is a code whatever the gap
# A run of nines inside the range is a code if it occurs this often, and this many times as often as any other value.
MIN_SPIKE_COUNT = 8
MIN_SPIKE_RATIO = 4

# Implausible values are judged by the trimmed range, which leaves out the extreme values at each end.
SMALL_SAMPLE = 50  # below this many values, only one is trimmed
MIN_TRIMMED = 3  # otherwise 1% are, and at least this many
# How far outside the trimmed range a value may lie, in widths of that range
MARGIN = 6
SMALL_SAMPLE_MARGIN = 8
MAX_TAIL_RATIO = 60  # caps the trimmed range over the interquartile range, which may be 0
UNIT_ERROR_RATIO = 50  # a value this many times too small is in another unit
ADULT_AGE = 18
MAX_AGE = 120
MAX_USUAL_AGE = 110


def find_missing_codes(values: Floats, training_range: Sequence[float] = ()) -> list[float]:
    """The customary codes that lie apart from a column's other values (rows,): 99 in IOP, but not in age.

    For later data, `training_range` is the column's range in training, since a single row shows no range.
    """
    is_candidate = np.equal.outer(MISSING_CODES, values).any(0)  # np.isin is slow to start, and runs for every column
    if not is_candidate.any():
        return []
    others = np.append(values[~is_candidate & ~np.isnan(values)], training_range)
    if not len(others) or others.min() == others.max():
        return []

    low, high = others.min(), others.max()
    # Nearest first, so that a true 88 widens the range that 99 is judged by.
    candidates = sorted(np.unique(values[is_candidate]), key=lambda code: max(low - code, code - high))
    codes = []
    for candidate in candidates:
        if _is_code(candidate, values, low, high):
            codes.append(float(candidate))
        else:
            low, high = min(low, candidate), max(high, candidate)
    return sorted(codes)


def _is_code(candidate: float, values: Floats, low: float, high: float) -> bool:
    """Whether the candidate stands for a missing value, in a column whose measurements run from `low` to `high`."""
    gap = max(low - candidate, candidate - high) / (high - low)
    is_nines = abs(candidate) in _NINES
    is_single_digit = abs(candidate) < 10
    if gap > (COMMON_CODE_GAP if is_nines or is_single_digit else RARE_CODE_GAP):
        return True
    if candidate < -1 and low >= 0:
        return True
    if candidate == -1:  # needs more than the wrong sign: in a visual field, -1 is a point below 0 dB
        return low > 0 and (gap > MINUS_ONE_GAP or low >= FAR_ABOVE_ZERO)
    if not is_nines:
        return False
    is_repeated = (values == candidate).sum() >= MIN_REPEATS
    return (is_repeated and gap > REPEATED_NINES_GAP) or _is_spike(values, candidate)


def _is_spike(values: Floats, candidate: float) -> bool:
    """Whether the candidate is far commoner than any other value, in a column that has many different ones."""
    _, counts = np.unique(values[(values != candidate) & ~np.isnan(values)], return_counts=True)
    if len(counts) < MIN_VALUES:
        return False
    return (values == candidate).sum() >= max(MIN_SPIKE_COUNT, MIN_SPIKE_RATIO * counts.max())


def find_implausible(column: str, values: Floats) -> Mask:
    """Mark the few values (rows,) that lie so far from the others that a decimal point, sign or unit has slipped."""
    ordered = np.sort(values[~np.isnan(values)])
    n_values = len(ordered)
    if n_values < MIN_VALUES:
        return np.zeros(len(values), bool)
    is_small = n_values < SMALL_SAMPLE
    n_trimmed = 1 if is_small else max(MIN_TRIMMED, n_values // 100)
    low, high = ordered[n_trimmed], ordered[-1 - n_trimmed]
    if low == high:
        return np.zeros(len(values), bool)

    # A column with a long tail has true values far out, so its margin is wider.
    width = high - low
    interquartile_range = ordered[3 * n_values // 4] - ordered[n_values // 4]
    tail_ratio = width / max(interquartile_range, width / MAX_TAIL_RATIO)
    min_margin = SMALL_SAMPLE_MARGIN if is_small else MARGIN
    margin = width * max(min_margin, tail_ratio**2 / 3)
    implausible = (values > high + margin) | (values < low - margin)

    is_clear_of_zero = low > width / 3  # as a thickness is
    if is_clear_of_zero:
        implausible |= values <= -low
        implausible |= (values > 0) & (values < low / UNIT_ERROR_RATIO)
    is_age_in_years = words(column) in ("age", "age years") and low > 0 and ADULT_AGE < high < MAX_USUAL_AGE
    if is_age_in_years:
        implausible |= (values > MAX_AGE) | (values < 0)
    return implausible
