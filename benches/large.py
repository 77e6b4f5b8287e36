"""Times a map far larger than its memory budget, whole and as tiles, and prints the table in docs/performance.md.

It needs GNU time, and about 8 GB of disk.
"""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from harness import BANDS, HYPSO, generate_terrain, measure_median


def measure(title: str, side: int, source: Path, *flags: str) -> None:
    directory, peak = source.parent / "out", source.parent / "peak"
    output = directory / source.name
    job = [HYPSO, "reshape", source, "-o", output, *BANDS, "--memory", "256M", "--quiet", *flags]

    def clear() -> None:
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()

    seconds = measure_median(partial(subprocess.run, ["time", "-f", "%M", "-o", peak, *job], check=True), 3, clear)
    print(f"| {title} | {seconds:.2f} | {1e9 * seconds / side**2:.1f} | {int(peak.read_text()) >> 10} |", flush=True)


def write_inputs(directory: Path) -> None:
    cv2.imwrite(str(directory / "usual.png"), generate_terrain(8192, 1, directory))
    codes = generate_terrain(32768, 1, directory)
    cv2.imwrite(str(directory / "huge.png"), codes)
    (directory / "tiles").mkdir()
    for y, row in enumerate(np.split(codes, 32)):
        for x, tile in enumerate(np.split(row, 32, axis=1)):
            cv2.imwrite(str(directory / "tiles" / f"t_x{x}_y{y}.png"), tile)


def main() -> None:
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        directory = Path(scratch)
        write_inputs(directory)
        print("| map | s | ns a texel | peak, MiB |\n|---|---|---|---|")
        measure("8192²", 8192, directory / "usual.png")
        measure("32768²", 32768, directory / "huge.png")
        measure("32768² as 1,024 tiles", 32768, directory / "tiles")
        measure("32768², `--ties split`", 32768, directory / "huge.png", "--ties", "split")


if __name__ == "__main__":
    main()
