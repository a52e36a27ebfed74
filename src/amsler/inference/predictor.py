"""A finished run, or one of its models, as Python objects."""

import html
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from amsler.arrays import Floats, Ints, batches
from amsler.config import Data, Machine, Study
from amsler.data.imaging.preprocessing import RETINA, prepare_ahead
from amsler.data.imaging.scans import Scans
from amsler.data.measurements import Measurements
from amsler.data.samples import GIVEN
from amsler.data.sources import Expected, Inputs, Source, read_source
from amsler.errors import InputError, naming_full_disk
from amsler.findings import Verdict
from amsler.inference.classifier import SETTINGS_FILE, Classifier
from amsler.inference.eyes import eye_answers
from amsler.io.tables import check_exists, read_table
from amsler.models.tabular import flags
from amsler.models.tabular.attribution import leading_reasons
from amsler.models.tabular.model import TableModel
from amsler.models.views import examine
from amsler.progress import announce, say, track
from amsler.report.anonymous import anonymous
from amsler.report.answer import summary
from amsler.report.exhibits import Exhibits
from amsler.report.page import write_report
from amsler.results.predictions import CALIBRATED, RAW
from amsler.results.schema import Results
from amsler.run import folder

ROWS_AT_ONCE = 1_000


@dataclass(frozen=True)
class Predictor:
    """One stored model."""

    folder: Path
    roles: dict[str, str] = field(default_factory=dict)  # the columns of the patient, eye and so on, if known

    @cached_property
    def classifier(self) -> Classifier:
        return self._unchecked.checked(self.folder)

    @cached_property
    def _unchecked(self) -> Classifier:
        return Classifier.read(self.folder)

    @property
    def expected(self) -> Expected:
        model = self._unchecked.model
        usual = model.usual_ranges if isinstance(model, TableModel) else {}
        return Expected(self._unchecked.classes, model.columns, usual)

    def predict(self, data: Data | str, *, reasons: int = 0, **settings: Any) -> pd.DataFrame:
        """A row for each new scan or table row: `id`, `predicted`, `p_CLASS` for each class, and `unfamiliar`.

        A table's patient, eye, visit and row number come back as they were given, and so does a DataFrame's index.
        Slices of volumes also get their eye's answer, and table rows as many leading `reasons` as are asked for.
        """
        study, classifier = Study.of(data=data, **settings), self._unchecked
        if reasons and classifier.model.columns is None:
            raise InputError("--reasons is for models of tables, but this one works on scans.")
        source = self.read(study)
        announce(source.notes, source.findings)
        if classifier.synthetic:
            say("This model was trained on synthetic data. Its answers say nothing about real eyes.")
        if isinstance(source.inputs, Scans):  # the check waits for torch, which is imported on one core
            prepare_ahead(source.inputs, RETINA, study.jobs, meanwhile=lambda: self.classifier)
        table = self.answer(source, study, reasons)
        return table.set_axis(data.index[table["row"] - 1]) if isinstance(data, pd.DataFrame) else table

    def read(self, study: Study) -> Source:
        source = read_source(study.data, study.with_roles(self.roles), self.expected, labelled=False)
        source.require_columns()
        return source

    def answer(self, source: Source, study: Study, reasons: int) -> pd.DataFrame:
        classifier, samples = self.classifier, source.samples
        probabilities, called, doubts = self._examine(source.inputs, study)
        table = pd.DataFrame({"id": samples["id"], "predicted": [classifier.classes[k] for k in called]})
        table = table.join(pd.DataFrame(probabilities, columns=[CALIBRATED + name for name in classifier.classes]))
        table["unfamiliar"] = [bool(doubt) for doubt in doubts]
        table = table.join(samples.filter(regex=f"^{GIVEN}").rename(columns=lambda name: name.removeprefix(GIVEN)))
        table["unfamiliar_reason"] = doubts
        if not isinstance(source.inputs, Measurements):
            eyes = eye_answers(samples, probabilities, classifier.classes, classifier.positive, classifier.threshold)
            return table.join(eyes[eyes.columns.difference(table.columns, sort=False)])
        if reasons:
            table = table.join(leading_reasons(classifier, source.inputs, called, reasons, study.jobs))
        empty = flags.is_empty(source.inputs)
        table.loc[empty, table.columns.str.startswith(CALIBRATED)] = np.nan
        table.loc[empty, table.columns.str.startswith(("predicted", "reason_"))] = ""
        return table

    def _examine(self, inputs: Inputs, study: Study) -> tuple[Floats, Ints, list[str]]:
        """Calibrated probabilities, the class called, and why each answer is in doubt, or ''."""
        classifier, answers, doubts = self.classifier, [], []
        parts = batches(np.arange(len(inputs)), ROWS_AT_ONCE)
        for rows in track(parts, "Predicting", len(parts)):
            some = inputs[rows]
            raw, views = examine(classifier.model, some, Machine(jobs=study.jobs, device=study.device))
            answers.append(classifier.decide(raw))
            if isinstance(some, Measurements):
                doubts += flags.row_reasons(classifier, some, views, called=answers[-1][1])
            else:
                doubts += flags.scan_reasons(classifier, views)
        probabilities, called = map(np.concatenate, zip(*answers, strict=True))
        return probabilities, called, doubts

    def raw(self, inputs: Inputs, study: Study) -> Floats:
        return self.classifier.model.predict(inputs, Machine(jobs=study.jobs, device=study.device))


