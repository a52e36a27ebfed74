"""`amsler predict`, to a file."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from amsler.errors import InputError
from amsler.inference.predictor import load
from amsler.io.spreadsheets import read_csv, write_csv
from amsler.run.folder import replacing

# The columns that `predict` writes, a line each. A column that the user has added breaks the pattern.
_HEADER = re.compile(
    r"id\npredicted(\np_.*)+\nunfamiliar((\npatient)?(\neye)?(\nvisit)?(\nrow)?\nunfamiliar_reason)?"
    r"((\neye)?\neye_predicted\neye_slices)?(\nreason_\d+)*"
)


def predict_to_file(run: Path, data: Path, out: Path, **settings: Any) -> pd.DataFrame:
    """Earlier predictions may be replaced, but no other file."""
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise InputError(f"--out {out} must name a .csv file.")
    if out.exists() and (not _is_earlier_output(out) or (data.exists() and out.samefile(data))):
        raise InputError(
            f"{out} exists, and is not an earlier output of predict or has been added to. Choose another --out."
        )
    table = load(run).predict(data, **settings)
    with replacing(out) as partial:
        write_csv(table, partial)
    return table


def _is_earlier_output(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(len(b"id,predicted,"))
    if start != b"id,predicted,":
        return not start
    header, *rows = read_csv(path)
    return bool(_HEADER.fullmatch("\n".join(header))) and all(len(row) == len(header) for row in rows)
