"""Reshapes a Zarr store on a Dask cluster.

    python examples/zarr_cluster.py heights.zarr earthlike.zarr --generate 8192

Without --scheduler it starts two local worker processes of 1 GiB each.
"""

import argparse
import time

import dask.array as da
import hypso
import numpy as np
from distributed import Client
from numpy.typing import NDArray

CHUNK_SIDE = 2048


def compute_waves(y: NDArray[np.float32], x: NDArray[np.float32]) -> NDArray[np.float32]:
    """Stand-in terrain, in metres."""
    heights = np.zeros((y.size, x.size), np.float32)
    for octave in range(4):
        frequency = 0.0011 * 2.7**octave
        heights += np.outer(np.sin(y * frequency + octave), np.cos(x * frequency) * 900 / 2**octave)
    return heights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input")
    parser.add_argument("output")
    parser.add_argument("--scheduler", help="the address of a running cluster")
    parser.add_argument("--generate", type=int, metavar="SIDE", help="create the input first")
    arguments = parser.parse_args()

    local = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1GiB", "dashboard_address": None}
    with Client(arguments.scheduler) if arguments.scheduler else Client(**local):
        if arguments.generate:
            axis = da.arange(arguments.generate, chunks=CHUNK_SIDE, dtype=np.float32)
            waves = da.blockwise(compute_waves, "yx", axis, "y", axis, "x", dtype=np.float32)
            waves.to_zarr(arguments.input)
        start = time.perf_counter()
        earthlike = hypso.reshape(da.from_zarr(arguments.input), target="earth", ties="keep")
        fitted = time.perf_counter()
        earthlike.to_zarr(arguments.output)
        print(f"Fitted in {fitted - start:.1f} s, written in {time.perf_counter() - fitted:.1f} s")


if __name__ == "__main__":
    main()
