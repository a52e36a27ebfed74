"""Heidelberg files through eyepy, and Topcon files through OCT-Converter, which eyepy relies on for them.

The readers are used below eyepy's EyeVolume, which refuses circle and star scans and drops the patient.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from amsler.arrays import Array
from amsler.errors import InputError, require_extra
from amsler.io.image_files import read_picture
from amsler.io.recording import Recording, UnreadableError, check_size, header_patient, to_grey, white_level
from amsler.names import EYE_SPELLINGS, key

SUFFIXES = {".vol", ".e2e", ".fda"}


def is_heyex_export(path: Path) -> bool:
    if path.suffix.lower() != ".xml":
        return False
    with path.open("rb") as file:
        return b"<HEDX" in file.read(2000)


def exported_pictures(path: Path) -> list[Path]:
    """The files that an XML export refers to: its B-scans and its fundus picture."""
    names = re.findall(rb"<ExamURL>[^<]*?([^<\\/]+)</ExamURL>", path.read_bytes())
    return [path.with_name(name.decode(errors="replace")) for name in names]


def read_vendor_file(path: Path) -> Recording:
    require_extra("vendor", "eyepy", f"Reading {path}")
    return {".vol": _vol, ".e2e": _e2e, ".xml": _xml, ".fda": _fda}[path.suffix.lower()](path)


def _vol(path: Path) -> Recording:
    from eyepy.core.utils import from_vol_intensity
    from eyepy.io.he import HeVolReader

    file = HeVolReader(path).parsed_file
    frames = [(from_vol_intensity(bscan.data.copy()), file.scan_position) for bscan in file.bscans]
    return _recording(frames, "Heidelberg vol", header_patient(file.patient_id, born=file.dob))


def _e2e(path: Path) -> Recording:
    from eyepy.core.utils import from_e2e_intensity
    from eyepy.io.he import HeE2eReader
    from eyepy.io.he.e2e_format import TypesEnum

    def first(structure: Any, kind: Any) -> Any:
        return next((folder.data for folder in structure.folders.get(kind, [])), None)

    frames = []
    with HeE2eReader(path) as reader:
        if len(reader.patients) != 1:
            raise UnreadableError(f"it holds {len(reader.patients)} patients; export each to a file of their own")
        for series in reader.series:
            side = first(series, TypesEnum.laterality)
            for _, part in sorted(series.slices.items()):
                with suppress(KeyError, IndexError):  # a fundus picture, with no B-scan
                    bscan = from_e2e_intensity(part.get_bscan().astype(np.float32))
                    frames.append((bscan, side.laterality.name if side else ""))
        who = first(reader.patients[0], TypesEnum.patient)
    patient = header_patient(who.patient_id, f"{who.firstname} {who.surname}") if who else ""
    return _recording(frames, "Heidelberg e2e", patient)


def _xml(path: Path) -> Recording:
    from eyepy.io.he import HeXmlReader

    reader = HeXmlReader(path)
    who, frames = reader.patient, []
    for series in reader.xml_root.iterfind("./BODY/Patient/Study/Series"):
        for url in series.iterfind(".//ImageType[Type='OCT']../ImageData/ExamURL"):
            picture = read_picture(path.with_name(re.split(r"[\\/]", url.text)[-1]).read_bytes())
            frames += [(np.asarray(image), series.findtext("Laterality")) for image, _ in picture.frames]
    patient = header_patient(who["patient_id"], f"{who['firstname'] or ''} {who['lastname'] or ''}", who["dob"])
    return _recording(frames, "Heidelberg XML", patient)


def _fda(path: Path) -> Recording:
    try:
        from oct_converter.readers import fda
    except ImportError as error:
        raise InputError(f"Reading {path} needs OCT-Converter and OpenCV, which cannot be loaded: {error}") from None

    # OCT-Converter 0.7 still calls np.fromstring on bytes, which NumPy 2.3 removed. Only its module is changed.
    fda.np = SimpleNamespace(**vars(np) | {"fromstring": np.frombuffer})
    reader = fda.FDA(path)

    def header(*names: bytes) -> dict[str, Any]:
        return next((reader.read_any_info_and_make_dict(name) for name in names if name in reader.chunk_dict), {})

    who, capture = header(b"@PATIENT_INFO_02", b"@PATIENT_INFO"), header(b"@CAPTURE_INFO_02", b"@CAPTURE_INFO")
    born = "{:04}{:02}{:02}".format(*who.get("birth_date", (0, 0, 0)))
    patient = header_patient(who.get("patient_id"), f"{who.get('first_name', '')} {who.get('last_name', '')}", born)
    side = {0: "R", 1: "L"}.get(capture.get("eye", -1))
    return _recording([(frame, side) for frame in reader.read_oct_data_chunk()[0] or []], "Topcon fda", patient)


def _recording(frames: Iterable[tuple[Array, object]], kind: str, patient: str) -> Recording:
    if not (frames := list(frames)):
        raise UnreadableError("it holds no B-scan")
    check_size(len(frames), *frames[0][0].shape[:2])
    white = max(255, *(white_level(frame) for frame, _ in frames))
    greys = ((to_grey(frame, white).convert("L"), EYE_SPELLINGS.get(key(str(side)), "")) for frame, side in frames)
    return Recording(greys, kind, patient=patient)
