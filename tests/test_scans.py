"""Folders, lists, picture formats and the cache."""

import io
from pathlib import Path

import made
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from amsler import InputError
from amsler.data.imaging.intensity import standardise
from amsler.io import scan_files

PICTURE = made.scan()
GREY = np.asarray(PICTURE)


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def pixels(content):
    Path("scan.png").write_bytes(content)
    return made.read("scan.png").dataset.scans.pixels()[0].astype(int)


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(PICTURE.transpose(Image.Transpose.ROTATE_90), "PNG", exif=exif)


TWINS = {
    "16-bit PNG": encoded(Image.fromarray(GREY.astype(np.uint16) * 257), "PNG"),
    "16-bit TIFF": encoded(Image.fromarray(GREY.astype(np.uint16) * 256), "TIFF"),
    "12 bits in 16": encoded(Image.fromarray(GREY.astype(np.uint16) * 16), "PNG"),
    "float TIFF": encoded(Image.fromarray(GREY.astype(np.float32) / 255), "TIFF"),
    "RGB BMP": encoded(PICTURE.convert("RGB"), "BMP"),
    "RGBA": encoded(PICTURE.convert("RGBA"), "PNG"),
    "palette": encoded(PICTURE.convert("P"), "PNG"),
    "WebP": encoded(PICTURE, "WEBP", lossless=True),
    "EXIF rotation": turned(),
}


@pytest.mark.parametrize("form", TWINS)
def test_every_form_gives_the_same_picture(form):
    expected = np.asarray(PICTURE.resize((224, 224), Image.Resampling.BILINEAR))
    assert abs(pixels(TWINS[form]) - expected).max() <= 1


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["a/1.png", "b/2.JPG"], [("a", "unknown:a/1.png", "", ""), ("b", "unknown:b/2.JPG", "", "")]),
        (["a/p1/1.png", "b/p2/OS/1.png"], [("a", "p1", "", ""), ("b", "p2", "OS", "")]),
        (["CNV/CNV-12-1.jpeg", "DME/DME-12-1.jpeg"], [("CNV", "12", "", ""), ("DME", "12", "", "")]),
        (
            ["top/Train/CNV/p/1.png", "top/Train/DME/q/1.png", "top/valid/CNV/r/1.png", "top/zz/../test/cnv/s/1.png"],
            [("CNV", "p", "", "train"), ("DME", "q", "", "train"), ("CNV", "s", "", "test"), ("CNV", "r", "", "val")],
        ),
    ],
)
def test_layouts(paths, expected):
    samples = made.cohort(made.scans("data", paths)).samples
    assert list(samples[["label", "patient", "eye", "split"]].itertuples(index=False, name=None)) == expected


def test_clutter_is_skipped_and_order_is_natural():
    clutter = ["a/._x.png", "__MACOSX/a/x.png", "a/.ipynb_checkpoints/x.png", "a/Thumbs.db", ".DS_Store"]
    read = made.cohort(made.scans("data", ["a/B10.png", "a/B2.png", "a/B1.png", "b/x.png", *clutter]))
    assert read.samples["id"].tolist() == ["a/B1.png", "a/B2.png", "a/B10.png", "b/x.png"]
    assert not read.findings


def test_broken_files_are_named_and_left_out():
    folder = made.scans("data", ["a/1.png", "b/1.png"])
    broken = {
        "a/cut.jpg": encoded(PICTURE, "JPEG")[:3000],
        "a/cut.png": encoded(PICTURE, "PNG")[:3000],
        "a/empty.png": b"",
        "a/flat.png": encoded(Image.new("L", (9, 9), 4), "PNG"),
        "a/huge.png": encoded(Image.new("1", (9000, 9000)), "PNG"),
        "a/text.png": b"hello",
    }
    for name, content in broken.items():
        (folder / name).write_bytes(content)
    read = made.cohort(folder)
    assert (read.read, len(read.dataset.scans)) == (8, 2)
    assert read.findings[0].items == [[name] for name in broken]


@pytest.mark.parametrize(
    ("paths", "message"),
    [(["1.png"], "no class folders"), (["train/a/1.png", "b/1.png"], "'b' beside"), (["a/notes.txt"], "no scans")],
)
def test_bad_layouts(paths, message):
    with pytest.raises(InputError, match=message):
        made.cohort(made.scans("data", paths))


def test_a_list_of_scans_is_read_from_its_own_folder():
    made.scans("data", ["x/1.png", "x/2.png"])
    table = pd.DataFrame({"path": ["x/1.png", "x\\2.png", "x/gone.png"], "dx": list("abb"), "subject": list("pqr")})
    table.to_csv("data/list.csv", index=False)
    read = made.cohort("data/list.csv")
    assert read.samples[["id", "patient"]].to_numpy().tolist() == [["x/1.png", "p"], ["x/2.png", "q"]]
    assert read.findings[0].items == [["x/gone.png"]]


def test_the_cache_goes_by_content(monkeypatch):
    folder, decoded, decode = made.scans("data", ["a/1.png", "b/1.png"]), [], scan_files.decode
    monkeypatch.setattr(scan_files, "decode", lambda *arguments: decoded.append(1) or decode(*arguments))
    first = made.cohort(folder, cache="cache").dataset.scans.pixels()
    (folder / "a/1.png").rename(folder / "a/renamed.png")
    np.testing.assert_array_equal(made.cohort(folder, cache="cache").dataset.scans.pixels(), first)
    assert len(decoded) == 2

    made.scan("FLUID").save(folder / "b/1.png")
    for entry in Path("cache").rglob("*.safetensors"):
        entry.write_bytes(b"")
    again = made.cohort(folder, cache="cache").dataset.scans.pixels()
    assert (again[0] == first[0]).all() and (again[1] != first[1]).any()


def test_preparation_removes_white_wedges_and_exposure():
    wedged = (GREY * 0.7 + 20).astype(np.uint8)
    wedged[:12] = 255
    assert standardise(wedged)[:12].max() == 0
    assert abs(standardise(wedged) - standardise(GREY))[15:].mean() < 0.01


def test_octdl_is_read_from_its_labels_or_its_folders():
    names = {"AMD/amd_1047099_1": "1047099", "AMD/amd_1047099_2": "1047099", "NO/no_2000001_1": "2000001"}
    made.scans("set/OCTDL", [f"{name}.jpg" for name in names])
    labels = pd.DataFrame(
        [(*name.split("/"), patient) for name, patient in names.items()], columns=["disease", "file_name", "patient_id"]
    )
    labels.assign(eye=["OD", "0", "OS"], year=0).to_csv("set/OCTDL_labels.csv", index=False)
    listed, found = (made.cohort(data).samples for data in ("set/OCTDL_labels.csv", "set"))
    assert listed["eye"].tolist() == ["OD", "", "OS"]
    assert listed["patient"].tolist() == list(names.values())
    pd.testing.assert_frame_equal(listed.drop(columns="eye"), found.drop(columns="eye"))
