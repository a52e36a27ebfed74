"""Lays one scan over another and compares their grain.

Two scans of one eye share their layers but not their speckle. A copy shares both.
"""

import numpy as np
from PIL import Image

from amsler.arrays import Floats, Mask
from amsler.audit.duplicates.filters import CENTRE, SIDE, even_out, gaussian

SAME = 0.55  # the correlation of grain from which two scans are one picture
HOPELESS = 0.1  # of coarser detail, while aligning
STIFFNESS = 30  # square pixels of evidence needed before landmarks may stretch or turn the picture
_ROW, _COLUMN = np.mgrid[:SIDE, :SIDE].astype(np.float32) - CENTRE
_GRID = np.stack([_COLUMN, _ROW, np.ones_like(_ROW)])


def grain(picture: Floats) -> Floats:
    """Fine detail across the scan, where layers have none."""
    return even_out(gaussian(picture, 0.9, 0, 2), 0.1)


def likeness(first: Floats, second: Floats, here: Floats, there: Floats) -> float:
    """The grain's correlation, once places `there` in the second picture lie over `here` in the first."""
    if not len(here):
        return _correlation(grain(first), grain(second), np.ones(first.shape, bool))
    motion, image = _motion(here, there), Image.fromarray(np.ascontiguousarray(second))
    for sigma in (2.0, 1.0):
        target = _detail(first, sigma)
        down, across = np.gradient(target)
        slopes = np.concatenate([(slope * _GRID)[:, ::2, ::2].reshape(3, -1) for slope in (across, down)])
        for _ in range(3):  # Lucas and Kanade's steps
            moved, inside = _move(image, motion)
            seen = _detail(moved, sigma)
            if _correlation(target, seen, inside) < HOPELESS:
                return 0.0
            used = slopes * inside[::2, ::2].ravel()
            step = np.linalg.solve(used @ used.T + np.eye(6), used @ (target - seen)[::2, ::2].ravel())
            motion += 1.3 * step.reshape(2, 3)  # noise in the slopes makes a plain step fall short
    moved, inside = _move(image, motion)
    return _correlation(grain(first), grain(moved), inside)


def _motion(here: Floats, there: Floats) -> Floats:
    """(2, 3): how far each place moves, as a function of its column, its row and 1."""
    design, trusted = np.column_stack([here, np.ones(len(here))]), np.ones(len(here))
    for _ in range(3):
        weighted = design.T * trusted
        motion = np.linalg.solve(weighted @ design + np.diag([STIFFNESS, STIFFNESS, 1e-3]), weighted @ (there - here))
        trusted = 1 / (1 + ((design @ motion - there + here) ** 2).sum(1))
    return motion.T


def _move(image: Image.Image, motion: Floats) -> tuple[Floats, Mask]:
    linear = motion[:, :2] + np.eye(2)
    shift = motion[:, 2] + SIDE / 2 - linear.sum(1) * SIDE / 2
    matrix = np.column_stack([linear, shift])
    moved = image.transform(image.size, Image.Transform.AFFINE, matrix.ravel().tolist(), Image.Resampling.BILINEAR)
    source = np.column_stack([linear, motion[:, 2]]).astype(np.float32) @ _GRID.reshape(3, -1)
    return np.asarray(moved), (np.maximum(*abs(source)) < CENTRE - 3).reshape(SIDE, SIDE)


def _detail(picture: Floats, sigma: float) -> Floats:
    return even_out(gaussian(picture, sigma) - gaussian(picture, 1.6 * sigma), 0.1)


def _correlation(one: Floats, other: Floats, inside: Mask) -> float:
    if inside.mean() < 0.4:
        return 0.0
    one, other = one[inside], other[inside]
    return float(one @ other / (np.sqrt((one @ one) * (other @ other)) + 1e-9))