@dataclass(frozen=True, repr=False)
class Run:
    """A run folder. In a notebook it shows its report."""

    folder: Path

    @cached_property
    def results(self) -> Results:
        return folder.read_results(self.folder)

    @property
    def verdict(self) -> Verdict:
        return self.results.verdict

    @property
    def report(self) -> Path:
        return self.folder / folder.REPORT

    @cached_property
    def predictions(self) -> pd.DataFrame:
        table = read_table(self.folder / folder.PREDICTIONS)
        numeric = [name for name in table.columns if name.startswith((CALIBRATED, RAW))]
        return pd.DataFrame(table.columns | {name: table.numbers(name) for name in numeric})

    @cached_property
    def model(self) -> Predictor:
        """The selected model."""
        if self.results.run.command != "train" or self.results.selected is None:
            raise InputError(f"{self.folder} holds a report but no model. Give a folder that `amsler train` wrote.")
        home = folder.model_folder(self.folder / folder.MODELS, self.results.selected)
        return Predictor(home, self.results.run.roles)

    def predict(self, data: Data | str, **settings: Any) -> pd.DataFrame:
        """The selected model's answers for new scans or table rows."""
        return self.model.predict(data, **settings)

    def share(self) -> Path:
        """Write a report with no scans, ids or file names into a folder of its own, and return the report's path."""
        if not (home := self.folder / folder.SHAREABLE).exists():
            with naming_full_disk(self.folder, "--out"), TemporaryDirectory(prefix=".", dir=self.folder) as scratch:
                (staging := Path(scratch, folder.SHAREABLE)).mkdir()
                write_report(anonymous(self.results), Exhibits(), staging / folder.REPORT, shareable=True)
                staging.rename(home)
        return home / folder.REPORT

    def __repr__(self) -> str:
        return "\n".join([*summary(self.results), f"Report: {self.report}"])

    def _repr_html_(self) -> str:
        page = html.escape(self.report.read_text(encoding="utf-8"))
        return f'<iframe sandbox title="Amsler report" srcdoc="{page}" width="100%" height="720"></iframe>'


def load(run: Path | str) -> Run | Predictor:
    """Open a run folder, or one model's folder. Either has `predict`."""
    path = Path(run).expanduser()
    check_exists(path)
    if (path / SETTINGS_FILE).is_file():
        return Predictor(path)
    opened = Run(path)
    _ = opened.results  # fail here, not at first use
    return opened


def open_model(run: Path | str) -> tuple[Predictor, str, Results | None]:
    """The model that a run or a model's folder stands for, its name, and its run's results if they lie around it."""
    if isinstance(opened := load(run), Run):
        return opened.model, opened.results.selected or "", opened.results
    home = opened.folder.resolve()
    results = folder.read_results(home.parent.parent) if (home.parent.parent / folder.RESULTS).is_file() else None
    for name, model in results.models.items() if results else ():
        calibrations = [one.calibration for one in model.fitted[-1:]]  # a model from another run may have been put here
        if folder.model_folder(home.parent, name) == home and calibrations == [vars(opened.classifier.calibration)]:
            return opened, name, results
    return opened, home.name, None
