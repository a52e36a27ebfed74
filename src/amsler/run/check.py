"""`amsler check`: audits the data, and trains no diagnostic model."""

from pathlib import Path
from typing import Any

import pandas as pd

from amsler.audit.data import audit_content
from amsler.audit.duplicates.groups import LeakageGroups, check_duplicates
from amsler.audit.size import check_identity, check_size, minimum_sample
from amsler.audit.verdict import worst
from amsler.config import Data, Recorded, Study
from amsler.data.cohort import read_cohort
from amsler.data.measurements import Measurements
from amsler.findings import Finding
from amsler.inference.predictor import Run
from amsler.names import SPLITS, is_synthetic
from amsler.outcomes import settle_positive
from amsler.progress import announce
from amsler.report.exhibits import gather_exhibits
from amsler.results.schema import Results
from amsler.run import folder, provenance
from amsler.run.assessment import publish


def check(data: Data | str | None = None, *, study: Path | str | None = None, **settings: Any) -> Run:
    """Look for what would make a score untrue: copies, shared patients, shortcuts, leaks and shift."""
    return _check(Study.of(study, data=data, **settings))


def _check(study: Study) -> Run:
    out = folder.choose_folder(study, "-checked")
    cohort = read_cohort(study)
    run = provenance.of_cohort("check", cohort, study)
    positive, on_positive = settle_positive(cohort.classes, study.positive, None)
    run.notes += on_positive
    announce(run.notes)
    if folder.holds_run(out, run.fingerprint):
        return Run(out)
    samples = cohort.samples
    titles = samples["split"].replace("", "development") + (" " + samples["set"]).str.rstrip()
    order = samples["split"].replace("", "train").map(SPLITS.index).argsort(kind="stable")
    parts = dict(iter(samples.iloc[order].groupby(titles, sort=False)))
    findings = [
        *cohort.findings,
        *(Finding("shift", "fail", message) for message in cohort.lacks()),
        *check_duplicates(cohort, LeakageGroups.of(cohort, study.jobs)),
        *audit_content(cohort),
        *check_identity(samples),
        *check_size({name: rows for name, rows in parts.items() if name != "val"}),
    ]
    if isinstance(cohort.inputs, Measurements):
        run.sample_size, small = minimum_sample(cohort.inputs, samples, samples["split"].isin(["", "train", "val"]))
        findings += small
    results = Results(
        synthetic=is_synthetic(samples["patient"].unique()),
        classes=list(cohort.classes),
        positive=positive,
        predictors=run.features,
        samples=cohort.read,
        verdict=worst(finding.severity for finding in findings),
        findings=findings,
        census={name: _census(rows, sorted(samples["label"].unique())) for name, rows in parts.items()},
        run=run,
    )
    with folder.writing(out) as staging:
        (staging / folder.STUDY).write_text(study.to_toml(Recorded(data=run.data_hashes)), encoding="utf-8")
        publish(staging, results, gather_exhibits(cohort, findings))
    return Run(out)


def _census(rows: pd.DataFrame, labels: list[str]) -> dict[str, int]:
    return {"Patients": rows["patient"].nunique()} | {f"of {one}": int((rows["label"] == one).sum()) for one in labels}
