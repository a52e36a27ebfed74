"""Runs written by earlier versions still open, and answer as they did. The data is synthetic."""

from pathlib import Path

import made
import pandas as pd
import pytest

import amsler

pytestmark = pytest.mark.usefixtures("no_figures")
RUNS = sorted(Path(__file__).with_name("stored").iterdir())


@pytest.mark.parametrize("folder", RUNS, ids=lambda path: path.name)
def test_a_stored_run_opens_and_answers_as_it_did(folder):
    run, rows = amsler.load(folder / "run"), pd.read_csv(folder / "synthetic-external.csv")
    for name in (path.name for path in (run.folder / "models").iterdir()):
        then = run.predictions.query("split == 'external' and model == @name").filter(regex="^p_")
        now = amsler.load(run.folder / "models" / name).predict(rows, reasons=1).filter(regex="^p_")
        pd.testing.assert_frame_equal(now, then.reset_index(drop=True), atol=1e-6)
    later = amsler.evaluate(made.eyes(20, seed=5, prefix="synthetic-later-"), run=run)
    assert later.results.models[run.results.selected].splits["external"].n == 40
