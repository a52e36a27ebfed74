"""Finds pairs of scans that share several landmarks. Locality-sensitive hashing avoids comparing every pair."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from amsler.arrays import Array, Floats, Ints, Mask
from amsler.audit.duplicates.filters import SIDE
from amsler.audit.duplicates.landmarks import DESCRIPTOR_NORM, DESCRIPTOR_SIZE, LANDMARKS_PER_SCAN, Landmarks

# Hashing
HASH_TABLES = 16
KEY_BITS = 32
SPARE_BITS = 5  # used beyond those that would give each landmark its own key
NEIGHBOURS = 4  # compared on each side within a key, which bounds the work whatever the scans are
CHUNK_SIZE = 20_000

# Matching two landmarks
MIN_COSINE_SIMILARITY = 0.85
MAX_DISPLACEMENT = SIDE // 6  # of a landmark, in a slightly cropped or rotated duplicate

# Matching two scans
MIN_SHARED_LANDMARKS = 3
MIN_SPREAD = SIDE // 7  # landmarks closer together than this may be a burnt-in icon
MAX_PARTNERS = 3  # a pair is skipped once both its scans are in this many


@dataclass(frozen=True)
class CandidatePair:
    """Two scans that may be duplicates."""

    first: int
    second: int
    mirrored: bool
    first_points: Floats  # (matches, 2): x and y of the shared landmarks in the first scan
    second_points: Floats  # the same in the second, after any mirroring


def shortlist(landmarks: Landmarks, parallel_map: Callable[..., Iterable[Array]]) -> Iterator[CandidatePair]:
    """Candidate pairs, starting with those that share most landmarks."""
    first, second = _landmark_matches(landmarks, parallel_map)
    mirrored = _is_mirrored(landmarks, first, second)
    first_scan = first // LANDMARKS_PER_SCAN
    second_scan = second // LANDMARKS_PER_SCAN
    n_scans = len(landmarks.descriptors) // LANDMARKS_PER_SCAN
    pair_keys = (first_scan * n_scans + second_scan) * 2 + mirrored  # mirrored matches are counted apart

    partners = np.zeros(n_scans, int)
    for matches in _largest_groups(pair_keys, MIN_SHARED_LANDMARKS):
        match = matches[0]
        scans = [int(first_scan[match]), int(second_scan[match])]
        if partners[scans].min() >= MAX_PARTNERS:
            continue
        first_points, second_points = _matched_points(landmarks, first[matches], second[matches])
        if np.ptp(first_points, axis=0).max() >= MIN_SPREAD:
            partners[scans] += 1
            yield CandidatePair(scans[0], scans[1], bool(mirrored[match]), first_points, second_points)


def _largest_groups(keys: Ints, min_size: int) -> Iterator[Ints]:
    """The positions of each key that occurs at least `min_size` times, the commonest first."""
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    sizes = np.diff(starts, append=len(order))
    largest_first = np.argsort(-sizes, kind="stable")
    for group in largest_first[: np.count_nonzero(sizes >= min_size)]:
        yield order[starts[group] : starts[group] + sizes[group]]


def _landmark_matches(landmarks: Landmarks, parallel_map: Callable[..., Iterable[Array]]) -> tuple[Ints, Ints]:
    """The indices of the first and the second landmark of each match that any hash table finds."""
    by_table = parallel_map(partial(_matches_in_table, landmarks), range(HASH_TABLES))
    matches = np.sort(np.concatenate(list(by_table)))
    distinct = matches[np.diff(matches, prepend=-1) > 0]  # np.unique would hash, which is far slower
    return np.divmod(distinct, len(landmarks.descriptors))


def _matches_in_table(landmarks: Landmarks, seed: int) -> Ints:
    """The matches among landmarks that share a key, each packed as first × number of landmarks + second."""
    descriptors = landmarks.descriptors
    keys, order = _sorted_keys(descriptors, seed)
    matches = []
    for step in range(1, NEIGHBOURS + 1):
        for positions in _chunks(np.flatnonzero(keys[step:] == keys[:-step])):
            first = order[positions].astype(int)
            second = order[positions + step].astype(int)
            plausible = _is_plausible(landmarks, first, second)
            first = first[plausible]
            second = second[plausible]
            dot_products = np.einsum("ld,ld->l", descriptors[first], descriptors[second], dtype=np.int32)
            similar = dot_products > MIN_COSINE_SIMILARITY * DESCRIPTOR_NORM**2
            matches.append(first[similar] * len(descriptors) + second[similar])
    return np.concatenate(matches)


def _sorted_keys(descriptors: Array, seed: int) -> tuple[Array, Array]:
    """The descriptors' hash keys in rising order, and the landmark that each belongs to.

    Similar descriptors tend to fall on the same sides of random planes, and so share a key.
    """
    n_landmarks = len(descriptors)
    planes = np.random.default_rng(seed).normal(size=(DESCRIPTOR_SIZE, KEY_BITS)).astype(np.float32)
    planes[:, n_landmarks.bit_length() + SPARE_BITS :] = 0
    keys = np.concatenate([np.packbits(chunk @ planes > 0).view(np.uint32) for chunk in _chunks(descriptors)])
    # With the key in the high bits and the index in the low ones, a plain sort does the work of a stable argsort.
    packed = np.sort(keys.astype(np.uint64) << np.uint64(KEY_BITS) | np.arange(n_landmarks, dtype=np.uint64))
    return packed >> np.uint64(KEY_BITS), packed.astype(np.uint32)


def _is_plausible(landmarks: Landmarks, first: Ints, second: Ints) -> Mask:
    """Which pairs of landmarks are in different scans, at about the same place."""
    first_points, second_points = _matched_points(landmarks, first, second)
    displacement = abs(first_points - second_points)
    is_near = (displacement[:, 0] < MAX_DISPLACEMENT) & (displacement[:, 1] < MAX_DISPLACEMENT)
    return is_near & (first // LANDMARKS_PER_SCAN != second // LANDMARKS_PER_SCAN)


def _is_mirrored(landmarks: Landmarks, first: Ints, second: Ints) -> Mask:
    return landmarks.mirrored[first] != landmarks.mirrored[second]


def _matched_points(landmarks: Landmarks, first: Ints, second: Ints) -> tuple[Floats, Floats]:
    """Both landmarks' points as (matches, 2). The second is mirrored where the match is."""
    first_points = landmarks.points.take(first, axis=0).astype(np.float32)
    second_points = landmarks.points.take(second, axis=0).astype(np.float32)
    second_points[_is_mirrored(landmarks, first, second), 0] *= -1
    return first_points, second_points


def _chunks(array: Array) -> list[Array]:
    return np.array_split(array, len(array) // CHUNK_SIZE + 1)
