"""Arrays on disk, keyed by the content and settings they were made from."""

import uuid
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load, save

from amsler.arrays import Array
from amsler.errors import InputError

Entries = dict[tuple[str, str], dict[str, Array]]  # by settings and content


@dataclass(frozen=True)
class Cache:
    """A file an entry, each written whole or not at all, so that runs can share the folder."""

    root: Path

    def get(self, settings: str, content: str) -> dict[str, Array] | None:
        try:
            return load(self._path(settings, content).read_bytes())
        except (FileNotFoundError, SafetensorError):
            return None

    def require(self, settings: str, content: str) -> dict[str, Array]:
        if (entry := self.get(settings, content)) is None:
            raise InputError(f"The cache {self.root} was cleared during the run. Start the run again.")
        return entry

    def put(self, settings: str, content: str, arrays: dict[str, Array]) -> None:
        path = self._path(settings, content)
        self.root.mkdir(parents=True, exist_ok=True)
        (self.root / settings).mkdir(mode=0o700, exist_ok=True)  # patients' scans: for this user alone
        path.parent.mkdir(exist_ok=True)
        partial = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            partial.write_bytes(save(arrays))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def put_all(self, entries: Entries) -> None:
        for (settings, content), arrays in entries.items():
            self.put(settings, content, arrays)

    def _path(self, settings: str, content: str) -> Path:
        return self.root / settings / content[:2] / f"{content}.safetensors"


@dataclass(frozen=True)
class MemoryCache(Cache):
    """For a machine on whose disk no scan should be left."""

    entries: Entries = field(default_factory=dict)

    def get(self, settings: str, content: str) -> dict[str, Array] | None:
        return self.entries.get((settings, content))

    def put(self, settings: str, content: str, arrays: dict[str, Array]) -> None:
        self.entries[settings, content] = arrays
