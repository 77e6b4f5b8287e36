"""Times hypso beside OpenCV, libvips, GDAL and scikit-image, and prints the table in docs/performance.md.

hypso is timed as a whole process. The others are already imported, and compress as fast as they can.
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pyvips
import rasterio
from harness import BANDS, SHARES, TOPS, Array, add_fractions, flood_codes, generate_terrain, measure_median, run_hypso
from matplotlib.figure import Figure
from skimage import exposure

Tool = Callable[[Path, Path], object]
ZLIB_6 = [cv2.IMWRITE_PNG_COMPRESSION, 6, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_ALL_FILTERS]


def read_png(path: Path) -> Array:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))


class Result(NamedTuple):
    title: str
    peer: str
    ratio: float


def create_lookup_table(counts: Array) -> Array:
    shares = counts.ravel().cumsum() / counts.sum()
    knots = shares.searchsorted([1e-12, *SHARES, 1 - 1e-12])
    table: Array = (np.interp(np.arange(shares.size), knots, TOPS) * 65535 + 0.5).astype(np.uint16)
    return table


def get_raw_side(path: Path) -> int:
    return int(np.sqrt(path.stat().st_size // 2))


def reshape_with_opencv(source: Path, output: Path) -> None:
    if source.suffix == ".r16":
        codes: Array = np.memmap(source, np.uint16, "r").reshape(get_raw_side(source), -1)
    else:
        codes = read_png(source)
    reshaped = cv2.LUT(codes, create_lookup_table(cv2.calcHist([codes], [0], None, [1 << 16], [0, 1 << 16])))
    if output.suffix == ".r16":
        reshaped.tofile(output)
    else:
        cv2.imwrite(str(output), reshaped)


def reshape_with_libvips(source: Path, output: Path, scale: float = 1) -> None:
    if source.suffix == ".r16":
        side = get_raw_side(source)
        image = pyvips.Image.rawload(str(source), side, side, 1, format="ushort", interpretation="grey16")
    else:
        image = pyvips.Image.pngload(str(source), memory=True)
    if scale != 1:
        image = image.resize(scale, kernel="cubic").copy_memory()
    table = pyvips.Image.new_from_array(create_lookup_table(image.hist_find().numpy())[np.newaxis])
    if output.suffix == ".r16":
        image.maplut(table).rawsave(str(output))
    else:
        image.maplut(table).pngsave(str(output), bitdepth=16, compression=1)


def write_geotiff(path: Path, heights: Array) -> None:
    grid = {"crs": "EPSG:32632", "transform": rasterio.Affine.scale(10, -10)}
    with rasterio.open(path, "w", "GTiff", *heights.shape[::-1], 1, dtype=np.float32, **grid) as file:
        file.write(heights.astype(np.float32, copy=False), 1)


def reshape_with_gdal(reshape: Callable[[Array], Array], source: Path, output: Path) -> None:
    with rasterio.open(source) as file:
        write_geotiff(output, reshape(file.read(1)))


def stretch(heights: Array) -> Array:
    ranks = [min(round(share * heights.size), heights.size - 1) for share in (0, *SHARES, 1)]
    stretched: Array = np.interp(heights, np.sort(heights.ravel())[ranks], TOPS)
    return stretched


def equalize(heights: Array) -> Array:
    equalized: Array = exposure.match_histograms(heights, np.linspace(0, 1, 1 << 12).reshape(1, -1))
    return equalized


def compare_size_with_zlib(png: Path) -> str:
    reference = cv2.imencode(".png", read_png(png), ZLIB_6)[1]
    return f"{png.stat().st_size / reference.size:.2f}"


def compare(
    title: str, heights: Array, source: Path, output: Path, flags: tuple[str, ...], peers: dict[str, Tool]
) -> Result:
    if source.suffix == ".png":
        cv2.imwrite(str(source), heights, ZLIB_6)
    elif source.suffix == ".tif":
        write_geotiff(source, heights)
    else:
        heights.tofile(source)
    clear = partial(output.unlink, missing_ok=True)
    theirs, fastest = min(
        (measure_median(partial(tool, source, output), 5, clear), name) for name, tool in peers.items()
    )
    ours = measure_median(lambda: run_hypso("reshape", source, "-o", output, *flags), 5, clear)
    size = compare_size_with_zlib(output) if output.suffix == ".png" else ""
    print(f"| {title} | {ours:.3f} | {fastest} {theirs:.3f} | {theirs / ours:.1f}x | {size} |", flush=True)
    return Result(title, fastest, theirs / ours)


def plot_results(results: list[Result], path: Path) -> None:
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([result.title for result in results], [result.ratio for result in results], color="#246ed2")
    axes.bar_label(bars, [f"{result.ratio:.1f}x {result.peer}" for result in results], padding=4)
    axes.axvline(1, color="gray", linewidth=1)
    axes.invert_yaxis()
    axes.margins(x=0.3)
    axes.set_xlabel("the fastest peer's time over hypso's")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--plot", type=Path, metavar="FILE.png")
    options = parser.parse_args()
    seed = options.seed
    warnings.simplefilter("ignore")
    pyvips.cache_set_max(0)
    pictures: dict[str, Tool] = {"OpenCV": reshape_with_opencv, "libvips": reshape_with_libvips}
    unit = ("--range", "0:1")
    print("| job | hypso, s | fastest peer, s | ratio | size over zlib 6 |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        directory = Path(scratch)
        large, png, raw, tif = (
            generate_terrain(8192, seed, directory),
            directory / "in.png",
            directory / "in.r16",
            directory / "in.tif",
        )
        to_png, to_raw, to_tif = (path.with_stem("out") for path in (png, raw, tif))
        resizers: dict[str, Tool] = {"libvips": partial(reshape_with_libvips, scale=8129 / 8192)}
        by_bands: dict[str, Tool] = {"GDAL and NumPy": partial(reshape_with_gdal, stretch)}
        by_rank: dict[str, Tool] = {"scikit-image": partial(reshape_with_gdal, equalize)}
        small, medium = (generate_terrain(side, seed, directory) for side in (1009, 4096))
        linear = ("--target", "linear", *unit)
        results = [
            compare("PNG to PNG, 8192²", large, png, to_png, BANDS, pictures),
            compare("the same with 35% flat sea", flood_codes(large, 0.35), png, to_png, BANDS, pictures),
            compare("PNG to PNG, resized to 8129²", large, png, to_png, (*BANDS, "--resize", "8129"), resizers),
            compare("PNG to PNG, 1009²", small, png, to_png, BANDS, pictures),
            compare("raw to PNG, 8192²", large, raw, to_png, BANDS, pictures),
            compare("raw to raw, 8192²", large, raw, to_raw, BANDS, pictures),
            compare("float GeoTIFF, bands, 8192²", add_fractions(large), tif, to_tif, BANDS + unit, by_bands),
            compare("float GeoTIFF, by rank, 4096²", add_fractions(medium), tif, to_tif, linear, by_rank),
        ]
    if options.plot:
        plot_results(results, options.plot)


if __name__ == "__main__":
    main()
