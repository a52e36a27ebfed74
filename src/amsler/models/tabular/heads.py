"""Heads: the classifiers that turn an encoded matrix into probabilities, and what they share.

Libraries fit them. They are kept as plain arrays, so that a stored model runs no code from its
file and does not depend on how a library lays out its objects.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from amsler.arrays import Floats, Ints
from amsler.models.interface import Task

MAX_SCORE_DEVIATION = 3
PRIOR_VOTES = 0.5  # for each class


class Head(Protocol):
    """A fitted classifier: a dataclass of arrays. Its `kind` and its fields' names are keys in a stored model."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    kind: ClassVar[str]

    def __call__(self, matrix: Floats) -> Floats:
        """Probabilities as (rows, classes), from (rows, columns)."""


@dataclass(frozen=True)
class Learner:
    """A way to fit a head to a matrix and its labels, with the name that reports give it."""

    name: str
    fit: Callable[[Floats, Ints, Task], Head]


def temperature(scores: Floats) -> float:
    """What to divide (rows, classes) of scores by, so that their softmax does not round to 0 and 1 and lose ranks."""
    deviation = float((scores - scores.mean(1, keepdims=True)).std())
    return max(1.0, deviation / MAX_SCORE_DEVIATION)


def probabilities_from_votes(votes: Floats) -> Floats:
    """Smoothed shares of (rows, classes) of votes, since a finite vote cannot show that a class is impossible."""
    smoothed = votes + PRIOR_VOTES
    return smoothed / smoothed.sum(1, keepdims=True)


def class_probabilities(output: Floats) -> Floats:
    """A library's output as (rows, classes). Of two classes, libraries give only the second's probability."""
    output = output.astype(float)
    if output.ndim == 1:
        return np.column_stack([1 - output, output])
    return output


def class_weights(labels: Ints) -> Floats:
    """A weight for each class: its inverse frequency, scaled so that the weights average 1."""
    inverse = 1 / np.bincount(labels)
    return (inverse / inverse.mean()).astype(np.float32)
