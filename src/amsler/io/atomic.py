"""Writes a file whole or not at all."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(path: Path, concurrent: bool = False) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` only if the block succeeds.

    `concurrent` writers each get a name of their own. Otherwise it is fixed, so that the next attempt overwrites
    what a killed process has left.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    suffix = uuid.uuid4().hex if concurrent else "unfinished"
    temporary = path.with_name(f".{path.name}.{suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
