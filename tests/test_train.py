"""The main job, end to end."""

import subprocess
import sys
from pathlib import Path

import made
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

import amsler
from amsler import InputError
from amsler.run import folder

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def table():
    made.eyes().assign(centre=np.repeat(["A", "B", "C"], 40)).to_csv("eyes.csv", index=False)
    return "eyes.csv"


def test_a_table_through_the_command_line(table):
    done = made.cli("train", table, "--out", "run", "--external-site", "b", "--external-site", "C", "--describe", "sex")
    assert done.exit_code == 0 and "Verdict" in done.stdout
    results, rows = made.results("run"), pd.read_csv("run/predictions.csv")
    splits = results["models"]["auto"]["splits"]
    assert list(splits) == ["train", "val", "test", "external:B", "external:C"]
    assert (results["samples"], results["classes"], results["selected"]) == (120, ["healthy", "sick"], "auto")
    assert list(rows)[:8] == ["id", "patient", "split", "model", "label", "predicted", "p_healthy", "p_sick"]
    for name, part in rows.groupby(rows["split"] + (":" + rows["set"]).fillna("")):
        assert splits[name]["metrics"]["auc"]["value"] == approx(roc_auc_score(part["label"], part["p_sick"]))
        assert splits[name]["metrics"]["accuracy"]["value"] == approx((part["label"] == part["predicted"]).mean())
    listed = pd.read_csv("run/splits.csv")
    assert listed.groupby(["fold", "patient"])["split"].nunique().max() == 1
    assert (listed["split"] == "test").sum() == 40

    pd.read_csv(table).iloc[40:, ::-1].drop(columns="label").assign(new=1).to_csv("new.csv", index=False)
    for run in ("run", "run/models/auto"):
        assert made.cli("predict", run, "new.csv", "--out", "out.csv").exit_code == 0
        columns = ["id", "predicted", "p_healthy", "p_sick", "patient", "eye"]
        expected, written = rows.loc[rows["split"] == "external", columns], pd.read_csv("out.csv")
        assert list(written) == [*columns[:4], "unfamiliar", "patient", "eye", "row", "unfamiliar_reason"]
        pd.testing.assert_frame_equal(written[columns], expected.reset_index(drop=True))


def test_scans_with_a_merged_external_set(tiny_backbone):
    own = made.scan_folder("own", ("DRUSEN", "FLUID", "NORMAL"))
    other = made.scan_folder("other", ("FLUID or drusen", "normal", "HOLE"), patients=3)
    run = amsler.train(own, external=other, merge="FLUID or drusen=FLUID+DRUSEN", epochs=2)
    external = run.results.models["auto"].splits["external"]
    assert (run.folder, run.results.samples) == (Path("runs/own"), 66)
    assert external.support == {"FLUID or drusen": 6, "NORMAL": 6}
    assert "HOLE (6)" in run.results.findings[0].message
    new = amsler.load("runs/own").predict(other).set_index("id")
    stored = run.predictions.query("split == 'external'").set_index("id")
    np.testing.assert_allclose(new.loc[stored.index, "p_NORMAL"], stored["p_NORMAL"], atol=1e-6)
    assert len(run.predict(other / new.index[0])) == 1
    with pytest.raises(InputError, match="no 'path' column"):
        run.predict(made.eyes())


def test_the_same_seed_and_the_stored_study_give_the_same_files(table):
    amsler.train(table, out="a", model=["lr", "rf"], folds=1, seed=3, jobs=1)
    amsler.train(study="a/study.toml", out="b", jobs=2)
    amsler.train(study="a/study.toml", out="c", seed=4)
    for name in ("predictions.csv", "results.json", "models/rf/weights.safetensors"):
        assert Path("a", name).read_bytes() == Path("b", name).read_bytes() != Path("c", name).read_bytes()


def test_noise_is_not_flattered():
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 3)
    traits = pd.DataFrame(random.normal(size=(60, 40))[patient] + random.normal(0, 0.05, (180, 40))).add_prefix("x")
    noise = traits.assign(patient=patient, label=random.integers(2, size=60)[patient])
    honest, leaky = (amsler.train(noise, model="lr", split_by=by, out=by).results for by in ("patient", "row"))
    auc = honest.models["lr"].splits["test"].metrics["auc"]
    assert auc.low < 0.5 < auc.high
    assert leaky.models["lr"].splits["test"].metrics["auc"].low > 0.7
    assert (made.codes(leaky.findings)["patient-overlap"], leaky.verdict) == ("fail", "fail")


