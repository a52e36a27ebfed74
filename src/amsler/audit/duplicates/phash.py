"""The perceptual hash (pHash). Dark scans of different eyes often share one, so a match only proposes a pair."""

import numpy as np

from amsler.arrays import Array, Floats
from amsler.audit.duplicates.filters import SIDE, resampling_matrix

THUMBNAIL_SIDE = 32
FREQUENCIES = 8  # along each axis
BITS = FREQUENCIES**2
MAX_HAMMING_DISTANCE = 5
BIT_PERMUTATIONS = 24
NEIGHBOURS = 32  # that each hash is compared with, in each sorted order

_ANGLES = np.pi * np.arange(FREQUENCIES)[:, None] * (np.arange(THUMBNAIL_SIDE) + 0.5) / THUMBNAIL_SIDE
# Shrinks one axis to the thumbnail's size, and takes the lowest frequencies of its discrete cosine transform.
_DCT = np.cos(_ANGLES).astype(np.float32) @ resampling_matrix(THUMBNAIL_SIDE, SIDE)


def phash(images: Floats) -> Array:
    """A uint64 hash for each of (scans, SIDE, SIDE) images."""
    coefficients = (_DCT @ images @ _DCT.T).reshape(len(images), -1)
    bits = coefficients > np.median(coefficients, axis=1, keepdims=True)
    return np.packbits(bits).view(np.uint64)


def close_pairs(hashes: Array) -> list[tuple[int, int]]:
    """(earlier, later) pairs: each scan with the nearest of those before it, if that is near enough.

    Close hashes tend to be neighbours when sorted by their bits in a random order, so not all pairs are compared.
    """
    n_scans = len(hashes)
    bits = np.unpackbits(hashes.view(np.uint8)).reshape(-1, BITS)
    # A match is packed as distance × n_scans + earlier scan, so that the minimum is the nearest.
    best_match = np.full(n_scans, (MAX_HAMMING_DISTANCE + 1) * n_scans)
    for seed in range(BIT_PERMUTATIONS):
        permutation = np.random.default_rng(seed).permutation(BITS)
        keys = np.packbits(bits[:, permutation].ravel()).view(">u8")
        order = np.argsort(keys, kind="stable")
        keys = keys[order].astype(np.uint64)
        for step in range(1, NEIGHBOURS + 1):
            distances = np.bitwise_count(keys[step:] ^ keys[:-step])
            close = np.flatnonzero(distances <= MAX_HAMMING_DISTANCE)
            earlier = np.minimum(order[close], order[close + step])
            later = np.maximum(order[close], order[close + step])
            np.minimum.at(best_match, later, distances[close].astype(int) * n_scans + earlier)
    distance, nearest = np.divmod(best_match, n_scans)
    return [(int(nearest[scan]), int(scan)) for scan in np.flatnonzero(distance <= MAX_HAMMING_DISTANCE)]
