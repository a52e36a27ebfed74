"""Landmarks (keypoints): a scan's strongest specks, each with a descriptor of the patch around it.

A duplicate of the scan has the same landmarks with similar descriptors.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amsler.arrays import Array, Floats, Ints, Mask
from amsler.audit.duplicates.filters import CENTRE, SIDE, gaussian, normalise_contrast, resampling_matrix

# Each scan is searched twice: as it is, and zoomed in, as a cropped duplicate would show it.
ZOOM = 1.17
LANDMARKS_PER_VIEW = 48
LANDMARKS_PER_SCAN = 2 * LANDMARKS_PER_VIEW

SIGMA = 1.7
CONTRAST_FLOOR = 0.01
PATCH_RADIUS = 8
MARGIN = PATCH_RADIUS + 1  # a patch is cut a pixel wider, so that it can be shifted by part of a pixel

DESCRIPTOR_SIZE = 24  # once compressed
DESCRIPTOR_NORM = 127  # the most that fits int8
WHITENING_POWER = 0.4  # 0.5 would give every component the same variance
MIN_VARIANCE = 1e-6

_ZOOM_MATRIX = resampling_matrix(SIDE, SIDE / ZOOM)
_Y, _X = np.mgrid[-PATCH_RADIUS : PATCH_RADIUS + 1, -PATCH_RADIUS : PATCH_RADIUS + 1].astype(np.float32)
# A patch's rim counts for less, since it moves most when an image is rotated or cropped.
_WINDOW = np.exp(-(_Y**2 + _X**2) / PATCH_RADIUS**2)
# This filter is odd in x, so its response changes sign when a patch is mirrored.
_HANDEDNESS = (_WINDOW * np.sin(_X * 1.2 / SIGMA)).ravel()


@dataclass(frozen=True)
class Landmarks:
    """LANDMARKS_PER_SCAN landmarks for each scan in turn."""

    points: Array  # (landmarks, 2): x and y from the image's centre
    mirrored: Mask  # (landmarks,): whether the patch was mirrored, so that all patches have the same handedness
    descriptors: Array  # (landmarks, patch pixels), or (landmarks, DESCRIPTOR_SIZE) once compressed

    @classmethod
    def concatenate(cls, batches: list[Self]) -> Self:
        return cls(
            np.concatenate([batch.points for batch in batches]),
            np.concatenate([batch.mirrored for batch in batches]),
            np.concatenate([batch.descriptors for batch in batches]),
        )


def find_landmarks(images: Floats) -> Landmarks:
    """Detect and describe the landmarks of (scans, SIDE, SIDE) images."""
    zoomed = _ZOOM_MATRIX @ images @ _ZOOM_MATRIX.T
    views = np.stack([images, zoomed], axis=1).reshape(-1, SIDE, SIDE)  # the odd ones are zoomed
    dxx = gaussian(views, SIGMA, x_order=2)
    dyy = gaussian(views, SIGMA, y_order=2)
    dxy = gaussian(views, SIGMA, y_order=1, x_order=1)
    response = dxx * dyy - dxy * dxy  # the Hessian's determinant: large at a speck, 0 along a layer at any slope

    view, y, x = _strongest_peaks(response)
    y_offset = _subpixel_offset(response[view, y - 1, x], response[view, y, x], response[view, y + 1, x])
    x_offset = _subpixel_offset(response[view, y, x - 1], response[view, y, x], response[view, y, x + 1])

    windows = sliding_window_view(normalise_contrast(dxx, CONTRAST_FLOOR), (2 * MARGIN + 1, 2 * MARGIN + 1), (1, 2))
    patches = _shift_patches(windows[view, y - MARGIN, x - MARGIN], y_offset, x_offset)
    patches *= np.sign(dxx[view, y, x])[:, None, None]  # so that dark specks are described like bright ones
    mirrored = patches.reshape(len(patches), -1) @ _HANDEDNESS < 0
    patches[mirrored] = patches[mirrored][..., ::-1]
    descriptors = (patches * _WINDOW).reshape(len(patches), -1)

    zoom = np.where(view % 2, ZOOM, 1)
    points = (np.column_stack([x + x_offset, y + y_offset]) - CENTRE) / zoom[:, None]
    return Landmarks(points.astype(np.float16), mirrored, descriptors)


def _strongest_peaks(response: Floats) -> tuple[Ints, Ints, Ints]:
    """The view, y and x of each view's LANDMARKS_PER_VIEW highest local maxima, at least MARGIN from the edge."""
    border = MARGIN - 1
    region = response[:, border:-border, border:-border]
    # The maximum of each 3 × 3 neighbourhood, one axis at a time
    local_max = np.maximum(np.maximum(region[:, :-2], region[:, 1:-1]), region[:, 2:])
    local_max = np.maximum(np.maximum(local_max[..., :-2], local_max[..., 1:-1]), local_max[..., 2:])
    is_peak = local_max == region[:, 1:-1, 1:-1]
    heights = (local_max * is_peak).reshape(len(response), -1)

    strongest = np.argpartition(heights, -LANDMARKS_PER_VIEW)[:, -LANDMARKS_PER_VIEW:].ravel()
    y, x = np.divmod(strongest, SIDE - 2 * MARGIN)
    view = np.arange(len(strongest)) // LANDMARKS_PER_VIEW
    return view, y + MARGIN, x + MARGIN


def _subpixel_offset(before: Floats, peak: Floats, after: Floats) -> Floats:
    """Where the parabola through three neighbouring pixels peaks, in pixels from the middle one."""
    return ((after - before) / (2 * abs(2 * peak - before - after) + 1e-9)).clip(-0.5, 0.5)


def _shift_patches(patches: Floats, y_offset: Floats, x_offset: Floats) -> Floats:
    """Shift (landmarks, height, width) patches by part of a pixel, to first order. Each loses its outermost pixels."""
    patches = patches[:, 1:-1] + y_offset[:, None, None] / 2 * (patches[:, 2:] - patches[:, :-2])
    return patches[..., 1:-1] + x_offset[:, None, None] / 2 * (patches[..., 2:] - patches[..., :-2])


@dataclass(frozen=True)
class DescriptorCompressor:
    """Reduces descriptors to their main principal components, as int8 vectors of length DESCRIPTOR_NORM."""

    mean: Floats  # (patch pixels,)
    components: Floats  # (patch pixels, DESCRIPTOR_SIZE)

    @classmethod
    def fit(cls, descriptors: Floats) -> Self:
        variances, components = np.linalg.eigh(np.cov(descriptors.T))  # in rising order
        scale = np.maximum(variances[-DESCRIPTOR_SIZE:], MIN_VARIANCE) ** WHITENING_POWER
        whitened = components[:, -DESCRIPTOR_SIZE:] / scale
        return cls(descriptors.mean(axis=0), whitened.astype(np.float32))

    def transform(self, landmarks: Landmarks) -> Landmarks:
        descriptors = (landmarks.descriptors - self.mean) @ self.components
        descriptors *= DESCRIPTOR_NORM / (np.linalg.norm(descriptors, axis=1, keepdims=True) + 1e-9)
        return Landmarks(landmarks.points, landmarks.mirrored, descriptors.round().astype(np.int8))
