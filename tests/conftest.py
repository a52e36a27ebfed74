import os
from pathlib import Path

import made
import pytest
from filelock import FileLock
from hypothesis import settings

import amsler

os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # two processes share the cores, so idle threads must not spin
settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _few_corrupted_scans():
    """Each goes through its network five more times."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("amsler.explain.robustness.MAX_SCANS", 30)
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


@pytest.fixture
def tiny_backbone(monkeypatch, tmp_path_factory):
    """`auto` gets timm's test network, with random weights, where a test is not about what it learns."""
    import timm
    import torch
    from safetensors.torch import save_file

    from amsler.models.image import auto
    from amsler.models.image.nets import weights

    path = tmp_path_factory.mktemp("weights") / "tiny.safetensors"
    torch.manual_seed(0)
    save_file(timm.create_model(made.TINY).state_dict(), path)
    download = weights.download
    monkeypatch.setattr(weights, "download", lambda name: str(path) if name == made.TINY else download(name))
    monkeypatch.setitem(vars(auto.ARCHITECTURE), "name", made.TINY)  # it is frozen, and the registry holds it


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """The default model of scans, briefly trained on synthetic ones. One process trains it for all."""
    own = tmp_path_factory.getbasetemp()
    folder = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with FileLock(folder / "tiny.lock"):
        if not (folder / "tiny/results.json").exists():
            scans = made.scan_folder(folder / "scans", patients=80, each=1)
            amsler.train(scans, epochs=4, budget=5, out=folder / "tiny")
    return amsler.load(folder / "tiny")
