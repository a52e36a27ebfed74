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
from amsler.parallel import in_parallel

R = TypeVar("R")
M = TypeVar("M", bound=torch.nn.Module)

LARGE_GPU_BYTES = 10e9


@dataclass(frozen=True)
class Device:
    torch_device: torch.device
    jobs: int

    @classmethod
    def of(cls, machine: Machine) -> Self:
        try:
            torch_device = torch.device(machine.device or _best_available())
            torch.zeros(1, device=torch_device).item()
        except (RuntimeError, AssertionError, ImportError) as error:
            cause = str(error).splitlines()[0][:200]
            raise InputError(f"--device {machine.device!r} cannot be used here: {cause}") from None
        return cls(torch_device, machine.jobs)

    @property
    def is_cpu(self) -> bool:
        return self.torch_device.type == "cpu"

    @property
    def is_cuda(self) -> bool:
        return self.torch_device.type == "cuda"

    @property
    def half(self) -> torch.dtype | None:
        """The 16-bit type that this hardware trains faster in, if any."""
        if self.is_cuda:
            return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
        if self.is_cpu and torch.cpu.get_capabilities().get("avx512_bf16"):
            return torch.bfloat16
        return None

    @property
    def name(self) -> str:
        """What a trained network's rounding depends on."""
        precision = str(self.half or torch.float32).removeprefix("torch.")
        return f"{self.torch_device.type}, {precision}"

    @property
    def training_rows(self) -> int:
        """The gradients of a larger batch are accumulated."""
        if self.is_cuda and torch.cuda.get_device_properties(self.torch_device).total_memory > LARGE_GPU_BYTES:
            return 128
        return 32

    @property
    def inference_rows(self) -> int:
        """More would not fit in a CPU's cache, and would run slower."""
        return 8 if self.is_cpu else self.training_rows

    def place(self, module: M) -> M:
        return module.to(self.torch_device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def tensor(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(array).to(self.torch_device, non_blocking=self.is_cuda)

    def mixed_precision(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.torch_device.type, self.half, enabled=self.half is not None)

    @contextmanager
    def deterministic(self, threads: int) -> Iterator[None]:
        """Afterwards, torch's settings and random numbers are as they were."""
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        cudnn = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
        gpus = [self.torch_device] if self.is_cuda else []
        try:
            with torch.random.fork_rng(gpus), cudnn, threadpool_limits(1, "blas"):
                yield
        finally:
            torch.set_num_threads(before)

    def infer(self, work: Callable[[Ints], R], rows: int, description: str, batch_size: int | None = None) -> list[R]:
        """Run `work` on batches of row numbers, in full precision, so that answers are the same on any machine.

        One batch on each core is quicker than all cores on one batch, and then --jobs changes no digit.
        """
        parts = batches(np.arange(rows), batch_size or self.inference_rows // 2)  # a mirrored view may double it
        with self.deterministic(threads=1):
            return list(in_parallel(torch.no_grad()(work), parts, description, self.jobs if self.is_cpu else 1))


def _best_available() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"
