"""Reads image files and TIFF stacks, through Pillow."""

import io
import zlib
from collections.abc import Iterator

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from amsler.io.recording import Recording, UnreadableError, check_size, to_8_bit, white_level

# Formats that Pillow decodes itself. For EPS it would start another program.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000", "AVIF")
SUFFIXES = {
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp",
    ".webp", ".gif", ".pgm", ".ppm", ".jp2", ".j2k", ".avif",
}  # fmt: skip
_DEVICE_TAGS = (ExifTags.Base.Make, ExifTags.Base.Model, ExifTags.Base.Software)


def read_picture(content: bytes) -> Recording:
    """Read the bytes of an image file. Only a TIFF can have several frames, which are decoded on demand."""
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
    except UnidentifiedImageError:
        raise UnreadableError("it is not a picture in a known format") from None
    n_frames = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    check_size(n_frames, image.height, image.width)
    metadata = _metadata_checksum(image)
    return Recording(_decode_frames(image, n_frames), kind=f"{image.format} {image.mode}", metadata=metadata)


def _metadata_checksum(image: Image.Image) -> str:
    """A checksum that is equal for files saved by the same device and software, with the same settings."""
    exif = image.getexif()
    settings = [
        sorted(image.info),
        image.info.get("dpi"),
        getattr(image, "quantization", None),
        sorted(exif),
        *(exif.get(tag) for tag in _DEVICE_TAGS),
    ]
    return f"{zlib.crc32(repr(settings).encode()):08x}"


def _decode_frames(image: Image.Image, n_frames: int) -> Iterator[tuple[Image.Image, str]]:
    """Each frame in 8-bit grey, with '' for its eye, which an image file does not record."""
    for number in range(n_frames):
        image.seek(number)
        check_size(n_frames, image.height, image.width)  # the frames of a TIFF can differ in size
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith(("I", "F")):  # more than 8 bits, which Pillow's conversion would clip to white
            values = np.asarray(upright)
            yield to_8_bit(values, white_level(values)), ""
        else:
            yield upright.convert("L"), ""
