"""What a run tells its listener while it works. Events are plain data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Message:
    """A sentence for the user, such as how the data was read."""

    text: str


@dataclass(frozen=True)
class Progress:
    """How far one piece of work has come. It is sent at the start, after each step, and at the end."""

    task: str
    done: int
    total: int
    seconds: float  # since the start
    seconds_left: float | None  # None until there is a fair estimate
    repeats: int  # this piece of work, and those like it in the folds that follow
    ended: bool  # it may end early, as when a network stops improving


@dataclass(frozen=True)
class Epoch:
    """A new point of a network's learning curve."""

    task: str
    number: int
    scores: dict[str, float]  # train_accuracy, train_loss, val_accuracy and val_loss


Event = Message | Progress | Epoch


class Cancelled(Exception):
    """The caller cancelled the run. Its finished fits are kept."""
