"""Small synthetic inputs for the tests."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import special
from typer.testing import CliRunner

import amsler
from amsler.cli import app
from amsler.config import Machine, ModelOptions, ReadOptions, SplitOptions, Study, ThresholdOptions
from amsler.data.cohort import read_cohort
from amsler.data.imaging.cache import Cache
from amsler.data.imaging.reader import ScanReader
from amsler.data.sources import read_source
from amsler.demo.scans import DEVICES, draw_scan
from amsler.models.registry import find_model, needs_flattening
from amsler.outcomes import positive_class
from amsler.stats.resampling import Scored
from amsler.training.cross_validation import cross_validate
from amsler.training.planning import plan
from amsler.training.trainer import Trainer

TINY = "test_resnet"


def eyes(patients=60, classes=("healthy", "sick"), signal=1.5, seed=0, prefix="P"):
    """Two eyes a patient, with a category and some empty cells."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), 2)
    label = patient % len(classes)
    table = pd.DataFrame(
        {
            "patient": [f"{prefix}{one:03}" for one in patient],
            "eye": np.tile(["OD", "OS"], patients),
            "label": np.array(classes)[label],
            "rnfl": (100 - 10 * (signal * label + random.normal(size=len(label)))).round(2),
            "density": (50 - 4 * (signal * label + random.normal(size=len(label)))).round(2),
            "iop": random.normal(16, 3, len(label)).round(2),
            "age": random.integers(30, 85, patients)[patient],
            "sex": random.choice(["F", "M"], patients)[patient],
        }
    )
    table.loc[5::17, "iop"] = np.nan
    return table


def scan(label="NORMAL", patient=0, number=0, device=0):
    return Image.fromarray(draw_scan(label, DEVICES[device], (7, patient), number))


