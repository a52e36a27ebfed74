"""B-scans whose pixels lie in the cache, and are read from there a batch at a time."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from amsler.arrays import Array, Ints
from amsler.data.imaging.cache import Cache
from amsler.errors import InputError
from amsler.io import scan_files
from amsler.io.recording import UnreadableError

SIDE = 224
# The two kinds of pixels in the cache. Any change to how they are made needs a new last number.
RESIZED = f"grey-{SIDE}-bilinear-2"
RETINA = "flat-retina-1"


@dataclass(frozen=True, slots=True)
class Frame:
    """What is known of one B-scan besides its pixels."""

    key: str  # in the cache; see `frame_key`
    size: Sequence[int] = (0, 0)  # width and height
    kind: str = ""  # the file type
    metadata: str = ""
    patient: str = ""
    eye: str = ""
    blank: bool = False
    path: Path = Path()


def frame_key(file_hash: str, number: int) -> str:
    return f"{file_hash}-{number}" if number else file_hash


@dataclass(frozen=True)
class Scans:
    cache: Cache
    frames: Array  # of Frame

    @classmethod
    def of_keys(cls, cache: Cache, keys: Iterable[str]) -> Self:
        """Scans of which nothing is known but their pixels."""
        return cls(cache, np.array([Frame(key) for key in keys], object))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return replace(parts[0], frames=np.concatenate([part.frames for part in parts]))

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: Ints | slice) -> Self:
        return replace(self, frames=self.frames[rows])

    @property
    def keys(self) -> Array:
        return np.array([frame.key for frame in self.frames], object)

    def lacking(self, kind: str) -> Self:
        """The scans that have no cache entry of this kind."""
        return self[np.flatnonzero([not self.cache.get(kind, key) for key in self.keys])]

    def pixels(self) -> Array:
        """(scans, SIDE, SIDE) of uint8, in memory: ask for a batch, not a cohort."""
        return np.stack([self.cache.require(RESIZED, key)["pixels"] for key in self.keys])

    def originals(self) -> Iterator[Image.Image]:
        """At full size, from their files. Neighbours from one file are decoded together."""
        for _, neighbours in groupby(self.frames, lambda frame: frame.path):
            frames = list(neighbours)
            images = _decode_file_of(frames[0])
            for frame in frames:
                yield images[frame.key]


def file_changed(path: Path) -> InputError:
    return InputError(f"{path} was changed or moved during the run. Start the run again.")


def _decode_file_of(frame: Frame) -> dict[str, Image.Image]:
    """Every B-scan in the frame's file, by key."""
    with suppress(UnreadableError), warnings.catch_warnings(action="ignore"):
        content, file_hash = scan_files.read_and_hash(frame.path)
        if frame.key.startswith(file_hash):
            decoded = scan_files.decode(frame.path, content)
            return {frame_key(file_hash, number): image for number, (_, image, _) in enumerate(decoded)}
    raise file_changed(frame.path)
