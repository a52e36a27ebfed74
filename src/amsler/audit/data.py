"""Puts a cohort through the checks of what a model would learn from it."""

import numpy as np

from amsler.audit import traits
from amsler.audit.definitions import check_definitions
from amsler.audit.leaks import check_leaks
from amsler.audit.shift import check_shift
from amsler.audit.shortcuts import check_shortcuts
from amsler.data.cohort import Cohort
from amsler.data.measurements import Columns, Measurements
from amsler.findings import Finding

MOST_SAMPLES = 5_000  # from each source. More would change no finding, and cost time.


def audit_content(cohort: Cohort) -> list[Finding]:
    sources = cohort.samples.groupby([cohort.samples["split"] == "external", "set"]).indices.values()
    rows = np.sort(np.concatenate([np.random.default_rng(0).permutation(one)[:MOST_SAMPLES] for one in sources]))
    samples, inputs = cohort.samples.iloc[rows].reset_index(drop=True), cohort.inputs[rows]
    internal = np.flatnonzero(samples["split"] != "external")
    families = {"site": samples[["site"]]}
    if isinstance(inputs, Measurements):
        findings = check_leaks(inputs[internal], samples.iloc[internal])
        leaking = [column for one in findings if one.severity == "fail" for column in one.items[0]]
        findings += check_definitions(inputs[internal].without_columns(leaking), samples["label"].iloc[internal])
        table = inputs.without_columns(set().union(*cohort.absent.values()))
    else:
        findings, measured = [], traits.scan_traits(inputs)
        families |= {name: measured[columns] for name, columns in traits.FAMILIES.items()}
        numeric = measured.select_dtypes(float)
        table = Measurements(
            Columns(list(numeric), ["file type"]), numeric.to_numpy(), measured[["file type"]].to_numpy()
        )
    own = {name: columns.iloc[internal] for name, columns in families.items()}
    return findings + check_shortcuts(own, samples.iloc[internal]) + check_shift(table, samples)
