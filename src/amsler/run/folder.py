"""The run folder. It is whole once it has results.json, which is put there last."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from amsler.config import Data
from amsler.data.cohort import set_name
from amsler.errors import InputError, naming_full_disk
from amsler.io.atomic import atomic_write
from amsler.io.tables import check_exists
from amsler.report import METHODS, MODEL_CARD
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


def choose_folder(out: Path | None, sources: Sequence[Data], suffix: str = "") -> Path:
    """Where the run goes: `out`, or else a folder named after the first source. Any but a free place is refused."""
    paths = [data for data in sources if isinstance(data, Path)]
    for data in paths:
        check_exists(data)
    out = out or Path("runs", set_name(sources[0]) + suffix)
    for link in filter(Path.is_symlink, (out, *out.parents)):
        check_exists(link)
    for data in paths:
        if out.resolve().is_relative_to(data.resolve()):
            raise InputError(f"The run folder {out} would be inside the data {data}. Choose another with --out.")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give a folder with --out.")
    names = {path.name for path in out.iterdir()} if out.is_dir() else set()
    foreign = {name for name in names if not name.startswith(".")}
    if _UNFINISHED in names:  # a killed run may have moved some of its files into place
        foreign -= _OURS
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
    """Yield a folder to write in. Its files move to `out` only if the block succeeds.

    What the block leaves in `fit_cache(out, work)` is kept until then, and no other work may use `out`.
    """
    is_new = not out.exists()
    unfinished = out / _UNFINISHED
    staging = unfinished / "files"
    lock = _lock(out)
    succeeded = False
    try:
        _clear_for(out, work)
        shutil.rmtree(staging, ignore_errors=True)
        with naming_full_disk(out, "--out"):
            staging.mkdir()
            yield staging
        for path in sorted(staging.iterdir(), key=lambda path: path.name == RESULTS):
            path.rename(out / path.name)
        succeeded = True
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if succeeded or not any(map(_holds_files, _fit_caches(out))):
            for cache in _fit_caches(out):
                shutil.rmtree(cache, ignore_errors=True)
            with suppress(OSError):  # Windows removes it on release
                Path(lock.lock_file).unlink()
        lock.release()
        # The folder may now be another run's, so only what is empty is removed.
        with suppress(OSError):
            unfinished.rmdir()
            if is_new:
                out.rmdir()


def _lock(out: Path) -> BaseFileLock:
    with naming_full_disk(out, "--out"):
        (out / _UNFINISHED).mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / _UNFINISHED / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {out}. Wait for it, or choose another --out.") from None
    return lock


def _clear_for(out: Path, work: str) -> None:
    """Remove what a killed run has left, unless `out` belongs to other work."""
    if (out / RESULTS).exists():
        raise InputError(f"Another run has just finished in {out}. Choose another --out.")
    if any(cache != fit_cache(out, work) and _holds_files(cache) for cache in _fit_caches(out)):
        raise InputError(
            f"{out} holds an unfinished run with other data or settings. Repeat its command to go on with it, "
            "choose another --out, or delete that folder."
        )
    for name in _OURS:
        if (out / name).is_dir():
            shutil.rmtree(out / name)
        else:
            (out / name).unlink(missing_ok=True)


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """Yield a file to write, which takes the place of the user's `--out` only if the block succeeds."""
    with naming_full_disk(path.parent.absolute(), "--out"), atomic_write(path) as temporary:
        yield temporary


def fit_cache(out: Path, work: str) -> Path:
    return out / _UNFINISHED / f"work-{work}"


def _fit_caches(out: Path) -> list[Path]:
    return list((out / _UNFINISHED).glob("work-*"))


def _holds_files(folder: Path) -> bool:
    return any(path.is_file() for path in folder.rglob("*"))


def read_results(folder: Path) -> Results:
    path = folder / RESULTS
    if not path.is_file():
        raise InputError(f"{folder} is not a finished run: it has no {RESULTS}.")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] <= FORMAT:
            # Early runs of format 1 list their predictors only under `run`.
            return Results.model_validate({"predictors": stored["run"].get("features", [])} | stored)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or was not written by Amsler.") from None
    raise InputError(f"{folder} was written by a newer Amsler. Upgrade to open it.")
