"""Where a network runs, in what precision, and how much of a batch at a time."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from amsler.arrays import Array, Ints, batches
from amsler.config import Machine
from amsler.errors import InputError
from amsler.progress import in_parallel

R = TypeVar("R")
M = TypeVar("M", bound=torch.nn.Module)

ROOMY_GPU_BYTES = 10e9


@dataclass(frozen=True)
class Device:
    where: torch.device
    jobs: int

    @classmethod
    def of(cls, machine: Machine) -> Self:
        best = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        try:
            where = torch.device(machine.device or best)
            torch.zeros(1, device=where).item()
        except (RuntimeError, AssertionError, ImportError) as error:
            cause = str(error).splitlines()[0][:200]
            raise InputError(f"--device {machine.device!r} cannot be used here: {cause}") from None
        return cls(where, machine.jobs)

    @property
    def half(self) -> torch.dtype | None:
        """The 16-bit type that this hardware trains faster in."""
        if self.where.type == "cuda":
            return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
        return torch.bfloat16 if self.where.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16") else None

    @property
    def name(self) -> str:
        """What a trained network's rounding depends on."""
        return f"{self.where.type}, {str(self.half or torch.float32).removeprefix('torch.')}"

    @property
    def training_rows(self) -> int:
        """Gradients of a larger batch are accumulated."""
        roomy = (
            self.where.type == "cuda" and torch.cuda.get_device_properties(self.where).total_memory > ROOMY_GPU_BYTES
        )
        return 128 if roomy else 32

    @property
    def inference_rows(self) -> int:
        """On a processor, more would leave its cache and run slower."""
        return 8 if self.where.type == "cpu" else self.training_rows

    def hold(self, module: M) -> M:
        return module.to(self.where, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def tensor(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(array).to(self.where, non_blocking=self.where.type == "cuda")

    def mixed_precision(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.where.type, self.half, enabled=self.half is not None)

    @contextmanager
    def repeatable(self, threads: int) -> Iterator[None]:
        """Leaves torch's settings and random numbers as they were."""
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        cudnn = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
        gpus = [self.where] if self.where.type == "cuda" else []
        try:
            with torch.random.fork_rng(gpus), cudnn, threadpool_limits(1, "blas"):
                yield
        finally:
            torch.set_num_threads(before)

    def infer(self, work: Callable[[Ints], R], rows: int, description: str, batch: int | None = None) -> list[R]:
        """In full precision, so that answers are the same on any machine.

        A batch a core is quicker than all cores on one batch, and --jobs changes no digit.
        """
        jobs = self.jobs if self.where.type == "cpu" else 1
        with self.repeatable(threads=1):
            parts = batches(np.arange(rows), batch or self.inference_rows // 2)  # a mirrored view may double it
            return list(in_parallel(torch.no_grad()(work), parts, description, jobs))
