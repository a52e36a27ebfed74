"""Progress as a stream of events, which a terminal or a page can show, and the cancelling of a run."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event as Flag
from typing import TypeVar

from amsler.events import Cancelled, Event, Message, Progress
from amsler.findings import Finding
from amsler.terminal import Terminal

T = TypeVar("T")
Listener = Callable[[Event], None]

WARM_UP_STEPS = 2  # these are slower than the steps that follow
SECONDS_BEFORE_ESTIMATE = 5
SECONDS_BEFORE_ROUGH_ESTIMATE = 30  # for steps so long that the warm-up cannot be waited for

_TERMINAL = Terminal()
# Context variables, so that runs in different threads do not hear each other.
_listener: ContextVar[Listener] = ContextVar("listener", default=_TERMINAL)
_cancel: ContextVar[Flag | None] = ContextVar("cancel", default=None)


@contextmanager
def reporting(listener: Listener | None, cancel: Flag | None) -> Iterator[None]:
    """Within the block, events go to `listener`, and work stops once `cancel` is set. None changes nothing."""
    listener_token = _listener.set(listener or _listener.get())
    cancel_token = _cancel.set(cancel or _cancel.get())
    try:
        stop_if_cancelled()
        yield
    finally:
        _listener.reset(listener_token)
        _cancel.reset(cancel_token)


def stop_if_cancelled() -> None:
    cancel = _cancel.get()
    if cancel is not None and cancel.is_set():
        raise Cancelled("The run was cancelled. Repeat it to go on where it stopped.")


def emit(event: Event) -> None:
    _listener.get()(event)
    stop_if_cancelled()


def say(text: str) -> None:
    emit(Message(text))


def announce(notes: Iterable[str], findings: Iterable[Finding] = ()) -> None:
    """Say how the input was read, and what was left out of it."""
    for note in notes:
        say(note)
    for finding in findings:
        say(finding.message)


class Tracker:
    """Counts the steps of one piece of work, and estimates its time. Use it in a `with` block.

    `repeats` counts this piece of work and those like it that follow.
    """

    def __init__(self, task: str, total: int, repeats: int = 1) -> None:
        self.task = task
        self.total = total
        self.repeats = repeats
        self.done = 0
        self.start = time.monotonic()
        self.warm = self.start

    def __enter__(self) -> "Tracker":
        stop_if_cancelled()
        _listener.get()(self._event())
        return self

    def __exit__(self, *error: object) -> None:
        _listener.get()(self._event(ended=True))

    def step(self) -> None:
        self.done += 1
        if self.done == WARM_UP_STEPS:
            self.warm = time.monotonic()
        emit(self._event())

    def _event(self, ended: bool = False) -> Progress:
        now = time.monotonic()
        elapsed = now - self.start
        left = self.total - self.done
        seconds_left = None
        if self.done >= 2 * WARM_UP_STEPS and now - self.warm > SECONDS_BEFORE_ESTIMATE:
            seconds_left = (now - self.warm) * left / (self.done - WARM_UP_STEPS)
        elif self.done and elapsed > SECONDS_BEFORE_ROUGH_ESTIMATE:
            seconds_left = elapsed * left / self.done
        return Progress(self.task, self.done, self.total, elapsed, seconds_left, self.repeats, ended)


def track(items: Iterable[T], task: str, total: int) -> Generator[T, None, None]:
    """Yield the items, and count each as a step."""
    with Tracker(task, total) as tracker:
        for item in items:
            yield item
            tracker.step()
