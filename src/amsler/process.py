"""Memory settings that affect the whole process, which only the command line may change."""

import atexit
import ctypes
import gc
import platform

_GC_THRESHOLD = 50_000  # allocations between two garbage collections

# The parameters of mallopt, as numbered in glibc's malloc.h
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3

_MIB = 2**20


def tune() -> None:
    """Make the garbage collector and the memory allocator do less work."""
    # Garbage collection while torch is imported, and at exit, costs a second and frees next to nothing.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)

    # By default glibc returns a network's feature maps to the system after every layer, which costs 10% of the time.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * _MIB)
        mallopt(_M_TRIM_THRESHOLD, 256 * _MIB)
