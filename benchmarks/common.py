"""A study's parts, for benchmarks that time one of them."""

from pathlib import Path

from amsler.config import Machine, ModelOptions, ReadOptions, SplitOptions, Study, ThresholdOptions
from amsler.data.cohort import read_cohort
from amsler.data.dataset import Dataset
from amsler.data.imaging.cache import Cache
from amsler.data.imaging.reader import ScanReader
from amsler.data.sources import read_source
from amsler.models.registry import needs_flattening
from amsler.outcomes import positive_class
from amsler.training.planning import plan
from amsler.training.trainer import Trainer


def trainer(data: object, scratch: Path, **settings: object) -> Trainer:
    """For one split, unless `folds` says otherwise."""
    study = Study.of(data=data, **{"folds": 1, "cache": scratch / "cache"} | settings)
    reader = ScanReader(Cache(study.cache), study.jobs, flatten=needs_flattening(study.model))
    whole = read_cohort(study.data, study.external, study.only(ReadOptions), reader)
    cohort, splitter, splits = plan(whole, study.only(SplitOptions), study.jobs)
    options = [study.only(group) for group in (ModelOptions, ThresholdOptions, Machine)]
    return Trainer(cohort.dataset, splitter, splits, positive_class(cohort.classes), False, *options, scratch / "fits")


def read(data: object, **settings: object) -> Dataset:
    study = Study.of(data=data, **settings)
    return read_source(study.data, ReadOptions(), ScanReader(Cache(study.cache), study.jobs), labelled=False).dataset
