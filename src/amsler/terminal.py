"""Shows a run's events on standard error, so that standard output holds only results."""

from functools import cached_property
from typing import TYPE_CHECKING

from rich.console import Console
from rich.markup import escape

from amsler.events import Event, Message, Progress

if TYPE_CHECKING:
    from rich import progress

SECONDS_WORTH_TELLING = 15
SECONDS_BETWEEN_LOG_LINES = 30


class Terminal:
    """Says early how long each task will take. Then it shows a bar in a terminal, and an occasional line in a log."""

    def __init__(self) -> None:
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False, force_jupyter=False)
        self.bars: dict[str, progress.TaskID] = {}
        self.last_told: dict[str, float] = {}  # by task, at how many of its seconds

    @cached_property
    def display(self) -> "progress.Progress":
        from rich import progress

        return progress.Progress(console=self.console, transient=True)

    def __call__(self, event: Event) -> None:
        if isinstance(event, Message):
            self.print(event.text)
        elif isinstance(event, Progress) and event.ended:
            self._forget(event.task)
        elif isinstance(event, Progress):
            self._tell_time(event)
            if self.console.is_terminal:
                self._draw_bar(event)

    def print(self, text: str) -> None:
        self.console.print(text, soft_wrap=True)

    def _tell_time(self, event: Progress) -> None:
        if event.seconds_left is None or event.done == event.total:
            return
        whole = event.seconds + event.seconds_left
        if whole * event.repeats < SECONDS_WORTH_TELLING:
            return
        last = self.last_told.get(event.task)
        if last is None:
            folds = f", and {duration(whole * event.repeats)} with the folds that follow" if event.repeats > 1 else ""
            self.print(f"{event.task}: about {duration(whole)} on this machine{folds}.")
            self.last_told[event.task] = event.seconds
        elif event.seconds - last > SECONDS_BETWEEN_LOG_LINES and not self.console.is_terminal:
            self.print(f"{event.task}: {event.done / event.total:.0%}, about {duration(event.seconds_left)} left")
            self.last_told[event.task] = event.seconds

    def _draw_bar(self, event: Progress) -> None:
        if event.task not in self.bars:
            self.display.start()
            self.bars[event.task] = self.display.add_task(escape(event.task), total=event.total)
        self.display.update(self.bars[event.task], completed=event.done)

    def _forget(self, task: str) -> None:
        self.last_told.pop(task, None)
        if task in self.bars:
            self.display.remove_task(self.bars.pop(task))
            if not self.bars:
                self.display.stop()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
