"""Times the Python package beside scikit-image, NumPy and OpenCV: python benches/arrays.py [SIDE]"""

import statistics
import sys
import timeit
from collections.abc import Callable
from typing import Any

import cv2
import hypso
import numpy as np
from numpy.typing import NDArray
from skimage.exposure import match_histograms

BANDS = "water=40@0.3,land=50@0.8,snow=10"
CUTS = np.array([0.4, 0.9])
TOPS = [0, 0.3, 0.8, 1]
Array = NDArray[Any]


def generate_terrain(side: int) -> Array:
    """Noise with the spectrum of terrain, from 0 to 1."""
    frequencies = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)) + 2 / side
    noise = np.random.default_rng(1).standard_normal((side, side))
    heights = np.fft.irfft2(np.fft.rfft2(noise) / frequencies**2, (side, side))
    normalized: Array = (heights - heights.min()) / np.ptp(heights)
    return normalized


def reshape_with_numpy(heights: Array) -> Array:
    ordered = np.sort(heights, axis=None)
    knots = ordered[[0, *(CUTS * ordered.size).astype(int), -1]]
    result: Array = np.interp(heights, knots, TOPS).astype(heights.dtype)
    return result


def reshape_with_opencv(codes: Array) -> Array:
    counts = cv2.calcHist([codes], [0], None, [65536], [0, 65536]).ravel()
    used = np.flatnonzero(counts)
    cuts = np.searchsorted(np.cumsum(counts, dtype="f8"), CUTS * codes.size)
    table = np.interp(np.arange(65536), [used[0], *cuts, used[-1]], TOPS) * 65535
    result: Array = cv2.LUT(codes, table.round().astype("u2"))
    return result


def measure_median(call: Callable[[], object], repeat: int) -> float:
    return statistics.median(timeit.repeat(call, number=1, repeat=repeat))


def compare(label: str, array: Array, keywords: Any, peer: Callable[[Array], object]) -> None:
    own = measure_median(lambda: hypso.reshape(array, **keywords), 15)
    other = measure_median(lambda: peer(array), 3)
    print(f"| {label} | {array.dtype} | {1e3 * own:.1f} | {1e3 * other:.1f} | {other / own:.1f}x |")


def main() -> None:
    heights = generate_terrain(int(sys.argv[1]) if len(sys.argv) > 1 else 4096)
    reference = np.linspace(0, 1, 4096)[None]
    print("| job and peer | dtype | hypso, ms | peer, ms | ratio |\n|---|---|---|---|---|")
    for array in (heights.astype("f4"), heights):
        compare(
            "by rank: `match_histograms`", array, {"target": "linear"}, lambda array: match_histograms(array, reference)
        )
        compare("bands: `sort` and `interp`", array, {"bands": BANDS}, reshape_with_numpy)
    codes = (heights * 65535).astype("u2")
    compare("bands: `calcHist` and `LUT`", codes, {"bands": BANDS}, reshape_with_opencv)
    values = heights.ravel()[:1000]
    seconds = measure_median(lambda: hypso.reshape(values, bands=BANDS), 2000)
    print(f"\n1,000 values: {1e6 * seconds:.0f} µs")


if __name__ == "__main__":
    main()
