"""From uploaded files or typed rows to answers. Nothing outlasts the request."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from pydantic import BaseModel

from amsler.config import Data, Machine, ReadOptions
from amsler.data.dataset import VOLUME_FIELDS, Dataset
from amsler.errors import AmbiguityError, InputError, listing
from amsler.explain.heat_maps import on_originals
from amsler.inference.predictor import Predictor
from amsler.inference.reasons import REASON
from amsler.io.recording import MAX_FRAMES
from amsler.io.scan_files import is_scan
from amsler.report import answer, manuscript
from amsler.report.anonymous import anonymous
from amsler.report.pictures import data_uri, overlay
from amsler.results.predictions import CALIBRATED
from amsler.results.schema import Results

MAX_ROWS = 1_000
MAX_TABLE_BYTES = 20_000_000
MAX_HEAT_MAPS = 12
REASONS = 3
MAX_NAME_LENGTH = 60
_UNSAFE_IN_A_NAME = re.compile(r'[\x00-\x1f:*?"<>|\ud800-\udfff]')


class About(BaseModel):
    name: str
    classes: list[str]
    positive: str | None
    threshold: float | None
    columns: dict[str, list[str] | None] | None  # each one's categories, or None for numbers. None for scans.
    synthetic: bool
    verdict: str
    verdict_in_words: str
    scores: str
    limits: list[str]


class Case(BaseModel):
    id: str
    predicted: str  # '' for a row with no measurement, which has no probabilities either
    probabilities: dict[str, float]
    unfamiliar: bool
    unfamiliar_reason: str
    reasons: list[str] = []
    heat_map: str | None = None  # a data URI
    volume: str | None = None  # the id of the volume that it is a slice of
    slice: int | None = None


class Eye(BaseModel):
    id: str  # of the volume
    eye: str
    predicted: str
    slices: list[int]  # that drove the answer


class Answers(BaseModel):
    cases: list[Case]
    eyes: list[Eye]
    notes: list[str]
    verdict: str
    synthetic: bool


@dataclass(frozen=True)
class PredictionService:
    predictor: Predictor
    about: About
    machine: Machine

    @property
    def reads_scans(self) -> bool:
        return self.predictor.classifier.model.inputs.scans

    def files(self, uploads: Sequence[tuple[str, BinaryIO]]) -> Answers:
        with _scratch() as scratch:
            paths = [_save(name, file, scratch / "upload") for name, file in uploads]
            if self.reads_scans:  # always as a folder, so that no uploaded list can name this machine's files
                others = [path.name for path in paths if path.name.startswith(".") or not is_scan(path)]
                notes = [f"Passed over, as no scan: {listing(others)}."] if others else []
                return self._answer(scratch / "upload", scratch, MAX_FRAMES, notes)
            if len(paths) != 1 or paths[0].stat().st_size > MAX_TABLE_BYTES:
                raise InputError(f"Send one table at a time, of at most {MAX_TABLE_BYTES // 10**6} MB.")
            return self._answer(paths[0], scratch, MAX_ROWS, [])

    def rows(self, rows: list[dict[str, Any]]) -> Answers:
        if self.reads_scans:
            raise InputError("This model works on scans, not on measurements.")
        with _scratch() as scratch:
            return self._answer(pd.DataFrame(rows, dtype=object), scratch, MAX_ROWS, [])

    def _answer(self, data: Data, scratch: Path, limit: int, notes: list[str]) -> Answers:
        source = self.predictor.read(data, ReadOptions(), scratch / "cache", self.machine.jobs)
        dataset = source.dataset
        if len(dataset) > limit:
            raise InputError(f"That is {len(dataset):,} samples. Send at most {limit:,}, or use `amsler predict`.")
        table = self.predictor.answer(dataset, self.machine, REASONS if self.about.columns else 0)
        eyes = _eyes(dataset, table)
        heat_maps = self._heat_maps(dataset, table, eyes) if self.reads_scans else {}
        rows = table.join(dataset.samples[VOLUME_FIELDS]).to_dict("records")
        cases = [self._case(row, heat_maps.get(number)) for number, row in enumerate(rows)]
        notes = notes + source.cell_notes + [finding.message for finding in source.findings]
        notes = [_for_the_page(note, scratch) for note in notes]
        return Answers(cases=cases, eyes=eyes, notes=notes, verdict=self.about.verdict, synthetic=self.about.synthetic)

    def _case(self, row: dict[str, Any], heat_map: str | None) -> Case:
        return Case(
            id=row["id"],
            predicted=row["predicted"],
            probabilities={name: row[CALIBRATED + name] for name in self.about.classes} if row["predicted"] else {},
            unfamiliar=row["unfamiliar"],
            unfamiliar_reason=row["unfamiliar_reason"],
            reasons=[text for name, text in row.items() if name.startswith(REASON) and text],
            heat_map=heat_map,
            volume=row["volume"] or None,
            slice=row["slice"] or None,
        )

    def _heat_maps(self, dataset: Dataset, table: pd.DataFrame, eyes: list[Eye]) -> dict[int, str]:
        """By row, data URIs for single scans and for the slices that decided a volume's answer."""
        deciding = {(eye.id, number) for eye in eyes for number in eye.slices}
        places = zip(dataset.samples["volume"], dataset.samples["slice"], strict=True)
        rows = [row for row, (volume, number) in enumerate(places) if not volume or (volume, number) in deciding]
        rows = rows[:MAX_HEAT_MAPS]
        predicted = table["predicted"].iloc[rows].tolist()
        maps = on_originals(self.predictor.classifier, dataset[np.array(rows)], predicted, self.machine)
        return {row: data_uri(overlay(image, heat)) for row, (image, heat) in zip(rows, maps, strict=False)}


