"""A study's parts, for benchmarks that time one of them."""

from pathlib import Path

from amsler.config import Study
from amsler.data.cohort import read_cohort
from amsler.outcomes import positive_class
from amsler.training.planning import plan
from amsler.training.trainer import Trainer


def trainer(data: object, scratch: Path, **settings: object) -> Trainer:
    """For one split, unless `folds` says otherwise."""
    study = Study.of(data=data, **{"folds": 1, "cache": scratch / "cache"} | settings)
    cohort = read_cohort(study)
    return Trainer(*plan(cohort, study), positive_class(cohort.classes), study, scratch / "bench")
