"""What `check` finds, and what `train` does about it."""

import shutil
from pathlib import Path

import made
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps
from scipy import fft, stats

import amsler
from amsler.audit.duplicates.filters import halve
from amsler.audit.duplicates.phash import phash
from amsler.audit.duplicates.rows import duplicate_rows
from amsler.stats.separation import ks_distance

pytestmark = pytest.mark.usefixtures("no_figures")

EDITS = {
    "resaved": lambda image: image,
    "resized": lambda image: image.resize((200, 150)),
    "mirrored": ImageOps.mirror,
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.3),
    "cropped": lambda image: image.crop((20, 8, 305, 240)),
    "rotated": lambda image: image.rotate(3, Image.Resampling.BILINEAR),
}


def found(data, code, **settings):
    return [one for one in amsler.check(data, out=f"checked-{code}", **settings).results.findings if one.code == code]


def test_edited_copies_are_found_and_one_eyes_other_scans_are_not():
    folder = made.scan_folder("data", patients=6, each=1)
    for number in range(6):
        made.scan("NORMAL", 0, number).save(folder / f"NORMAL/same-eye-{number}.png")
    expected = []
    for (name, edit), original in zip(EDITS.items(), sorted(folder.glob("FLUID/*/*")), strict=True):
        edit(Image.open(original)).save(folder / f"FLUID/{name}.jpg", quality=70)
        expected.append({original.relative_to(folder).as_posix(), f"FLUID/{name}.jpg"})
    [duplicates] = found(folder, "duplicate")
    assert sorted(map(sorted, duplicates.items)) == sorted(map(sorted, expected))
    assert Path("checked-duplicate/report.html").read_text().count("data:image/jpeg") >= 12


def test_phash_is_the_usual_one():
    image = made.scan("FLUID")
    waves = fft.dctn(np.asarray(image.resize((32, 32), Image.Resampling.LANCZOS), float))[:8, :8]
    expected = np.packbits(waves > np.median(waves)).view(np.uint64)
    assert np.bitwise_count(phash(halve(np.asarray(image.resize((224, 224)))[None])) ^ expected) <= 2


def test_train_drops_training_rows_that_overlap_and_changes_no_file():
    for part, patients in (("train", 7), ("test", 3)):
        made.scan_folder(part, patients=patients)
        shutil.move(part, Path("data", part))
    ImageOps.mirror(Image.open("data/test/FLUID/test-FLUID0/0.png")).save("data/train/NORMAL/train-NORMAL0/copy.jpg")
    made.scans("data", ["train/FLUID/test-FLUID1/9.png"])
    before = {path: path.read_bytes() for path in Path("data").rglob("*.*")}

    checked = amsler.check("data").results
    assert checked.verdict == "fail"
    assert {"duplicate": "fail", "patient-overlap": "fail", "label-conflict": "caution"}.items() <= made.codes(
        checked.findings
    ).items()
    run = amsler.train("data", epochs=1)
    left_out = next(one for one in run.results.findings if one.code == "left-out")
    assert len(left_out.items) == 4 and not any(one in set(run.predictions["id"]) for [one] in left_out.items)
    assert run.results.models["auto"].splits["test"].n == 12
    assert "fail" not in made.codes(run.results.findings).values()
    assert {path: path.read_bytes() for path in Path("data").rglob("*.*")} == before

    made.scan_folder("later", patients=2)
    EDITS["cropped"](Image.open("data/train/FLUID/train-FLUID3/0.png")).save("later/FLUID/old.jpg")
    retested = amsler.evaluate("later", run=run, cache="empty-cache").results
    assert [one.items for one in retested.findings if one.code == "duplicate"] == [
        [["FLUID/old.jpg", "train/FLUID/train-FLUID3/0.png"]]
    ]
    assert retested.models["auto"].splits["external"].n == 8


def test_clean_data_passes_even_if_a_patients_eyes_differ():
    table = made.eyes(400)
    table.loc[::10, "label"] = "sick"
    results = amsler.check(table, external=made.eyes(100, seed=1, prefix="Q")).results
    assert (results.verdict, results.findings, results.samples) == ("pass", [], 1000)
    assert amsler.check(made.scan_folder("scans", patients=30, each=1)).results.findings == []


