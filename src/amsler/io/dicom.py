"""DICOM, with one frame or many, through pydicom."""

import io

import numpy as np
from PIL import Image, ImageOps

from amsler.io.recording import Recording, UnreadableError, check_size, header_patient, to_grey, white_level
from amsler.names import EYE_SPELLINGS, key

SUFFIXES = {".dcm", ".dicom"}
PREAMBLE = 132
_PHOTOGRAPH = "OP"


def is_dicom(start: bytes) -> bool:
    return start[PREAMBLE - 4 : PREAMBLE] == b"DICM"


def read_dicom(content: bytes) -> Recording:
    import pydicom
    from pydicom.pixels.processing import apply_color_lut

    header = pydicom.dcmread(io.BytesIO(content))
    if "PixelData" not in header or header.get("Modality") == _PHOTOGRAPH:
        raise UnreadableError("it is a report or a fundus photograph, not an OCT scan")
    count = int(header.get("NumberOfFrames") or 1)
    check_size(count, header.Rows, header.Columns)
    try:
        values = header.pixel_array
    except (RuntimeError, NotImplementedError):
        raise UnreadableError("its pixels cannot be decompressed; export it uncompressed") from None
    if header.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(values, header)
    elif values.min() < 0:
        values = values.astype(np.int32) - values.min()
    inverted = header.PhotometricInterpretation == "MONOCHROME1"
    white = 2**header.BitsStored - 1 if header.BitsStored < header.BitsAllocated else white_level(values)

    def grey(frame: np.ndarray) -> Image.Image:
        image = to_grey(frame, white).convert("L")
        return ImageOps.invert(image) if inverted else image

    shared = (header.get("SharedFunctionalGroupsSequence") or [{}])[0]
    anatomy = (shared.get("FrameAnatomySequence") or [{}])[0]
    side = header.get("ImageLaterality") or header.get("Laterality") or anatomy.get("FrameLaterality") or ""
    eye = EYE_SPELLINGS.get(key(side), "")
    return Recording(
        ((grey(frame), eye) for frame in (values if count > 1 else [values])),
        "DICOM",
        " ".join(str(header.get(tag, "")) for tag in ("Manufacturer", "ManufacturerModelName", "SoftwareVersions")),
        header_patient(*(header.get(tag) for tag in ("PatientID", "PatientName", "PatientBirthDate"))),
    )
