"""A finished run, opened from its folder. It imports the report's code late, so that `predict` starts sooner."""

import html
import threading
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from amsler.config import AcuityScale, Data, Several
from amsler.errors import InputError, naming_full_disk
from amsler.findings import Verdict
from amsler.inference.classifier import SETTINGS_FILE, model_folder
from amsler.inference.predictor import Predictor
from amsler.io.tables import check_exists, read_table
from amsler.progress import Listener
from amsler.results.predictions import CALIBRATED, RAW
from amsler.results.schema import Results
from amsler.run import folder


@dataclass(frozen=True, repr=False)
class Run:
    """A run folder. Printed, it gives its summary; in a notebook, it shows its report."""

    folder: Path

    @cached_property
    def results(self) -> Results:
        """Every figure in the report, as in results.json."""
        return folder.read_results(self.folder)

    @property
    def verdict(self) -> Verdict:
        return self.results.verdict

    @property
    def report(self) -> Path:
        return self.folder / folder.REPORT

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """predictions.csv, with its probabilities as numbers and all else as text."""
        table = read_table(self.folder / folder.PREDICTIONS)
        numeric = [name for name in table.columns if name.startswith((CALIBRATED, RAW))]
        return pd.DataFrame(table.columns | {name: table.numbers(name) for name in numeric})

    @cached_property
    def model(self) -> Predictor:
        """The selected model."""
        if self.results.run.command != "train" or self.results.selected is None:
            raise InputError(f"{self.folder} holds a report but no model. Give a folder that `amsler train` wrote.")
        return Predictor(model_folder(self.folder / folder.MODELS, self.results.selected), self.results.run.roles)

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
        """The selected model's answers for new scans or table rows. `Predictor.predict` explains the parameters.

        Examples
        --------
        >>> amsler.train("eyes.csv", label="diagnosis").predict("new.csv")
        """
        arguments = dict(locals())
        del arguments["self"]
        return self.model.predict(**arguments)

    def share(self) -> Path:
        """Write a report with no scans, ids or file names into a folder of its own, and return the report's path."""
        from amsler.report.anonymous import anonymous
        from amsler.report.exhibits import Exhibits
        from amsler.report.page import write_report

        home = self.folder / folder.SHAREABLE
        if not home.exists():
            with naming_full_disk(self.folder, "--out"), TemporaryDirectory(prefix=".", dir=self.folder) as scratch:
                staging = Path(scratch, folder.SHAREABLE)
                staging.mkdir()
                write_report(anonymous(self.results), Exhibits(), staging / folder.REPORT, shareable=True)
                staging.rename(home)
        return home / folder.REPORT

    def __repr__(self) -> str:
        from amsler.report.answer import summary

        return "\n".join([*summary(self.results), f"Report: {self.report}"])

    def _repr_html_(self) -> str:
        page = html.escape(self.report.read_text(encoding="utf-8"))
        return f'<iframe sandbox title="Amsler report" srcdoc="{page}" width="100%" height="720"></iframe>'


def load(run: Path | str) -> Run | Predictor:
    """Open a finished run, or one of its models.

    Parameters
    ----------
    run : a run folder, or one model's folder such as `runs/eyes/models/lr`.

    Returns
    -------
    A `Run` for a run folder, and a `Predictor` for a model's. Either has `predict`.

    Examples
    --------
    >>> amsler.load("runs/eyes").predict("new.csv")
    """
    path = Path(run).expanduser()
    check_exists(path)
    if (path / SETTINGS_FILE).is_file():
        return Predictor(path)
    opened = Run(path)
    _ = opened.results  # fail here, not at first use
    return opened


def open_model(run: Path | str) -> tuple[Predictor, str, Results | None]:
    """The model that a run or a model's folder stands for, its name, and its run's results if it lies in that run."""
    opened = load(run)
    if isinstance(opened, Run):
        return opened.model, opened.results.selected or "", opened.results
    home = opened.folder.resolve()
    around = home.parent.parent
    if (around / folder.RESULTS).is_file():
        results = folder.read_results(around)
        for name, model in results.models.items():
            if model_folder(home.parent, name) != home or not model.fitted:
                continue
            # A model from another run may have been put here.
            if model.fitted[-1].calibration == asdict(opened.classifier.calibration):
                return opened, name, results
    return opened, home.name, None
