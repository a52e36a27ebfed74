"""Pairs of scans that share several landmarks, found without comparing every pair."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from amsler.arrays import Array, Floats, Ints
from amsler.audit.duplicates.filters import SIDE
from amsler.audit.duplicates.landmarks import DIMENSIONS, LANDMARKS, Landmarks

TABLES = 16
SPARE_BITS = 5  # beyond those that would give each landmark its own key
NEIGHBOURS = 4  # compared on each side within a key, which bounds the work whatever the scans are
ALIKE = 0.85
FURTHEST = SIDE // 6  # that a landmark moves in a slightly cropped or turned copy
FEWEST_SHARED = 3
NARROWEST = SIDE // 7  # landmarks closer together than this may be a burnt-in icon
MOST_PARTNERS = 3


@dataclass(frozen=True)
class Candidate:
    first: int
    second: int
    mirrored: bool
    here: Floats  # (landmarks, 2): places in the first scan
    there: Floats  # the same in the second, once mirrored


def shortlist(landmarks: Landmarks, each: Callable[..., Iterable[Array]]) -> Iterator[Candidate]:
    """The likeliest pairs first. `each` maps a function over items, in parallel."""
    total = len(landmarks.look)
    matches = np.sort(np.concatenate(list(each(partial(_matches, landmarks), range(TABLES)))))
    one, other = np.divmod(
        matches[np.diff(matches, prepend=-1) > 0], total
    )  # np.unique would hash, which is far slower
    mirrored = landmarks.mirrored[one] != landmarks.mirrored[other]
    pair = ((one // LANDMARKS) * total + other // LANDMARKS) * 2 + mirrored
    order = np.argsort(pair, kind="stable")
    starts = np.flatnonzero(np.diff(pair[order], prepend=-1))
    shared = np.diff(starts, append=len(order))
    partners = np.zeros(total // LANDMARKS, int)
    for index in np.argsort(-shared, kind="stable")[: np.count_nonzero(shared >= FEWEST_SHARED)]:
        rows = order[starts[index] : starts[index] + shared[index]]
        scans = [int(one[rows[0]]) // LANDMARKS, int(other[rows[0]]) // LANDMARKS]
        if partners[scans].min() >= MOST_PARTNERS:
            continue
        here, there = _places(landmarks, one[rows], other[rows])
        if np.ptp(here, axis=0).max() >= NARROWEST:
            partners[scans] += 1
            yield Candidate(scans[0], scans[1], bool(mirrored[rows[0]]), here, there)


def _matches(landmarks: Landmarks, table: int) -> Ints:
    """Landmarks that look alike tend to fall on the same sides of random planes, and so share a key."""
    looks, total = landmarks.look, len(landmarks.look)
    index_bits = total.bit_length()
    planes = np.random.default_rng(table).normal(size=(DIMENSIONS, 32)).astype(np.float32)
    planes[:, index_bits + SPARE_BITS :] = 0
    keys = np.concatenate([np.packbits(part @ planes > 0).view(np.uint32) for part in _chunks(looks)])
    packed = np.sort(keys.astype(np.uint64) << np.uint64(32) | np.arange(total, dtype=np.uint64))
    keys, order = packed >> np.uint64(32), packed.astype(np.uint32)

    found = []
    for step in range(1, NEIGHBOURS + 1):
        for same in _chunks(np.flatnonzero(keys[step:] == keys[:-step])):
            one, other = order[same].astype(int), order[same + step].astype(int)
            here, there = _places(landmarks, one, other)
            moved = abs(here - there)
            near = (moved[:, 0] < FURTHEST) & (moved[:, 1] < FURTHEST) & (one // LANDMARKS != other // LANDMARKS)
            one, other = one[near], other[near]
            alike = np.einsum("ld,ld->l", looks[one], looks[other], dtype=np.int32) > ALIKE * 127**2
            found.append(one[alike] * total + other[alike])
    return np.concatenate(found)


def _places(landmarks: Landmarks, one: Ints, other: Ints) -> tuple[Floats, Floats]:
    here, there = (landmarks.place.take(which, 0).astype(np.float32) for which in (one, other))
    there[landmarks.mirrored[one] != landmarks.mirrored[other], 0] *= -1
    return here, there


def _chunks(array: Array) -> list[Array]:
    return np.array_split(array, len(array) // 20_000 + 1)
