"""Measures fsl beside easyfsl and plain PyTorch, on the same generated work, and prints a table.

    pip install easyfsl && python benchmarks/speed [ROW ...] [--scale 0.01]

Each row runs in a process of its own, so that none inherits another's allocator or caches.
"""

import argparse
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from rows import CPU_ROWS, GPU_ROWS

from fsl_core.allocator import keep_freed_memory

ROWS = {row.__name__: row for row in (*CPU_ROWS, *GPU_ROWS)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--scale", type=float, default=1, help="below 1, a trial with less work")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, GPU: {gpu}\n")
    print("| Work | Result |\n|---|---|")
    for name in arguments.rows or ROWS:
        row = ROWS[name]
        if row in GPU_ROWS and not gpu and not arguments.rows:
            print(f"| {row.__doc__} | not measured: no GPU |")
            continue
        with tempfile.TemporaryDirectory() as folder:
            os.environ["FSL_CACHE"] = folder
            with ProcessPoolExecutor(
                1, multiprocessing.get_context("spawn"), keep_freed_memory
            ) as pool:
                result = pool.submit(row, Path(folder), arguments.scale).result()
        print(f"| {row.__doc__} | {result} |", flush=True)


if __name__ == "__main__":
    main()
