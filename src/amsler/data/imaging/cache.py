"""Arrays on disk, keyed by the kind of array and a hash of the scan that it was made from."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from amsler.arrays import Array
from amsler.errors import InputError, naming_full_disk
from amsler.io.atomic import atomic_write

Entry = dict[str, Array]
Entries = dict[tuple[str, str], Entry]  # by kind and key
_CHECKSUM = "checksum"


@dataclass(frozen=True)
class Cache:
    """Each entry is a file that is written whole or not at all, so that runs can share the folder."""

    root: Path

    def get(self, kind: str, key: str) -> Entry | None:
        """None if the entry is absent or damaged, so that it is computed again."""
        try:
            arrays = load(self._path(kind, key).read_bytes())
            checksum = arrays.pop(_CHECKSUM)
        except (FileNotFoundError, SafetensorError, KeyError, ValueError):
            return None
        return arrays if np.array_equal(checksum, _checksum(key, arrays)) else None

    def require(self, kind: str, key: str) -> Entry:
        entry = self.get(kind, key)
        if entry is None:
            raise InputError(f"The cache {self.root} was cleared or damaged during the run. Start the run again.")
        return entry

    def put(self, kind: str, key: str, arrays: Entry) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        with naming_full_disk(self.root, "--cache"):
            self.root.mkdir(parents=True, exist_ok=True)
            (self.root / kind).mkdir(mode=0o700, exist_ok=True)  # patients' scans are for this user alone
            with atomic_write(self._path(kind, key), concurrent=True) as temporary:
                temporary.write_bytes(save(arrays | {_CHECKSUM: _checksum(key, arrays)}))

    def put_all(self, entries: Entries) -> None:
        for (kind, key), arrays in entries.items():
            self.put(kind, key, arrays)

    def _path(self, kind: str, key: str) -> Path:
        return self.root / kind / key[:2] / f"{key}.safetensors"


def _checksum(key: str, arrays: Entry) -> Array:
    """It covers the key too, so that an entry in another's place is noticed."""
    checksum = zlib.crc32(key.encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.data, checksum)
    return np.array([checksum], np.uint32)


@dataclass(frozen=True)
class MemoryCache(Cache):
    """For scans that must leave nothing on a disk."""

    root: Path = Path()
    entries: Entries = field(default_factory=dict)

    def get(self, kind: str, key: str) -> Entry | None:
        return self.entries.get((kind, key))

    def put(self, kind: str, key: str, arrays: Entry) -> None:
        self.entries[kind, key] = arrays
