"""report.html, with its figures, tables and texts saved beside it."""

import base64
import re
from pathlib import Path
from typing import Any

from amsler.io.spreadsheets import write_csv
from amsler.report import answer, tables
from amsler.report.exhibits import ABOUT_SAMPLES, MOST_GROUPS, Exhibits
from amsler.report.manuscript import Account
from amsler.report.pictures import data_uri, save_heat_map
from amsler.results.explanations import HeatMap
from amsler.results.schema import Results
from amsler.stats.intervals import Estimate

METHODS = "methods.txt"
MODEL_CARD = "model-card.txt"


def write_report(results: Results, exhibits: Exhibits, path: Path, shareable: bool = False) -> None:
    import jinja2

    from amsler.report import canvas, charts, checklists, explanations, flow

    stems: set[str] = set()

    def place(folder: str, *words: str) -> Path:
        """A file name made of users' words, safe and distinct on any file system."""
        stem = "-".join(re.sub(r"[\W_]+", "-", word.lower())[:40].strip("-") for word in words)
        while f"{folder}/{stem}" in stems:
            stem += "_"
        stems.add(f"{folder}/{stem}")
        (path.parent / folder).mkdir(exist_ok=True)
        return path.parent / folder / stem

    def figure_source(chart: canvas.Chart, *owners: str) -> str:
        svg = canvas.save(chart, place("figures", *owners, chart.name), results.synthetic)
        return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()

    def heat_source(one: HeatMap, model: str) -> str:
        return save_heat_map(one, place("figures", model, "heat", one.label, one.kind), results.synthetic)

    def saved(table: tables.Table, *owners: str) -> tables.Table:
        if table.rows:
            frame = table.to_frame().assign(**{"Data": "synthetic"} if results.synthetic else {})
            write_csv(frame, place("tables", *owners, table.name).with_suffix(".csv"))
        return table

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("amsler.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["estimate"] = lambda cell: isinstance(cell, Estimate)
    helpers: dict[str, Any] = {
        "figure_source": figure_source,
        "heat_source": heat_source,
        "saved": saved,
        "data_uri": data_uri,
    }
    environment.globals |= helpers | {"answer": answer, "tables": tables, "charts": charts, "results": results}
    environment.globals |= {
        "explanations": explanations,
        "exhibits": exhibits,
        "ABOUT_SAMPLES": ABOUT_SAMPLES,
        "MOST_GROUPS": MOST_GROUPS,
        "account": (account := Account(results)),
        "flow": flow,
        "checklists": checklists.checklists,
        "FILLED": checklists.FILLED,
        "shareable": shareable,
    }
    if results.models:
        card = "\n".join(f"{title}\n  {text}\n" for title, text in account.card().items())
        path.with_name(METHODS).write_text(account.methods() + "\n", encoding="utf-8")
        path.with_name(MODEL_CARD).write_text(card, encoding="utf-8")
    path.write_text(environment.get_template("report.html").render(), encoding="utf-8")
