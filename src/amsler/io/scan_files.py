"""Recognises, hashes and decodes a file of scans, whatever its format."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from amsler.errors import InputError
from amsler.io import dicom, image_files, vendor
from amsler.io.recording import MAX_FILE_BYTES, Recording, UnreadableError

SUFFIXES = image_files.SUFFIXES | dicom.SUFFIXES | vendor.SUFFIXES


def is_scan(path: Path) -> bool:
    """Judged by the file's ending. XML exports and DICOM files, which often have none, go by their start."""
    suffix = path.suffix.lower()
    if suffix in SUFFIXES or vendor.is_heyex_export(path):
        return True
    has_other_ending = bool(suffix) and not suffix[1:].isdecimal()
    if has_other_ending or path.name.upper() == "DICOMDIR" or not path.is_file():
        return False
    with path.open("rb") as file:
        return dicom.is_dicom(file.read(dicom.HEADER_BYTES))


def read_and_hash(path: Path) -> tuple[bytes, str]:
    """The file's content and its hash. The hash of an XML export covers its pictures too."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UnreadableError(f"it is past the limit of {MAX_FILE_BYTES // 10**9} GB")
        content = path.read_bytes()
        digest = hashlib.sha256(content)
        if vendor.is_heyex_export(path):
            for picture in filter(Path.exists, vendor.exported_pictures(path)):
                digest.update(picture.read_bytes())
    except OSError as error:
        raise UnreadableError(error.strerror) from None
    if not content:
        raise UnreadableError("the file is empty")
    return content, digest.hexdigest()[:32]


def decode(path: Path, content: bytes) -> Iterator[tuple[Recording, Image.Image, str]]:
    """Each B-scan with its recording and its eye, or UnreadableError. Training and prediction share this decoder."""
    try:
        recording = _open(path, content)
        for image, eye in recording.frames:
            yield recording, image, eye
    except (UnreadableError, InputError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise UnreadableError("it is far past the limit on pixels") from None
    except Exception as error:  # decoders raise anything on a damaged file, and may quote its header
        raise UnreadableError(f"it is cut short or damaged: {type(error).__name__}") from None


def _open(path: Path, content: bytes) -> Recording:
    if dicom.is_dicom(content):
        return dicom.read_dicom(content)
    if path.suffix.lower() in {*vendor.SUFFIXES, ".xml"}:
        return vendor.read_vendor_file(path)
    return image_files.read_picture(content)
