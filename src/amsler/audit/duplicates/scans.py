"""Scans that show the same picture: re-saved, resized, mirrored, brightened, or slightly cropped or turned."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from amsler.arrays import Array, Floats, Ints
from amsler.audit.duplicates import alignment, phash
from amsler.audit.duplicates.filters import halve
from amsler.audit.duplicates.landmarks import Compressor, Landmarks, find_landmarks
from amsler.audit.duplicates.shortlist import Candidate, shortlist
from amsler.data.imaging.scans import Scans
from amsler.progress import in_parallel

BATCH = 16
SCANS_TO_FIT_ON = 64


def duplicate_scans(scans: Scans, jobs: int) -> Ints:
    """A number for each scan, which its copies share."""
    _, first, same_file = np.unique(scans.keys, return_index=True, return_inverse=True)
    with threadpool_limits(1, "blas"):
        pairs = _confirmed_pairs(scans[first], jobs)
    return connected(len(first), *np.reshape(pairs, (-1, 2)).astype(int).T)[same_file]


def connected(size: int, one: Ints, other: Ints) -> Ints:
    """A number for each of `size` things, shared by those that are linked."""
    from scipy import sparse
    from scipy.sparse import csgraph

    return csgraph.connected_components(sparse.coo_array((np.ones(len(one)), (one, other)), (size, size)), False)[1]


def _confirmed_pairs(scans: Scans, jobs: int) -> list[tuple[int, int]]:
    def pictures(rows: Ints | slice) -> Floats:
        return halve(scans[rows].pixels())

    compress = Compressor.fit(find_landmarks(pictures(slice(None, None, len(scans) // SCANS_TO_FIT_ON + 1))).look)

    def describe(start: int) -> tuple[Array, ...]:
        batch = pictures(slice(start, start + BATCH))
        return phash.phash(batch), *vars(compress(find_landmarks(batch))).values()

    def is_copy(candidate: Candidate) -> bool:
        first, second = pictures(np.array([candidate.first, candidate.second]))
        second = second[:, ::-1] if candidate.mirrored else second
        return alignment.likeness(first, second, candidate.here, candidate.there) >= alignment.SAME

    each = partial(in_parallel, description="Looking for copies", jobs=jobs)
    hashes, *landmarks = map(np.concatenate, zip(*each(describe, range(0, len(scans), BATCH)), strict=True))
    nowhere = np.empty((0, 2), np.float32)
    candidates = [Candidate(*pair, False, nowhere, nowhere) for pair in phash.close_pairs(hashes)]
    candidates += shortlist(Landmarks(*landmarks), each)
    return [(one.first, one.second) for one, same in zip(candidates, each(is_copy, candidates), strict=True) if same]
