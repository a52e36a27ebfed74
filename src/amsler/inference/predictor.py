"""Applies one stored model to new scans or table rows."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from amsler.arrays import Floats, Ints, batches
from amsler.config import AcuityScale, Data, Machine, ReadOptions, Several, Study
from amsler.data.dataset import Dataset
from amsler.data.imaging.cache import Cache
from amsler.data.imaging.reader import ScanReader
from amsler.data.samples import GIVEN
from amsler.data.sources import Expected, Source, read_source
from amsler.errors import InputError
from amsler.inference.classifier import Classifier
from amsler.inference.eyes import eye_answers
from amsler.inference.reasons import leading_reasons
from amsler.progress import Listener, announce, reporting, say, track
from amsler.results.predictions import CALIBRATED

ROWS_AT_ONCE = 1_000


@dataclass(frozen=True)
class Predictor:
    """One stored model. `amsler.load` gives it for a model's folder."""

    folder: Path
    roles: dict[str, str] = field(default_factory=dict)  # the columns of the patient, eye and so on, if known

    @cached_property
    def classifier(self) -> Classifier:
        """The model, once it has passed its self-test."""
        self._unverified.verify(self.folder)
        return self._unverified

    @cached_property
    def _unverified(self) -> Classifier:
        return Classifier.load(self.folder)

    @property
    def expected(self) -> Expected:
        return Expected(self._unverified.classes, self._unverified.model.inputs)

    def predict(
        self,
        data: Data | str,
        *,
        reasons: int = 0,
        sheet: str | None = None,
        patient: str | None = None,
        eye: str | None = None,
        visit: str | None = None,
        missing: Several[str | float] | None = None,
        acuity: AcuityScale | None = None,
        device: str | None = None,
        jobs: int | None = None,
        cache: Path | str | None = None,
        progress: Listener | None = None,
        cancel: threading.Event | None = None,
    ) -> pd.DataFrame:
        """Predict the class of each new scan or table row.

        Parameters
        ----------
        data : a scan, a folder or list of scans, or a table as a file or DataFrame.
        reasons : for a table, add this many of the predictors that moved each answer most.
        sheet, patient, eye, visit, missing, acuity : how to read a table, as in `amsler.train`.
        device, jobs, cache, progress, cancel : as in `amsler.train`.

        Returns
        -------
        A row for each scan or table row: `id`, `predicted`, `p_CLASS` for each class, and `unfamiliar` with its
        reason. A table's patient, eye, visit and row number come back as given, and so does a DataFrame's index.
        The slices of a volume also get their eye's answer.

        Examples
        --------
        >>> amsler.load("runs/eyes").predict("new.csv", reasons=3)
        """
        columns = {"patient": patient, "eye": eye, "visit": visit}
        study = Study.of(
            data=data, sheet=sheet, missing=missing, acuity=acuity, device=device, jobs=jobs, cache=cache, **columns
        )
        if reasons and not self.expected.inputs.columns.names:
            raise InputError("--reasons is for models of tables, but this one works on scans.")
        with reporting(progress, cancel):
            source = self.read(study.data, study.only(ReadOptions), study.cache, study.jobs)
            announce(source.notes, source.findings)
            if self._unverified.synthetic:
                say("This model was trained on synthetic data. Its answers say nothing about real eyes.")
            table = self.answer(source.dataset, study.only(Machine), reasons)
        if isinstance(data, pd.DataFrame):
            return table.set_axis(data.index[table["row"] - 1])
        return table

    def read(self, data: Data, options: ReadOptions, cache: Path, jobs: int) -> Source:
        # Every model of scans needs flattened retinas, for its out-of-distribution check at least.
        # The self-test waits for the import of torch, on one core, so it runs while the scans are read.
        reader = ScanReader(Cache(cache), jobs, flatten=True, meanwhile=lambda: self.classifier)
        source = read_source(data, options.with_roles(self.roles), reader, self.expected, labelled=False)
        source.require_columns()
        return source

    def answer(self, dataset: Dataset, machine: Machine, reasons: int) -> pd.DataFrame:
        """The table that `predict` returns."""
        classifier = self.classifier
        proba, predicted, doubts = self._classify(dataset, machine)
        is_empty = dataset.is_empty()
        proba[is_empty] = np.nan
        samples = dataset.samples
        columns = {"id": samples["id"], "predicted": np.where(is_empty, "", np.array(classifier.classes)[predicted])}
        columns |= {CALIBRATED + name: proba[:, index] for index, name in enumerate(classifier.classes)}
        columns["unfamiliar"] = [bool(doubt) for doubt in doubts]
        columns |= {name.removeprefix(GIVEN): samples[name] for name in samples if name.startswith(GIVEN)}
        columns["unfamiliar_reason"] = doubts
        eyes = eye_answers(dataset, proba, classifier.classes, classifier.positive, classifier.threshold)
        for name, column in eyes.items():
            columns.setdefault(name, column)  # the eye stays as the user gave it
        if reasons:
            leading = leading_reasons(classifier, dataset, predicted, reasons, machine.jobs)
            columns |= {name: column.mask(is_empty, "") for name, column in leading.items()}
        return pd.DataFrame(columns)

    def _classify(self, dataset: Dataset, machine: Machine) -> tuple[Floats, Ints, list[str]]:
        """Calibrated probabilities, the predicted classes, and why each answer is in doubt, or ''."""
        classifier = self.classifier
        assert classifier.ood is not None
        raw = []
        doubts = []
        parts = batches(np.arange(len(dataset)), ROWS_AT_ONCE)
        for rows in track(parts, "Predicting", len(parts)):
            batch = dataset[rows]
            output = classifier.model.predict_with_embeddings(batch, machine)
            raw.append(output.proba)
            doubts += classifier.model.doubts(batch, output, classifier.ood.flag(output.embeddings), classifier.decide)
        proba, predicted = classifier.decide(np.concatenate(raw))
        return proba, predicted, doubts
