import os
from pathlib import Path

import made
import pytest
from hypothesis import settings

import amsler

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _few_disturbed_scans():
    """Each goes through its network six times."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("amsler.explain.robustness.MOST_SCANS", 30)
        yield


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AMSLER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


_DATA = Path(os.environ.get("AMSLER_DATA", "absent")).resolve()


@pytest.fixture(scope="session")
def real():
    if not _DATA.is_dir():
        pytest.skip("AMSLER_DATA does not name the folder of real data")
    return _DATA


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a small run's time."""
    monkeypatch.setattr("amsler.report.canvas.save", lambda *_: b"")


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """The default model of scans, briefly trained on synthetic ones."""
    folder = tmp_path_factory.mktemp("auto")
    return amsler.train(made.scan_folder(folder / "scans", patients=80, each=1), epochs=4, budget=5, out=folder / "run")
