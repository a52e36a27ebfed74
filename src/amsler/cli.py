"""The command line: arguments in, one call, a summary out."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from amsler import process
from amsler.errors import InputError
from amsler.findings import count
from amsler.recipes import RECIPES

if TYPE_CHECKING:
    from amsler.run.finished import Run

BAD_INPUT = 2
FAILED_VERDICT = 3

app = typer.Typer(
    help="From retinal OCT scans or measurements to a diagnostic model, and a report on whether to trust it.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print patients' data
)


def _text(metavar: str, description: str) -> Any:
    return Option(metavar=metavar, help=description, show_default=False)


Data = Annotated[Path | None, Argument(help="A folder of scans, a list of scans, or a table.")]
Finished = Annotated[Path, Argument(help="A run folder, or one model's folder.")]
StudyFile = Annotated[Path | None, _text("FILE.toml", "Settings as a run stores them. Options override them.")]
Out = Annotated[Path | None, _text("DIR", "The run folder. Default: under runs/, named after the data.")]
Sheet = Annotated[str | None, _text("NAME", "The workbook's sheet. Default: the first.")]
Label = Annotated[str | None, _text("COL", "The column of diagnoses.")]
Patient = Annotated[str | None, _text("COL", "The column of patient ids.")]
Site = Annotated[str | None, _text("COL", "The column of hospitals or devices.")]
Eye = Annotated[str | None, _text("COL", "The column that says left or right.")]
Ignore = Annotated[list[str] | None, _text("COL", "A column that is no feature. Repeats.")]
Describe = Annotated[list[str] | None, _text("COL", "A column for subgroups, not for the model. Repeats.")]
Positive = Annotated[str | None, _text("CLASS", "Of two classes, the one that sensitivity refers to.")]
External = Annotated[list[Path] | None, _text("DATA", "A test set from another source. Repeats.")]
ExternalSite = Annotated[list[str] | None, _text("NAME", "A site to hold out as an external set. Repeats.")]
Merge = Annotated[list[str] | None, _text("RULE", "An external class as trained ones: 'AMD=CNV+DRUSEN'. Repeats.")]
Threshold = Annotated[str | None, _text("P|youden", "Of two classes: a fixed threshold, or Youden's on val rows.")]
Sensitivity = Annotated[float | None, _text("P", "Choose the threshold for this sensitivity on val rows.")]
Prevalence = Annotated[float | None, _text("P", "The clinic's prevalence, for net benefit and predictive values.")]
Seed = Annotated[int | None, _text("N", "Default: 42.")]
Device = Annotated[str | None, _text("NAME", "cpu, cuda or mps. Default: a GPU where there is one.")]
Jobs = Annotated[int | None, _text("N", "Cores to use. Default: all.")]
Cache = Annotated[Path | None, _text("DIR", "Where decoded scans are kept. Default: the user's cache folder.")]
Shareable = Annotated[
    bool, Option("--shareable", help="Also write a report with no scans, ids or file names, in shareable/.")
]
Strict = Annotated[bool, Option("--strict", help="Exit with 3 when the verdict is 'fail'.")]


@app.callback()
def _start() -> None:
    process.tune()


@app.command()
def demo(out: Annotated[Path, Option(metavar="DIR", help="Where the data and runs go.")] = Path("runs/demo")) -> None:
    """Run the main job on synthetic scans and a synthetic table."""
    from amsler.demo import run_demo

    with _bad_input_exits():
        for run in run_demo(out):
            typer.echo(f"{run}\n")


@app.command()
def check(
    data: Data = None,
    out: Out = None,
    sheet: Sheet = None,
    label: Label = None,
    patient: Patient = None,
    site: Site = None,
    eye: Eye = None,
    ignore: Ignore = None,
    describe: Describe = None,
    positive: Positive = None,
    external: External = None,
    external_site: ExternalSite = None,
    merge: Merge = None,
    jobs: Jobs = None,
    cache: Cache = None,
    study: StudyFile = None,
    shareable: Shareable = False,
    strict: Strict = False,
) -> None:
    """Look for copies, shared patients, shortcuts and leaks in the data."""
    _report("check", locals())


@app.command()
def train(
    data: Data = None,
    out: Out = None,
    sheet: Sheet = None,
    label: Label = None,
    patient: Patient = None,
    site: Site = None,
    eye: Eye = None,
    ignore: Ignore = None,
    describe: Describe = None,
    positive: Positive = None,
    external: External = None,
    external_site: ExternalSite = None,
    merge: Merge = None,
    recipe: Annotated[str | None, _text("NAME", f"A paper's models and protocol: {', '.join(RECIPES)}.")] = None,
    model: Annotated[list[str] | None, _text("NAME", "Default: auto. A wrong name lists the others. Repeats.")] = None,
    epochs: Annotated[int | None, _text("N", "For networks. Default: each one's own.")] = None,
    budget: Annotated[float | None, _text("MINUTES", "The most that auto may train for, on scans.")] = None,
    blocks: Annotated[int | None, _text("N", "How many of DenseNet's last blocks are trained. Default: 1.")] = None,
    weights: Annotated[Path | None, _text("FILE", "Your own safetensors file for --model timm:NAME.")] = None,
    subsets: Annotated[int | None, _text("N", "optidon: subsets of features to try. Default: 10000.")] = None,
    keep: Annotated[int | None, _text("N", "optidon: features to keep. Default: 17.")] = None,
    trials: Annotated[int | None, _text("N", "optidon: tuning trials for each member. Default: 20.")] = None,
    virtual: Annotated[float | None, _text("X", "optidon: virtual rows for each real one. Default: 2.")] = None,
    folds: Annotated[int | None, _text("K", "1 for a 70/15/15 split. Default: 5 for tables, 1 for scans.")] = None,
    split_by: Annotated[str | None, _text("patient|row", "'row' shows how much a leak inflates scores.")] = None,
    threshold: Threshold = None,
    sensitivity: Sensitivity = None,
    prevalence: Prevalence = None,
    seed: Seed = None,
    device: Device = None,
    jobs: Jobs = None,
    ray: Annotated[str | None, _text("ADDRESS", "Fit on this Ray cluster: HOST:PORT, or auto.")] = None,
    cache: Cache = None,
    study: StudyFile = None,
    shareable: Shareable = False,
    strict: Strict = False,
) -> None:
    """Split the data, fit a model, and report how far it can be trusted."""
    _report("train", locals())


@app.command()
def evaluate(
    data: Annotated[Path, Argument(help="A table of predictions; or, with --run, new labelled data.")],
    history: Annotated[Path | None, _text("FILE", "The learning curves of the predictions' model.")] = None,
    run: Annotated[Path | None, _text("RUN", "A finished run, whose model is tested on DATA.")] = None,
    out: Out = None,
    sheet: Sheet = None,
    label: Label = None,
    patient: Patient = None,
    site: Site = None,
    eye: Eye = None,
    describe: Describe = None,
    positive: Positive = None,
    merge: Merge = None,
    threshold: Threshold = None,
    sensitivity: Sensitivity = None,
    prevalence: Prevalence = None,
    seed: Seed = None,
    device: Device = None,
    jobs: Jobs = None,
    cache: Cache = None,
    shareable: Shareable = False,
    strict: Strict = False,
) -> None:
    """Report on a model trained anywhere, or test a finished one on later data."""
    _report("evaluate", locals())


@app.command()
def predict(
    run: Finished,
    data: Annotated[Path, Argument(help="A scan, a folder or list of scans, or a table.")],
    out: Annotated[Path, _text("FILE.csv", "Where the answers go.")],
    reasons: Annotated[int, Option(metavar="N", min=0, help="For a table: add each row's N leading reasons.")] = 0,
    sheet: Sheet = None,
    device: Device = None,
    jobs: Jobs = None,
    cache: Cache = None,
) -> None:
    """Apply a finished model to new scans or rows."""
    from amsler.run.prediction import predict_to_file

    with _bad_input_exits():
        table = predict_to_file(run, data, out, reasons=reasons, sheet=sheet, device=device, jobs=jobs, cache=cache)
    calls = ", ".join(f"{name} {number:,}" for name, number in table["predicted"].value_counts().items())
    typer.echo(f"Wrote {count(len(table), 'prediction')} to {out}: {calls}.")
    if unfamiliar := int(table["unfamiliar"].sum()):
        typer.echo(f"Unlike the data that the model was developed on, and so not to be relied on: {unfamiliar:,}.")


@app.command()
def serve(
    run: Finished,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback gets a token.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="0 for any that is free.")] = 8000,
    max_upload: Annotated[float, Option(metavar="MB", min=0, max=2000, help="The largest request.")] = 500,
    device: Device = None,
    jobs: Jobs = None,
) -> None:
    """Answer single cases on a local page, and through a JSON API."""
    with _bad_input_exits(), suppress(KeyboardInterrupt):
        from amsler.serve.app import serve

        serve(run, host, port, max_upload, device=device, jobs=jobs)


@app.command()
def export(run: Finished, out: Annotated[Path, _text("FILE.onnx", "Where the model goes.")]) -> None:
    """Write a model of scans as ONNX, for other runtimes."""
    from amsler.run.exporting import export

    with _bad_input_exits():
        typer.echo(f"Wrote {export(run, out)}. Its metadata says how scans must be prepared.")


def _report(verb: str, options: dict[str, Any]) -> None:
    import amsler

    strict, shareable = options.pop("strict"), options.pop("shareable")
    with _bad_input_exits():
        run: Run = getattr(amsler, verb)(**options)
        typer.echo(run)
        if shareable:
            typer.echo(f"To share, with no scans, ids or file names: {run.share()}")
    if strict and run.verdict == "fail":
        raise typer.Exit(FAILED_VERDICT)


@contextmanager
def _bad_input_exits() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:  # an OSError names its file and cause, such as a full disk
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(BAD_INPUT) from None
