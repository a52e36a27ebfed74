"""Scans, decoded once into the cache and read from there a batch at a time."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from amsler.arrays import Array, Ints
from amsler.data.cache import Cache
from amsler.data.pictures import UnreadableError, decode
from amsler.errors import InputError
from amsler.progress import track

SIDE = 224
PREPARATION = f"grey-{SIDE}-bilinear-1"  # change the last number with any change to decoding
MAX_FILE_BYTES = 2_000_000_000


@dataclass(frozen=True)
class Scans:
    cache: Cache
    keys: Array  # a hash of each scan's file

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Ints | slice) -> Self:
        return replace(self, keys=self.keys[rows])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return replace(parts[0], keys=np.concatenate([part.keys for part in parts]))

    def pixels(self) -> Array:
        """(scans, SIDE, SIDE) of uint8, in memory: ask for a batch, not a cohort."""
        entries = [self.cache.get(PREPARATION, key) for key in self.keys]
        if any(entry is None for entry in entries):
            raise InputError(f"The cache {self.cache.root} was cleared during the run. Start the run again.")
        return np.stack([entry["pixels"] for entry in entries if entry])


def read_scans(paths: Sequence[Path], cache: Cache, jobs: int) -> tuple[Scans, dict[int, str]]:
    """The readable scans, and by position why each of the others is not."""

    def cached(path: Path) -> str | UnreadableError:
        try:
            return _cache_scan(path, cache)
        except UnreadableError as error:
            return error.with_traceback(None)

    pool = ThreadPoolExecutor(jobs)  # Pillow and hashlib release the GIL
    try:
        outcomes = list(track(pool.map(cached, paths), "Reading scans", len(paths)))
    finally:
        pool.shutdown(cancel_futures=True)
    keys = np.array([outcome for outcome in outcomes if isinstance(outcome, str)], object)
    failed = {index: str(outcome) for index, outcome in enumerate(outcomes) if not isinstance(outcome, str)}
    return Scans(cache, keys), failed


def _cache_scan(path: Path, cache: Cache) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UnreadableError(f"it is larger than {MAX_FILE_BYTES // 10**9} GB")
        content = path.read_bytes()
    except OSError as error:
        raise UnreadableError(error.strerror) from None
    key = hashlib.sha256(content).hexdigest()[:32]
    if cache.get(PREPARATION, key) is None:
        small = decode(content).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
        cache.put(PREPARATION, key, {"pixels": np.asarray(small)})
    return key
