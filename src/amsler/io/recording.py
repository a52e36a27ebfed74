"""What every reader makes of a file, be it one picture or a volume."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from amsler.arrays import Array

MAX_FILE_BYTES = 2_000_000_000
MAX_PIXELS = 64_000_000
MAX_FRAMES = 2_048
MAX_VOLUME_PIXELS = 1_000_000_000
_PLACEHOLDER = re.compile(r"[\W0]*|anon(ymous|ymi[sz]ed)?|unknown|none|removed|n/?a", re.IGNORECASE)


class UnreadableError(Exception):
    """Why a file gives no scan."""


@dataclass(frozen=True)
class Recording:
    frames: Iterable[tuple[Image.Image, str]]  # each B-scan in 8-bit grey, with its eye or ''
    kind: str  # the file type
    metadata: str = ""  # how the file was saved; nothing about the patient
    patient: str = ""


def check_size(frames: int, height: int, width: int) -> None:
    """Call it with the header's figures, before memory is spent."""
    if height * width > MAX_PIXELS:
        raise UnreadableError(f"it is past the limit of {MAX_PIXELS:,} pixels")
    if frames > MAX_FRAMES or frames * height * width > MAX_VOLUME_PIXELS:
        raise UnreadableError(f"it is past the limit of {MAX_FRAMES:,} frames or {MAX_VOLUME_PIXELS:,} pixels in all")


def white_level(values: Array) -> float:
    """Devices often store 12 bits in 16, so go by the values."""
    top = float(np.nanmax(values))
    return next((full for full in (1, 255, 4095, 65535) if top <= full), top)


def to_grey(values: Array, white: float) -> Image.Image:
    return Image.fromarray(np.rint(np.nan_to_num(values * np.float32(255 / white)).clip(0, 255)).astype(np.uint8))


def header_patient(patient_id: object, name: object = "", born: object = "") -> str:
    """The header's patient id. Where that is missing, or holds the name or birth date, a hash stands in."""
    given, name, born = ("" if one is None else str(one).strip() for one in (patient_id, name, born))
    given, name = ("" if _PLACEHOLDER.fullmatch(one) else one for one in (given, name))
    date = re.sub(r"\D", "", born)[:8]
    dates = [date[2:], date[6:] + date[4:6], date[4:]] if len(date) == 8 else []
    private = re.findall(r"[^\W\d_]{2,}", name.casefold()) + dates
    if not (given or name) or (given and not any(part in re.sub(r"\W", "", given.casefold()) for part in private)):
        return given
    return "patient-" + hashlib.sha256((given or name + date).encode()).hexdigest()[:12]
