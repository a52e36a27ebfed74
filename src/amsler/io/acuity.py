"""Converts visual acuity in any notation to logMAR.

The conversions are those of the R package eye (Heeren), which cites Gregori et al. 2010 and Beck et al. 2003 for
letters, Schulze-Bonsel et al. 2006 for counting fingers and hand movement, and Bach for light perception.
"""

import math
import re
from typing import get_args

import numpy as np

from amsler.arrays import Floats, Mask
from amsler.config import AcuityScale
from amsler.io.numbers import guess_number
from amsler.names import words

LOGMAR_PER_LETTER = 0.02
LOGMAR_OF_ZERO_LETTERS = 1.7
LOGMAR_OF_NO_LIGHT = 3.0
# The logMAR of each acuity that is too low for a chart, by a pattern of its names.
LOW_VISION = {
    r"cf|fc|count(ing)? fingers?|fingers? counting": 1.9,
    r"hm|hand (movements?|motions?)": 2.3,
    r"lp|pl|light perception|perception of light": 2.7,
    r"nlp|npl|no (lp|pl|light perception|perception of light)": LOGMAR_OF_NO_LIGHT,
}
MIN_VALUES_TO_INFER_SCALE = 5  # distinct values
MAX_TEST_DISTANCE = 20  # the numerator of a Snellen fraction, in feet or metres

_COLUMN_NAME = re.compile(r"\b(\w{0,3}va\d*|acuity|visus|visual|vision|snellen|log ?mar)\b")
_OPTIONAL_DISTANCE = r"( ?(@|at)? ?\d+([.,]\d+)? ?(c?m|ft|feet|'))?"  # as in 'CF at 2 ft'
# '20/40', perhaps with the letters read beyond that line or missed on it: '20/40+2', '6/12 (-1)', '6/9p'
_FRACTION = re.compile(
    r"(?P<distance>\d+(?:[.,]\d+)?) ?/ ?(?P<size>\d+(?:[.,]\d+)?) ?(?:\(?(?P<sign>[-+−]) ?(?P<letters>\d)\)?|[-+p])?"
)
_NUMBER_WITH_SCALE = re.compile(r"(?P<number>[-+−]?[\d.,]+) ?(?P<scale>logmar|decimal|letters)")

# The lines of Snellen charts, as the denominators of 20/N
_FEET = (10, 12.5, 13, 15, 16, 20, 25, 30, 32, 40, 50, 60, 63, 70, 80, 100, 120, 125, 150, 160, 200, 250, 300, 320, 400)
# Decimal acuities in hundredths. A line such as 20/32 is 62.5, which people round either way.
_CONVERTED_SNELLEN_LINES = {round(2000 / feet + nudge) for feet in _FEET for nudge in (-0.01, 0.01)}
_DECIMAL_CHART_LINES = {*range(11), *range(10, 101, 10), 15, 66, 120, 150}
_USUAL_DECIMAL_VALUES = _CONVERTED_SNELLEN_LINES | _DECIMAL_CHART_LINES


def is_named_as_acuity(column: str) -> bool:
    return bool(_COLUMN_NAME.search(words(column)))


def is_acuity_in_words(cell: str) -> bool:
    """Whether the cell is an acuity that shows its own notation, unlike a plain number."""
    return parse_notation(cell) is not None


def is_snellen(cell: str) -> bool:
    """Whether the cell is a fraction tested at 20 feet or 6 metres, and so no blood pressure or date."""
    fraction = _FRACTION.fullmatch(cell)
    return bool(fraction and fraction["distance"] in ("20", "6"))


def parse_notation(cell: str) -> float | None:
    """The logMAR of a cell that shows its own notation ('20/40+2', '6/12', 'CF', '70 letters'), or else None."""
    text = " ".join(cell.casefold().split())
    if fraction := _FRACTION.fullmatch(text):
        return _fraction_to_logmar(fraction)
    if stated := _NUMBER_WITH_SCALE.fullmatch(text):
        return _number_to_logmar(guess_number(stated["number"]), stated["scale"])
    for names, logmar in LOW_VISION.items():
        if re.fullmatch(f"({names}){_OPTIONAL_DISTANCE}", text):
            return logmar
    return None


def _fraction_to_logmar(fraction: re.Match[str]) -> float | None:
    distance = guess_number(fraction["distance"])
    size = guess_number(fraction["size"])
    if not (0 < distance <= MAX_TEST_DISTANCE and size > 0):
        return None
    letters = int(fraction["letters"] or 0)
    letters_missed = -letters if fraction["sign"] == "+" else letters
    return math.log10(size / distance) + LOGMAR_PER_LETTER * letters_missed


def _number_to_logmar(number: float, stated_scale: str) -> float | None:
    """None if the number is out of range for the scale."""
    values = np.array([number])
    for scale in possible_scales(values):
        if scale == stated_scale:
            return float(to_logmar(values, scale)[0])
    return None


def possible_scales(values: Floats) -> list[AcuityScale]:
    """The scales whose range holds all of these plain numbers."""
    in_range: dict[AcuityScale, Mask] = {
        "logmar": (values >= -0.5) & (values <= 4),
        "decimal": (values >= 0) & (values <= 2.5),
        "letters": (values >= 0) & (values <= 100) & (values % 1 == 0),
    }
    return [scale for scale, fits in in_range.items() if fits.all()]


def named_scale(column: str) -> AcuityScale | None:
    """The scale that the column's name states, as 'BCVA (logMAR)' does."""
    name = words(column).replace(" ", "")
    return next((scale for scale in get_args(AcuityScale) if scale in name), None)


def evident_scale(values: Floats) -> AcuityScale | None:
    """The scale of plain numbers, or None if they do not show it: 0.3 alone could be logMAR or decimal."""
    possible = possible_scales(values)
    if len(possible) == 1:
        return possible[0]
    if "decimal" not in possible:
        return None
    hundredths = set(np.round(100 * values).astype(int).tolist())
    if len(hundredths) < MIN_VALUES_TO_INFER_SCALE:
        return None

    on_decimal_chart = hundredths <= _USUAL_DECIMAL_VALUES
    in_whole_letters = all(value % 2 == 0 for value in hundredths)  # steps of 0.02 logMAR
    in_half_lines = all(value % 5 == 0 for value in hundredths)  # steps of 0.05 logMAR
    has_zero = 0 in hundredths  # common in logMAR, unlike in decimal acuity
    if on_decimal_chart and not in_whole_letters:
        # LogMAR in half lines has the values of a decimal chart too.
        return None if has_zero and in_half_lines else "decimal"
    if has_zero or (in_whole_letters and not on_decimal_chart):
        return "logmar"
    return None


def to_logmar(values: Floats, scale: AcuityScale) -> Floats:
    if scale == "decimal":
        return -np.log10(np.maximum(values, 10**-LOGMAR_OF_NO_LIGHT))
    if scale == "letters":
        return LOGMAR_OF_ZERO_LETTERS - LOGMAR_PER_LETTER * values
    return values


def from_logmar(values: Floats, scale: AcuityScale) -> Floats:
    if scale == "decimal":
        return 10**-values
    if scale == "letters":
        return np.maximum((LOGMAR_OF_ZERO_LETTERS - values) / LOGMAR_PER_LETTER, 0)
    return values
