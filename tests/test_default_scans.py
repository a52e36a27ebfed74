"""The default model of scans: its preparation, its plan, and knowing when it is lost."""

from functools import partial
from pathlib import Path

import made
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage
from sklearn.datasets import load_sample_images

import amsler
from amsler import InputError
from amsler.data.dataset import Dataset
from amsler.data.imaging import intensity, preprocessing, reader, retina
from amsler.data.imaging.cache import Cache
from amsler.inference.eyes import eye_answers
from amsler.models.image import auto
from amsler.models.image.nets import loop
from amsler.stats.referral import kept_accuracy

pytestmark = pytest.mark.usefixtures("no_figures")
ROW, COLUMN = np.mgrid[:400, :512]
X = COLUMN / 256 - 1


def band(top, thickness=50):
    return (top <= ROW) & (top + thickness > ROW)


def picture(tissue, seed=0):
    return Image.fromarray((np.random.default_rng(seed).integers(5, 40, tissue.shape) + 130 * tissue).astype(np.uint8))


def kept(window):
    mask = Image.fromarray(window.paste(np.ones((retina.ROWS, retina.COLUMNS), np.float32)))
    return np.asarray(mask.resize((512, 400))) > 0.5


SHAPES = {
    "flat": band(200 + 0 * X),
    "steep": band(180 + 150 * X),
    "myopic": band(300 - 260 * X**2),
    "detached": band(300 + 0 * X, 15) | band(260 - 190 * np.exp(-((X / 0.5) ** 2)), 35),
    "hole": band(260 + 0 * X, 12) | (band(170 + 0 * X, 90) & (abs(X) > 0.15)) | (band(140, 12) & (abs(X) < 0.08)),
    "at the edge": band(0 * X),
}


@pytest.mark.parametrize("name", SHAPES)
def test_the_whole_retina_is_kept(name):
    flat, window = retina.flatten(picture(SHAPES[name]))
    assert flat.shape == (retina.ROWS, retina.COLUMNS) and kept(window)[SHAPES[name]].all()
    if name in ("steep", "myopic"):
        assert window.height == retina.MIN_BAND_HEIGHT and (flat[55:73] > 128).all()


@pytest.mark.parametrize("shape", [SHAPES["flat"], band(210 + 0 * X, 15) | band(190 - 170 * np.exp(-4 * X**2), 35)])
def test_icons_and_white_borders_change_nothing(shape):
    plain, marked = picture(shape), picture(shape)
    draw = ImageDraw.Draw(marked)
    draw.rectangle((20, 340, 70, 385), outline=240, width=4)
    draw.text((400, 30), "OD 2027", fill=240, font_size=20)
    draw.polygon([(0, 0), (512, 0), (0, 25)], fill=255)
    draw.line((511, 0, 511, 400), fill=255, width=2)
    before, after = (retina.flatten(one)[0].astype(int) for one in (plain, marked))
    assert abs(before - after)[:, :-3].mean() < 3 and (after - before)[:, :-3].max() < 100


@pytest.mark.parametrize("seed", range(4))
def test_an_en_face_slab_is_left_whole(seed):
    vessels = abs(ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=ROW.shape), 3 + 2 * seed)) < 0.02 / (
        1 + seed
    )
    window = retina.flatten(picture(vessels & (np.hypot(ROW - 200, COLUMN - 256) > 45)))[1]
    assert window.height == 1 and not window.tops.any()


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (900, 3), (4000, 3000)])
def test_any_size_can_be_prepared(size):
    assert retina.flatten(picture(SHAPES["flat"]).resize(size))[0].shape == (retina.ROWS, retina.COLUMNS)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (40, 31)])
def test_growing_a_mask_is_scipys_dilation(shape):
    mask = np.random.default_rng(0).random(shape) < 0.1
    assert (intensity.grow(mask) == ndimage.binary_dilation(mask)).all()


def test_a_map_goes_back_to_where_it_came_from():
    spot = np.hypot(ROW - 280, COLUMN - 384) < 6
    picture(0.6 * SHAPES["steep"] + 0.9 * spot).save("scan.png")
    scans = made.read(Path("scan.png")).dataset.scans
    seen = (preprocessing.preprocess(scans, preprocessing.RETINA)[0] > 220).astype(np.float32)
    back = preprocessing.onto_original(scans, preprocessing.RETINA, seen, (512, 400))
    assert ndimage.center_of_mass(back) == pytest.approx((280, 384), abs=2)


def test_a_file_that_changes_during_a_run_is_named():
    scans = made.read(made.scans("scans", ["changed.png"])).dataset.scans
    made.scan(patient=99).save("scans/changed.png")
    with pytest.raises(InputError, match=r"changed\.png was changed"):
        preprocessing.preprocess(scans, preprocessing.RETINA)


def test_the_budget_sets_the_work_and_a_resumed_run_keeps_its_plan(monkeypatch, tiny_backbone):
    task = made.task(made.scan_folder("scans", patients=10), model="auto", budget=0.1)
    monkeypatch.setattr(loop, "scans_per_second", lambda *_: 3.5 * len(task.train) * auto.CURVE_OVERHEAD / 6)
    assert len(auto.fit_auto(task).history) == 3
    monkeypatch.setattr(loop, "scans_per_second", lambda *_: 1e9)
    assert "epoch 3 of 3" in auto.fit_auto(task).choice


