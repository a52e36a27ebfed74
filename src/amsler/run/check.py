"""`amsler check`: audits the data, and trains no diagnostic model."""

from pathlib import Path

import pandas as pd

from amsler.audit.data import audit_content
from amsler.audit.duplicates.groups import LeakageGroups, check_duplicates
from amsler.audit.size import check_identity, check_size, minimum_sample
from amsler.audit.verdict import worst
from amsler.config import ReadOptions, Recorded, Study
from amsler.data.cohort import read_cohort
from amsler.data.imaging.cache import Cache
from amsler.data.imaging.reader import ScanReader
from amsler.findings import Finding
from amsler.names import SPLITS, is_synthetic
from amsler.outcomes import settle_positive
from amsler.progress import announce
from amsler.report.exhibits import gather_exhibits
from amsler.results.schema import Results
from amsler.run import folder, provenance
from amsler.run.assessment import write_results


def check(study: Study) -> Path:
    """Returns the run folder."""
    out = folder.choose_folder(study.out, [study.data, *study.external], "-checked")
    reader = ScanReader(Cache(study.cache), study.jobs)
    cohort = read_cohort(study.data, study.external, study.only(ReadOptions), reader)
    run = provenance.of_cohort("check", cohort, study)
    positive, on_positive = settle_positive(cohort.classes, study.positive, None)
    run.notes += on_positive
    announce(run.notes)
    if folder.holds_run(out, run.fingerprint):
        return out

    samples = cohort.samples
    parts = _by_split(samples)
    findings = [
        *cohort.findings,
        *(Finding("shift", "fail", message) for message in cohort.absence_messages()),
        *check_duplicates(cohort, LeakageGroups.of(cohort, study.jobs)),
        *audit_content(cohort),
        *check_identity(samples),
        *check_size({name: rows for name, rows in parts.items() if name != "val"}),
    ]
    if run.features:
        is_development = samples["split"].isin(["", "train", "val"])
        run.sample_size, too_small = minimum_sample(cohort.dataset.table, samples, is_development)
        findings += too_small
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
        write_results(results, gather_exhibits(cohort.dataset, findings), staging)
    return out


def _by_split(samples: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The user's splits in their order, with each external set apart."""
    titles = samples["split"].replace("", "development") + (" " + samples["set"]).str.rstrip()
    order = samples["split"].replace("", "train").map(SPLITS.index).argsort(kind="stable")
    return dict(iter(samples.iloc[order].groupby(titles, sort=False)))


def _census(rows: pd.DataFrame, labels: list[str]) -> dict[str, int]:
    by_class = {f"of {label}": int((rows["label"] == label).sum()) for label in labels}
    return {"Patients": rows["patient"].nunique()} | by_class
