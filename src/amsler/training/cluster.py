"""Makes a run's fits on a Ray cluster, and leaves them on the workbench as local fits would be."""

import logging
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import ray

from amsler.arrays import batches
from amsler.config import Machine
from amsler.data.imaging.cache import Entries, MemoryCache
from amsler.data.imaging.preprocessing import RETINA, prepare_ahead
from amsler.data.imaging.scans import PREPARATION, Frame, Scans
from amsler.errors import InputError
from amsler.findings import count
from amsler.models.image.backbone import Backbone
from amsler.models.image.network import NetworkModel
from amsler.models.registry import ModelSpec
from amsler.names import SYNTHETIC, is_synthetic
from amsler.progress import say, track
from amsler.run import provenance
from amsler.training.fit_cache import load_outcomes
from amsler.training.trainer import Trainer

SCANS_A_PARCEL = 128
SECONDS_TO_ANSWER = 5
RETRIES = 5  # of a task whose worker is lost


def fit_on_cluster(trainer: Trainer, entries: list[ModelSpec], versions: dict[str, str]) -> None:
    with _connected(trainer.study.ray or ""):
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]  # type: ignore[no-untyped-call]
        if not nodes:
            raise InputError("The Ray cluster has no node with a core to give. Start a worker.")
        gpus = int(trainer.study.device != "cpu" and any(node.get("GPU") for node in nodes))
        cluster = Cluster(trainer, min(trainer.study.jobs, *(node["CPU"] for node in nodes)), gpus, versions)
        say(f"Working on {count(len(nodes), 'Ray node')}, with {count(trainer.study.jobs, 'thread')} a task.")
        cluster.fit(entries)


@dataclass(frozen=True)
class Cluster:
    trainer: Trainer
    cores: float  # reserved for each task
    gpus: int
    versions: dict[str, str]

    def fit(self, entries: list[ModelSpec]) -> None:
        trainer, inputs = self.trainer, self.trainer.cohort.inputs
        sent, parcels, folders = ray.put(_without_identities(trainer)), dict[str, list[Any]](), {}
        for entry in entries:
            numbers = [number for number in trainer.numbers(entry) if not load_outcomes(trainer.folder(entry, number))]
            start, kinds = trainer.start(entry) if numbers else None, []
            if start and isinstance(inputs, Scans):
                kinds = self._fill_cache(start.backbone, inputs)
                parcels |= {
                    kind: [ray.put(_pack(one, kind)) for one in _parts(inputs)] for kind in {*kinds} - {*parcels}
                }
            shared = ray.put(start), *(parcel for kind in kinds for parcel in parcels[kind])
            for number in numbers:
                task = self._submit(_fit, entry.is_network, sent, entry, number, *shared)
                folders[task] = trainer.folder(entry, number)
        for task, files in _as_finished(list(folders), "Fitting on the cluster"):
            for name, content in files.items():
                (path := folders[task] / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)

    def _fill_cache(self, backbone: Backbone, scans: Scans) -> list[str]:
        """With all that a fit will read. Returns which kinds of entry those are."""
        tasks, sent = [], ray.put(backbone)
        if backbone.is_cached and len(missing := backbone.uncached(scans)):
            for part in _parts(missing):
                tasks.append(
                    self._submit(_features, True, sent, self.trainer.machine, ray.put(_pack(part, PREPARATION)))
                )
        prepare_ahead(scans, RETINA, self.trainer.study.jobs)
        for _, entries in _as_finished(tasks, "Computing features on the cluster"):
            scans.cache.put_all(entries)
        if backbone.is_cached:
            return [RETINA, backbone.identity]
        return [RETINA] if backbone.blueprint["preparation"] == RETINA else [RETINA, PREPARATION]

    def _submit(self, work: Callable[..., Any], runs_network: bool, *arguments: Any) -> Any:
        resources = {"num_cpus": self.cores, "num_gpus": self.gpus * runs_network}
        options = _work.options(name=work.__name__, max_retries=RETRIES, scheduling_strategy="SPREAD", **resources)
        return options.remote(self.versions, work, *arguments)


