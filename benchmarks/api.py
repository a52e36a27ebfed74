"""The Python API, in a process that has it loaded already."""

import statistics
import tempfile

from timing import seconds

import amsler


def predict(run: str, data: str, repeats: str) -> float:
    """The median, each time from an empty cache."""
    model, times = amsler.load(run).model, []
    assert model.classifier
    for _ in range(int(repeats)):
        with tempfile.TemporaryDirectory() as cache:
            times.append(seconds(lambda: model.predict(data, cache=cache)))
    return statistics.median(times)


def train(table: str) -> float:
    """The second of two."""
    with tempfile.TemporaryDirectory() as scratch:
        amsler.train(table, out=f"{scratch}/first")
        return seconds(lambda: amsler.train(table, out=f"{scratch}/second"))
