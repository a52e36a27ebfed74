"""The main job on synthetic scans and a synthetic table."""

from collections.abc import Iterator
from pathlib import Path

from amsler.api import train
from amsler.demo.scans import DEVICES, write_scans
from amsler.demo.table import DESCRIBED, synthetic_table
from amsler.io.spreadsheets import write_csv
from amsler.progress import say
from amsler.run.stored import Run


def run_demo(out: Path) -> Iterator[Run]:
    """Each run as it finishes. The table comes first, since it needs no extra and no download."""
    data = out / "synthetic-data"
    data.mkdir(parents=True, exist_ok=True)
    table = data / "synthetic-octa.csv"
    write_csv(synthetic_table(), table)
    say(f"Generated a synthetic table: {table}")
    yield train(table, out=out / "table", external_site="Centre 2", describe=DESCRIBED)

    own = data / "synthetic-scans"
    other = data / "synthetic-second-device"
    write_scans(own, patients=150, device=DEVICES[0], seed=1)
    write_scans(other, patients=60, device=DEVICES[1], seed=2)
    say(f"Generated synthetic scans: {own} and {other}")
    yield train(own, out=out / "scans", external=other, epochs=5)  # a quarter of the default, to be quick
