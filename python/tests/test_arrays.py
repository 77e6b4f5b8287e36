import os
import signal
import threading
import tracemalloc

import hypso
import numpy as np
import pytest
import xarray as xr

BANDS = "water=40@0.3,land=50@0.8,snow=10"


def reshape_by_sorting(values):
    ordered = np.sort(values, axis=None)
    knots = ordered[[0, round(0.4 * ordered.size), round(0.9 * ordered.size), -1]]
    return np.interp(values, knots, [0, 0.3, 0.8, 1])


@pytest.mark.parametrize("shape", [(240, 320), (76800,), (1000,)])
@pytest.mark.parametrize("dtype", ["f4", "f8", ">f8", "g"])
def test_floats_match_a_sort(terrain, shape, dtype):
    values = terrain.ravel()[: np.prod(shape)].reshape(shape).astype(dtype)
    actual = hypso.reshape(values, bands=BANDS)
    assert actual.shape == shape
    np.testing.assert_allclose(actual, reshape_by_sorting(values.astype("f8")), atol=1e-6)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">u2", "i2", "u4", "i4", "u8", "i8", "f2"])
def test_every_dtype_gets_exact_shares(terrain, dtype):
    values = (terrain * 120).astype(dtype)
    for array in (values, values.ravel()):
        result = hypso.reshape(array, bands=BANDS, range=(0, 1), dtype="f4", ties="split")
        assert (result.astype("f8") < 0.3).mean() == 0.4
    expected = {"i1": "i2", "f2": "f4", ">u2": "u2"}.get(dtype, dtype if dtype[-1] in "12" else "f8")
    assert hypso.reshape(values, bands=BANDS).dtype == expected


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({"bands": BANDS, "seed": 3}, f"--bands {BANDS} --seed 3"),
        ({"target": "earth", "weights": "area"}, "--target earth --weights area"),
        ({"curve": [(0, 0), (70, 0.2), (100, 1)], "only": (0.1, None)}, "--curve 0:0,70:0.2,100:1 --only 0.1:"),
        ({"histogram": np.array([3, 1.5]), "resize": (99, 65)}, "--histogram 3,1.5 --resize 99x65"),
        (
            {"bands": BANDS, "engine": "godot", "crop": (5, 6, 70, 80)},
            f"--bands {BANDS} --crop 5,6,70,80 --fill-nodata interpolate",
        ),
    ],
)
def test_map_matches_the_command_line(terrain, run_cli, keywords, flags):
    islands = np.maximum(terrain - np.quantile(terrain, 0.6), 0).astype("f4")
    islands[20:30, 40:50] = np.nan
    np.testing.assert_array_equal(hypso.reshape(islands, **keywords), run_cli(islands, *flags.split()))


def test_any_layout_gives_the_same_result(terrain):
    islands = np.maximum(terrain, 0.6).astype("f4")
    expected = hypso.reshape(islands, bands=BANDS)
    unaligned = np.frombuffer(b"\0" + islands.tobytes(), "f4", offset=1).reshape(islands.shape)
    strided = np.repeat(islands[::-1], 2, axis=1)[::-1, ::2]
    for array in (np.asfortranarray(islands), strided, unaligned, islands.astype(">f4")):
        np.testing.assert_array_equal(hypso.reshape(array, bands=BANDS), expected)


@pytest.mark.parametrize("order", "CF")
def test_contiguous_input_is_not_copied(terrain, order):
    array = np.asarray(terrain, order=order)
    out = np.empty(terrain.shape)
    tracemalloc.start()
    assert hypso.reshape(array, bands=BANDS, out=out) is out
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 4


def test_out_may_be_the_input_or_overlap_it(terrain):
    expected = hypso.reshape(terrain, bands=BANDS)
    padded = np.vstack([terrain, terrain[:1]])
    for array, out in [
        (terrain.copy(),) * 2,
        (padded[:-1], padded[1:]),
        (terrain, np.empty(terrain.shape, ">f8", "F")),
    ]:
        assert hypso.reshape(array, bands=BANDS, out=out) is out
        np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("dtype", ["f4", "i2", "u2"])
def test_nodata_and_masked_values_are_not_counted(terrain, dtype):
    values = (terrain * 30000 + 2).astype(dtype)
    is_void = np.zeros(values.shape, bool)
    is_void[:40] = True
    expected = hypso.reshape(values[40:], bands=BANDS, ties="keep").astype("f8")
    masked = hypso.reshape(np.ma.MaskedArray(values, is_void), bands=BANDS, ties="keep")
    marked = hypso.reshape(np.where(is_void, 1, values), bands=BANDS, ties="keep", nodata=1)
    assert masked.dtype == marked.dtype == dtype
    assert (masked.mask == is_void).all()
    assert ((marked == 1) == is_void).all()
    for result in (masked, marked):
        np.testing.assert_allclose(result[40:], expected, atol=2)


