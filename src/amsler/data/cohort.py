"""Everything a study reads, scans or measurements, as one Cohort."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from amsler.config import Data, ReadOptions, Study
from amsler.data.imaging.scan_lists import FRAME
from amsler.data.imaging.scan_names import as_known_patients
from amsler.data.imaging.scans import Scans
from amsler.data.measurements import Measurements
from amsler.data.sources import Expected, Inputs, Source, data_name, read_source
from amsler.errors import InputError, listing
from amsler.findings import Finding, count, singly
from amsler.io.headers import distinct
from amsler.names import NO_PATIENT, key, natural, unify

MAX_CLASSES = 100


@dataclass(frozen=True)
class Cohort(Source):
    """Labelled samples. Each has a unique id and a patient; `set` names its external set, if any."""

    classes: Sequence[str] = ()


def read_cohort(study: Study) -> Cohort:
    main = _labelled(read_source(study.data, study), study.data)
    samples = main.samples.assign(label=unify(main.samples["label"].tolist()), set="")
    samples["site"] = unify(samples["site"].tolist())
    samples.loc[samples["split"] == "external", "set"] = "external"
    for site in _external_sites(samples, study):
        samples.loc[samples["site"] == site, ["split", "set"]] = ["external", site]
    classes = _classes(samples.loc[samples["split"] != "external", "label"], study)

    expected = Expected(classes, None)
    if study.external and isinstance(main.inputs, Measurements):
        numbers, columns = pd.DataFrame(main.inputs.numbers), main.inputs.columns
        expected = Expected(classes, columns, columns.usual_ranges(numbers.mean(), numbers.std(ddof=0)))
    study = study.with_roles(main.roles.settings()) if main.roles else study
    taken = sorted(set(samples["set"]) - {""})
    names = distinct(taken + [set_name(data) for data in study.external])[len(taken) :]
    others = [read_external(data, name, study, expected) for data, name in zip(study.external, names, strict=True)]
    return assemble([replace(main, samples=samples), *others], classes, study)


def set_name(data: Data) -> str:
    return data.stem if isinstance(data, Path) and data.is_file() else data_name(data)


def read_external(data: Data, name: str, study: Study, expected: Expected) -> Source:
    expected = replace(expected, classes=[*expected.classes, *study.merges])
    source = _labelled(read_source(data, study, expected), data)
    notes = [f"External set {name!r}. {note}" for note in source.notes]
    return replace(source, samples=source.samples.assign(split="external", set=name), notes=notes)


def assemble(sources: list[Source], classes: Sequence[str], study: Study) -> Cohort:
    parts: list[pd.DataFrame] = []
    seen: set[str] = set()
    for source in sources:
        part = source.samples.copy()
        if not seen.isdisjoint(part["id"]):
            part["id"] = part["set"] + "/" + part["id"]
        if parts:
            part["patient"] = as_known_patients(part["patient"], set(parts[0]["patient"]))
        seen.update(part["id"])
        parts.append(part)
    samples = pd.concat(parts, ignore_index=True).fillna("")
    samples["label"] = unify(samples["label"].tolist(), [*study.merges, *classes])
    patients = pd.Series(unify(samples["patient"].tolist()))
    files = samples["id"]
    if isinstance(sources[0].inputs, Scans):
        files = files.str.replace(rf"{FRAME}\d+$", "", regex=True)  # a volume's frames are one patient's
    samples["patient"] = patients.where(patients != "", NO_PATIENT + files)

    inputs: Inputs = type(sources[0].inputs).join([source.inputs for source in sources])  # type: ignore[misc]
    cohort = Cohort(
        samples,
        inputs,
        read=sum(source.read for source in sources),
        roles=sources[0].roles,
        notes=[note for source in sources for note in source.notes],
        findings=[finding for source in sources for finding in source.findings],
        absent={name: columns for source in sources for name, columns in source.absent.items()},
        classes=classes,
    )
    unknown, finding = unknown_classes(samples, classes, study)
    return cohort.without(unknown.to_numpy(), finding)


def unknown_classes(samples: pd.DataFrame, classes: Sequence[str], study: ReadOptions) -> tuple[pd.Series, Finding]:
    """External samples of classes that the model cannot name."""
    external = samples[samples["split"] == "external"]
    present = set(map(key, external["label"].unique()))
    for name, parts in study.merges.items():
        if not set(unify(parts, classes)) <= set(classes):
            raise InputError(f"--merge {name!r}: its parts must be among the classes {listing(classes)}.")
        if key(name) not in present:
            raise InputError(f"--merge {name!r}: no external set has this class.")
    known = [*classes, *study.merges]
    for name, rows in external.groupby("set"):
        if not rows["label"].isin(known).any():
            raise InputError(
                f"External set {name!r} has the classes {listing(sorted(rows['label'].unique()))}, none of the "
                f"trained {listing(classes)}. Match them with --merge 'EXTERNAL=TRAINED'."
            )
    unknown = (samples["split"] == "external") & ~samples["label"].isin(known)
    ids = samples[unknown].groupby("label")["id"].agg(list)
    counts = ", ".join(f"{label} ({len(group):,})" for label, group in ids.items())
    message = (
        f"Not scored: {count(int(unknown.sum()), 'external sample')} of classes that the model never learned: "
        f"{counts}. If one stands for trained classes, say so with --merge."
    )
    return unknown, Finding("unknown-class", "info", message, ids.tolist())


def _labelled(source: Source, data: Data) -> Source:
    blank = source.samples["label"] == ""
    if blank.all():
        raise InputError(f"No sample in {data_name(data)} has a label.")
    ids = source.samples.loc[blank, "id"].tolist()
    message = f"Left out {count(len(ids), 'sample')} of {data_name(data)} with no label: {listing(ids)}."
    return source.without(blank.to_numpy(), Finding("unreadable", "caution", message, singly(ids)))


def _external_sites(samples: pd.DataFrame, study: Study) -> list[str]:
    sites = sorted(set(samples["site"]) - {""}, key=natural)
    wanted = unify(study.external_site, sites)
    if wanted and not sites:
        raise InputError("--external-site needs a column of sites. Name it with --site.")
    if absent := set(wanted) - set(sites):
        raise InputError(f"--external-site {listing(sorted(absent))} is not among the sites {listing(sites)}.")
    return wanted


def _classes(labels: pd.Series, study: Study) -> list[str]:
    classes = sorted(labels.unique())
    name = data_name(study.data)
    if len(classes) < 2:
        raise InputError(
            f"{name} needs at least two classes outside the external sets, but has {listing(classes) or 'none'}."
        )
    if len(classes) > min(MAX_CLASSES, max(10, len(labels) / 3)):
        raise InputError(
            f"{name} has {len(classes):,} different labels ({listing(classes, 4)}), too many for diagnoses. "
            "Check --label, or that the folders are named after classes."
        )
    return classes
