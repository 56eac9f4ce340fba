"""The C library's allocator."""

import ctypes
import platform


def keep_freed_memory() -> None:
    """Stop glibc from returning each freed activation to the kernel, to be faulted in again.

    This speeds up a CPU's work. It lasts for the whole process, so only the command line and
    launchers' workers call it.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 28)
