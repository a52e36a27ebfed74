"""Finds scans that show the same image: re-saved, resized, mirrored, brightened, or slightly cropped or rotated."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from amsler.arrays import Array, Ints
from amsler.audit.duplicates import alignment, phash
from amsler.audit.duplicates.filters import halve
from amsler.audit.duplicates.landmarks import DescriptorCompressor, Landmarks, find_landmarks
from amsler.audit.duplicates.shortlist import CandidatePair, shortlist
from amsler.data.imaging.scans import Scans
from amsler.parallel import in_parallel

BATCH_SIZE = 16
MAX_SCANS_FOR_COMPRESSOR = 64
PROGRESS_TITLE = "Looking for copies"


def duplicate_scans(scans: Scans, jobs: int) -> Ints:
    """A group number for each scan, which its duplicates share."""
    # Scans with the same key are identical, so only one of each is compared.
    _, distinct, position_in_distinct = np.unique(scans.keys, return_index=True, return_inverse=True)
    with threadpool_limits(1, "blas"):
        pairs = _duplicate_pairs(scans[distinct], jobs)
    first = np.array([pair.first for pair in pairs], int)
    second = np.array([pair.second for pair in pairs], int)
    return connected_components(len(distinct), first, second)[position_in_distinct]


def connected_components(size: int, first: Ints, second: Ints) -> Ints:
    """The connected component of each of `size` nodes, in the graph with an edge from `first[i]` to `second[i]`."""
    from scipy import sparse
    from scipy.sparse import csgraph

    graph = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    return csgraph.connected_components(graph, directed=False)[1]


def _duplicate_pairs(scans: Scans, jobs: int) -> list[CandidatePair]:
    """Propose pairs by hash and by landmarks, and keep those that the pixels confirm."""
    hashes, landmarks = _hashes_and_landmarks(scans, jobs)
    no_points = np.empty((0, 2), np.float32)
    candidates = [CandidatePair(*pair, False, no_points, no_points) for pair in phash.close_pairs(hashes)]
    candidates += shortlist(landmarks, partial(in_parallel, description=PROGRESS_TITLE, jobs=jobs))
    confirmed = in_parallel(partial(_is_duplicate, scans), candidates, PROGRESS_TITLE, jobs)
    return [pair for pair, is_duplicate in zip(candidates, confirmed, strict=True) if is_duplicate]


def _hashes_and_landmarks(scans: Scans, jobs: int) -> tuple[Array, Landmarks]:
    stride = len(scans) // MAX_SCANS_FOR_COMPRESSOR + 1
    compressor = DescriptorCompressor.fit(find_landmarks(halve(scans[::stride].pixels())).descriptors)

    def describe_batch(start: int) -> tuple[Array, Landmarks]:
        images = halve(scans[start : start + BATCH_SIZE].pixels())
        return phash.phash(images), compressor.transform(find_landmarks(images))

    batches = in_parallel(describe_batch, range(0, len(scans), BATCH_SIZE), PROGRESS_TITLE, jobs)
    hashes, landmarks = zip(*batches, strict=True)
    return np.concatenate(hashes), Landmarks.concatenate(list(landmarks))


def _is_duplicate(scans: Scans, pair: CandidatePair) -> bool:
    first, second = halve(scans[np.array([pair.first, pair.second])].pixels())
    if pair.mirrored:
        second = second[:, ::-1]
    correlation = alignment.speckle_correlation(first, second, pair.first_points, pair.second_points)
    return correlation >= alignment.MIN_DUPLICATE_CORRELATION
