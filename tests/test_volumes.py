"""Volumes. The DICOM, TIFF, E2E and FDA files are generated here; the VOL and XML files are eyepy's dummies."""

import io
import shutil
import struct
from pathlib import Path

import made
import numpy as np
import pydicom
import pytest
from PIL import Image

from amsler.io.recording import MAX_FRAMES, header_patient

FRAMES = np.stack([np.asarray(made.scan("FLUID", 0, number)) for number in range(3)])
SMALL = np.stack([np.asarray(Image.fromarray(one).resize((224, 224), Image.Resampling.BILINEAR)) for one in FRAMES])


def write_dicom(path, pixels=FRAMES, photometric="MONOCHROME2", bits=8, **tags):
    file = pydicom.Dataset()
    file.SOPClassUID = pydicom.uid.OphthalmicTomographyImageStorage
    file.set_pixel_data(pixels, photometric, bits)
    header = {"Modality": "OPT", "PatientID": "P7", "PatientName": "Zimmer^Quirin", "PatientBirthDate": "19570312"}
    file.update(header | {"ImageLaterality": "L"} | tags)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    file.save_as(path, enforce_file_format=True)


def assert_volume(path, patient, eyes, tolerance=1):
    read = made.read(path)
    assert read.samples["id"].tolist() == [f"{path}#{number}" for number in (1, 2, 3)]
    assert (read.samples["patient"].tolist(), read.samples["eye"].tolist()) == ([patient] * 3, eyes)
    assert abs(read.dataset.scans.pixels().astype(int) - SMALL).max() <= tolerance


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"pixels": 255 - FRAMES, "photometric": "MONOCHROME1"},
        {"pixels": FRAMES.astype(np.uint16) * 257, "bits": 16},
        {"pixels": FRAMES.astype(np.uint16) * 16, "bits": 16},
        {"pixels": 4095 - FRAMES.astype(np.uint16) * 16, "bits": 12, "photometric": "MONOCHROME1"},
        {"pixels": np.repeat(FRAMES[..., None], 3, -1), "photometric": "RGB"},
    ],
)
@pytest.mark.parametrize("name", ["eye.DCM", "IM0001"])
def test_dicom(form, name):
    write_dicom(name, **form)
    assert_volume(name, "P7", ["OS"] * 3)


def test_tiff_stack():
    first, *rest = map(Image.fromarray, FRAMES.astype(np.uint16) * 257)
    first.save("stack.tif", save_all=True, append_images=rest)
    assert_volume("stack.tif", "", [""] * 3)


def test_topcon_fda():
    def chunk(name, content):
        return bytes([len(name)]) + name + struct.pack("<I", len(content)) + content

    slices = b""
    for frame in FRAMES:
        Image.fromarray(frame).save(file := io.BytesIO(), "JPEG2000")
        slices += struct.pack("<i", file.tell()) + file.getvalue()
    Path("eye.fda").write_bytes(
        struct.pack("<7sII", b"FOCTFDA", 2, 0)
        + chunk(b"@PATIENT_INFO_02", struct.pack("<32s32s32s8xB3H600x", b"P7", b"Quirin", b"Zimmer", 1, 1957, 3, 12))
        + chunk(b"@CAPTURE_INFO_02", struct.pack("<B117x", 1))
        + chunk(b"@IMG_JPEG", struct.pack("<B6I", 0, 0, 0, 320, 256, 3, 0) + slices)
        + b"\0"
    )
    assert_volume("eye.fda", "P7", ["OS"] * 3)


