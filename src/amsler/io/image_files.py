"""Picture files and TIFF stacks, through Pillow."""

import io
import zlib
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from amsler.io.recording import Recording, UnreadableError, check_size, to_grey, white_level

# Formats that Pillow decodes itself. For EPS it would start another program.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000", "AVIF")
SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp"),
    *(".webp", ".gif", ".pgm", ".ppm", ".jp2", ".j2k", ".avif"),
}
_MAKE, _MODEL, _SOFTWARE = 271, 272, 305  # EXIF tags


def read_picture(content: bytes) -> Recording:
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
    except UnidentifiedImageError:
        raise UnreadableError("it is not a picture in a known format") from None
    frames = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    check_size(frames, image.height, image.width)
    exif = image.getexif()
    saved = [sorted(image.info), image.info.get("dpi"), getattr(image, "quantization", None), sorted(exif)]
    saved += [exif.get(tag) for tag in (_MAKE, _MODEL, _SOFTWARE)]
    return Recording(_frames(image, frames), f"{image.format} {image.mode}", f"{zlib.crc32(repr(saved).encode()):08x}")


def _frames(image: Image.Image, frames: int) -> Iterator[tuple[Image.Image, str]]:
    for number in range(frames):
        image.seek(number)
        check_size(frames, image.height, image.width)
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith(("I", "F")):  # Pillow would clip these to white
            values = np.asarray(upright)
            yield to_grey(values, white_level(values)), ""
        else:
            yield upright.convert("L"), ""
