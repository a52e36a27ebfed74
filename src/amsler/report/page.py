"""Write report.html, with its figures, tables and texts in files beside it."""

import base64
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from amsler.io.spreadsheets import write_csv
from amsler.report import METHODS, MODEL_CARD, answer, tables
from amsler.report.exhibits import ABOUT_SAMPLES, MAX_GROUPS, Exhibits
from amsler.report.manuscript import Account
from amsler.report.pictures import data_uri, save_heat_map
from amsler.results.explanations import HeatMap
from amsler.results.schema import Results
from amsler.stats.intervals import Estimate

if TYPE_CHECKING:
    from amsler.report.canvas import Chart

MAX_FILE_NAME_PART = 40  # characters


def write_report(results: Results, exhibits: Exhibits, path: Path, shareable: bool = False) -> None:
    """Write the report to `path`, and its figures, tables, methods paragraph and model card to the same folder.

    `shareable` leaves out the evidence on single samples. The caller must also pass anonymous results.
    """
    if results.models:
        account = Account(results)
        card = "\n".join(f"{title}\n  {text}\n" for title, text in account.card().items())
        path.with_name(METHODS).write_text(account.methods() + "\n", encoding="utf-8")
        path.with_name(MODEL_CARD).write_text(card, encoding="utf-8")
    files = _ReportFiles(path.parent, results.synthetic)
    path.write_text(_render(results, exhibits, files, shareable), encoding="utf-8")


class _ReportFiles:
    """Saves each figure and table as the templates come to it.

    `prefixes` begin a file's name and say what it belongs to, such as a model and a split.
    """

    def __init__(self, folder: Path, synthetic: bool) -> None:
        self._folder = folder
        self._synthetic = synthetic
        self._used_stems: set[tuple[str, str]] = set()

    def save_chart(self, chart: "Chart", *prefixes: str) -> str:
        """Return the chart as a data URI."""
        from amsler.report import canvas

        svg = canvas.save(chart, self._new_stem("figures", *prefixes, chart.name), self._synthetic)
        return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()

    def save_heat_map(self, heat_map: HeatMap, model_name: str) -> str:
        """Return the heat map as a data URI."""
        stem = self._new_stem("figures", model_name, "heat", heat_map.label, heat_map.kind)
        return save_heat_map(heat_map, stem, self._synthetic)

    def save_table(self, table: tables.Table, *prefixes: str) -> tables.Table:
        """Write a CSV file unless the table is empty. Return the table, so that a template can also show it."""
        if table.rows:
            frame = table.to_frame()
            if self._synthetic:
                frame["Data"] = "synthetic"
            write_csv(frame, self._new_stem("tables", *prefixes, table.name).with_suffix(".csv"))
        return table

    def _new_stem(self, subfolder: str, *name_parts: str) -> Path:
        """An unused path without a suffix. The parts may be the user's text, so make them safe on any file system."""
        slugs = [re.sub(r"[\W_]+", "-", part.lower())[:MAX_FILE_NAME_PART].strip("-") for part in name_parts]
        stem = "-".join(slugs)
        while (subfolder, stem) in self._used_stems:
            stem += "_"
        self._used_stems.add((subfolder, stem))
        (self._folder / subfolder).mkdir(exist_ok=True)
        return self._folder / subfolder / stem


def _render(results: Results, exhibits: Exhibits, files: _ReportFiles, shareable: bool) -> str:
    # Jinja and Matplotlib are slow to import, and commands such as `predict` need neither.
    import jinja2

    from amsler.report import charts, checklists, explanations, flow

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("amsler.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
    )
    environment.tests["estimate"] = lambda cell: isinstance(cell, Estimate)
    # These are globals because imported macros cannot see the arguments of `render`.
    template_globals: dict[str, Any] = {
        "results": results,
        "exhibits": exhibits,
        "shareable": shareable,
        "account": Account(results),
        "answer": answer,
        "charts": charts,
        "checklists": checklists,
        "explanations": explanations,
        "flow": flow,
        "tables": tables,
        "data_uri": data_uri,
        "save_chart": files.save_chart,
        "save_heat_map": files.save_heat_map,
        "save_table": files.save_table,
        "ABOUT_SAMPLES": ABOUT_SAMPLES,
        "MAX_GROUPS": MAX_GROUPS,
    }
    environment.globals.update(template_globals)
    return environment.get_template("report.html").render()
