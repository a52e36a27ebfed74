"""Scans, decoded once into the cache and read from there a batch at a time."""

import hashlib
import json
import uuid
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from amsler.arrays import Array, Ints
from amsler.data.imaging.cache import Cache
from amsler.errors import InputError, naming_full_disk
from amsler.io import dicom, image_files, vendor
from amsler.io.recording import MAX_FILE_BYTES, Recording, UnreadableError
from amsler.progress import in_parallel

SIDE = 224
PREPARATION = f"grey-{SIDE}-bilinear-2"  # change the last number with any change to decoding
SUFFIXES = image_files.SUFFIXES | dicom.SUFFIXES | vendor.SUFFIXES
BLANK = "every pixel has the same value"


@dataclass(frozen=True, slots=True)
class Frame:
    """What is known of one B-scan besides its pixels."""

    key: str  # in the cache: a hash of the file, and the frame's number if it is not the first
    size: Sequence[int] = (0, 0)  # width and height
    kind: str = ""
    metadata: str = ""
    patient: str = ""
    eye: str = ""
    blank: bool = False
    path: Path = Path()


@dataclass(frozen=True)
class Scans:
    cache: Cache
    frames: Array  # of Frame

    @property
    def keys(self) -> Array:
        return np.array([frame.key for frame in self.frames], object)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: Ints | slice) -> Self:
        return replace(self, frames=self.frames[rows])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return replace(parts[0], frames=np.concatenate([part.frames for part in parts]))

    def pixels(self) -> Array:
        """(scans, SIDE, SIDE) of uint8, in memory: ask for a batch, not a cohort."""
        return np.stack([self.cache.require(PREPARATION, frame.key)["pixels"] for frame in self.frames])

    def originals(self) -> Iterator[Image.Image]:
        """At full size. Frames of one file that follow each other are decoded together."""
        for _, frames in groupby(self.frames, lambda frame: frame.path):
            own = list(frames)
            images = dict(reread(own[0]))
            yield from (images[frame.key] for frame in own)

    def of_pictures(self, images: Iterable[Image.Image], folder: Path, jobs: int) -> Self:
        """Other pictures as scans in the same cache. They are saved in `folder`, which must outlast their use."""
        paths = []
        for image in images:
            with naming_full_disk(folder, "TMPDIR"):
                image.save(path := folder / f"{uuid.uuid4().hex}.bmp")
            paths.append(path)
        return replace(self, frames=np.array([frames[0] for frames in read_files(paths, self.cache, jobs)], object))


def is_scan(path: Path) -> bool:
    """By its ending; or by its start, for XML exports and for DICOM files, which often have no ending."""
    suffix = path.suffix.lower()
    if suffix in SUFFIXES or vendor.is_heyex_export(path):
        return True
    if (suffix and not suffix[1:].isdecimal()) or path.name.upper() == "DICOMDIR" or not path.is_file():
        return False
    with path.open("rb") as file:
        return dicom.is_dicom(file.read(dicom.PREAMBLE))


def read_files(paths: Sequence[Path], cache: Cache, jobs: int) -> list[list[Frame] | str]:
    """Each file's frames, or why it has none."""

    def outcome(path: Path) -> list[Frame] | str:
        try:
            return [replace(frame, path=path) for frame in _cached_frames(path, cache)]
        except UnreadableError as error:
            return str(error)

    with warnings.catch_warnings(action="ignore"):  # pydicom's would quote header values, such as birth dates
        return list(in_parallel(outcome, paths, "Reading scans", jobs))


def decode(path: Path, content: bytes) -> Recording:
    """The one decoder, for training, checking and prediction alike."""
    if dicom.is_dicom(content):
        return dicom.read_dicom(content)
    if path.suffix.lower() in {*vendor.SUFFIXES, ".xml"}:
        return vendor.read_vendor_file(path)
    return image_files.read_picture(content)


def reread(frame: Frame) -> Iterator[tuple[str, Image.Image]]:
    """Every frame of its file at full size, with its key."""
    with suppress(UnreadableError):
        content, key = _read(frame.path)
        if frame.key.startswith(key):
            with warnings.catch_warnings(action="ignore"):
                frames = list(decode(frame.path, content).frames)
            return ((_frame_key(key, number), image) for number, (image, _) in enumerate(frames))
    raise InputError(f"{frame.path} was changed or moved during the run. Start the run again.")


def _frame_key(key: str, number: int) -> str:
    return f"{key}-{number}" if number else key


def _read(path: Path) -> tuple[bytes, str]:
    """The file's content and its key."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UnreadableError(f"it is past the limit of {MAX_FILE_BYTES // 10**9} GB")
        digest = hashlib.sha256(content := path.read_bytes())
        for picture in vendor.exported_pictures(path) if vendor.is_heyex_export(path) else []:
            digest.update(picture.read_bytes() if picture.exists() else b"")
    except OSError as error:
        raise UnreadableError(error.strerror) from None
    if not content:
        raise UnreadableError("the file is empty")
    return content, digest.hexdigest()[:32]


def _cached_frames(path: Path, cache: Cache) -> list[Frame]:
    content, key = _read(path)
    if entry := cache.get(PREPARATION, key):
        frames = [Frame(*frame) for frame in json.loads(entry["frames"].tobytes())]
        if all(cache.get(PREPARATION, frame.key) for frame in frames[1:]):
            return frames

    frames, pixels = _shrunk_frames(path, content, key)
    for frame, small in zip(frames[1:], pixels[1:], strict=True):
        cache.put(PREPARATION, frame.key, {"pixels": small})
    index = np.frombuffer(json.dumps([astuple(frame)[:-1] for frame in frames]).encode(), np.uint8)
    cache.put(PREPARATION, key, {"pixels": pixels[0], "frames": index})
    return frames


def _shrunk_frames(path: Path, content: bytes, key: str) -> tuple[list[Frame], list[Array]]:
    frames, pixels = [], []
    try:
        recording = decode(path, content)
        for number, (image, eye) in enumerate(recording.frames):
            pixels.append(small := np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)))
            facts = image.size, recording.kind, recording.metadata, recording.patient, eye
            frames.append(Frame(_frame_key(key, number), *facts, blank=bool(small.min() == small.max())))
    except (UnreadableError, InputError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise UnreadableError("it is far past the limit on pixels") from None
    except Exception as error:  # decoders raise anything on a damaged file, and may quote its header
        raise UnreadableError(f"it is cut short or damaged: {type(error).__name__}") from None
    return frames, pixels