def test_like_and_mask_take_arrays_and_paths(terrain, tmp_path):
    like = terrain[:50] ** 3
    mask = np.broadcast_to(np.arange(320) < 100, terrain.shape)
    np.save(tmp_path / "like.npy", like)
    hypso.write(tmp_path / "mask.png", mask * np.uint8(255))
    result = hypso.reshape(terrain, like=like, mask=mask)
    from_paths = hypso.reshape(terrain, like=tmp_path / "like.npy", mask=str(tmp_path / "mask.png"))
    np.testing.assert_array_equal(result, from_paths)
    np.testing.assert_array_equal(result[~mask], terrain[~mask])
    assert np.median(result[mask]) == pytest.approx(np.median(like), abs=1e-3)


def test_report_has_shares_and_a_preview(terrain):
    result, report = hypso.reshape(terrain, bands=BANDS, return_report=True)
    assert [band["achieved"] for band in report.bands] == [0.4, 0.5, 0.1]
    assert report._repr_png_().startswith(b"\x89PNG")
    assert "data:image/png" in report._repr_html_()
    np.testing.assert_array_equal(report.mapping.apply(terrain), result)


@pytest.mark.skipif("HYPSO_REQUIRE_GPU" not in os.environ, reason="needs a wgpu adapter")
def test_gpu_matches_the_cpu(terrain):
    values = terrain.astype("f4")
    result, report = hypso.reshape(values, target="earth", backend="gpu", return_report=True)
    assert report.backend == "gpu"
    np.testing.assert_array_equal(result, hypso.reshape(values, target="earth"))


@pytest.mark.parametrize(
    ("keywords", "error", "fragment"),
    [
        ({"band": BANDS}, TypeError, "'band'; did you mean 'bands'"),
        ({}, ValueError, "no target"),
        ({"bands": BANDS, "target": "earth"}, ValueError, "bands cannot be used with target"),
        ({"bands": {"water": 1}}, TypeError, "bands is a dict"),
        ({"target": "pluto"}, ValueError, "'pluto' is not a target"),
        ({"target": "linear", "source_range": (0, 1)}, ValueError, "source_range applies"),
        ({"bands": BANDS, "method": "fast"}, ValueError, "'method'"),
        ({"bands": BANDS, "dtype": "i8"}, TypeError, "dtype is int64"),
        ({"bands": BANDS, "mask": np.ones((2, 2))}, ValueError, "mask has shape"),
        ({"bands": BANDS, "strength": 0.1, "tolerance": 0}, ValueError, "tolerance=0 is exceeded"),
        ({"bands": BANDS, "resize": 10}, ValueError, "out must be"),
        ({"like": "missing.png"}, FileNotFoundError, "missing.png"),
    ],
)
def test_error_names_the_keyword_and_changes_nothing(terrain, keywords, error, fragment):
    array = terrain.copy()
    with pytest.raises(error, match=fragment) as raised:
        hypso.reshape(array, out=array, **keywords)
    assert "--" not in str(raised.value)
    np.testing.assert_array_equal(array, terrain)


@pytest.mark.parametrize("array", [np.ones((2, 2, 2)), [], 1.0, ["a"], [1j], [np.nan]])
def test_unsuitable_array_is_rejected(array):
    with pytest.raises((ValueError, TypeError), match=r"array has|no heights"):
        hypso.reshape(array, target="linear")


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_interrupt_from_another_thread_cancels_the_call(terrain):
    # The timer's thread can run only if the GIL is released.
    array = np.maximum(terrain, 0.6)
    out = np.zeros((12000, 12000), "u1")
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        hypso.reshape(array, bands=BANDS, resize=12000, out=out, threads=1)
    assert not out.any()


def test_data_array_keeps_its_labels_and_is_weighted_by_latitude(terrain):
    coordinates = {"lat": np.linspace(89.625, -89.625, 240), "lon": np.arange(320) * 1.125}
    array = xr.DataArray(terrain, coordinates, name="height", attrs={"source": "noise"})
    expected = array.copy(data=hypso.reshape(terrain, bands=BANDS, weights="area"))
    xr.testing.assert_identical(hypso.reshape(array, bands=BANDS), expected)
    xr.testing.assert_identical(
        hypso.reshape(array.T.expand_dims(band=[1]), bands=BANDS), expected.T.expand_dims(band=[1])
    )
    assert (hypso.reshape(array, bands=BANDS, weights="texel") < 0.3).mean() == 0.4
    resized = hypso.reshape(array, bands=BANDS, resize=(160, 480))
    np.testing.assert_allclose(resized.lat, np.linspace(89.8125, -89.8125, 480), atol=1e-9)
