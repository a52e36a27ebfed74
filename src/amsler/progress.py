"""Progress on standard error, so that standard output holds only results."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rich import progress
from rich.console import Console
from rich.markup import escape

T = TypeVar("T")
R = TypeVar("R")

SECONDS_BETWEEN_LOG_LINES = 10

console = Console(stderr=True, markup=False, highlight=False, emoji=False, force_jupyter=False)


def say(text: str) -> None:
    console.print(text, soft_wrap=True)


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Show a bar in a terminal, and an occasional line in a log or notebook."""
    if console.is_terminal:
        yield from progress.track(items, escape(description), total, console=console, transient=True)
        return
    start = last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - last > SECONDS_BETWEEN_LOG_LINES and done < total:
            left = (now - start) * (total - done) / done
            say(f"{description}: {done / total:.0%}, about {left:.0f} s left")
            last = now


def in_parallel(work: Callable[[T], R], items: Sequence[T], description: str, jobs: int) -> Iterator[R]:
    """Results in order. Threads suffice: Pillow, NumPy and hashlib release the GIL."""
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from track(pool.map(work, items), description, len(items))
    finally:
        pool.shutdown(cancel_futures=True)