def test_heidelberg_e2e_with_both_eyes():
    def bscan(frame):
        """Linear reflectivity, as unsigned floats with a 6-bit exponent and a bit-reversed 10-bit mantissa."""
        mantissa, exponent = np.frexp((np.exp(frame / 255 * 8.285 - 8.3) - 2.44e-4).clip(1e-9))
        reversed_bits = np.array([int(f"{value:010b}"[::-1], 2) for value in range(1024)])
        codes = ((exponent + 62) << 10 | reversed_bits[(mantissa * 2048 - 1024).astype(int)]).astype("<u2")
        return struct.pack("<5I", codes.nbytes, 35652097, codes.size, *frame.shape) + codes.tobytes()

    items = [((-1, -1, -1), 9, struct.pack("<31s66sIs25s", b"Quirin", b"Zimmer", 0, b"M", b"P7"))]
    items += [((1, series, -1), 11, struct.pack("<14xs", side)) for series, side in ((1, b"R"), (2, b"L"))]
    items += [
        ((1, *place), 1 << 30, bscan(frame)) for place, frame in zip(((1, 0), (1, 2), (2, 2)), FRAMES, strict=True)
    ]
    table = struct.pack("<12sI20xI12x", b"MDbDir", 100, len(items))
    start, body = 36 + 2 * 52 + 44 * len(items), b""
    for place, kind, content in items:
        identity = struct.pack("<4iHHII", 1, *place, 1, 0, kind, 0)
        table += struct.pack("<4I", 0, start + len(body), len(content), 0) + identity
        body += struct.pack("<12s5I", b"MDbData", 0, 0, 0, len(content), 0) + identity + content
    Path("eye.E2E").write_bytes(struct.pack("<12sI20x", b"CMDb", 100) + table[:52] + table + body)
    assert_volume("eye.E2E", "P7", ["OD", "OD", "OS"])


def test_heidelberg_vol_and_xml_equal_eyepys(real):
    import eyepy

    shutil.copytree(real / "heidelberg", "data")
    read = made.read("data")
    for name, volume in (
        ("test_volume.vol", eyepy.import_heyex_vol("data/test_volume.vol")),
        ("xml_export/test_dummy.xml", eyepy.import_heyex_xml("data/xml_export")),
    ):
        rows = np.flatnonzero(read.samples["id"].str.startswith(name))
        expected = [Image.fromarray(one).resize((224, 224), Image.Resampling.BILINEAR) for one in volume.data]
        np.testing.assert_array_equal(read.dataset.scans[rows].pixels(), np.stack(expected))
        assert set(read.samples["eye"][rows]) == {"OD"}
    assert read.samples["id"].str.contains("#").all()  # the export's pictures are not scans of their own
    assert set(read.samples["patient"]) == {"Study-01"}


def test_a_volume_is_one_patient_and_headers_link_folders():
    for number, (path, patient) in enumerate([("a/v1", "X"), ("b/v2", "X"), ("a/v3", "Y"), ("b/v4", "Z")]):
        write_dicom(f"data/{path}/eye.dcm", FRAMES + number, PatientID=patient)
    write_dicom("data/a/loose.dcm", FRAMES[::-1], PatientID="anonymous", PatientName="")
    patients = made.cohort("data").samples["patient"].value_counts().to_dict()
    assert patients == {"v1": 6, "v3": 3, "v4": 3, "unknown:a/loose.dcm": 3}


def test_what_cannot_be_used_is_named():
    write_dicom("data/gap.dcm", FRAMES * np.uint8([1, 0, 1])[:, None, None])
    write_dicom("data/photo.dcm", Modality="OP")
    write_dicom("data/vast.dcm", NumberOfFrames=MAX_FRAMES + 1)
    Path("data/cut.dcm").write_bytes(Path("data/gap.dcm").read_bytes()[:5000])
    for name in ("x.e2e", "x.fda", "x.vol"):
        Path("data", name).write_bytes(b"not what it says" * 20)
    read = made.read("data")
    assert read.samples["id"].tolist() == ["gap.dcm#1", "gap.dcm#3"]
    assert len(read.findings[0].items) == 7
    assert "past the limit" in read.findings[0].message and "photograph" in read.findings[0].message


@pytest.mark.parametrize("given", ["ZIMMER_Q", "QZ-19570312", "12.03.1957", "", None])
def test_an_id_that_names_the_patient_is_hashed(given):
    assert header_patient(given, "Zimmer^Quirin", "19570312").startswith("patient-")


def test_names_and_birth_dates_reach_no_output(no_figures):
    for number in range(8):
        label = ("FLUID", "NORMAL")[number % 2]
        frames = np.stack([np.asarray(made.scan(label, number, one)) for one in range(2)])
        write_dicom(f"data/{label}/{number}.dcm", frames, PatientID=f"Zimmer{number}")
    done = made.cli("train", "data", "--epochs", 1, "--out", "run", "--cache", "run-cache")
    written = b"".join(path.read_bytes() for path in Path().glob("run*/**/*") if path.is_file()) + done.output.encode()
    assert done.exit_code == 0
    assert not any(secret in written for secret in (b"Zimmer", b"Quirin", b"19570312"))
    assert made.results("run")["models"]["auto"]["splits"]["test"]["levels"]["eye"]["n"] == 2