def describe(predictor: Predictor, name: str, results: Results | None) -> About:
    classifier = predictor.classifier
    model = classifier.model
    columns = dict.fromkeys(model.inputs.columns.numeric) | model.categories
    about = About(
        name=name,
        classes=classifier.classes,
        positive=classifier.positive,
        threshold=classifier.threshold,
        columns=columns or None,
        synthetic=classifier.synthetic,
        verdict="unknown",
        verdict_in_words="This model is apart from its run, so nothing shows how good it is.",
        scores="",
        limits=[manuscript.NOT_A_DEVICE],
    )
    if results is None:
        return about
    results = anonymous(results).model_copy(update={"selected": name})
    account = manuscript.Account(results)
    from_its_run = {
        "verdict": account.model.verdict,
        "verdict_in_words": answer.VERDICTS[account.model.verdict],
        "scores": " ".join([account.scores, *answer.thresholds(results, account.model)]),
        "limits": [*manuscript.limits(results, account.model), manuscript.NOT_A_DEVICE],
    }
    return about.model_copy(update=from_its_run)


def _eyes(dataset: Dataset, table: pd.DataFrame) -> list[Eye]:
    eyes = []
    for rows in dataset.volumes():
        first = table.iloc[rows[0]]
        volume = dataset.samples["volume"].iloc[rows[0]]
        eyes.append(
            Eye(id=volume, eye=first["eye"], predicted=first["eye_predicted"], slices=first["eye_slices"].split())
        )
    return eyes


def _save(name: str, file: BinaryIO, folder: Path) -> Path:
    """Save an upload under its own name, as far as that is safe. A second of one name goes into a numbered folder."""
    name = _UNSAFE_IN_A_NAME.sub("_", PureWindowsPath(name).name)
    name = name[-MAX_NAME_LENGTH:].rstrip(". ") or "unnamed"
    home = folder
    number = 1
    while home.is_file() or (home / name).exists():
        number += 1
        home = folder / f"({number})"
    home.mkdir(parents=True, exist_ok=True)
    with (home / name).open("xb") as target:
        shutil.copyfileobj(file, target)
    return home / name


@contextmanager
def _scratch() -> Iterator[Path]:
    """A private folder, which messages do not mention."""
    with TemporaryDirectory(prefix="amsler-") as folder:
        try:
            yield Path(folder)
        except InputError as error:
            message = error.problem if isinstance(error, AmbiguityError) else str(error)
            raise InputError(_for_the_page(message, Path(folder))) from None


def _for_the_page(message: str, scratch: Path) -> str:
    """Without the server's folders, or options that only the command line has."""
    upload = str(scratch / "upload")
    message = message.replace(upload + os.sep, "").replace(upload, "the upload").replace("The DataFrame", "The input")
    return re.sub(r", or (leave the column out|train) with --ignore[^.]*| \(see --[\w-]+\)", "", message)
