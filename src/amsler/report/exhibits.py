"""The pictures and rows that the findings speak of, for the page alone."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from amsler.data.dataset import Dataset
from amsler.findings import Finding
from amsler.io.spreadsheets import as_text
from amsler.report.pictures import data_uri
from amsler.results.explanations import Attribution, HeatMap, Prepared

ABOUT_SAMPLES = ("duplicate", "patient-overlap", "label-conflict", "unreadable", "left-out", "skipped-rows")
MAX_GROUPS = 8
MAX_IN_GROUP = 4
MAX_COLUMNS = 5


@dataclass(frozen=True)
class Exhibit:
    facts: dict[str, str]
    picture: str = ""  # a data URI


@dataclass(frozen=True)
class Exhibits:
    samples: dict[str, Exhibit] = field(default_factory=dict)  # by id
    gallery: dict[str, list[str]] = field(default_factory=dict)  # some scans of each class and external set
    heat_maps: dict[str, list[HeatMap]] = field(default_factory=dict)  # by model
    prepared: dict[str, list[Prepared]] = field(default_factory=dict)
    attributions: dict[str, dict[str, Attribution]] = field(default_factory=dict)  # by model and split
    profiles: pd.DataFrame | None = None  # z-scores of leading features, indexed by class

    def of(self, group: list[str]) -> list[Exhibit]:
        return [self.samples.get(sample_id, Exhibit({"id": sample_id})) for sample_id in _shown(group)]


def gather_exhibits(dataset: Dataset, findings: list[Finding]) -> Exhibits:
    needs_gallery = dataset.scans is not None and any(finding.code in ("shortcut", "shift") for finding in findings)
    gallery = _gallery(dataset.samples) if needs_gallery else {}
    groups = [group for finding in findings if finding.code in ABOUT_SAMPLES for group in finding.items[:MAX_GROUPS]]
    wanted = {sample_id for group in (*groups, *gallery.values()) for sample_id in _shown(group)}
    ids = dataset.samples["id"]
    rows = np.flatnonzero(ids.isin(wanted)).tolist()
    return Exhibits({ids.iloc[row]: _exhibit(dataset[row : row + 1]) for row in rows}, gallery)


def _shown(group: list[str]) -> list[str]:
    """A long group is cut short but keeps its last, so that both sides of an overlap are seen."""
    return group if len(group) <= MAX_IN_GROUP else [*group[: MAX_IN_GROUP - 1], group[-1]]


def _gallery(samples: pd.DataFrame) -> dict[str, list[str]]:
    titles = samples["label"].where(samples["split"] != "external", "External: " + samples["set"])
    groups = list(samples["id"].groupby(titles))[: 2 * MAX_GROUPS]
    return {title: ids.sample(min(len(ids), MAX_IN_GROUP), random_state=0).tolist() for title, ids in groups}


def _exhibit(row: Dataset) -> Exhibit:
    sample = row.samples.iloc[0]
    facts = {name: sample[name] for name in ("id", "label", "split") if sample[name]}
    first_columns = list(row.table.by_name().items())[:MAX_COLUMNS]
    # The space keeps a user's column apart from a fact of the same name.
    cells = pd.Series({f"{name} ": column[0] for name, column in first_columns}, dtype=object).fillna("")
    facts |= dict(zip(cells.index, as_text(cells), strict=True))
    return Exhibit(facts, "" if row.scans is None else data_uri(row.scans.pixels()[0]))
