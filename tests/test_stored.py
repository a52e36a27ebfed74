"""Runs written by commit fa58d7d still open, and a model notices when it no longer answers as it did.

The stored data is synthetic. To be small, the models of scans have timm's test networks as their backbones.
"""

import json
import shutil
from pathlib import Path

import made
import numpy as np
import pandas as pd
import pytest

import amsler
from amsler import InputError
from amsler.data.imaging import intensity, retina
from amsler.models.registry import FAMILIES
from amsler.models.tabular.boosters import LightGBM

pytestmark = pytest.mark.usefixtures("no_figures")
STORED = Path(__file__).with_name("stored")
RUNS = sorted(path.parent for path in STORED.glob("*/*/results.json"))


def test_every_family_is_stored():
    assert {json.loads(path.read_text())["family"] for path in STORED.rglob("model.json")} == set(FAMILIES)


@pytest.mark.parametrize("folder", RUNS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_run_opens_and_answers_as_it_did(folder):
    run = amsler.load(shutil.copytree(folder, "run"))
    of_scans = run.results.run.noun == "scan"
    data = folder.with_name("synthetic-external" if of_scans else "synthetic-external.csv")
    for name in (path.name for path in (run.folder / "models").iterdir()):
        then = run.predictions.query("split == 'external' and model == @name").filter(regex="^p_")
        now = amsler.load(run.folder / "models" / name).predict(data, reasons=int(not of_scans)).filter(regex="^p_")
        pd.testing.assert_frame_equal(now, then.reset_index(drop=True), rtol=0, atol=1e-5 if of_scans else 1e-6)
    new = made.scan_folder("later", patients=10) if of_scans else made.eyes(20, seed=5, prefix="synthetic-later-")
    assert amsler.evaluate(new, run=run).results.models[run.results.selected].splits["external"].n == 40
    assert "Model card" in run.share().read_text()


@pytest.fixture(scope="module")
def table_model(tmp_path_factory):
    trainer = made.trainer(made.eyes(), folder := tmp_path_factory.mktemp("table"))
    made.fitted(trainer, "auto").final.save(folder / "model")
    return folder / "model"


def test_a_library_that_answers_otherwise_is_noticed(table_model, monkeypatch):
    assert len(amsler.load(table_model).predict(made.eyes(2))) == 4
    answer = LightGBM.__call__
    monkeypatch.setattr(LightGBM, "__call__", lambda self, matrix: 0.99 * answer(self, matrix) + 0.005)
    done = made.cli("predict", table_model, STORED / "format-1/synthetic-external.csv", "--out", "new.csv")
    assert done.exit_code == 2 and "no longer gives the answers" in done.stderr and not Path("new.csv").exists()
    monkeypatch.setattr(LightGBM, "__call__", lambda *_: 1 / 0)
    with pytest.raises(InputError, match="can no longer be run"):
        amsler.load(table_model).predict(made.eyes(2))


@pytest.mark.parametrize(
    ("old", "new"),
    [('"healthy"', '"ill"'), ('"widest": 6', '"widest": 0.1'), ('"classes"', '"lasses"'), ('"sha256"', '"none"')],
)
def test_changed_settings_are_noticed(table_model, old, new):
    settings = Path(shutil.copytree(table_model, "model"), "model.json")
    settings.write_text(settings.read_text().replace(old, new))
    with pytest.raises(InputError, match="damaged"):
        amsler.load("model").predict(made.eyes(2))


def test_a_change_in_preparing_scans_is_noticed_despite_the_cache(tiny_run, monkeypatch):
    scan = next(STORED.rglob("*.png"))
    amsler.load(tiny_run.folder).predict(scan)
    monkeypatch.setattr(retina, "stretch", lambda *given: np.sqrt(intensity.stretch(*given)))
    with pytest.raises(InputError, match="no longer gives the answers"):
        amsler.load(tiny_run.folder).predict(scan)


@pytest.mark.parametrize(("content", "message"), [("{", "damaged"), ("[]", "damaged"), ('{"format": 2}', "newer")])
def test_a_damaged_or_newer_run_is_refused(content, message):
    Path(shutil.copytree(RUNS[0], "run"), "results.json").write_text(content)
    with pytest.raises(InputError, match=message):
        amsler.load("run")
