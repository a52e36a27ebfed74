"""No step of the protocol flatters a score, and `predict` says what it cannot know. Through the commands."""

import errno
import shutil
import tomllib
from pathlib import Path

import made
import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from pytest import approx
from sklearn.metrics import roc_auc_score

import amsler
from amsler.demo.table import DESCRIBED, synthetic_table

pytestmark = pytest.mark.usefixtures("no_figures")

EYES = made.eyes(80).assign(x=np.random.default_rng(1).random(160))
OWN_SPLIT = EYES.assign(split=np.repeat(["train", "test"], [110, 50]))


def test_a_copy_of_the_test_set_is_no_external_set():
    copy = EYES[110:].assign(patient=lambda rows: "new" + rows["patient"])
    copy.to_csv("copy.csv", index=False)
    assert made.codes(made.checked(OWN_SPLIT, "--external", "copy.csv").results.findings)["duplicate"] == "fail"
    assert "no external set" in made.command("train", OWN_SPLIT, "--external", "copy.csv").stderr

    pd.concat([copy[:10], made.eyes(20, seed=1, prefix="Q").assign(x=0.5)]).to_csv("copy.csv", index=False)
    done = made.command("train", OWN_SPLIT, "--external", "copy.csv", "--model", "lr")
    assert (made.tested(done).n, done.results.models["lr"].splits["external"].n) == (50, 40)
    assert "Left out 10 external samples" in done.stderr


def test_the_leading_score_is_that_of_choosing_inside_each_fold():
    done = made.command("train", made.eyes(50, signal=0), "--model", "lr", "--model", "rf", "--folds", "4")
    run = amsler.load(done.folder)
    rows = run.predictions.query("model in ('lr', 'rf')")
    led = run.predictions.query("model == @run.results.selected and split == 'test'")
    winners = [fit.choice.partition(":")[0] for fit in run.results.models[run.results.selected].fitted]
    assert len(set(winners[:4])) == 2
    for fold, winner in zip("1234", winners, strict=False):
        own = rows.query(f"split == 'test' and fold == '{fold}' and model == '{winner}'")
        assert led.query(f"fold == '{fold}'")["p_sick"].tolist() == own["p_sick"].tolist()
    assert made.tested(done).metrics["auc"].value == approx(roc_auc_score(led["label"], led["p_sick"]))
    assert f"Model: {run.results.selected}" in done.stdout
    stored = amsler.load(done.folder / "models" / winners[-1])
    pd.testing.assert_frame_equal(run.predict(made.eyes(3)), stored.predict(made.eyes(3)))

    for table in (rows, run.predictions):
        again = amsler.evaluate(
            table,
            history=pd.read_csv(done.folder / "history.csv").query("model in @table.model.unique()"),
            out=f"again-{len(table)}",
        ).results
        assert (
            again.models[again.selected].splits["test"].metrics["auc"].value == made.tested(done).metrics["auc"].value
        )


def test_the_best_of_many_useless_models_scores_as_chance():
    random, label, fold = np.random.default_rng(0), np.arange(100) % 2, np.arange(100) // 20 + 1
    parts = []
    for model in range(25):
        rows = pd.DataFrame({"id": range(100), "label": label, "p_1": random.random(100), "model": f"m{model}"})
        for k in range(1, 6):
            parts.append(rows.assign(fold=k, split=np.where(fold == k, "test", "val")))
    results = amsler.evaluate(pd.concat(parts)).results
    aucs = {name: model.splits["test"].metrics["auc"].value for name, model in results.models.items()}
    assert aucs[results.selected] < 0.58 < max(aucs.values())


def test_each_threshold_is_told_apart():
    done = made.command("train", EYES, "--model", "lr")
    *folds, stored = (fit.threshold for fit in done.results.models["lr"].fitted)
    rows = amsler.load(done.folder).predictions.query("split == 'test' and label == 'sick'")
    found = rows["p_sick"] >= [folds[int(fold) - 1] for fold in rows["fold"]]
    assert made.tested(done).metrics["sensitivity"].value == approx(found.mean())
    for text in (done.stdout, *((done.folder / name).read_text() for name in ("report.html", "model-card.txt"))):
        assert (
            f"own threshold ({min(folds):.3f} to {max(folds):.3f})" in text and f"sick, {stored:.3f}, applies" in text
        )


