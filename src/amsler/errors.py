"""The errors that users are meant to see."""

import errno
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

Options = Mapping[str, object]  # by their Python names; a list is an option that repeats

_FULL_DISK_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class InputError(ValueError):
    """Bad input. The message names the file, row or column, and says how to fix it."""


class AmbiguityError(InputError):
    """Input that can be read in several ways, of which the wrong one could flatter or invert a result.

    `choices` maps each reading, in words, to the options that ask for it. The cautious one comes first.
    """

    def __init__(self, problem: str, choices: Mapping[str, Options]) -> None:
        super().__init__(problem, choices)
        self.problem = problem
        self.choices = choices

    def __str__(self) -> str:
        lines = [f"{reading}: {shlex.join(as_arguments(options))}" for reading, options in self.choices.items()]
        return "\n".join([self.problem, *lines])


def as_arguments(options: Options) -> list[str]:
    """Convert options to the arguments that would be typed on the command line."""
    arguments = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            arguments.append(flag)
        elif value is not None and value is not False:
            repeats = value if isinstance(value, list | tuple) else [value]
            for item in repeats:
                arguments += [flag, str(item)]
    return arguments


def listing(names: Iterable[object], limit: int | None = 8) -> str:
    """Quote the first `limit` names for a message, and count the rest. If `limit` is None, quote them all."""
    quoted = [repr(str(name)) for name in names]
    if limit is None or len(quoted) <= limit:
        return ", ".join(quoted)
    return ", ".join(quoted[:limit]) + f" and {len(quoted) - limit:,} more"


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Raise unless `module` is installed, saying that `purpose` needs the optional dependencies `extra`."""
    if find_spec(module) is None:
        raise InputError(
            f"{purpose} needs the '{extra}' extra. In Amsler's source folder, run: pip install \".[{extra}]\""
        )


@contextmanager
def naming_full_disk(folder: Path, setting: str) -> Iterator[None]:
    """Add to a full-disk error which folder was written to, and which `setting` chooses another.

    The system's own error for a failed write names no file.
    """
    try:
        yield
    except OSError as error:
        if error.errno not in _FULL_DISK_ERRNOS or isinstance(error, _FullDiskError):
            raise
        advice = f"{error.strerror}: the disk that holds {folder} is full. Free some space, or change {setting}."
        raise _FullDiskError(error.errno, advice) from None


class _FullDiskError(OSError):
    """A full-disk error that already names its folder, so that an outer `naming_full_disk` leaves it alone."""
