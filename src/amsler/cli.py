"""The command line: arguments in, one call, a summary out."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from amsler import process
from amsler.errors import AmbiguityError, InputError, as_arguments, listing
from amsler.findings import count
from amsler.recipes import RECIPES

if TYPE_CHECKING:
    from amsler.run.stored import Run

BAD_INPUT = 2
FAILED_VERDICT = 3
ARGUMENTS = {"check": ["data"], "train": ["data"], "evaluate": ["data"], "predict": ["run", "data"]}
# These are parsed as lists, so that a second value is refused and does not silently replace the first.
GIVEN_ONCE = ("sheet", "label", "patient", "site", "eye", "visit", "split", "positive")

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
Sheet = Annotated[list[str] | None, _text("NAME", "The workbook's sheet. Default: the first.")]
Label = Annotated[list[str] | None, _text("COL", "The column of diagnoses.")]
Patient = Annotated[list[str] | None, _text("COL", "The column of patient ids, or 'none'.")]
PatientPattern = Annotated[str | None, _text("REGEX", "The patient inside a name, in brackets: '(.*)_OD'.")]
Site = Annotated[list[str] | None, _text("COL", "The column of hospitals or devices.")]
Eye = Annotated[list[str] | None, _text("COL", "The column that says left or right.")]
Visit = Annotated[list[str] | None, _text("COL", "The column of visits' dates or numbers.")]
Split = Annotated[list[str] | None, _text("COL", "The column of your own split: train, val, test.")]
Predictor = Annotated[list[str] | None, _text("PATTERN", "Use only these columns, such as 'RNFL*'. Repeats.")]
Ignore = Annotated[list[str] | None, _text("PATTERN", "Columns not to use. Repeats.")]
Describe = Annotated[list[str] | None, _text("PATTERN", "Columns for subgroups, not for the model. Repeats.")]
Missing = Annotated[list[str] | None, _text("CODE", "A further code for a missing value. Repeats.")]
AsTyped = Annotated[list[str] | None, _text("PATTERN", "Columns in which no number is a code or a slip. Repeats.")]
Acuity = Annotated[str | None, _text("SCALE", "Of visual acuities that are plain numbers: logmar, decimal, letters.")]
Positive = Annotated[list[str] | None, _text("CLASS", "Of two classes, the one that sensitivity refers to.")]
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
    patient_pattern: PatientPattern = None,
    site: Site = None,
    eye: Eye = None,
    visit: Visit = None,
    split: Split = None,
    predictor: Predictor = None,
    ignore: Ignore = None,
    describe: Describe = None,
    missing: Missing = None,
    as_typed: AsTyped = None,
    acuity: Acuity = None,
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
    """Look for duplicates, shared patients, shortcuts and leaks in the data."""
    _report("check", locals())


@app.command()
def train(
    data: Data = None,
    out: Out = None,
    sheet: Sheet = None,
    label: Label = None,
    patient: Patient = None,
    patient_pattern: PatientPattern = None,
    site: Site = None,
    eye: Eye = None,
    visit: Visit = None,
    split: Split = None,
    predictor: Predictor = None,
    ignore: Ignore = None,
    describe: Describe = None,
    missing: Missing = None,
    as_typed: AsTyped = None,
    acuity: Acuity = None,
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
    patient_pattern: PatientPattern = None,
    site: Site = None,
    eye: Eye = None,
    visit: Visit = None,
    split: Split = None,
    probability: Annotated[list[str] | None, _text("CLASS=COL", "A class's probabilities. Repeats.")] = None,
    ignore: Ignore = None,
    describe: Describe = None,
    missing: Missing = None,
    as_typed: AsTyped = None,
    acuity: Acuity = None,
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
    patient: Patient = None,
    eye: Eye = None,
    visit: Visit = None,
    missing: Missing = None,
    acuity: Acuity = None,
    device: Device = None,
    jobs: Jobs = None,
    cache: Cache = None,
) -> None:
    """Apply a finished model to new scans or rows."""
    options = dict(locals())
    from amsler.run.predict import predict_to_file

    with _bad_input_exits("predict", options | {"reasons": reasons or None}):
        table = predict_to_file(**_given_once(options))
    answered = table[table["predicted"] != ""]
    calls = ", ".join(f"{name} {number:,}" for name, number in answered["predicted"].value_counts().items())
    typer.echo(f"Wrote {count(len(answered), 'prediction')} to {out}: {calls or 'none'}.")
    if empty := len(table) - len(answered):
        typer.echo(f"No answer for {count(empty, 'row')} without any measurement.")
    if unfamiliar := int(answered["unfamiliar"].sum()):
        typer.echo(f"Not to be relied on: {unfamiliar:,}. The column unfamiliar_reason says why.")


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
        from amsler.web.app import serve

        serve(run, host, port, max_upload, device=device, jobs=jobs)


@app.command()
def export(run: Finished, out: Annotated[Path, _text("FILE.onnx", "Where the model goes.")]) -> None:
    """Write a model of scans as ONNX, for other runtimes."""
    from amsler.run.export import export

    with _bad_input_exits():
        typer.echo(f"Wrote {export(run, out)}. Its metadata says how scans must be prepared.")


def _report(verb: str, options: dict[str, Any]) -> None:
    import amsler

    with _bad_input_exits(verb, options):
        settings = _given_once(options)
        strict = settings.pop("strict")
        shareable = settings.pop("shareable")
        run: Run = getattr(amsler, verb)(**settings)
        typer.echo(run)
        if shareable:
            typer.echo(f"To share, with no scans, ids or file names: {run.share()}")
    if strict and run.verdict == "fail":
        raise typer.Exit(FAILED_VERDICT)


def _given_once(options: dict[str, Any]) -> dict[str, Any]:
    single = {name: options[name] for name in GIVEN_ONCE if options.get(name)}
    for name, values in single.items():
        if len(set(values)) > 1:
            choices = {f"For {value!r}": {name: value} for value in values}
            raise AmbiguityError(f"--{name} was given more than once ({listing(values)}), but takes one.", choices)
    return options | {name: values[0] for name, values in single.items()}


def _command(verb: str, options: dict[str, Any]) -> str:
    """The whole command, ready to be pasted."""
    positional = ARGUMENTS[verb]
    arguments = [str(options[name]) for name in positional if options[name] is not None]
    named = {name: value for name, value in options.items() if name not in positional}
    return shlex.join(["amsler", verb, *arguments, *as_arguments(named)])


@contextmanager
def _bad_input_exits(verb: str = "", options: dict[str, Any] | None = None) -> Iterator[None]:
    """Given the command's `verb` and `options`, it prints the command that settles each reading of an ambiguity."""
    try:
        yield
    except (InputError, OSError) as error:  # an OSError names its file and cause, such as a full disk
        lines = [str(error)]
        if isinstance(error, AmbiguityError) and options:
            commands = {reading: _command(verb, {**options, **added}) for reading, added in error.choices.items()}
            lines = [error.problem, *(f"{reading}:\n  {command}" for reading, command in commands.items())]
        typer.echo("Error: " + "\n".join(lines), err=True)
        raise typer.Exit(BAD_INPUT) from None
