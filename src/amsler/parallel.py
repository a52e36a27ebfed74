"""Work on all cores, with its progress reported. Results come in order."""

import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from amsler.progress import track

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(work: Callable[[T], R], items: Sequence[T], description: str, jobs: int) -> Iterator[R]:
    """In threads, for work that releases the GIL, as Pillow, NumPy and hashlib do."""
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from track(pool.map(work, items), description, len(items))
    finally:
        pool.shutdown(cancel_futures=True)


def in_processes(
    work: Callable[..., R],
    calls: Sequence[Sequence[Any]],
    description: str,
    jobs: int,
    meanwhile: Callable[[], object] | None = None,
) -> Generator[R, None, None]:
    """For work that holds the GIL. Each of `calls` is a list of arguments. This process runs `meanwhile`."""
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", inner_max_num_threads=1):
        parallel = Parallel(jobs, return_as="generator", batch_size=1, pre_dispatch="all")
        results = parallel(delayed(work)(*call) for call in calls)
    try:
        if meanwhile:
            meanwhile()
        yield from track(results, description, len(calls))
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib would warn of the calls that an error cancels
            results.close()
