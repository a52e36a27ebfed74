"""Progress on standard error, so that standard output holds only results."""

import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from rich import progress
from rich.console import Console
from rich.markup import escape

from amsler.findings import Finding

T = TypeVar("T")
R = TypeVar("R")

WARM_UP = 2  # items, which are slower than those that follow
SECONDS_BEFORE_ESTIMATE = 5
SECONDS_WORTH_TELLING = 15
SECONDS_BETWEEN_LOG_LINES = 30

console = Console(stderr=True, markup=False, highlight=False, emoji=False, force_jupyter=False)


def say(text: str) -> None:
    console.print(text, soft_wrap=True)


def announce(notes: Iterable[str], findings: Iterable[Finding] = ()) -> None:
    """How the input was read, and what was left out of it."""
    for line in (*notes, *(finding.message for finding in findings)):
        say(line)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def track(items: Iterable[T], description: str, total: int, repeats: int = 1) -> Generator[T, None, None]:
    """Say early how long the work will take. Then show a bar in a terminal, and an occasional line in a log.

    `repeats` counts this piece of work and those like it that follow.
    """
    if console.is_terminal:
        items = progress.track(items, escape(description), total, console=console, transient=True)
    start = warm = time.monotonic()
    last = None
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        warm = now if done == WARM_UP else warm
        if done >= 2 * WARM_UP and now - warm > SECONDS_BEFORE_ESTIMATE:
            whole = now - start + (now - warm) * (total - done) / (done - WARM_UP)
        elif now - start > SECONDS_BETWEEN_LOG_LINES:
            whole = (now - start) * total / done
        else:
            continue
        if done == total or whole * repeats < SECONDS_WORTH_TELLING:
            continue
        if last is None:
            rest = f", and {duration(whole * repeats)} with the folds that follow" * (repeats > 1)
            say(f"{description}: about {duration(whole)} on this machine{rest}.")
            last = now
        elif now - last > SECONDS_BETWEEN_LOG_LINES and not console.is_terminal:
            say(f"{description}: {done / total:.0%}, about {duration(whole - (now - start))} left")
            last = now


def in_processes(
    work: Callable[..., R],
    calls: Sequence[Sequence[Any]],
    description: str,
    jobs: int,
    meanwhile: Callable[[], object] = lambda: None,
) -> Generator[R, None, None]:
    """For work that holds the GIL. Each of `calls` is a list of arguments. This process runs `meanwhile`."""
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", inner_max_num_threads=1):
        parallel = Parallel(jobs, return_as="generator", batch_size=1, pre_dispatch="all")
        results = parallel(delayed(work)(*call) for call in calls)
    try:
        meanwhile()
        yield from track(results, description, len(calls))
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib would remark on the calls that an error cancels
            results.close()


def in_parallel(work: Callable[[T], R], items: Sequence[T], description: str, jobs: int) -> Iterator[R]:
    """Results in order. Threads suffice: Pillow, NumPy and hashlib release the GIL."""
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from track(pool.map(work, items), description, len(items))
    finally:
        pool.shutdown(cancel_futures=True)
