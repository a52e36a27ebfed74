"""A study's labelled data: the development data and every external set, joined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from amsler.config import Data, ReadOptions
from amsler.data.dataset import Dataset, file_ids
from amsler.data.imaging.reader import ScanReader
from amsler.data.imaging.scan_names import as_known_patients
from amsler.data.sources import Expected, Source, data_name, read_source
from amsler.errors import InputError, listing
from amsler.findings import Finding, as_singletons, count
from amsler.io.headers import distinct
from amsler.names import NO_PATIENT, key, natural_sort_key, unify

MAX_CLASSES = 100
FEW_CLASSES = 10  # are accepted however small the data
MIN_SAMPLES_PER_CLASS = 3  # on average, where there are more classes


@dataclass(frozen=True)
class Cohort(Source):
    """Each sample has a label, a unique id and a patient. Its `set` names its external set, if any."""

    classes: Sequence[str] = ()


def read_cohort(data: Data, external: Sequence[Data], options: ReadOptions, scan_reader: ScanReader) -> Cohort:
    main = _without_unlabelled(read_source(data, options, scan_reader), data)
    samples = _with_external_sites(main.samples, options.external_site)
    classes = _classes(samples.loc[samples["split"] != "external", "label"], data_name(data))
    sources = [main.with_samples(samples)]
    if external:
        expected = Expected(classes, main.dataset.inputs())
        if main.roles:
            options = options.with_roles(main.roles.settings())
        taken = sorted(set(samples["set"]) - {""})
        names = distinct(taken + [set_name(other) for other in external])[len(taken) :]
        for other, name in zip(external, names, strict=True):
            sources.append(read_external(other, name, options, scan_reader, expected))
    return assemble(sources, classes, options)


def set_name(data: Data) -> str:
    return data.stem if isinstance(data, Path) and data.is_file() else data_name(data)


def read_external(data: Data, name: str, options: ReadOptions, scan_reader: ScanReader, expected: Expected) -> Source:
    expected = replace(expected, classes=[*expected.classes, *options.merges])
    source = _without_unlabelled(read_source(data, options, scan_reader, expected), data)
    source = source.with_samples(source.samples.assign(split="external", set=name))
    return replace(source, notes=[f"External set {name!r}. {note}" for note in source.notes])


def assemble(sources: list[Source], classes: Sequence[str], options: ReadOptions) -> Cohort:
    """Join the sources, with one spelling for each class and each patient."""
    dataset = Dataset.join(_with_distinct_ids([source.dataset for source in sources]))
    samples = dataset.samples
    samples["label"] = unify(samples["label"].tolist(), [*options.merges, *classes])
    patients = pd.Series(unify(samples["patient"].tolist()))
    samples["patient"] = patients.where(patients != "", NO_PATIENT + file_ids(samples))  # a volume is one patient's
    cohort = Cohort(
        dataset,
        read=sum(source.read for source in sources),
        roles=sources[0].roles,
        notes=[note for source in sources for note in source.notes],
        findings=[finding for source in sources for finding in source.findings],
        absent={name: columns for source in sources for name, columns in source.absent.items()},
        classes=classes,
    )
    unknown, finding = unknown_classes(samples, classes, options)
    return cohort.without(unknown.to_numpy(), finding)


def unknown_classes(samples: pd.DataFrame, classes: Sequence[str], options: ReadOptions) -> tuple[pd.Series, Finding]:
    """The external samples of classes that the model cannot name, and a finding that counts them."""
    external = samples[samples["split"] == "external"]
    _check_merges(options.merges, external["label"], classes)
    known = [*classes, *options.merges]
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


def _check_merges(merges: dict[str, list[str]], external_labels: pd.Series, classes: Sequence[str]) -> None:
    present = {key(label) for label in external_labels.unique()}
    for name, parts in merges.items():
        if not set(unify(parts, classes)) <= set(classes):
            raise InputError(f"--merge {name!r}: its parts must be among the classes {listing(classes)}.")
        if key(name) not in present:
            raise InputError(f"--merge {name!r}: no external set has this class.")


def _with_distinct_ids(datasets: list[Dataset]) -> list[Dataset]:
    """Prefix a later set's ids where they clash, and spell its patients as the first set does."""
    first, *later = datasets
    seen = set(first.samples["id"])
    joined = [first]
    for dataset in later:
        samples = dataset.samples.copy()
        if not seen.isdisjoint(samples["id"]):
            prefix = samples["set"] + "/"
            samples["id"] = prefix + samples["id"]
            samples["volume"] = (prefix + samples["volume"]).where(samples["volume"] != "", "")
        samples["patient"] = as_known_patients(samples["patient"], set(first.samples["patient"]))
        seen.update(samples["id"])
        joined.append(replace(dataset, samples=samples))
    return joined


def _without_unlabelled(source: Source, data: Data) -> Source:
    blank = source.samples["label"] == ""
    if blank.all():
        raise InputError(f"No sample in {data_name(data)} has a label.")
    ids = source.samples.loc[blank, "id"].tolist()
    message = f"Left out {count(len(ids), 'sample')} of {data_name(data)} with no label: {listing(ids)}."
    return source.without(blank.to_numpy(), Finding("unreadable", "caution", message, as_singletons(ids)))


def _with_external_sites(samples: pd.DataFrame, external_sites: list[str]) -> pd.DataFrame:
    """Add the column `set`, and make each of these sites an external set."""
    samples = samples.assign(label=unify(samples["label"].tolist()), site=unify(samples["site"].tolist()), set="")
    samples.loc[samples["split"] == "external", "set"] = "external"
    sites = sorted(set(samples["site"]) - {""}, key=natural_sort_key)
    wanted = unify(external_sites, sites)
    if wanted and not sites:
        raise InputError("--external-site needs a column of sites. Name it with --site.")
    if absent := set(wanted) - set(sites):
        raise InputError(f"--external-site {listing(sorted(absent))} is not among the sites {listing(sites)}.")
    for site in wanted:
        samples.loc[samples["site"] == site, ["split", "set"]] = ["external", site]
    return samples


def _classes(labels: pd.Series, name: str) -> list[str]:
    classes = sorted(labels.unique())
    if len(classes) < 2:
        raise InputError(
            f"{name} needs at least two classes outside the external sets, but has {listing(classes) or 'none'}."
        )
    if len(classes) > min(MAX_CLASSES, max(FEW_CLASSES, len(labels) / MIN_SAMPLES_PER_CLASS)):
        raise InputError(
            f"{name} has {len(classes):,} different labels ({listing(classes, 4)}), too many for diagnoses. "
            "Check --label, or that the folders are named after classes."
        )
    return classes
