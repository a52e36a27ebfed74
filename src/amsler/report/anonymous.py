"""Results without ids, file names or very small subgroups, for a report that is to be shared."""

import json
from dataclasses import replace

from amsler.findings import Finding, count
from amsler.results.schema import Results

MIN_SUBGROUP_PATIENTS = 5  # a smaller subgroup is not shown
# Replacements for the findings whose messages can name ids or files, by code. `{}` stands for a count of samples.
# The other findings' messages hold only counts, classes, columns and splits.
_ANONYMOUS_MESSAGES = {
    "unreadable": "Left out {}: unreadable, or without a label.",
    "skipped-rows": "Rows that hold no case, such as titles and summaries, were skipped.",
    "shift": "An external set differs from the development data.",
    "no-patient-ids": "Some samples have no patient id, so each counts as one patient. Intervals may be too narrow.",
}


def anonymous(results: Results) -> Results:
    """A copy of the results that identifies no patient or file."""
    run = results.run.model_copy(update={"data": "A study", "notes": results.run.protocol, "roles": {}})
    findings = [_anonymous_finding(finding) for finding in results.findings]
    results = results.model_copy(update={"run": run, "cohort": [], "findings": findings})
    results = _with_numbered_external_sets(results)  # a deep copy, so the next step leaves the original alone
    _drop_small_subgroups(results)
    return results


def _anonymous_finding(finding: Finding) -> Finding:
    """Ids are blanked and not removed, because the report still counts them."""
    message = finding.message
    if finding.code in _ANONYMOUS_MESSAGES:
        n_samples = sum(len(group) for group in finding.items)
        message = _ANONYMOUS_MESSAGES[finding.code].format(count(n_samples, "sample"))
    blank_items = [[""] * len(group) for group in finding.items]
    return replace(finding, message=message, items=blank_items, evidence=[])


def _with_numbered_external_sets(results: Results) -> Results:
    """External sets are named after their files, so call them 'set 1', 'set 2' and so on.

    The names occur in keys and messages throughout the results, so they are replaced in the JSON text.
    """
    split_names = list(results.run.data_hashes)
    for model in results.models.values():
        split_names += model.splits
    external_sets = [name for name in dict.fromkeys(split_names) if name.startswith("external:")]

    text = json.dumps(results.model_dump(mode="json"))
    for name in sorted(external_sets, key=len, reverse=True):  # longest first, since a name may begin with another
        # The colon is written as a JSON escape, so that no shorter name can match the replacement.
        numbered = f"external\\u003aset {external_sets.index(name) + 1}"
        name_in_check = name.replace(":", " ", 1)  # as `check` spells it
        for spelling in (name, name_in_check):
            text = text.replace(json.dumps(spelling)[1:-1], numbered)
    return Results.model_validate(json.loads(text))


def _drop_small_subgroups(results: Results) -> None:
    for model in results.models.values():
        for split in model.splits.values():
            for column, groups in split.subgroups.items():
                split.subgroups[column] = {
                    value: group for value, group in groups.items() if group.patients >= MIN_SUBGROUP_PATIENTS
                }
