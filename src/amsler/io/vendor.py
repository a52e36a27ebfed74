"""Reads Heidelberg files through eyepy, and Topcon files through OCT-Converter, which eyepy relies on for them.

This uses their low-level readers, because eyepy's EyeVolume refuses circle and star scans and drops the patient.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from amsler.arrays import Array
from amsler.errors import InputError, require_extra
from amsler.io.image_files import read_picture
from amsler.io.recording import (
    Recording,
    UnreadableError,
    check_size,
    header_eye,
    header_patient,
    to_8_bit,
    white_level,
)

SUFFIXES = {".vol", ".e2e", ".fda"}

_XML_HEADER_BYTES = 2000
_TOPCON_EYES = {0: "R", 1: "L"}

_Frame = tuple[Array, object]  # a B-scan's pixels (height, width), and its laterality as the file states it


def is_heyex_export(path: Path) -> bool:
    """Whether this is the XML file of an export from Heidelberg Eye Explorer (HEYEX)."""
    if path.suffix.lower() != ".xml":
        return False
    with path.open("rb") as file:
        return b"<HEDX" in file.read(_XML_HEADER_BYTES)


def exported_pictures(path: Path) -> list[Path]:
    """The image files that an XML export refers to: its B-scans and its fundus image."""
    names = re.findall(rb"<ExamURL>[^<]*?([^<\\/]+)</ExamURL>", path.read_bytes())
    return [path.with_name(name.decode(errors="replace")) for name in names]


def read_vendor_file(path: Path) -> Recording:
    """Read a file with one of the SUFFIXES, or a HEYEX XML export."""
    require_extra("vendor", "eyepy", f"Reading {path}")
    readers = {".vol": _read_vol, ".e2e": _read_e2e, ".xml": _read_xml, ".fda": _read_fda}
    return readers[path.suffix.lower()](path)


def _read_vol(path: Path) -> Recording:
    from eyepy.core.utils import from_vol_intensity
    from eyepy.io.he import HeVolReader

    file = HeVolReader(path).parsed_file
    frames = [(from_vol_intensity(bscan.data.copy()), file.scan_position) for bscan in file.bscans]
    return _as_recording(frames, "Heidelberg vol", header_patient(file.patient_id, born=file.dob))


def _read_e2e(path: Path) -> Recording:
    from eyepy.core.utils import from_e2e_intensity
    from eyepy.io.he import HeE2eReader
    from eyepy.io.he.e2e_format import TypesEnum

    frames: list[_Frame] = []
    with HeE2eReader(path) as reader:
        if len(reader.patients) != 1:
            raise UnreadableError(f"it holds {len(reader.patients)} patients; export each to a file of their own")
        for series in reader.series:
            eye_record = _first_e2e_record(series, TypesEnum.laterality)
            laterality = eye_record.laterality.name if eye_record else ""
            for _, e2e_slice in sorted(series.slices.items()):
                with suppress(KeyError, IndexError):  # a fundus image, with no B-scan
                    bscan = from_e2e_intensity(e2e_slice.get_bscan().astype(np.float32))
                    frames.append((bscan, laterality))
        person = _first_e2e_record(reader.patients[0], TypesEnum.patient)
    patient = header_patient(person.patient_id, f"{person.firstname} {person.surname}") if person else ""
    return _as_recording(frames, "Heidelberg e2e", patient)


def _first_e2e_record(structure: Any, record_type: Any) -> Any:
    """The first record of this type in one of eyepy's patient or series structures, or None."""
    folders = structure.folders.get(record_type)
    return folders[0].data if folders else None


def _read_xml(path: Path) -> Recording:
    from eyepy.io.he import HeXmlReader

    reader = HeXmlReader(path)
    person = reader.patient
    frames: list[_Frame] = []
    for series in reader.xml_root.iterfind("./BODY/Patient/Study/Series"):
        laterality = series.findtext("Laterality")
        for url in series.iterfind(".//ImageType[Type='OCT']../ImageData/ExamURL"):
            # The URL is a path on the exporting machine. The image itself lies beside the XML file.
            file_name = re.split(r"[\\/]", url.text)[-1]
            recording = read_picture(path.with_name(file_name).read_bytes())
            frames += [(np.asarray(image), laterality) for image, _ in recording.frames]
    name = f"{person['firstname'] or ''} {person['lastname'] or ''}"
    return _as_recording(frames, "Heidelberg XML", header_patient(person["patient_id"], name, person["dob"]))


def _read_fda(path: Path) -> Recording:
    try:
        from oct_converter.readers import fda
    except ImportError as error:
        raise InputError(f"Reading {path} needs OCT-Converter and OpenCV, which cannot be loaded: {error}") from None

    # OCT-Converter 0.7 still calls np.fromstring on bytes, which NumPy 2.3 removed. Only its module is changed.
    fda.np = SimpleNamespace(**vars(np) | {"fromstring": np.frombuffer})
    reader = fda.FDA(path)

    person = _first_fda_chunk(reader, b"@PATIENT_INFO_02", b"@PATIENT_INFO")
    name = f"{person.get('first_name', '')} {person.get('last_name', '')}"
    born = "{:04}{:02}{:02}".format(*person.get("birth_date", (0, 0, 0)))
    patient = header_patient(person.get("patient_id"), name, born)

    capture = _first_fda_chunk(reader, b"@CAPTURE_INFO_02", b"@CAPTURE_INFO")
    laterality = _TOPCON_EYES.get(capture.get("eye", -1))
    bscans = reader.read_oct_data_chunk()[0] or []
    return _as_recording([(bscan, laterality) for bscan in bscans], "Topcon fda", patient)


def _first_fda_chunk(reader: Any, *names: bytes) -> dict[str, Any]:
    """The fields of the first of these chunks that the file has, or no fields."""
    for name in names:
        if name in reader.chunk_dict:
            return reader.read_any_info_and_make_dict(name)
    return {}


def _as_recording(frames: Sequence[_Frame], kind: str, patient: str) -> Recording:
    if not frames:
        raise UnreadableError("it holds no B-scan")
    first_bscan, _ = frames[0]
    height, width = first_bscan.shape[:2]
    check_size(len(frames), height, width)
    white = max(255, *(white_level(bscan) for bscan, _ in frames))  # one level, so that the frames stay comparable
    images = ((to_8_bit(bscan, white), header_eye(laterality)) for bscan, laterality in frames)
    return Recording(images, kind, patient=patient)