@pytest.mark.parametrize("classes", [["no", "yes"], ["normal", "mild", "severe"], [0, 1, 2, 3]])
@pytest.mark.parametrize("known", [["eye", "visit"], ["eye"], []])
def test_a_perfect_model_is_perfect_by_eye_and_patient_and_none_is_dropped(classes, known):
    random, rows = np.random.default_rng(0), np.arange(160)
    truth = np.where((random.random(160) < 0.6) & (rows >= 40), random.integers(1, len(classes), 160), 0)
    table = pd.DataFrame(0.9 * np.eye(len(classes))[truth] + 0.1 / len(classes), columns=[f"p_{c}" for c in classes])
    marks = {"eye": np.where(rows // 4 % 2, "OS", "OD"), "visit": rows % 4}
    table = table.assign(label=np.array(classes)[truth], patient=rows // 8, **{name: marks[name] for name in known})
    levels = made.tested(made.command("evaluate", table)).levels
    assert {name: level.n for name, level in levels.items()} == {"patient": 20} | ({"eye": 40} if known else {})
    assert all(level.metrics["accuracy"].value == level.metrics["auc"].value == 1 for level in levels.values())


def test_a_later_test_keeps_a_failing_duplicate():
    copies = EYES[:20].assign(patient=lambda rows: "copy" + rows["patient"])
    leaky = made.command("train", pd.concat([EYES, copies]), "--split-by", "row", "--model", "lr")
    later = made.command("evaluate", made.eyes(seed=1, prefix="Q").assign(x=0.5), "--run", leaky.folder).results
    assert made.codes(later.findings)["duplicate"] == "fail"


def test_a_few_positives_in_noise_are_no_leak():
    # All are missed in training and found in neither set, while specificity differs by a point or two.
    parts = {"train": (2400, 0.5), "val": (2400, 0.56)}
    rows = [
        pd.DataFrame(
            {"label": np.arange(n) < 3, "p_True": np.where(np.arange(n) < n * right, 0.1, 0.9), "split": split}
        )
        for split, (n, right) in parts.items()
    ]
    assert "reversal" not in made.codes(made.command("evaluate", pd.concat(rows)).results.models["model"].findings)


def test_auto_scores_only_what_it_trained_on_and_a_repeat_keeps_its_epochs(monkeypatch, tiny_backbone):
    def on_hardware(limits, name):
        for kind in ("GPU", "BFLOAT16_CPU", "PLAIN_CPU"):
            monkeypatch.setattr(f"amsler.models.image.auto.{kind}", limits)
        monkeypatch.setattr("amsler.models.image.nets.device.Device.name", name)

    monkeypatch.setattr("amsler.models.image.auto.MIN_SCANS", 8)
    on_hardware((2, 16), "one kind")
    first = made.command("train", made.scan_folder("scans", patients=12, each=1))
    sizes = {name: split.n for name, split in first.results.models["auto"].splits.items()}
    [unused] = (one.items for one in first.results.findings if one.code == "not-trained-on")
    assert sizes["train"] == 8 and sum(sizes.values()) + len(unused) == 24
    assert tomllib.loads((first.folder / "study.toml").read_text())["recorded"]["epochs"] == 2

    on_hardware((20, 1000), "another kind")
    again = made.command("train", "scans", "--study", first.folder / "study.toml")
    assert (again.folder / "predictions.csv").read_bytes() == (first.folder / "predictions.csv").read_bytes()
    assert "trained on another kind, not one kind" in again.stderr


def test_a_run_that_takes_the_lock_next_keeps_its_files(monkeypatch):
    release = FileLock.release

    def then_another_starts(lock, *arguments, **options):
        was_held = lock.is_locked
        release(lock, *arguments, **options)
        if was_held:
            Path("run/.unfinished/files").mkdir(parents=True)

    monkeypatch.setattr(FileLock, "release", then_another_starts)
    assert made.command("check", EYES, out="run").exit_code == 0 and Path("run/.unfinished/files").exists()


def test_a_link_loop_is_named():
    Path("loop").symlink_to("loop")
    EYES.to_csv("eyes.csv", index=False)
    for arguments in (["loop"], ["eyes.csv", "--out", "loop/run"], ["eyes.csv", "--external", "loop"]):
        done = made.cli("check", *arguments)
        assert done.exit_code == 2 and "loop is a link" in done.stderr
    folder = made.scan_folder("scans", patients=2)
    for name in ("a", "a.png"):
        (folder / "FLUID" / name).symlink_to(name)
    assert made.checked(folder).results.findings[0].items == [["FLUID/a.png"]]


@pytest.mark.parametrize(("method", "named"), [("write_bytes", "my-cache"), ("write_text", "my-run")])
def test_a_full_disk_is_named(monkeypatch, method, named):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    folder = made.scan_folder("scans", patients=2)
    monkeypatch.setattr(Path, method, full)
    done = made.cli("check", folder, "--cache", "my-cache", "--out", "my-run")
    assert done.exit_code == 2 and f"the disk that holds {named} is full" in done.stderr


@pytest.fixture(scope="module")
def octa(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("amsler.report.canvas.save", lambda *_: b"")
        table = synthetic_table().rename(columns={"patient_id": "study number"})
        return amsler.train(table, describe=DESCRIBED, folds=1, out=tmp_path_factory.mktemp("octa"))


def test_every_answer_that_missing_values_turn_is_flagged_with_their_names(octa):
    table = synthetic_table(seed=1).dropna()
    whole = octa.predict(table)
    for emptied in (list(octa.results.models["auto"].importance["test"])[:8], table.filter(like="mGCC").columns):
        answers = octa.predict(table.assign(**dict.fromkeys(emptied, np.nan)))
        turned = answers[answers["predicted"] != whole["predicted"]]
        assert len(turned) and turned["unfamiliar"].all()
        assert all(any(name in reason for name in emptied) for reason in turned["unfamiliar_reason"])
    least = list(octa.results.models["auto"].importance["test"])[-1]
    assert octa.predict(table.assign(**{least: np.nan}))["unfamiliar"].mean() < whole["unfamiliar"].mean() + 0.05


def test_answers_keep_what_the_user_gave_and_an_empty_row_gets_none(octa):
    table = synthetic_table(seed=1).dropna()[:3].rename(columns={"patient_id": "study number"})
    table = table.set_axis(["x", "y", "z"]).assign(eye=["R", "left", "R"])
    table.loc["x", "mGCC whole [µm]"] /= 1000
    table.loc["y", octa.results.predictors] = np.nan
    answers = octa.predict(table, reasons=1)
    assert list(answers.index) == ["x", "y", "z"] and answers["unfamiliar"].tolist() == [True, True, False]
    assert (answers["patient"] == table["study number"]).all() and (answers["eye"] == table["eye"]).all()
    assert "'mGCC whole [µm]' is 0." in answers.loc["x", "unfamiliar_reason"]
    assert answers.loc["y", "predicted"] == answers.loc["y", "reason_1"] == "" and np.isnan(answers.loc["y", "p_DON"])

    Path("new.csv").write_text("A title\n" + table.to_csv(index=False))
    done = made.cli("predict", octa.folder, "new.csv", "--out", "answers.csv")
    assert pd.read_csv("answers.csv")["row"].tolist() == [3, 4, 5]
    assert "Wrote 2 predictions" in done.stdout and "No answer for 1 row" in done.stdout
    assert all(repr(column) in done.stderr for column in table)


@pytest.mark.parametrize("added", ["my grade", "p_value", "visit", ""])
def test_an_output_that_the_user_added_to_is_not_replaced(octa, added):
    synthetic_table()[:4].to_csv("new.csv", index=False)
    arguments = ("predict", octa.folder, "new.csv", "--out", "answers.csv")
    assert made.cli(*arguments, "--reasons", "1").exit_code == made.cli(*arguments).exit_code == 0
    pd.read_csv("answers.csv").assign(**{added: "mine"}).to_csv("answers.csv", index=False)
    assert made.cli(*arguments).exit_code == 2 and "mine" in Path("answers.csv").read_text()


@pytest.mark.parametrize("damage", ["overwritten", "swapped"])
def test_damaged_cache_entries_are_computed_again(tiny_run, damage):
    folder = made.scans("new", ["FLUID.png", "NORMAL.png"])
    expected = tiny_run.predict(folder, cache="cache")
    for kind in Path("cache").iterdir():
        first, second = kind.rglob("*.safetensors")
        if damage == "swapped":
            shutil.copy(second, first)
        else:
            first.write_bytes(first.read_bytes()[:-20_000] + bytes(20_000))
    pd.testing.assert_frame_equal(tiny_run.predict(folder, cache="cache"), expected)