def scans(folder, paths):
    """A different scan at each path: with fluid or drusen if the path says so."""
    for path in paths:
        label = next((name for name in ("FLUID", "DRUSEN") if name in path.upper()), "NORMAL")
        target = Path(folder, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        seed = int.from_bytes(f"{Path(folder).name}/{path}".encode()) % (2**31 - 1)
        scan(label, seed).save(target, "PNG", compress_level=0)
    return Path(folder)


def scan_folder(folder, classes=("FLUID", "NORMAL"), patients=8, each=2):
    name = Path(folder).name
    return scans(folder, [f"{c}/{name}-{c}{p}/{n}.png" for c in classes for p in range(patients) for n in range(each)])


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def cohort(data, **settings):
    study = Study.of(data=data, **settings)
    reader = ScanReader(Cache(study.cache), study.jobs, flatten=needs_flattening(study.model))
    return read_cohort(study.data, study.external, study.only(ReadOptions), reader)


def planned(data, set_aside=False, **settings):
    study = Study.of(data=data, **settings)
    return plan(cohort(data, **settings), study.only(SplitOptions), study.jobs, set_aside)


def trainer(data, folder="fits", set_aside=False, **settings):
    settings = {"folds": 1} | settings
    used, splitter, splits = planned(data, set_aside, **settings)
    study = Study.of(data=data, **settings)
    options = [study.only(group) for group in (ModelOptions, ThresholdOptions, Machine)]
    return Trainer(used.dataset, splitter, splits, positive_class(used.classes), False, *options, Path(folder))


def fitted(trainer, name, kind="table"):
    return cross_validate(trainer, find_model(name, kind))[name]


def task(data, **settings):
    """With a `model`, it holds that model's untrained network."""
    fitting = trainer(data, **settings)
    initial = fitting.initial(find_model(settings["model"], "scans")) if "model" in settings else None
    return replace(fitting.task(fitting.splits.final), initial=initial)


def read(data, **settings):
    """As `predict` reads it, but without flattening."""
    study = Study.of(data=data, **settings)
    return read_source(study.data, ReadOptions(), ScanReader(Cache(study.cache), study.jobs), labelled=False)


def scored(seed, rows=120, classes=3, each=1, decimals=12):
    random = np.random.default_rng(seed)
    truth = random.permutation(np.arange(rows) % classes)
    logits = (random.normal(size=(rows, classes)) + 1.5 * np.eye(classes)[truth]).round(decimals)
    probabilities = special.softmax(logits, axis=1)
    return Scored(truth, probabilities.argmax(1), probabilities, np.arange(rows) // each)


def answers(split, rows, accuracy, classes=4, each=1, model="m"):
    """Predictions with just this accuracy, and as much confidence."""
    index = np.arange(rows)
    truth = index // each % classes
    wrong = np.zeros(rows, bool)
    wrong[np.random.default_rng(rows).permutation(rows)[: round(rows * (1 - accuracy))]] = True
    predicted = np.where(wrong, (truth + 1 + index // classes % (classes - 1)) % classes, truth)
    confidence = min(accuracy, 0.999)
    probabilities = np.where(np.eye(classes)[predicted], confidence, (1 - confidence) / (classes - 1))
    table = pd.DataFrame(probabilities, columns=[f"p_c{k}" for k in range(classes)])
    ids = {"id": [f"{split}{i}" for i in index], "patient": [f"{split}-{i // each}" for i in index]}
    return table.assign(**ids, label=[f"c{k}" for k in truth], split=split, model=model)


def history(train, val):
    return pd.DataFrame({"step": range(1, len(train) + 1), "train_accuracy": train, "val_accuracy": val})


def cli(*arguments):
    return CliRunner().invoke(app, [str(one) for one in arguments], catch_exceptions=False)


@contextmanager
def serving(run, home, *options, **environment):
    """A client. `home` is the server's only place for temporary files and its cache."""
    environment = os.environ | {"TMPDIR": str(home), "AMSLER_CACHE": str(home / "cache")} | environment
    command = [sys.executable, "-m", "amsler", "serve", run, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            port, token = re.search(r":(\d+)/#?(.*)", server.stdout.readline()).groups()
            with httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client:
                client.token, client.home = token, home
                yield client
        finally:
            server.terminate()


def results(folder):
    return json.loads(Path(folder, "results.json").read_text())


def codes(findings):
    return {finding.code: finding.severity for finding in findings}


def visits(patients=40, each=6, seed=0):
    """Rows that are alike within a patient, whose label is chance. `patient` and `number` are for making ids from."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), each)
    values = random.normal(300, 30, (patients, 4))[patient] + random.normal(0, 3, (len(patient), 4))
    table = pd.DataFrame(values.round(1)).add_prefix("sector").assign(label=patient % 2)
    return table.assign(patient=random.permutation(patients)[patient] + 3000, number=np.arange(len(patient)) % each + 1)


def command(verb, data, *options, out=None):
    """Run a command on a file, or on a DataFrame saved as one, into a new folder. Its results are `.results`."""
    if isinstance(data, pd.DataFrame):
        data.to_csv("table.csv", index=False)
        data = "table.csv"
    out = out or f"run-{len(list(Path().glob('run-*')))}"
    return _with_results(cli(verb, data, "--out", out, *options), out)


def settled(stop, choice=0):
    """Run one of the commands that a stop has printed."""
    assert stop.exit_code == 2, stop.output
    arguments = [shlex.split(line)[1:] for line in stop.stderr.splitlines() if line.startswith("  amsler ")][choice]
    return _with_results(cli(*arguments), arguments[arguments.index("--out") + 1])


def _with_results(done, out):
    done.folder = Path(out)
    done.results = amsler.load(out).results if done.exit_code == 0 else None
    return done


def checked(data, *options):
    done = command("check", data, *options)
    assert done.exit_code == 0, done.stderr
    return done


def patients(done):
    return sum(part["Patients"] for part in done.results.census.values())


def tested(done):
    """The scores that a run leads with."""
    assert done.exit_code == 0, done.stderr
    return done.results.models[done.results.selected].splits["test"]
