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

from amsler.config import Data, Machine, Study
from amsler.data.imaging.scan_lists import FRAME
from amsler.data.imaging.scans import Scans, is_scan
from amsler.data.sources import Source
from amsler.errors import AmbiguityError, InputError, listing
from amsler.explain.heat_maps import on_originals
from amsler.inference.predictor import Predictor
from amsler.io.recording import MAX_FRAMES
from amsler.models.tabular.model import TableModel
from amsler.report import answer, manuscript
from amsler.report.anonymous import anonymous
from amsler.report.pictures import data_uri, overlay
from amsler.results.predictions import CALIBRATED
from amsler.results.schema import Results

MOST_ROWS = 1_000
MOST_TABLE_BYTES = 20_000_000
MOST_HEAT_MAPS = 12
REASONS = 3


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

    def files(self, uploads: Sequence[tuple[str, BinaryIO]]) -> Answers:
        with _scratch() as scratch:
            paths = [_save(name, file, scratch / "upload") for name, file in uploads]
            if self.about.columns is None:  # always as a folder, so that no uploaded list can name this machine's files
                others = [path.name for path in paths if path.name.startswith(".") or not is_scan(path)]
                notes = [f"Passed over, as no scan: {listing(others)}."] * bool(others)
                return self._answer(scratch / "upload", scratch, MAX_FRAMES, notes)
            if len(paths) != 1 or paths[0].stat().st_size > MOST_TABLE_BYTES:
                raise InputError(f"Send one table at a time, of at most {MOST_TABLE_BYTES // 10**6} MB.")
            return self._answer(paths[0], scratch, MOST_ROWS, [])

    def rows(self, rows: list[dict[str, Any]]) -> Answers:
        if self.about.columns is None:
            raise InputError("This model works on scans, not on measurements.")
        with _scratch() as scratch:
            return self._answer(pd.DataFrame(rows, dtype=object), scratch, MOST_ROWS, [])

    def _answer(self, data: Data, scratch: Path, most: int, notes: list[str]) -> Answers:
        study = Study.of(data=data, cache=scratch / "cache", **vars(self.machine))
        source = self.predictor.read(study)
        if len(source.samples) > most:
            raise InputError(
                f"That is {len(source.samples):,} samples. Send at most {most:,}, or use `amsler predict`."
            )
        table = self.predictor.answer(source, study, 0 if self.about.columns is None else REASONS)
        cases = [
            Case(
                **{name: row[name] for name in ("id", "predicted", "unfamiliar", "unfamiliar_reason")},
                probabilities={name: row[CALIBRATED + name] for name in self.about.classes if row["predicted"]},
                reasons=[text for name, text in row.items() if name.startswith("reason_") and text],
            )
            for row in table.to_dict("records")
        ]
        eyes = _eyes(table)
        self._add_heat_maps(cases, eyes, source)
        notes = notes + source.on_cells + [finding.message for finding in source.findings]
        notes = [_for_the_page(note, scratch) for note in notes]
        return Answers(cases=cases, eyes=eyes, notes=notes, verdict=self.about.verdict, synthetic=self.about.synthetic)

    def _add_heat_maps(self, cases: list[Case], eyes: list[Eye], source: Source) -> None:
        """Of single scans, and of the slices that drove a volume's answer."""
        if not isinstance(source.inputs, Scans):
            return
        driving, volumes = {f"{eye.id}{FRAME}{n}" for eye in eyes for n in eye.slices}, {eye.id for eye in eyes}
        rows = [k for k, one in enumerate(cases) if one.id in driving or one.id.rpartition(FRAME)[0] not in volumes]
        rows = rows[:MOST_HEAT_MAPS]
        called = [cases[row].predicted for row in rows]
        maps = on_originals(self.predictor.classifier, source.inputs[np.array(rows)], called, self.machine)
        for row, (greys, heat) in zip(rows, maps, strict=False):
            cases[row].heat_map = data_uri(overlay(greys, heat))


def describe(predictor: Predictor, name: str, results: Results | None) -> About:
    classifier, columns = predictor.classifier, None
    if isinstance(model := classifier.model, TableModel):
        levels = ([one for one in own if one.strip()] for own in model.encoder.levels)
        columns = dict.fromkeys(model.columns.numeric) | dict(zip(model.columns.categorical, levels, strict=True))
    verdict, words, scores, limits = (
        "unknown",
        "This model is apart from its run, so nothing shows how good it is.",
        "",
        [],
    )
    if results is not None:
        results = anonymous(results).model_copy(update={"selected": name})
        account = manuscript.Account(results)
        verdict, scores, limits = account.model.verdict, account.scores, manuscript.limits(results, account.model)
        scores = " ".join([scores, *answer.thresholds(results, account.model)])
        words = answer.VERDICTS[verdict]
    return About(
        name=name,
        classes=classifier.classes,
        positive=classifier.positive,
        threshold=classifier.threshold,
        columns=columns,
        synthetic=classifier.synthetic,
        verdict=verdict,
        verdict_in_words=words,
        scores=scores,
        limits=[*limits, manuscript.NOT_A_DEVICE],
    )


def _eyes(table: pd.DataFrame) -> list[Eye]:
    if "eye_predicted" not in table:
        return []
    rows = table.assign(id=table["id"].str.rpartition(FRAME)[0]).query("eye_predicted != ''")
    return [
        Eye(id=row.id, eye=row.eye, predicted=row.eye_predicted, slices=row.eye_slices.split())
        for row in rows.drop_duplicates(["id", "eye"]).itertuples()
    ]


def _save(name: str, file: BinaryIO, folder: Path) -> Path:
    """Under its own name, as far as that is safe. A second file of one name goes into a numbered folder."""
    name = re.sub(r'[\x00-\x1f:*?"<>|\ud800-\udfff]', "_", PureWindowsPath(name).name)[-60:].rstrip(". ") or "unnamed"
    homes = (folder / f"({copy})" if copy > 1 else folder for copy in range(1, 10**6))
    path = next(home / name for home in homes if not (home / name).exists() and not home.is_file())
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as target:
        shutil.copyfileobj(file, target)
    return path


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
