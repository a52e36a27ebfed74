"""Results without ids, file names or anything about a few patients, for a report that is to be shared."""

import json
from dataclasses import replace

from amsler.findings import Finding, count
from amsler.results.schema import Results

FEWEST_PATIENTS = 5  # in a subgroup that is shown
# The other findings' messages hold only counts, classes, columns and splits.
_WITHOUT_NAMES = {
    "unreadable": "Left out {}: unreadable, or without a label.",
    "skipped-rows": "Rows that hold no case, such as titles and summaries, were skipped.",
    "shift": "An external set differs from the development data.",
    "no-patient-ids": "Some samples have no patient id, so each counts as one patient. Intervals may be too narrow.",
}


def anonymous(results: Results) -> Results:
    """External sets, which are named after files, are numbered."""
    splits = [*results.run.data_hashes, *(name for model in results.models.values() for name in model.splits)]
    sets = list(dict.fromkeys(name for name in splits if name.startswith("external:")))
    run = results.run.model_copy(update={"data": "A study", "notes": results.run.protocol, "roles": {}})
    update = {"run": run, "cohort": [], "findings": list(map(_nameless, results.findings))}
    text = json.dumps(results.model_copy(update=update).model_dump(mode="json"))
    for name in sorted(sets, key=len, reverse=True):
        for spelling in (name, name.replace(":", " ", 1)):  # the second is `check`'s
            # Escaped, so that no shorter name can match it again
            text = text.replace(json.dumps(spelling)[1:-1], f"external\\u003aset {sets.index(name) + 1}")
    results = Results.model_validate(json.loads(text))
    for split in (split for model in results.models.values() for split in model.splits.values()):
        split.subgroups = {
            column: {value: one for value, one in groups.items() if one.patients >= FEWEST_PATIENTS}
            for column, groups in split.subgroups.items()
        }
    return results


def _nameless(finding: Finding) -> Finding:
    samples = count(sum(map(len, finding.items)), "sample")
    message = _WITHOUT_NAMES[finding.code].format(samples) if finding.code in _WITHOUT_NAMES else finding.message
    return replace(finding, message=message, items=[[""] * len(group) for group in finding.items], evidence=[])
