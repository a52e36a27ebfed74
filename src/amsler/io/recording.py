"""What the readers of scan files share: their result, the size limits, and conversion to 8-bit grey."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from amsler.arrays import Array
from amsler.names import EYE_SPELLINGS, key

MAX_FILE_BYTES = 2_000_000_000
MAX_PIXELS = 64_000_000
MAX_FRAMES = 2_048
MAX_VOLUME_PIXELS = 1_000_000_000

_FULL_SCALES = (1, 255, 4095, 65535)  # the white of floats, and of 8, 12 and 16 bits
_DATE_DIGITS = 8  # YYYYMMDD
_PSEUDONYM_DIGITS = 12
# What anonymisers write in place of an id or a name
_PLACEHOLDER = re.compile(r"[\W0]*|anon(ymous|ymi[sz]ed)?|unknown|none|removed|n/?a", re.IGNORECASE)


class UnreadableError(Exception):
    """A file holds no scan that can be read. The message gives the reason."""


@dataclass(frozen=True)
class Recording:
    """The contents of one scan file, be it a single image or a volume."""

    frames: Iterable[tuple[Image.Image, str]]  # each B-scan in 8-bit grey, with its eye: 'OD', 'OS' or ''
    kind: str  # the file type
    metadata: str = ""  # how the file was saved; nothing about the patient
    patient: str = ""  # from `header_patient`


def check_size(frames: int, height: int, width: int) -> None:
    """Raise if a file is too large. Call this with the header's figures, before the pixels take up memory."""
    if height * width > MAX_PIXELS:
        raise UnreadableError(f"it is past the limit of {MAX_PIXELS:,} pixels")
    if frames > MAX_FRAMES or frames * height * width > MAX_VOLUME_PIXELS:
        raise UnreadableError(f"it is past the limit of {MAX_FRAMES:,} frames or {MAX_VOLUME_PIXELS:,} pixels in all")


def white_level(values: Array) -> float:
    """The value that stands for white. It is inferred from the pixels, since devices often store 12 bits in 16."""
    brightest = float(np.nanmax(values))
    return next((full_scale for full_scale in _FULL_SCALES if brightest <= full_scale), brightest)


def to_8_bit(values: Array, white: float) -> Image.Image:
    """Convert pixels (height, width) or (height, width, channels) to a grey image in which `white` is 255."""
    scaled = np.nan_to_num(values * np.float32(255 / white))
    return Image.fromarray(np.rint(scaled.clip(0, 255)).astype(np.uint8)).convert("L")


def header_eye(laterality: object) -> str:
    """'OD' or 'OS' for a header's laterality, or '' if it names neither."""
    return EYE_SPELLINGS.get(key(str(laterality)), "")


def header_patient(patient_id: object, name: object = "", born: object = "") -> str:
    """A patient id from a header's fields that reveals neither the name nor the date of birth.

    This is the header's own id. If that is missing, or holds the name or the date, a hash stands in for it.
    A header with neither an id nor a name gives ''.
    """
    id_text = _field_text(patient_id)
    name_text = _field_text(name)
    birth_date = re.sub(r"\D", "", str(born))[:_DATE_DIGITS]
    if id_text:
        return _pseudonym(id_text) if _reveals_identity(id_text, name_text, birth_date) else id_text
    if name_text:
        return _pseudonym(name_text + birth_date)
    return ""


def _field_text(value: object) -> str:
    """A header field as text, or '' if it is missing or a placeholder."""
    text = "" if value is None else str(value).strip()
    return "" if _PLACEHOLDER.fullmatch(text) else text


def _reveals_identity(patient_id: str, name: str, birth_date: str) -> bool:
    """Whether the id holds a word of the name, or the date of birth (YYYYMMDD) in one of the usual orders."""
    private_parts = re.findall(r"[^\W\d_]{2,}", name.casefold())
    if len(birth_date) == _DATE_DIGITS:
        year, month, day = birth_date[:4], birth_date[4:6], birth_date[6:]
        private_parts += [year[2:] + month + day, day + month, month + day]
    compact_id = re.sub(r"\W", "", patient_id.casefold())
    return any(part in compact_id for part in private_parts)


def _pseudonym(text: str) -> str:
    return "patient-" + hashlib.sha256(text.encode()).hexdigest()[:_PSEUDONYM_DIGITS]