@pytest.mark.parametrize(
    ("family", "save"),
    [
        ("image size", lambda image, path: image.resize((300, 256)).save(path)),
        ("file type", lambda image, path: image.save(path, "BMP")),
        ("metadata", lambda image, path: image.save(path, dpi=(300, 300))),
        ("borders", lambda image, path: ImageOps.expand(ImageOps.crop(image, 8), 8, 255).save(path)),
    ],
)
def test_shortcuts(family, save):
    for path in made.scan_folder("data", patients=20, each=1).glob("FLUID/*/*"):
        save(Image.open(path).copy(), path)
    assert {one.items[0][0]: one.severity for one in found("data", "shortcut")}[family] == "fail"


@pytest.mark.parametrize(
    "leak",
    [
        lambda sick, noise: sick + 0.05 * noise,
        lambda sick, noise: np.where(sick, np.where(noise > 0, 1, 3), 2),
        lambda sick, noise: np.where(sick, "treated", "untreated"),
        lambda sick, noise: np.where(sick, noise, np.nan),
    ],
)
def test_a_column_that_gives_the_label_away_fails_the_run(leak):
    table = made.eyes(signal=2)
    table["extra"] = leak(table["label"] == "sick", np.random.default_rng(0).normal(size=len(table)))
    results = amsler.train(table, model="lr").results
    assert [one.items for one in results.findings if one.code == "label-leak"] == [[["extra"]]]
    assert results.verdict == "fail"
    assert not found(table, "label-leak", ignore="extra")


def test_wide_noise_has_no_leak():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(16, 3000))).add_prefix("x").assign(label=[0, 1] * 8)
    assert not found(noise, "label-leak")


def test_other_units_are_a_shift():
    other = made.eyes(seed=1, prefix="Q").eval("rnfl = rnfl / 1000")
    [shift] = found(made.eyes(), "shift", external=other)
    assert (shift.severity, shift.items) == ("caution", [["rnfl"]])


@given(st.integers(0, 999), st.integers(2, 20), st.sampled_from([0, 0.7, 1]))
def test_categories_repeat_innocently_even_when_they_move_together(seed, columns, together):
    random = np.random.default_rng(seed)
    shared = np.where(random.random((300, columns)) < together, random.random((300, 1)), random.random((300, columns)))
    table = pd.DataFrame(np.where(shared < 0.3, "yes", "no")).add_prefix("x").assign(label=[0, 1] * 150)
    assert len(set(duplicate_rows(made.cohort(table).dataset.table))) == 300


@given(st.integers(0, 999))
def test_the_distance_is_kolmogorov_and_smirnovs(seed):
    random = np.random.default_rng(seed)
    values, member = np.sort(random.normal(size=60).round(1)), random.random(60) < 0.4
    assert ks_distance(values, member) == pytest.approx(
        stats.ks_2samp(values[member], values[~member], method="asymp").statistic
    )


@pytest.mark.parametrize(
    ("name", "leaks"), [("heart_4centres", ["num"]), ("papila_eyes", ["VF_MD"]), ("GlaucomaM", [])]
)
def test_real_tables(real, name, leaks):
    assert [one.items[0][0] for one in found(real / f"tables/{name}.csv", "label-leak")] == leaks


@pytest.mark.parametrize("names", [("GlaucomaM", "GlaucomaMVF"), ("GlaucomaMVF", "GlaucomaM")])
def test_real_rows_in_two_tables(real, names):
    first, second = (real / f"tables/{name}.csv" for name in names)
    assert len(found(first, "duplicate", external=second)[0].items) == 162


def test_real_scans_have_shortcuts_and_shift_but_no_copies(real):
    found = made.codes(
        amsler.check(
            real / "scans/octid", external=real / "scans/kermany", merge=["CNV=AMD", "DME=DR", "DRUSEN=CSR"]
        ).results.findings
    )
    assert {"shortcut", "shift", "no-patient-ids"} <= set(found) and "duplicate" not in found