def test_strict_exits_3_on_a_failed_verdict(table):
    arguments = ("train", table, "--model", "lr", "--split-by", "row")
    assert (made.cli(*arguments).exit_code, made.cli(*arguments, "--strict").exit_code) == (0, 3)


def test_a_finished_run_is_kept(table):
    amsler.train(table, model="lr", out="run")
    before = {path: path.stat().st_mtime_ns for path in Path("run").rglob("*")}
    amsler.train(table, model="lr", out="run")
    with pytest.raises(InputError, match="finished run"):
        amsler.train(table, model="lr", out="run", seed=1)
    Path(table).write_text(Path(table).read_text().replace(",F,", ",M,", 1))
    with pytest.raises(InputError, match="finished run"):
        amsler.train(table, model="lr", out="run")
    for out in ("run/predictions.csv", table):
        assert made.cli("predict", "run", table, "--out", out).exit_code == 2
    assert {path: path.stat().st_mtime_ns for path in Path("run").rglob("*")} == before


def test_a_failed_run_keeps_its_fits_and_does_not_look_whole(table, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("amsler.run.assessment.write_report", full_disk)
        done = made.cli("train", table, "--model", "lr", "--out", "run")
    assert done.exit_code == 2 and "No space" in done.stderr
    assert [path.name for path in Path("run").iterdir()] == [".unfinished"]
    for leftover in ("run/.unfinished/files/models", "run/models/lr"):
        Path(leftover).mkdir(parents=True)
    with pytest.raises(InputError, match="not a finished run"):
        amsler.load("run")
    done = made.cli("train", table, "--model", "lr", "--model", "rf", "--out", "run")
    assert done.exit_code == 0 and done.stderr.count("already fitted") == 6


def test_two_runs_cannot_share_a_folder(table):
    with folder.writing(Path("run")) as staging:
        with pytest.raises(InputError, match="Another run"):
            amsler.train(table, model="lr", out="run")
        assert staging.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train gone.csv", "gone.csv does not exist"),
        ("train", "'data'"),
        ("train eyes.csv --label dx", "no column 'dx'"),
        ("train eyes.csv --label rnfl", "too many for diagnoses"),
        ("train eyes.csv --ignore typo", "no column 'typo'"),
        ("train eyes.csv --external-site Z", "not among the sites 'A', 'B', 'C'"),
        ("train eyes.csv --model magic", "no model 'magic'"),
        ("train eyes.csv --folds 0", "'folds'"),
        ("train eyes.csv --positive maybe", "--positive"),
        ("train eyes.csv --merge sick", "must look like"),
        ("train eyes.csv --merge x=y", "among the classes"),
        ("train eyes.csv --out .", "holds other files"),
        ("train eyes.csv --study eyes.csv", "study file"),
        ("predict . eyes.csv --out x.csv", "not a finished run"),
        ("evaluate eyes.csv", "add --run"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(table, arguments, message):
    done = made.cli(*arguments.split())
    assert done.exit_code == 2 and message in done.stderr
    assert [path.name for path in Path().iterdir()] == [table]


def test_a_missing_column_is_named(table):
    with pytest.raises(InputError, match=r"lacks columns.*'iop'"):
        amsler.train(table, model="lr").predict(made.eyes().drop(columns="iop"))


def test_a_table_study_needs_no_torch_and_scans_name_the_extra(table):
    made.scan_folder("scans", patients=3, each=1)
    start = (
        "import sys; sys.modules['timm'] = None; from amsler.cli import app\n"
        "try: app()\nfinally: assert 'torch' not in sys.modules"
    )
    for data, code, message in ((table, 0, "Columns"), ("scans", 2, 'pip install ".[images]"')):
        done = subprocess.run(
            [sys.executable, "-c", start, "train", data, "--folds", "1"], capture_output=True, text=True
        )
        assert done.returncode == code and message in done.stderr


def test_real_glaucoma_table(real):
    test = amsler.train(real / "tables/GlaucomaM.csv").results.models["auto"].splits["test"]
    assert test.n == 196 and test.metrics["auc"].value >= 0.89


@pytest.mark.slow
def test_real_scans(real):
    run = amsler.train(real / "scans/kermany", model="frozen")
    splits = run.results.models["frozen"].splits
    assert sum(split.patients for split in splits.values()) == 633
    assert splits["test"].metrics["accuracy"].value >= 0.90
