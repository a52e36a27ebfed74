"""Explains each trained model on rows that it has not learned from."""

from dataclasses import replace

from amsler.data.scans import Scans
from amsler.explain.heat_maps import heat_maps
from amsler.report.exhibits import Exhibits
from amsler.run.fitting import Trained, Trainer


def explain(trainer: Trainer, trained: dict[str, Trained], exhibits: Exhibits) -> Exhibits:
    inputs, maps = trainer.cohort.inputs, {}
    if not isinstance(inputs, Scans):
        return exhibits
    for name, one in trained.items():
        number, classifier = next(iter(one.classifiers.items()))
        rows = one.predictions[(one.predictions["split"] == "test") & (one.predictions["fold"] == str(number or ""))]
        maps[name] = heat_maps(classifier, rows, inputs, trainer.machine)
    return replace(exhibits, heat_maps=maps)