@pytest.fixture
def run(tiny_run):
    return tiny_run


def test_it_learns_and_the_report_shows_how_it_holds_up(run):
    model, page = run.results.models["auto"], run.report.read_text()
    assert model.splits["test"].metrics["auc"].value > 0.85
    assert [one.name for one in model.robustness] == ["none", "noise", "blur", "contrast", "shift", "resolution"]
    assert model.robustness[0].accuracy.value == model.splits["test"].metrics["accuracy"].value
    assert all(title in page for title in ("What it sees", "Robustness", "Where it looked", "Referring the least"))


def test_pictures_that_are_no_b_scan_are_flagged(run):
    random, others = np.random.default_rng(0), Path("others")
    others.mkdir()
    pictures = [Image.fromarray(one) for one in load_sample_images().images]
    pictures += [Image.fromarray(random.integers(0, top, (300, 300), np.uint8)) for top in (30, 255)]
    pictures += [Image.new("L", (300, 300), grey) for grey in (0, 128, 255)]
    pictures += [ImageOps.flip(made.scan(label, patient)) for label in ("NORMAL", "FLUID") for patient in range(8)]
    for number, one in enumerate(pictures):
        one.save(others / f"{number}.png")
    assert run.predict(others)["unfamiliar"].tolist() == [True] * len(pictures)
    assert run.predict(made.scan_folder("familiar", patients=40, each=1))["unfamiliar"].mean() <= 0.05


@pytest.mark.parametrize("model", ["auto", "screen"])
def test_table_rows_unlike_the_training_rows_are_flagged(model):
    run = amsler.train(made.eyes(100), model=model, folds=1)
    assert run.predict(made.eyes(500, seed=1))["unfamiliar"].mean() <= 0.05
    odd = made.eyes(2, seed=2).astype({"sex": object})
    odd.loc[0, "rnfl"] /= 1000  # in millimetres
    odd.loc[1, "iop"] *= 10
    odd.loc[2, ["rnfl", "density", "iop", "sex"]] = np.nan
    assert run.predict(odd)["unfamiliar"].tolist() == [True, True, True, False]


def test_a_volume_gets_one_answer_with_the_slices_that_drove_it(run):
    slices = [made.scan("FLUID" if 5 <= number <= 7 else "NORMAL", patient=4, number=number) for number in range(1, 13)]
    slices[0].save("volume.tif", save_all=True, append_images=slices[1:])
    table = run.predict("volume.tif")
    assert set(zip(table["eye_predicted"], table["eye_slices"], strict=True)) == {("FLUID", "5 6 7")}


def test_one_odd_slice_calls_no_disease():
    samples = pd.DataFrame({"volume": ["v.e2e"] * 10 + [""], "slice": [*range(1, 11), 0], "eye": [*"RRRRRLLLLL", ""]})
    risk = np.array([0, 0, 0.9, 0.1, 0, 0, 0, 0.6, 0.9, 0.8, 1])
    table = eye_answers(
        Dataset.of(samples), np.column_stack([risk, 0 * risk, 1 - risk]), ["CNV", "DME", "NORMAL"], None, None
    )
    assert table.drop_duplicates().to_numpy().tolist() == [["R", "NORMAL", "2 3 4"], ["L", "CNV", "8 9 10"], [""] * 3]


def test_referral_keeps_the_most_confident():
    scored = made.scored(0, rows=201)
    accuracy, referred = kept_accuracy(scored)(np.ones((201, 1)))[..., 0]
    right = (scored.predicted == scored.truth)[np.argsort(scored.probabilities.max(1))]
    np.testing.assert_allclose(accuracy, [right[round(201 * share) :].mean() for share in referred])
    np.testing.assert_allclose(referred, np.arange(11) / 20, atol=0.01)


def test_processes_find_the_same_retinas_from_any_folder(monkeypatch):
    monkeypatch.setattr(reader, "SCANS_WORTH_A_PROCESS", 2)
    for name in ("first", "second"):  # the second time, the processes are left over from another folder
        Path(name).mkdir()
        monkeypatch.chdir(name)
        paths = sorted(made.scan_folder(f"retinas-{name}", patients=2).rglob("*.png"))
        cache = Cache(Path("cache"))
        done = []
        scan_reader = reader.ScanReader(cache, 2, flatten=True, meanwhile=partial(done.append, name))
        outcomes = scan_reader.read(paths)
        assert scan_reader.read(paths) == outcomes
        assert done == [name]  # a warm cache needs no processes
        for path, [frame] in zip(paths, outcomes, strict=True):
            assert (cache.get(preprocessing.RETINA, frame.key)["pixels"] == retina.flatten(Image.open(path))[0]).all()
    scans = made.cohort(made.scan_folder("moved", patients=2), cache="cache").dataset.scans
    scans.frames[3].path.unlink()
    with pytest.raises(InputError, match="changed or moved"):
        preprocessing.flatten_missing(scans, 2)
