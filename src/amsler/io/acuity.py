"""Visual acuity in any notation, as logMAR.

The conversions are those of the R package eye (Heeren), which cites Gregori et al. 2010 and Beck et al. 2003 for
letters, Schulze-Bonsel et al. 2006 for counting fingers and hand movement, and Bach for light perception.
"""

import math
import re
from typing import get_args

import numpy as np

from amsler.arrays import Floats
from amsler.config import AcuityScale
from amsler.io.numbers import roughly
from amsler.names import words

LETTER = 0.02  # in logMAR
NO_LETTERS = 1.7
NO_LIGHT = 3.0
LOW_VISION = {
    r"cf|fc|count(ing)? fingers?|fingers? counting": 1.9,
    r"hm|hand (movements?|motions?)": 2.3,
    r"lp|pl|light perception|perception of light": 2.7,
    r"nlp|npl|no (lp|pl|light perception|perception of light)": NO_LIGHT,
}
FEWEST_VALUES_TO_JUDGE = 5

_NAME = re.compile(r"\b(\w{0,3}va\d*|acuity|visus|visual|vision|snellen|log ?mar)\b")
_DISTANCE = r"( ?(@|at)? ?\d+([.,]\d+)? ?(c?m|ft|feet|'))?"
_FRACTION = re.compile(r"(\d+(?:[.,]\d+)?) ?/ ?(\d+(?:[.,]\d+)?) ?(?:\(?([-+−]) ?(\d)\)?|[-+p])?")
_WITH_SCALE = re.compile(r"([-+−]?[\d.,]+) ?(logmar|decimal|letters)")
_FEET = (10, 12.5, 13, 15, 16, 20, 25, 30, 32, 40, 50, 60, 63, 70, 80, 100, 120, 125, 150, 160, 200, 250, 300, 320, 400)
# What decimal charts and converted Snellen lines give, in hundredths
_DECIMAL_CHART = {round(2000 / feet + nudge) for feet in _FEET for nudge in (-0.01, 0.01)}
_DECIMAL_CHART |= {*range(11), *range(10, 101, 10), 15, 66, 120, 150}


def is_named_as_acuity(column: str) -> bool:
    return bool(_NAME.search(words(column)))


def is_acuity_in_words(cell: str) -> bool:
    return written_out(cell) is not None


def is_snellen(cell: str) -> bool:
    """Unlike a blood pressure or a date, it is tested at 20 feet or 6 metres."""
    fraction = _FRACTION.fullmatch(cell)
    return bool(fraction and fraction[1] in ("20", "6"))


def written_out(cell: str) -> float | None:
    """The logMAR of a cell that shows its own notation: '20/40+2', '6/12', 'CF' or '70 letters'."""
    text = " ".join(cell.casefold().split())
    if fraction := _FRACTION.fullmatch(text):
        distance, size = roughly(fraction[1]), roughly(fraction[2])
        if not (0 < distance <= 20 and size > 0):
            return None
        letters = int(fraction[4] or 0)
        return math.log10(size / distance) + LETTER * (-letters if fraction[3] == "+" else letters)
    if stated := _WITH_SCALE.fullmatch(text):
        values, scale = np.array([roughly(stated[1])]), stated[2]
        return next((float(to_logmar(values, one)[0]) for one in possible_scales(values) if one == scale), None)
    return next((value for name, value in LOW_VISION.items() if re.fullmatch(f"({name}){_DISTANCE}", text)), None)


def possible_scales(values: Floats) -> list[AcuityScale]:
    """Those that plain numbers could be on."""
    fits: dict[AcuityScale, bool] = {
        "logmar": bool(((values >= -0.5) & (values <= 4)).all()),
        "decimal": bool(((values >= 0) & (values <= 2.5)).all()),
        "letters": bool(((values >= 0) & (values <= 100) & (values % 1 == 0)).all()),
    }
    return [scale for scale, fit in fits.items() if fit]


def named_scale(column: str) -> AcuityScale | None:
    name = words(column).replace(" ", "")
    return next((scale for scale in get_args(AcuityScale) if scale in name), None)


def evident_scale(values: Floats) -> AcuityScale | None:
    """The scale of plain numbers, if they show it. 0.3 alone could be on two."""
    if len(possible := possible_scales(values)) == 1:
        return possible[0]
    hundredths = set(np.round(100 * values).astype(int).tolist()) if "decimal" in possible else set()
    if len(hundredths) < FEWEST_VALUES_TO_JUDGE:
        return None
    on_chart = hundredths <= _DECIMAL_CHART
    in_whole_letters = all(value % 2 == 0 for value in hundredths)
    if on_chart and not in_whole_letters:
        # LogMAR in half lines has these values too, and unlike a decimal acuity it is often 0.
        return None if 0 in hundredths and all(value % 5 == 0 for value in hundredths) else "decimal"
    if 0 in hundredths or (in_whole_letters and not on_chart):
        return "logmar"
    return None


def to_logmar(values: Floats, scale: AcuityScale) -> Floats:
    if scale == "decimal":
        return -np.log10(np.maximum(values, 10**-NO_LIGHT))
    return NO_LETTERS - LETTER * values if scale == "letters" else values


def from_logmar(values: Floats, scale: AcuityScale) -> Floats:
    if scale == "decimal":
        return 10**-values
    return np.maximum((NO_LETTERS - values) / LETTER, 0) if scale == "letters" else values
