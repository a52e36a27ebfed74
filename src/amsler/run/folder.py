"""The run folder. It is whole once it has results.json, which is put there last."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from amsler.config import Study
from amsler.data.cohort import set_name
from amsler.errors import InputError, naming_full_disk
from amsler.io.tables import check_exists
from amsler.report.page import METHODS, MODEL_CARD
from amsler.results.schema import FORMAT, Results

RESULTS = "results.json"
REPORT = "report.html"
PREDICTIONS = "predictions.csv"
HISTORY = "history.csv"
SPLITS = "splits.csv"
CONTENTS = "contents.csv"
STUDY = "study.toml"
MODELS = "models"
SHAREABLE = "shareable"
_UNFINISHED = ".unfinished"
_OURS = {REPORT, PREDICTIONS, HISTORY, SPLITS, CONTENTS, STUDY, MODELS, METHODS, MODEL_CARD, "figures", "tables"}


def choose_folder(study: Study, suffix: str = "") -> Path:
    """Where the run goes. Refuses at once a place that holds anything but a run."""
    sources = [data for data in (study.data, *study.external) if isinstance(data, Path)]
    for data in sources:
        check_exists(data)
    out = study.out or Path("runs", set_name(study.data) + suffix)
    for link in filter(Path.is_symlink, (out, *out.parents)):
        check_exists(link)
    for data in sources:
        if out.resolve().is_relative_to(data.resolve()):
            raise InputError(f"The run folder {out} would be inside the data {data}. Choose another with --out.")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give a folder with --out.")
    names = {path.name for path in out.iterdir()} if out.is_dir() else set()
    foreign = {name for name in names if not name.startswith(".")} - (_OURS if _UNFINISHED in names else set())
    if foreign and RESULTS not in names:
        raise InputError(f"{out} holds other files, which are left as they are. Choose an empty folder with --out.")
    return out


def holds_run(out: Path, fingerprint: str) -> bool:
    """Whether this very run is there. A different one is never replaced."""
    if not (out / RESULTS).exists():
        return False
    if read_results(out).run.fingerprint != fingerprint:
        raise InputError(
            f"{out} holds a finished run with other data or settings. Choose another --out, or delete that folder."
        )
    return True


@contextmanager
def writing(out: Path, work: str = "") -> Iterator[Path]:
    """A folder to write in. Its files move to `out` only if the block succeeds.

    What the block leaves on `workbench(out, work)` is kept until then, and no other work may use `out`.
    """
    is_new, unfinished, finished = not out.exists(), out / _UNFINISHED, False
    with naming_full_disk(out, "--out"):
        unfinished.mkdir(parents=True, exist_ok=True)
    lock, staging = FileLock(unfinished / "lock"), unfinished / "files"
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {out}. Wait for it, or choose another --out.") from None
    try:
        if (out / RESULTS).exists():
            raise InputError(f"Another run has just finished in {out}. Choose another --out.")
        if any(path != workbench(out, work) and _holds_files(path) for path in unfinished.glob("work-*")):
            raise InputError(
                f"{out} holds an unfinished run with other data or settings. Repeat its command to go on with it, "
                "choose another --out, or delete that folder."
            )
        for leftover in (staging, *(out / name for name in _OURS)):  # of a run that was killed
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink(missing_ok=True)
        with naming_full_disk(out, "--out"):
            staging.mkdir()
            yield staging
        for path in sorted(staging.iterdir(), key=lambda path: path.name == RESULTS):
            path.rename(out / path.name)
        finished = True
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        # Once the lock is released the folder may be another run's, so then only what is empty is removed.
        if finished or not any(map(_holds_files, unfinished.glob("work-*"))):
            for done in unfinished.glob("work-*"):
                shutil.rmtree(done, ignore_errors=True)
            with suppress(OSError):  # Windows removes it on release
                Path(lock.lock_file).unlink()
        lock.release()
        with suppress(OSError):
            unfinished.rmdir()
            if is_new:
                out.rmdir()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes this one's place only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.unfinished")
    try:
        with naming_full_disk(path.parent.absolute(), "--out"):
            yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def workbench(out: Path, work: str) -> Path:
    return out / _UNFINISHED / f"work-{work}"


def model_folder(parent: Path, name: str) -> Path:
    return parent / name.replace(":", "-")  # Windows allows no colon


def _holds_files(folder: Path) -> bool:
    return any(path.is_file() for path in folder.rglob("*"))


def read_results(folder: Path) -> Results:
    path = folder / RESULTS
    if not path.is_file():
        raise InputError(f"{folder} is not a finished run: it has no {RESULTS}.")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] <= FORMAT:
            return Results.model_validate({"predictors": stored["run"].get("features", [])} | stored)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or was not written by Amsler.") from None
    raise InputError(f"{folder} was written by a newer Amsler. Upgrade to open it.")
