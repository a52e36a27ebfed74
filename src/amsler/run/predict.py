"""`amsler predict`, to a file."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from amsler.errors import InputError
from amsler.io.spreadsheets import read_csv, write_csv
from amsler.run.folder import output_file
from amsler.run.stored import load

# The columns that `predict` writes, a line each. A column that the user has added breaks the pattern.
_HEADER = re.compile(
    r"id\npredicted(\np_.*)+\nunfamiliar((\npatient)?(\neye)?(\nvisit)?(\nrow)?\nunfamiliar_reason)?"
    r"((\neye)?\neye_predicted\neye_slices)?(\nreason_\d+)*"
)


def predict_to_file(run: Path, data: Path, out: Path, **settings: Any) -> pd.DataFrame:
    """Earlier predictions may be replaced, but no other file."""
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise InputError(f"--out {out} must name a .csv file.")
    is_the_input = out.exists() and data.exists() and out.samefile(data)
    if is_the_input or (out.exists() and not _is_earlier_output(out)):
        raise InputError(
            f"{out} exists, and is not an earlier output of predict or has been added to. Choose another --out."
        )
    table = load(run).predict(data, **settings)
    with output_file(out) as temporary:
        write_csv(table, temporary)
    return table


def _is_earlier_output(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(len(b"id,predicted,"))
    if start != b"id,predicted,":
        return not start
    header, *rows = read_csv(path)
    return bool(_HEADER.fullmatch("\n".join(header))) and all(len(row) == len(header) for row in rows)
