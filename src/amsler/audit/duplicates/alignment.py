"""Registers one scan to another and compares their speckle.

Two scans of one eye share their layers but not their speckle. A duplicate shares both.

Images are (SIDE, SIDE). A motion is affine and (2, 3): its rows give how far a point moves in x and in y, as
coefficients of the point's x, y and 1, with the origin at the image's centre.
"""

import numpy as np
from PIL import Image

from amsler.arrays import Floats, Mask
from amsler.audit.duplicates.filters import CENTRE, SIDE, gaussian, normalise_contrast

MIN_DUPLICATE_CORRELATION = 0.55  # of the speckle, from which two scans are the same image
MIN_DETAIL_CORRELATION = 0.1  # of coarser detail, below which registration gives up
MIN_OVERLAP = 0.4  # the share of the image that both scans must cover
EDGE_MARGIN = 3  # pixels at the edge of a warped image that are not compared

SPECKLE_SIGMA = 0.9
CONTRAST_FLOOR = 0.1
BAND_PASS_RATIO = 1.6  # between the two sigmas of a difference of Gaussians

# The first estimate of the motion, from landmarks
STIFFNESS = 30  # square pixels of evidence needed before landmarks may stretch or rotate the image
SHIFT_PENALTY = 1e-3
REWEIGHTING_ROUNDS = 3

# Its refinement, from pixels
REFINEMENT_SIGMAS = (2.0, 1.0)  # coarse, then fine
STEPS_PER_SIGMA = 3
STEP_SCALE = 1.3  # noise in the gradients makes a plain step fall short

_Y, _X = np.mgrid[:SIDE, :SIDE].astype(np.float32) - CENTRE
_GRID = np.stack([_X, _Y, np.ones_like(_Y)])  # (3, SIDE, SIDE)


def speckle_correlation(first: Floats, second: Floats, first_points: Floats, second_points: Floats) -> float:
    """The correlation of two images' speckle, once the second is registered to the first.

    The points are matching landmarks, as (matches, 2). With none, the images are compared as they are.
    """
    if not len(first_points):
        return _correlation(_speckle(first), _speckle(second), np.ones(first.shape, bool))
    moving = Image.fromarray(np.ascontiguousarray(second))
    motion = _refine_motion(first, moving, _fit_motion(first_points, second_points))
    if motion is None:
        return 0.0
    warped, overlap = _warp(moving, motion)
    return _correlation(_speckle(first), _speckle(warped), overlap)


def _fit_motion(first_points: Floats, second_points: Floats) -> Floats:
    """Ridge regression of the points' displacements, reweighted so that false matches count for little."""
    design = np.column_stack([first_points, np.ones(len(first_points))])
    penalty = np.diag([STIFFNESS, STIFFNESS, SHIFT_PENALTY])
    weights = np.ones(len(first_points))
    for _ in range(REWEIGHTING_ROUNDS):
        weighted = design.T * weights
        coefficients = np.linalg.solve(weighted @ design + penalty, weighted @ (second_points - first_points))
        residuals = design @ coefficients - second_points + first_points
        weights = 1 / (1 + (residuals**2).sum(axis=1))
    return coefficients.T


def _refine_motion(fixed: Floats, moving: Image.Image, motion: Floats) -> Floats | None:
    """Improve the motion by Lucas–Kanade steps on every second pixel. None if the images are plainly different."""
    for sigma in REFINEMENT_SIGMAS:
        target = _band_pass(fixed, sigma)
        jacobian = _jacobian(target)
        for _ in range(STEPS_PER_SIGMA):
            warped, overlap = _warp(moving, motion)
            detail = _band_pass(warped, sigma)
            if _correlation(target, detail, overlap) < MIN_DETAIL_CORRELATION:
                return None
            in_overlap = jacobian * overlap[::2, ::2].ravel()
            residuals = (target - detail)[::2, ::2].ravel()
            step = np.linalg.solve(in_overlap @ in_overlap.T + np.eye(motion.size), in_overlap @ residuals)
            motion += STEP_SCALE * step.reshape(motion.shape)
    return motion


def _jacobian(image: Floats) -> Floats:
    """(6, pixels): how every second pixel changes with each of a motion's coefficients."""
    y_gradient, x_gradient = np.gradient(image)
    return np.concatenate([(gradient * _GRID)[:, ::2, ::2].reshape(3, -1) for gradient in (x_gradient, y_gradient)])


def _warp(image: Image.Image, motion: Floats) -> tuple[Floats, Mask]:
    """The warped image, and which of its pixels came from well inside the original."""
    linear = motion[:, :2] + np.eye(2)
    shift = motion[:, 2]
    corner_shift = shift + SIDE / 2 - linear.sum(axis=1) * SIDE / 2  # Pillow's origin is the top left corner
    coefficients = np.column_stack([linear, corner_shift]).ravel().tolist()
    warped = image.transform(image.size, Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR)

    source_x, source_y = np.column_stack([linear, shift]).astype(np.float32) @ _GRID.reshape(3, -1)
    overlap = np.maximum(abs(source_x), abs(source_y)) < CENTRE - EDGE_MARGIN
    return np.asarray(warped), overlap.reshape(SIDE, SIDE)


def _speckle(image: Floats) -> Floats:
    """Fine detail along x, the direction in which the retina's layers have none."""
    return normalise_contrast(gaussian(image, SPECKLE_SIGMA, x_order=2), CONTRAST_FLOOR)


def _band_pass(image: Floats, sigma: float) -> Floats:
    return normalise_contrast(gaussian(image, sigma) - gaussian(image, BAND_PASS_RATIO * sigma), CONTRAST_FLOOR)


def _correlation(first: Floats, second: Floats, overlap: Mask) -> float:
    """The correlation of two zero-mean images within `overlap`, or 0 if that is too small."""
    if overlap.mean() < MIN_OVERLAP:
        return 0.0
    first = first[overlap]
    second = second[overlap]
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) + 1e-9))
