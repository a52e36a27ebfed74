"""The pictures and rows that the findings speak of, for the page alone."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from amsler.data.cohort import Cohort
from amsler.data.measurements import Measurements
from amsler.findings import Finding
from amsler.io.spreadsheets import as_text
from amsler.report.pictures import data_uri
from amsler.results.explanations import Attribution, HeatMap, Prepared

ABOUT_SAMPLES = ("duplicate", "patient-overlap", "label-conflict", "unreadable", "left-out", "skipped-rows")
MOST_GROUPS = 8
MOST_IN_GROUP = 4
MOST_COLUMNS = 5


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
        """Ending with the group's last, so that both sides of an overlap are seen."""
        shown = group if len(group) <= MOST_IN_GROUP else [*group[: MOST_IN_GROUP - 1], group[-1]]
        return [self.samples.get(one, Exhibit({"id": one})) for one in shown]


def gather_exhibits(cohort: Cohort, findings: list[Finding]) -> Exhibits:
    samples, gallery = cohort.samples, {}
    if not isinstance(cohort.inputs, Measurements) and any(one.code in ("shortcut", "shift") for one in findings):
        titles = samples["label"].where(samples["split"] != "external", "External: " + samples["set"])
        for title, ids in list(samples["id"].groupby(titles))[: 2 * MOST_GROUPS]:
            gallery[title] = ids.sample(min(len(ids), MOST_IN_GROUP), random_state=0).tolist()
    groups = [group for one in findings if one.code in ABOUT_SAMPLES for group in one.items[:MOST_GROUPS]]
    wanted = {one.facts["id"] for group in (*groups, *gallery.values()) for one in Exhibits().of(group)}
    return Exhibits(
        {samples["id"].iloc[row]: _exhibit(cohort, row) for row in np.flatnonzero(samples["id"].isin(wanted)).tolist()},
        gallery,
    )


def _exhibit(cohort: Cohort, row: int) -> Exhibit:
    sample, inputs = cohort.samples.iloc[row], cohort.inputs[np.array([row])]
    facts = {name: sample[name] for name in ("id", "label", "split") if sample[name]}
    if isinstance(inputs, Measurements):
        cells = {f"{name} ": column[0] for name, column in list(inputs.by_name().items())[:MOST_COLUMNS]}
        return Exhibit(facts | dict(zip(cells, as_text(pd.Series(cells, dtype=object).fillna("")), strict=True)))
    return Exhibit(facts, data_uri(inputs.pixels()[0]))
