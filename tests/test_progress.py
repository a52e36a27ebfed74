"""Progress events, how the terminal shows them, and cancelling."""

import io
import threading
from pathlib import Path

import made
import pytest
from rich.console import Console

import amsler
from amsler import progress, terminal
from amsler.events import Epoch, Message, Progress

pytestmark = pytest.mark.usefixtures("no_figures")


def test_long_work_is_announced_early_and_short_work_not_at_all(monkeypatch):
    now = [0.0]
    said = []
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(terminal.Terminal, "print", lambda _, text: said.append((now[0], text)))
    for _ in progress.track(range(10), "Short", 10):
        now[0] += 1
    assert not said
    with progress.Tracker("Long", 600, repeats=5) as tracker:
        for step in range(600):
            now[0] += 1 if step else 4
            tracker.step()
    assert said[0] == (21, "Long: about 10 min on this machine, and 50 min with the folds that follow.")
    assert said[1] == (52, "Long: 6%, about 9 min left")


def test_a_terminal_gets_a_bar_for_each_task_until_it_ends(monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(terminal, "Console", lambda **_: Console(file=screen, force_terminal=True))
    listener = terminal.Terminal()
    with progress.reporting(listener, None), progress.Tracker("Outer [x]", 2):
        for _ in progress.track(range(3), "Inner", 3):
            listener.display.refresh()
        assert list(listener.bars) == ["Outer [x]"]
    assert "Outer [x]" in screen.getvalue() and "Inner" in screen.getvalue()
    assert not listener.display.live.is_started


def test_a_listener_gets_all_that_would_be_printed(capsys):
    events = []
    amsler.train(made.eyes(), model="lr", folds=2, progress=events.append)
    assert capsys.readouterr().err == ""
    assert events[0] == Message("Read 120 rows. Classes: healthy, sick.")
    fitting = [event for event in events if isinstance(event, Progress) and event.task == "Fitting lr"]
    assert [(event.done, event.total, event.ended) for event in fitting] == [
        *((done, 3, False) for done in range(4)),
        (3, 3, True),
    ]


def test_a_cancelled_run_stops_at_once_and_goes_on_where_it_stopped(tiny_backbone):
    scans = made.scan_folder("scans", patients=8, each=1)
    settings = {"epochs": 3}
    cancel = threading.Event()
    epochs = []

    def cancel_after_the_first_epoch(event):
        if isinstance(event, Epoch):
            epochs.append(event)
            cancel.set()

    with pytest.raises(amsler.Cancelled):
        amsler.train(scans, out="run", progress=cancel_after_the_first_epoch, cancel=cancel, **settings)
    assert len(epochs) == 1 and not Path("run/results.json").exists()
    resumed = amsler.train(scans, out="run", progress=cancel_after_the_first_epoch, **settings)
    assert [epoch.number for epoch in epochs] == [1, 2, 3]
    curve = resumed.results.models["auto"].learning_curve.mean["val_loss"]
    assert [epoch.scores["val_loss"] for epoch in epochs] == pytest.approx(curve, abs=1e-5)
    assert resumed.predictions.equals(amsler.train(scans, out="whole", **settings).predictions)
    with pytest.raises(amsler.Cancelled):
        resumed.predict(scans, cancel=cancel)
