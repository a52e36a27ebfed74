"""The Python interface. Its keywords are the commands' options, and None leaves a setting at its default."""

import threading
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from amsler.config import AcuityScale, Data, Several, Study
from amsler.errors import InputError
from amsler.progress import Listener, reporting
from amsler.run.stored import Run


def train(
    data: Data | str | None = None,
    *,
    out: Path | str | None = None,
    sheet: str | None = None,
    label: str | None = None,
    patient: str | None = None,
    patient_pattern: str | None = None,
    site: str | None = None,
    eye: str | None = None,
    visit: str | None = None,
    split: str | None = None,
    predictor: Several[str] | None = None,
    ignore: Several[str] | None = None,
    describe: Several[str] | None = None,
    missing: Several[str | float] | None = None,
    as_typed: Several[str] | None = None,
    acuity: AcuityScale | None = None,
    positive: str | int | None = None,
    external: Several[Data | str] | None = None,
    external_site: Several[str] | None = None,
    merge: Several[str] | None = None,
    recipe: str | None = None,
    model: Several[str] | None = None,
    epochs: int | None = None,
    budget: float | None = None,
    blocks: int | None = None,
    weights: Path | str | None = None,
    subsets: int | None = None,
    keep: int | None = None,
    trials: int | None = None,
    virtual: float | None = None,
    folds: int | None = None,
    split_by: Literal["patient", "row"] | None = None,
    threshold: float | Literal["youden"] | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    seed: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    ray: str | None = None,
    cache: Path | str | None = None,
    study: Path | str | None = None,
    progress: Listener | None = None,
    cancel: threading.Event | None = None,
) -> Run:
    """Split the data, fit models, and write a run folder with a report on how far they can be trusted.

    Parameters
    ----------
    data : a folder of scans, a list of scans, or a table as a file or DataFrame.
    out : the run folder. Default: under runs/, named after the data.
    sheet : the workbook's sheet.
    label, patient, site, eye, visit, split : the columns in these roles. Obvious ones are found by their names.
    patient_pattern : a regular expression whose one group is the patient inside a name.
    predictor, ignore, describe : the only columns to use, those not to use, and those for subgroups. Names or patterns.
    missing : further codes for a missing value.
    as_typed : columns in which no number is a code or a slip.
    acuity : the scale of visual acuities that are plain numbers.
    positive : of two classes, the one that sensitivity refers to.
    external, external_site : test sets from other sources, and sites to hold out as such.
    merge : an external class as trained ones, such as "AMD=CNV+DRUSEN".
    recipe, model : a paper's models and protocol, or the models by name. Default: auto.
    epochs, budget, blocks, weights : for networks; the budget is in minutes.
    subsets, keep, trials, virtual : for optidon.
    folds : 1 for a 70/15/15 split. Default: 5 for tables, 1 for scans.
    split_by : "row" shows how much a leak inflates scores.
    threshold, sensitivity : a fixed threshold, or the sensitivity to choose one for. Default: Youden's index.
    prevalence : the clinic's, for net benefit and predictive values.
    seed : default 42.
    device, jobs, ray, cache : the torch device, the cores, a Ray cluster's address, and the folder for decoded scans.
    study : a study.toml whose settings the other arguments override.
    progress : called with each event of `amsler.events`, which are then not printed.
    cancel : once it is set, the run stops with `amsler.Cancelled`. The same call goes on where it stopped.

    Raises
    ------
    InputError
        On bad or ambiguous input. The message names the cause and the way out.

    Examples
    --------
    >>> run = amsler.train("eyes.csv", label="diagnosis", external_site="Leeds")
    >>> run.results.models["auto"].splits["test"].metrics["auc"]
    """
    settings = _study_of(locals())
    from amsler.run.train import train

    with reporting(progress, cancel):
        return Run(train(settings))


def check(
    data: Data | str | None = None,
    *,
    out: Path | str | None = None,
    sheet: str | None = None,
    label: str | None = None,
    patient: str | None = None,
    patient_pattern: str | None = None,
    site: str | None = None,
    eye: str | None = None,
    visit: str | None = None,
    split: str | None = None,
    predictor: Several[str] | None = None,
    ignore: Several[str] | None = None,
    describe: Several[str] | None = None,
    missing: Several[str | float] | None = None,
    as_typed: Several[str] | None = None,
    acuity: AcuityScale | None = None,
    positive: str | int | None = None,
    external: Several[Data | str] | None = None,
    external_site: Several[str] | None = None,
    merge: Several[str] | None = None,
    jobs: int | None = None,
    cache: Path | str | None = None,
    study: Path | str | None = None,
    progress: Listener | None = None,
    cancel: threading.Event | None = None,
) -> Run:
    """Look for what would make a score untrue: duplicates, shared patients, shortcuts, leaks and shift.

    Parameters
    ----------
    data : a folder of scans, a list of scans, or a table as a file or DataFrame.
    out : the run folder. Default: runs/NAME-checked.
    others : as in `amsler.train`.

    Examples
    --------
    >>> amsler.check("eyes.csv", label="diagnosis").results.findings
    """
    settings = _study_of(locals())
    from amsler.run.check import check

    with reporting(progress, cancel):
        return Run(check(settings))


def evaluate(
    data: Data | str,
    *,
    history: Data | str | None = None,
    run: Run | Path | str | None = None,
    out: Path | str | None = None,
    sheet: str | None = None,
    label: str | None = None,
    patient: str | None = None,
    patient_pattern: str | None = None,
    site: str | None = None,
    eye: str | None = None,
    visit: str | None = None,
    split: str | None = None,
    probability: Several[str] | None = None,
    ignore: Several[str] | None = None,
    describe: Several[str] | None = None,
    missing: Several[str | float] | None = None,
    as_typed: Several[str] | None = None,
    acuity: AcuityScale | None = None,
    positive: str | int | None = None,
    merge: Several[str] | None = None,
    threshold: float | Literal["youden"] | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    seed: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    cache: Path | str | None = None,
    progress: Listener | None = None,
    cancel: threading.Event | None = None,
) -> Run:
    """Report on the predictions of a model trained anywhere, or test a finished run's model on later data.

    Parameters
    ----------
    data : a table of predictions; or, with `run`, new labelled data.
    history : the learning curves of the predictions' model.
    run : a finished run.
    out : the new run folder. Default: runs/NAME-evaluated.
    probability : the column of a class's probabilities, such as "glaucoma=score".
    others : as in `amsler.train`.

    Examples
    --------
    >>> amsler.evaluate("predictions.csv", history="history.csv").verdict
    >>> amsler.evaluate("later.csv", run="runs/eyes").verdict
    """
    settings = _study_of(locals())
    from amsler.run.evaluate import evaluate

    with reporting(progress, cancel):
        if run is None:
            curves = history if history is None or isinstance(history, pd.DataFrame) else Path(history)
            return Run(evaluate(settings, curves))
        if history is not None or settings.threshold or settings.sensitivity:
            raise InputError("With --run, the stored history and threshold are used. Leave those options out.")
        from amsler.run.retest import retest

        return Run(retest(run if isinstance(run, Run) else Run(Path(run).expanduser()), settings))


def _study_of(arguments: dict[str, Any]) -> Study:
    settings = {name: value for name, value in arguments.items() if name in Study.model_fields}
    return Study.of(arguments.get("study"), **settings)
