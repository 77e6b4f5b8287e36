import os

import dask.array as da
import hypso
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

BANDS = "water=40@0.3,land=50@0.8,snow=10"


@pytest.mark.parametrize("chunks", [(240, 320), (77, 100), ((1, 0, 239), (319, 1))])
@pytest.mark.parametrize("dtype", ["f4", "f8", "u2", "i4"])
@pytest.mark.parametrize(
    "keywords",
    [
        {"bands": BANDS, "method": "smooth", "nodata": 0},
        {"target": "earth", "ties": "keep", "dtype": "f4", "weights": "area"},
        {"target": "quadratic", "ties": "keep", "only": "0.2:", "strength": 0.7},
    ],
)
def test_any_chunking_matches_the_call_in_memory(terrain, chunks, dtype, keywords):
    array = (terrain * 60000).astype(dtype)
    result = hypso.reshape(da.from_array(array, chunks), **keywords)
    expected = hypso.reshape(array, **keywords)
    assert isinstance(result, da.Array)
    assert result.dtype == expected.dtype
    np.testing.assert_array_equal(result.compute(), expected)


@pytest.mark.parametrize("length", [1000, 200_000])
def test_values_match_the_call_in_memory(length):
    values = np.random.default_rng(2).standard_normal(length)
    result = hypso.reshape(da.from_array(values, length // 3), target="linear")
    np.testing.assert_array_equal(result.compute(), hypso.reshape(values, target="linear"))


def test_masked_and_labelled_chunks_match_the_call_in_memory(terrain):
    masked = np.ma.masked_less((terrain * 65535).astype("u2"), 9000)
    result = hypso.reshape(da.from_array(masked, 100), bands=BANDS).compute()
    assert result.tolist() == hypso.reshape(masked, bands=BANDS).tolist()
    array = xr.DataArray(terrain, {"latitude": np.linspace(-60, 80, 240), "x": np.arange(320)})
    lazy = hypso.reshape(array.chunk(90), target="mars")
    assert lazy.chunks is not None
    xr.testing.assert_identical(lazy.compute(), hypso.reshape(array, target="mars"))


def test_what_needs_the_whole_map_is_an_error(terrain):
    flooded = da.from_array(np.maximum(terrain, np.quantile(terrain, 0.7)), 100)
    with pytest.raises(ValueError, match='ties="keep"'):
        hypso.reshape(flooded, bands=BANDS)
    with pytest.raises(ValueError, match="resize does not apply"):
        hypso.reshape(flooded, bands=BANDS, resize=100)


def test_cluster_survives_a_killed_worker(terrain, tmp_path):
    def exit_once(chunk):
        try:
            (tmp_path / "killed").touch(exist_ok=False)
        except FileExistsError:
            return chunk
        os._exit(1)

    array = terrain.astype("f4")
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster):
        source = da.from_array(array, 80).map_blocks(exit_once, meta=array[:0])
        result = hypso.reshape(source, target="earth").compute()
    assert (tmp_path / "killed").exists()
    np.testing.assert_array_equal(result, hypso.reshape(array, target="earth"))
