"""Arrays on disk, keyed by the content and settings they were made from."""

import uuid
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from amsler.arrays import Array
from amsler.errors import InputError, naming_full_disk

Entries = dict[tuple[str, str], dict[str, Array]]  # by settings and content
_CHECKSUM = "checksum"


@dataclass(frozen=True)
class Cache:
    """A file an entry, each written whole or not at all, so that runs can share the folder."""

    root: Path

    def get(self, settings: str, content: str) -> dict[str, Array] | None:
        """None if the entry is absent or damaged, so that it is computed again."""
        try:
            arrays = load(self._path(settings, content).read_bytes())
            checksum = arrays.pop(_CHECKSUM)
        except (FileNotFoundError, SafetensorError, KeyError, ValueError):
            return None
        return arrays if np.array_equal(checksum, _checksum(content, arrays)) else None

    def require(self, settings: str, content: str) -> dict[str, Array]:
        if (entry := self.get(settings, content)) is None:
            raise InputError(f"The cache {self.root} was cleared or damaged during the run. Start the run again.")
        return entry

    def put(self, settings: str, content: str, arrays: dict[str, Array]) -> None:
        path = self._path(settings, content)
        partial = path.with_suffix(f".{uuid.uuid4().hex}")
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        with naming_full_disk(self.root, "--cache"):
            self.root.mkdir(parents=True, exist_ok=True)
            (self.root / settings).mkdir(mode=0o700, exist_ok=True)  # patients' scans: for this user alone
            path.parent.mkdir(exist_ok=True)
            try:
                partial.write_bytes(save(arrays | {_CHECKSUM: _checksum(content, arrays)}))
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def put_all(self, entries: Entries) -> None:
        for (settings, content), arrays in entries.items():
            self.put(settings, content, arrays)

    def _path(self, settings: str, content: str) -> Path:
        return self.root / settings / content[:2] / f"{content}.safetensors"


def _checksum(content: str, arrays: dict[str, Array]) -> Array:
    """Of the key too, so that an entry in another's place is noticed."""
    checksum = zlib.crc32(content.encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.data, checksum)
    return np.array([checksum], np.uint32)


@dataclass(frozen=True)
class MemoryCache(Cache):
    """For a machine on whose disk no scan should be left."""

    entries: Entries = field(default_factory=dict)

    def get(self, settings: str, content: str) -> dict[str, Array] | None:
        return self.entries.get((settings, content))

    def put(self, settings: str, content: str, arrays: dict[str, Array]) -> None:
        self.entries[settings, content] = arrays
