"""Classifiers of an encoded matrix.

Libraries fit them. They are kept as plain arrays, so that a stored model runs no code from its
file and does not depend on how a library lays out its objects.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from amsler.arrays import Floats, Ints
from amsler.models.interface import Task


class Head(Protocol):
    """A dataclass of arrays."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    kind: ClassVar[str]

    def __call__(self, matrix: Floats) -> Floats: ...


@dataclass(frozen=True)
class Learner:
    name: str
    fit: Callable[[Floats, Ints, Task], Head]


def temperature(scores: Floats) -> float:
    """What to divide (rows, classes) of scores by, so that their softmax is not all 0 and 1, which would lose ranks."""
    return max(1.0, float((scores - scores.mean(1, keepdims=True)).std()) / 3)


def from_votes(votes: Floats) -> Floats:
    """A finite vote cannot show that a class is impossible."""
    return (votes + 0.5) / (votes + 0.5).sum(1, keepdims=True)


def by_class(answers: Floats) -> Floats:
    """Of two classes, libraries give the second's probability alone."""
    answers = answers.astype(float)
    return np.column_stack([1 - answers, answers]) if answers.ndim == 1 else answers


def class_weights(labels: Ints) -> Floats:
    """Inverse frequencies that sum to the number of classes."""
    inverse = 1 / np.bincount(labels)
    return (inverse / inverse.mean()).astype(np.float32)
