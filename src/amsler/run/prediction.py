"""`amsler predict`, to a file."""

from pathlib import Path
from typing import Any

import pandas as pd

from amsler.data.sheets import write_csv
from amsler.errors import InputError
from amsler.run.finished import load
from amsler.run.folder import replacing

_HEADER = b"id,predicted,"


def predict_to_file(run: Path, data: Path, out: Path, **settings: Any) -> pd.DataFrame:
    """Earlier predictions may be replaced, but no other file."""
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise InputError(f"--out {out} must name a .csv file.")
    if out.exists():
        with out.open("rb") as file:
            start = file.read(len(_HEADER))
        if start not in (_HEADER, b"") or (data.exists() and out.samefile(data)):
            raise InputError(f"{out} exists and is not an earlier output of predict. Choose another --out.")
    table = load(run).predict(data, **settings)
    with replacing(out) as partial:
        write_csv(table, partial)
    return table
