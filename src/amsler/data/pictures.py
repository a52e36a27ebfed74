"""The one decoder: any picture file to 8-bit grey."""

import io
import warnings

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

# Formats that Pillow decodes itself. For EPS it would start another program.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000", "AVIF")
SCAN_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp"),
    *(".webp", ".gif", ".pgm", ".ppm", ".jp2", ".j2k", ".avif"),
}
MAX_PIXELS = 64_000_000


class UnreadableError(Exception):
    """Why a file gives no scan."""


def decode(content: bytes) -> Image.Image:
    if not content:
        raise UnreadableError("the file is empty")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content), formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UnreadableError(f"it has more than {MAX_PIXELS:,} pixels")
            if image.format == "TIFF" and getattr(image, "is_animated", False):
                raise UnreadableError("it is a stack of pictures; save each B-scan as a file")
            grey = _to_grey(ImageOps.exif_transpose(image))
    except UnidentifiedImageError:
        raise UnreadableError("it is not a picture in a known format") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UnreadableError(str(error)) from None
    darkest, brightest = grey.getextrema()
    if darkest == brightest:
        raise UnreadableError("every pixel has the same value")
    return grey


def _to_grey(image: Image.Image) -> Image.Image:
    if not image.mode.startswith(("I", "F")):
        return image.convert("L")
    # Pillow would clip deeper pixels to white. Devices often store 12 bits in 16, so go by the values.
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(min=0)
    top = float(values.max())
    white = next((full for full in (1, 255, 4095, 65535) if top <= full), top)
    return Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))
