"""What the comparison scripts share: test maps, and timing."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

HYPSO = Path(__file__).resolve().parent.parent / "target" / "release" / "hypso"
BANDS = ("--bands", "water=40@0.3,land=50@0.8,snow=10")
SHARES = (0.4, 0.9)
TOPS = (0.0, 0.3, 0.8, 1.0)

Array = NDArray[Any]


def run_hypso(*arguments: object) -> dict[str, Any]:
    """Runs the release build and returns its report."""
    command = [str(HYPSO), *map(str, arguments), "--json"]
    report: dict[str, Any] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return report


def generate_terrain(side: int, seed: int, directory: Path) -> Array:
    """16-bit heights from `hypso generate`."""
    path = directory / "generated.npy"
    run_hypso("generate", "-o", path, "--size", side, "--seed", seed)
    codes: Array = np.load(path)
    path.unlink()
    return codes


def flood_codes(codes: Array, share: float) -> Array:
    """The same heights with the lowest `share` made one flat sea."""
    shore = np.uint16(np.quantile(codes[::7, ::7], share))
    land: Array = np.maximum(codes, shore) - shore
    return land


def add_fractions(codes: Array) -> Array:
    """Float heights, with enough added that few are equal."""
    fractions = np.random.default_rng(1).random(codes.shape, dtype=np.float32)
    heights: Array = (codes + fractions) * np.float32(3000 / 65536)
    return heights


def measure_median(run: Callable[[], object], runs: int, before: Callable[[], object] = lambda: None) -> float:
    """The median of `runs` timings, after one that warms the caches."""
    seconds = []
    for _ in range(runs + 1):
        before()
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])