def _run(versions: dict[str, str], work: Callable[..., Any], *arguments: Any) -> Any:
    if differences := provenance.other_versions(versions):
        raise InputError(
            f"The worker {socket.gethostname()} has {differences}. Install the same versions on every node."
        )
    return work(*arguments)


_work: Any = ray.remote(_run)


def _fit(trainer: Trainer, entry: ModelSpec, number: int | None, start: NetworkModel | None, *parcels: Entries) -> Any:
    """The files that the fit leaves, by name."""
    if isinstance(inputs := trainer.cohort.inputs, Scans):
        cache = MemoryCache(Path(), {name: arrays for parcel in parcels for name, arrays in parcel.items()})
        trainer = replace(trainer, cohort=replace(trainer.cohort, inputs=replace(inputs, cache=cache)))
    with TemporaryDirectory() as workbench:
        trainer = replace(trainer, workbench=Path(workbench))
        trainer.fit(entry, number, start)
        folder = trainer.folder(entry, number)
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _features(backbone: Backbone, machine: Machine, parcel: Entries) -> Entries:
    cache = MemoryCache(Path(), dict(parcel))
    backbone.cache_features(Scans(cache, np.array([Frame(key) for _, key in parcel], object)), machine)
    return {name: arrays for name, arrays in cache.entries.items() if name not in parcel}


def _without_identities(trainer: Trainer) -> Trainer:
    """A worker needs no ids, file names or unused columns."""
    cohort, inputs = trainer.cohort, trainer.cohort.inputs
    if isinstance(inputs, Scans):
        inputs = Scans(MemoryCache(Path()), np.array([Frame(key) for key in inputs.keys], object))
    marks = pd.DataFrame({"patient": [SYNTHETIC * is_synthetic(cohort.samples["patient"].unique())]})
    study = trainer.study.model_copy(update={"data": Path(), "external": []})
    return replace(trainer, cohort=type(cohort)(marks, inputs, cohort.read, classes=cohort.classes), study=study)


def _parts(scans: Scans) -> list[Scans]:
    return [scans[rows] for rows in batches(np.arange(len(scans)), SCANS_A_PARCEL)]


def _pack(scans: Scans, kind: str) -> Entries:
    entries = {(kind, key): scans.cache.require(kind, key) for key in scans.keys}
    return {name: {k: array for k, array in arrays.items() if k != "frames"} for name, arrays in entries.items()}


def _as_finished(tasks: list[Any], description: str) -> Iterator[tuple[Any, Any]]:
    try:
        for _ in track(range(len(tasks)), description, len(tasks)):
            [task], tasks = ray.wait(tasks)
            yield task, ray.get(task)
    finally:
        for task in tasks:
            ray.cancel(task, force=True)


@contextmanager
def _connected(address: str) -> Iterator[None]:
    """A connection that the caller has made already is used, and left open."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    is_ours = not ray.is_initialized()
    try:
        if is_ours:
            _knock(address)
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        yield
    except ray.exceptions.RayTaskError as error:
        raise error.cause if isinstance(error.cause, InputError | OSError) else error from None
    except (ray.exceptions.RayError, ConnectionError) as error:
        raise InputError(
            f"The Ray cluster at {address} failed: {error}\nFinished fits are kept. Repeat the command to go on."
        ) from None
    finally:
        if is_ours:
            ray.shutdown()


def _knock(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    host, _, port = address.rpartition(":")
    try:
        if address != "auto":
            socket.create_connection((host.strip("[]"), int(port)), SECONDS_TO_ANSWER).close()
    except (OSError, ValueError, OverflowError):
        raise InputError(
            f"No Ray cluster answers at --ray {address}. Give the HOST:PORT that `ray start --head` printed, or 'auto'."
        ) from None
