"""Makes a run's fits on a Ray cluster, and leaves them in the fit cache as local fits would be."""

import logging
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ray

from amsler.arrays import batches
from amsler.config import Machine
from amsler.data.dataset import Dataset
from amsler.data.imaging.cache import Entries, MemoryCache
from amsler.data.imaging.preprocessing import flatten_missing
from amsler.data.imaging.scans import RESIZED, RETINA, Scans
from amsler.errors import InputError
from amsler.findings import count
from amsler.models.image.backbone import Backbone
from amsler.models.registry import ModelSpec
from amsler.progress import Tracker, say, stop_if_cancelled
from amsler.training.fit_cache import load_fit
from amsler.training.trainer import FoldNumber, Trainer
from amsler.versions import other_versions

SCANS_PER_SHARD = 128
SECONDS_TO_ANSWER = 5
RETRIES = 5  # of a task whose worker is lost


def fit_on_cluster(address: str, trainer: Trainer, specs: list[ModelSpec], versions: dict[str, str]) -> None:
    with _connected(address):
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        nodes = [node for node in nodes if node.get("CPU")]
        if not nodes:
            raise InputError("The Ray cluster has no node with a core to give. Start a worker.")
        jobs = trainer.machine.jobs
        cores = min(jobs, *(node["CPU"] for node in nodes))
        has_gpu = trainer.machine.device != "cpu" and any(node.get("GPU") for node in nodes)
        say(f"Working on {count(len(nodes), 'Ray node')}, with {count(jobs, 'thread')} a task.")
        Cluster(trainer, cores, has_gpu, versions).fit(specs)


@dataclass(frozen=True)
class Cluster:
    trainer: Trainer
    cores: float  # reserved for each task
    has_gpu: bool
    versions: dict[str, str]
    shards: dict[str, list[Any]] = field(default_factory=dict)  # by kind, the cache entries in Ray's object store

    def fit(self, specs: list[ModelSpec]) -> None:
        trainer = self.trainer
        sent = ray.put(replace(trainer, dataset=_anonymous(trainer.dataset, MemoryCache())))
        folders = {}
        for spec in specs:
            numbers = [number for number in trainer.fold_numbers(spec) if not load_fit(trainer.folder(spec, number))]
            if not numbers:
                continue
            initial = trainer.initial(spec)
            shards = self._send_scans(initial.backbone, trainer.dataset.require_scans()) if initial else []
            sent_initial = ray.put(initial)
            for number in numbers:
                task = self._submit(_fit, sent, spec, number, sent_initial, *shards, wants_gpu=bool(spec.average))
                folders[task] = trainer.folder(spec, number)
        for task, files in _as_finished(list(folders), "Fitting on the cluster"):
            for name, content in files.items():
                path = folders[task] / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)

    def _send_scans(self, backbone: Backbone, scans: Scans) -> list[Any]:
        """Put all the cache entries that a fit will read into the object store."""
        kinds = [RETINA]  # for the out-of-distribution check at least
        tasks = []
        if backbone.config.cached:
            kinds.append(backbone.cache_kind)
            tasks = self._submit_features(backbone, scans.lacking(backbone.cache_kind))
        elif backbone.config.preparation != RETINA:
            kinds.append(RESIZED)
        flatten_missing(scans, self.trainer.machine.jobs)
        for _, entries in _as_finished(tasks, "Computing features on the cluster"):
            scans.cache.put_all(entries)
        for kind in kinds:
            if kind not in self.shards:
                self.shards[kind] = _put_shards(scans, kind)
        return [shard for kind in kinds for shard in self.shards[kind]]

    def _submit_features(self, backbone: Backbone, scans: Scans) -> list[Any]:
        if not len(scans):
            return []
        sent = ray.put(backbone)
        shards = _put_shards(scans, RESIZED)
        return [self._submit(_features, sent, self.trainer.machine, shard, wants_gpu=True) for shard in shards]

    def _submit(self, work: Callable[..., Any], *arguments: Any, wants_gpu: bool) -> Any:
        remote = _remote_run.options(
            name=work.__name__,
            max_retries=RETRIES,
            scheduling_strategy="SPREAD",
            num_cpus=self.cores,
            num_gpus=1 if wants_gpu and self.has_gpu else 0,
        )
        return remote.remote(self.versions, work, *arguments)


def _run(versions: dict[str, str], work: Callable[..., Any], *arguments: Any) -> Any:
    if differences := other_versions(versions):
        raise InputError(
            f"The worker {socket.gethostname()} has {differences}. Install the same versions on every node."
        )
    return work(*arguments)


_remote_run: Any = ray.remote(_run)


def _fit(trainer: Trainer, spec: ModelSpec, number: FoldNumber, initial: Any, *shards: Entries) -> dict[str, bytes]:
    """On a worker. Returns the files that the fit leaves, by name."""
    cache = MemoryCache()
    for shard in shards:
        cache.put_all(shard)
    with TemporaryDirectory() as fit_cache:
        trainer = replace(trainer, dataset=_anonymous(trainer.dataset, cache), fit_cache=Path(fit_cache))
        trainer.fit(spec, number, initial)
        folder = trainer.folder(spec, number)
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _features(backbone: Backbone, machine: Machine, shard: Entries) -> Entries:
    """On a worker."""
    cache = MemoryCache(entries=dict(shard))
    backbone.cache_features(Scans.of_keys(cache, [key for _, key in shard]), machine)
    return {name: arrays for name, arrays in cache.entries.items() if name not in shard}


def _anonymous(dataset: Dataset, cache: MemoryCache) -> Dataset:
    """A worker needs no ids, file names or unused columns."""
    scans = None if dataset.scans is None else Scans.of_keys(cache, dataset.scans.keys)
    return Dataset.of(table=dataset.table, scans=scans)


def _put_shards(scans: Scans, kind: str) -> list[Any]:
    shards = []
    for keys in batches(scans.keys, SCANS_PER_SHARD):
        entries = {(kind, key): scans.cache.require(kind, key) for key in keys}
        for arrays in entries.values():
            arrays.pop("frames", None)  # it holds the patient's id from the file's header
        shards.append(ray.put(entries))
    return shards


def _as_finished(tasks: list[Any], description: str) -> Iterator[tuple[Any, Any]]:
    try:
        with Tracker(description, len(tasks)) as tracker:
            while tasks:
                finished, tasks = ray.wait(tasks, timeout=1)
                for task in finished:
                    yield task, ray.get(task)
                    tracker.step()
                stop_if_cancelled()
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
            _check_reachable(address)
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        yield
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, InputError | OSError):
            raise error.cause from None
        raise
    except (ray.exceptions.RayError, ConnectionError) as error:
        raise InputError(
            f"The Ray cluster at {address} failed: {error}\nFinished fits are kept. Repeat the command to go on."
        ) from None
    finally:
        if is_ours:
            ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    host, _, port = address.rpartition(":")
    try:
        if address != "auto":
            socket.create_connection((host.strip("[]"), int(port)), SECONDS_TO_ANSWER).close()
    except (OSError, ValueError, OverflowError):
        raise InputError(
            f"No Ray cluster answers at --ray {address}. Give the HOST:PORT that `ray start --head` printed, or 'auto'."
        ) from None
