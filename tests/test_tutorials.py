"""The tutorials' commands, as they are written, and the manual's links."""

import re
import shlex
from pathlib import Path

import made
import pandas as pd
import pytest

from amsler.demo.scans import write_scans

ROOT = Path(__file__).parents[1]


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return [shlex.split(line) for block in blocks for line in block.replace("\\\n", "").splitlines()]


def half_as_many(folder, patients, **rest):
    write_scans(folder, patients=patients // 2, **rest)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("tutorials"))
        patch.setattr("amsler.demo.write_scans", half_as_many)
        done = made.cli("demo")
    assert done.exit_code == 0 and done.stdout.count("SYNTHETIC DATA") == 2
    return folder


@pytest.mark.slow
def test_the_demo_is_marked_synthetic_everywhere(home):
    for run in (home / "runs/demo/table", home / "runs/demo/scans"):
        results = made.results(run)
        assert results["synthetic"] and results["models"]["auto"]["splits"]["external"]["metrics"]["auc"]["low"] > 0.6
        marked = [run / "report.html", run / "predictions.csv", *run.glob("figures/*.svg"), *run.glob("tables/*")]
        assert all("synthetic" in path.read_text().lower() for path in [*marked, *run.glob("*.txt")])
    table = pd.read_csv(home / "runs/demo/synthetic-data/synthetic-octa.csv")
    assert table.filter(like="[").shape == (346, 56)
    assert table.groupby(["centre", "diagnosis"]).size().tolist() == [28, 231, 30, 57]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["tutorial-scans.md", "tutorial-table.md", "evaluate.md"])
def test_a_tutorial_can_be_followed(home, monkeypatch, page):
    monkeypatch.chdir(home)
    for program, verb, *arguments in commands(page):
        assert program == "amsler"
        if verb == "serve":
            with made.serving(*arguments, home) as client:
                assert client.get("/").status_code == client.get("/api/model").status_code == 200
        elif verb != "demo":
            done = made.cli(verb, *arguments)
            assert done.exit_code == 0, done.stderr
    for path in re.findall(r"`(runs/[^`]*)`", (ROOT / "docs" / page).read_text()):
        assert Path(path).exists(), path


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)(.*?)\)", page.read_text())):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings], (file, anchor)
