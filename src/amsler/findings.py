"""What a check has to say about the data or a model."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["info", "caution", "fail"]
Verdict = Literal["pass", "caution", "fail", "incomplete"]


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    message: str
    items: list[list[str]] = field(default_factory=list)  # groups of the ids, columns or splits concerned
    evidence: list[dict[str, str]] = field(default_factory=list)  # a small table of what was seen


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def singly(ids: Iterable[str]) -> list[list[str]]:
    return [[one] for one in ids]
