"""Times every reader, writer and feature on a small and a large map, and prints the table in docs/performance.md."""

import argparse
import json
import os
import shlex
import shutil
import tempfile
import warnings
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import rasterio
from harness import BANDS, Array, add_fractions, flood_codes, generate_terrain, measure_median, run_hypso

B = " ".join(BANDS)
CASES = {
    "PNG to PNG, bands": f"reshape in.png -o out.png {B}",
    **{
        f"inspect {title}": f"inspect {name}"
        for title, name in {
            "16-bit PNG": "in.png",
            "8-bit PNG": "bytes.png",
            "RGBA PNG": "rgba.png",
            "TIFF, f32": "in.tif",
            "TIFF, f32, tiled, Deflate": "deflate.tif",
            "TIFF, f32, tiled, LZW": "lzw.tif",
            "TIFF, f32, tiled, zstd": "zstd.tif",
            "OpenEXR, f32": "in.exr",
            "NumPy, f32": "in.npy",
            "NumPy, f64, Fortran order": "columns.npy",
            "raw, u16": "in.r16",
            "SRTM": "in.hgt",
            "ESRI ASCII": "in.asc",
            "PGM": "in.pgm",
            "JPEG": "in.jpg",
        }.items()
    },
    **{f"raw to {name}": f"reshape in.r16 -o out.{name} {B}" for name in ("png", "tif", "exr", "npy", "r16")},
    **{
        f"f32 to tif, {name}": f"reshape in.npy -o out.tif {B} --compress {name}" for name in ("deflate", "lzw", "zstd")
    },
    **{
        f"`{flags}`": f"reshape in.png -o out.png {flags}"
        for flags in (
            "--target linear",
            "--target normal:0.4,0.2",
            "--target earth",
            "--curve 60:0.2,95:0.7",
            "--like in.tif",
            "--mapping m.json",
        )
    },
    **{
        f"bands, `{flags}`": f"reshape in.png -o out.png {B} {flags}"
        for flags in (
            "--method smooth",
            "--strength 0.5",
            "--only 0.4:",
            "--mask mask.png",
            "--ties split",
            "--preview look.png",
            "--band-masks out",
            "--memory 32M",
            "--dry-run",
            "--weights area",
            "--engine unreal",
            "--crop 99,99,400,400",
        )
    },
    "64 tiles": f"reshape tiles -o out {B}",
    "60% flat sea, kept": f"reshape sea.png -o out.png {B} --ties keep",
    "60% flat sea, split": f"reshape sea.png -o out.png {B}",
    "8-bit map, kept": f"reshape bytes.png -o out.png {B} --ties keep",
    "8-bit map, split by rank": "reshape bytes.png -o out.png --target linear",
    "f32 with spikes, bands": f"reshape spikes.npy -o out.npy {B}",
    "f32 with spikes, by rank": "reshape spikes.npy -o out.npy --target linear",
    "f32 in whole metres, by rank": "reshape whole.npy -o out.npy --target linear",
    "f32 with voids, filled": f"reshape voids.npy -o out.npy {B} --fill-nodata interpolate",
    "f64, bands": f"reshape wide.npy -o out.npy {B}",
    "raw sea, split": f"reshape sea.r16 -o out.r16 {B}",
    "the same texels, 64 wide": f"reshape tall.r16 -o out.r16 {B}",
    "the same texels, 64 high": f"reshape wide.r16 -o out.r16 {B}",
    "generate": "generate -o out.png --size SIDE",
}


def write_inputs(codes: Array) -> None:
    heights, small = add_fractions(codes), (codes >> 8).astype(np.uint8)
    pictures = {
        "in.png": codes,
        "in.pgm": codes,
        "in.jpg": small,
        "bytes.png": small,
        "sea.png": flood_codes(codes, 0.6),
    }
    pictures |= {
        "rgba.png": cv2.cvtColor(small, cv2.COLOR_GRAY2RGBA),
        "mask.png": np.uint8(255) * (codes.T > np.median(codes[::7])),
    }
    Path("tiles").mkdir()
    for y, row in enumerate(np.array_split(codes, 8)):
        pictures |= {f"tiles/t_x{x}_y{y}.png": tile for x, tile in enumerate(np.array_split(row, 8, axis=1))}
    for name, picture in pictures.items():
        cv2.imwrite(name, picture)
    for name in ("deflate", "lzw", "zstd"):
        with rasterio.open(
            f"{name}.tif", "w", "GTiff", *codes.shape, 1, dtype=np.float32, compress=name, tiled=True, predictor=3
        ) as file:
            file.write(heights, 1)
    with rasterio.open("in.asc", "w", "AAIGrid", *codes.shape, 1, dtype=np.float32, decimal_precision=2) as file:
        file.write(heights, 1)
    codes.tofile("in.r16")
    heights.astype(">i2").tofile("in.hgt")
    np.save("in.npy", heights)
    np.save("whole.npy", heights.round())
    np.save("columns.npy", np.asfortranarray(heights, np.float64))
    np.save("wide.npy", heights.astype(np.float64))
    np.save("voids.npy", np.where(codes.T > np.quantile(codes[::7], 0.9), np.nan, heights))
    sea = pictures["sea.png"]
    tall = np.vstack(np.hsplit(sea[:, : len(sea) // 64 * 64], len(sea) // 64))
    for name, raw in {"sea": sea, "tall": tall, "wide": tall.T}.items():
        raw.tofile(f"{name}.r16")
        Path(f"{name}.json").write_text(json.dumps({"width": raw.shape[1], "height": len(raw), "bbp": 16}))
    heights[5, 5], heights[50, 50] = 1e9, -30000
    np.save("spikes.npy", heights)
    for name in ("in.tif", "in.exr"):
        run_hypso("reshape", "in.npy", "-o", name, *BANDS)
    run_hypso("reshape", "in.png", "-o", "out.png", *BANDS, "--save-mapping", "m.json")


def clear_outputs() -> None:
    shutil.rmtree("out", ignore_errors=True)
    for path in [*Path().glob("out.*"), Path("look.png")]:
        path.unlink(missing_ok=True)


def time_cases(side: int, seed: int) -> list[float]:
    home = Path.cwd()
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        os.chdir(scratch)
        write_inputs(generate_terrain(side, seed, Path(scratch)))
        runs = [partial(run_hypso, *shlex.split(line.replace("SIDE", str(side)))) for line in CASES.values()]
        seconds = [measure_median(run, 3, clear_outputs) for run in runs]
        os.chdir(home)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sides", type=int, nargs="*", default=[512, 8192])
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    columns = [time_cases(side, options.seed) for side in options.sides]
    print("| job |" + "".join(f" {side}², ms |" for side in options.sides) + "\n|---|" + "---|" * len(columns))
    for title, *seconds in zip(CASES, *columns, strict=True):
        print(f"| {title} |" + "".join(f" {1000 * taken:.0f} |" for taken in seconds))


if __name__ == "__main__":
    main()
