"""Classifiers of an encoded matrix.

scikit-learn fits them. They are kept as plain arrays and applied with NumPy, so that a stored
model runs no code from its file and does not depend on a library's version.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

from amsler.arrays import Floats, Ints
from amsler.models.protocol import Task


class Head(Protocol):
    """A dataclass of arrays."""

    kind: ClassVar[str]

    def __call__(self, matrix: Floats) -> Floats: ...


@dataclass(frozen=True)
class Learner:
    name: str
    fit: Callable[[Floats, Ints, Task], Head]
