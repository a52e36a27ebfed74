"""Reads, hashes and decodes each file of scans once, and caches all that later stages need of it."""

import json
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from amsler.arrays import batches
from amsler.data.imaging import retina
from amsler.data.imaging.cache import Cache, Entries, MemoryCache
from amsler.data.imaging.corruptions import Corruption
from amsler.data.imaging.scans import RESIZED, RETINA, SIDE, Frame, Scans, frame_key
from amsler.io import scan_files
from amsler.io.recording import UnreadableError
from amsler.parallel import in_parallel, in_processes

SCANS_WORTH_A_PROCESS = 250
SCANS_PER_CALL = 24
BYTES_PER_SCAN = 500_000  # roughly, to guess how many B-scans a large file holds
FILES_TO_TRY = 4  # to learn whether the cache is warm

Outcome = list[Frame] | str  # a file's frames, or why it has none


@dataclass(frozen=True)
class ScanReader:
    cache: Cache
    jobs: int = 1
    flatten: bool = False  # also cache each flattened retina, which needs the full-size scan
    meanwhile: Callable[[], object] | None = None  # work for this process, should others do the reading

    def read(self, paths: Sequence[Path]) -> list[Outcome]:
        # Flattening holds the GIL, so much of it is worth the start of other processes.
        scans = sum(map(_likely_scans, paths)) if self.flatten else 0
        processes = min(self.jobs, len(paths), scans // SCANS_WORTH_A_PROCESS)
        if processes > 1 and not self._is_warm(paths):
            outcomes = self._read_in_processes(paths, processes, 1 + SCANS_PER_CALL * len(paths) // scans)
        else:
            with warnings.catch_warnings(action="ignore"):  # pydicom's would quote header values, such as birth dates
                outcomes = list(in_parallel(self._read_file, paths, "Reading scans", self.jobs))
        return [
            outcome if isinstance(outcome, str) else [replace(frame, path=path) for frame in outcome]
            for path, outcome in zip(paths, outcomes, strict=True)
        ]

    def _is_warm(self, paths: Sequence[Path]) -> bool:
        for path in paths[:: -(1 + len(paths) // FILES_TO_TRY)]:
            with suppress(UnreadableError):
                _, file_hash = scan_files.read_and_hash(path)
                if not self.cache.get(RETINA, file_hash):
                    return False
        return True

    def _read_in_processes(self, paths: Sequence[Path], processes: int, files_per_call: int) -> list[Outcome]:
        # The processes may be left over from work in another folder.
        reader = ScanReader(Cache(self.cache.root.absolute()), flatten=True)
        absolute = np.array([path.absolute() for path in paths], object)
        calls = [[batch] for batch in batches(absolute, files_per_call)]
        with closing(in_processes(reader._read_batch, calls, "Reading scans", processes, self.meanwhile)) as results:
            return [outcome for outcomes in results for outcome in outcomes]

    def _read_batch(self, paths: Iterable[Path]) -> list[Outcome]:
        with warnings.catch_warnings(action="ignore"):
            return [self._read_file(path) for path in paths]

    def _read_file(self, path: Path) -> Outcome:
        try:
            content, file_hash = scan_files.read_and_hash(path)
            return self._cached_frames(file_hash) or self._decode(path, content, file_hash)
        except UnreadableError as error:
            return str(error)

    def _cached_frames(self, file_hash: str) -> list[Frame]:
        """Empty unless the cache holds all that is wanted of the file."""
        first = self.cache.get(RESIZED, file_hash)
        if first is None:
            return []
        frames = [Frame(key, tuple(size), *facts) for key, size, *facts in json.loads(first["frames"].tobytes())]
        wanted = [(RESIZED, frame.key) for frame in frames[1:]]
        if self.flatten:
            wanted += [(RETINA, frame.key) for frame in frames]
        return frames if all(self.cache.get(kind, key) for kind, key in wanted) else []

    def _decode(self, path: Path, content: bytes, file_hash: str) -> list[Frame]:
        frames = []
        entries: Entries = {}
        for number, (recording, image, eye) in enumerate(scan_files.decode(path, content)):
            key = frame_key(file_hash, number)
            entries |= _entries(key, image, self.flatten)
            pixels = entries[RESIZED, key]["pixels"]
            blank = bool(pixels.min() == pixels.max())
            frames.append(Frame(key, image.size, recording.kind, recording.metadata, recording.patient, eye, blank))
        # The first frame's entry lists all the frames, without their path.
        index = json.dumps([astuple(frame)[:-1] for frame in frames])
        entries[RESIZED, file_hash]["frames"] = np.frombuffer(index.encode(), np.uint8)
        self.cache.put_all(entries)
        return frames


def scans_in_memory(
    images: Sequence[Image.Image], flatten: bool, jobs: int = 1, corrupt: Corruption | None = None
) -> Scans:
    """Generated or corrupted images as scans that leave nothing on the disk."""
    cache = MemoryCache()
    keys = [str(number) for number in range(len(images))]

    def preprocess(number: int) -> Entries:
        image = corrupt(images[number]) if corrupt else images[number]
        return _entries(keys[number], image, flatten)

    for entries in in_parallel(preprocess, range(len(images)), "Preprocessing scans", jobs):
        cache.put_all(entries)
    return Scans.of_keys(cache, keys)


def _entries(key: str, image: Image.Image, flatten: bool) -> Entries:
    entries = {(RESIZED, key): {"pixels": np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR))}}
    if flatten:
        pixels, window = retina.flatten(image)
        entries[RETINA, key] = {"pixels": pixels, "tops": window.tops, "height": np.array([window.height])}
    return entries


def _likely_scans(path: Path) -> int:
    try:
        return max(1, path.stat().st_size // BYTES_PER_SCAN)
    except OSError:  # reading the file will give the reason
        return 1
