"""The one error that users are meant to see."""

from collections.abc import Iterable
from importlib.util import find_spec


class InputError(ValueError):
    """Bad input. The message names the file, row or column, and the way out."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote some names for a message."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def require_extra(extra: str, module: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise InputError(
            f"{purpose} needs the '{extra}' extra. In Amsler's source folder, run: pip install \".[{extra}]\""
        )
