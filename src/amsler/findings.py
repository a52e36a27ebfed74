"""Findings: what a check reports about the data or a model."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["info", "caution", "fail"]
Verdict = Literal["pass", "caution", "fail", "incomplete"]


@dataclass(frozen=True)
class Finding:
    """One result of a check. `code` names its kind for programs, and `message` describes it for the reader."""

    code: str
    severity: Severity
    message: str
    items: list[list[str]] = field(default_factory=list)  # groups of the ids, columns or splits concerned
    evidence: list[dict[str, str]] = field(default_factory=list)  # a small table of what was seen


def count(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun, such as '1 scan' or '1,200 scans'. Give `plural` if it is not the noun with an 's'."""
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def as_singletons(ids: Iterable[str]) -> list[list[str]]:
    """Put each id in a group of its own, for `Finding.items`."""
    return [[item] for item in ids]
