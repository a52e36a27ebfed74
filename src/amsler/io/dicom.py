"""Reads DICOM files of one frame or many, through pydicom."""

import io
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

from amsler.arrays import Array
from amsler.io.recording import (
    Recording,
    UnreadableError,
    check_size,
    header_eye,
    header_patient,
    to_8_bit,
    white_level,
)

if TYPE_CHECKING:
    from pydicom import Dataset

SUFFIXES = {".dcm", ".dicom"}
HEADER_BYTES = 132  # the bytes that identify a DICOM file: 128 of any content, then the signature
_SIGNATURE = b"DICM"
_OPHTHALMIC_PHOTOGRAPHY = "OP"  # a value of Modality
_DEVICE_TAGS = ("Manufacturer", "ManufacturerModelName", "SoftwareVersions")


def is_dicom(start: bytes) -> bool:
    """Whether a file is DICOM, from at least its first HEADER_BYTES bytes."""
    return start[HEADER_BYTES - len(_SIGNATURE) : HEADER_BYTES] == _SIGNATURE


def read_dicom(content: bytes) -> Recording:
    """Read the bytes of a DICOM file."""
    import pydicom

    dicom = pydicom.dcmread(io.BytesIO(content))
    if "PixelData" not in dicom or dicom.get("Modality") == _OPHTHALMIC_PHOTOGRAPHY:
        raise UnreadableError("it is a report or a fundus photograph, not an OCT scan")
    n_frames = int(dicom.get("NumberOfFrames") or 1)
    check_size(n_frames, dicom.Rows, dicom.Columns)

    values = _pixel_values(dicom)
    frames = values if n_frames > 1 else [values]
    white = 2**dicom.BitsStored - 1 if dicom.BitsStored < dicom.BitsAllocated else white_level(values)
    zero_is_white = dicom.PhotometricInterpretation == "MONOCHROME1"
    eye = header_eye(_laterality(dicom))

    def to_image(frame: Array) -> Image.Image:
        image = to_8_bit(frame, white)
        return ImageOps.invert(image) if zero_is_white else image

    return Recording(
        frames=((to_image(frame), eye) for frame in frames),
        kind="DICOM",
        metadata=" ".join(str(dicom.get(tag, "")) for tag in _DEVICE_TAGS),
        patient=header_patient(dicom.get("PatientID"), dicom.get("PatientName"), dicom.get("PatientBirthDate")),
    )


def _pixel_values(dicom: "Dataset") -> Array:
    """The pixels, none of them negative: (height, width), with frames in front and colours behind if it has them."""
    from pydicom.pixels.processing import apply_color_lut

    try:
        values = dicom.pixel_array
    except (RuntimeError, NotImplementedError):
        raise UnreadableError("its pixels cannot be decompressed; export it uncompressed") from None
    if dicom.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(values, dicom)
    if values.min() < 0:
        return values.astype(np.int32) - values.min()
    return values


def _laterality(dicom: "Dataset") -> str:
    """The side, from whichever of three tags the device wrote it to, or ''."""
    shared = (dicom.get("SharedFunctionalGroupsSequence") or [{}])[0]
    anatomy = (shared.get("FrameAnatomySequence") or [{}])[0]
    return dicom.get("ImageLaterality") or dicom.get("Laterality") or anatomy.get("FrameLaterality") or ""
