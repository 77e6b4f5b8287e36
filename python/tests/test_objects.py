import pickle

import hypso
import numpy as np
import pytest

BANDS = "water=40@0.3,land=50@0.8,snow=10"


def test_shards_add_up_and_objects_pickle(terrain):
    codes = (terrain * 65535).astype("u2")
    histogram = pickle.loads(pickle.dumps(hypso.Histogram(codes[:100]) + hypso.Histogram(codes[100:])))
    assert histogram.texels == codes.size
    assert histogram.quantiles([0.4])[0] == np.sort(codes, axis=None)[30720]
    mapping = hypso.Mapping.fit(histogram, bands=BANDS)
    assert pickle.loads(pickle.dumps(mapping)) == mapping
    expected = hypso.reshape(codes, bands=BANDS, ties="keep")
    np.testing.assert_array_equal(mapping.apply(codes), expected)
    np.testing.assert_array_equal(mapping.lookup_table(65536, "u2")[codes], expected)
    np.testing.assert_array_equal(hypso.reshape(codes, mapping=mapping), expected)
    assert mapping.knots[1].tolist() == [mapping.cuts["water"], 0.3]


def test_file_job_matches_the_command_line(terrain, tmp_path, run_cli):
    heights = (terrain * 3000).astype("f4")
    hypso.write(tmp_path / "map.tif", heights, compress="zstd")
    assert hypso.inspect(tmp_path / "map.tif")["max"] == 3000
    report = hypso.reshape_file(tmp_path / "map.tif", tmp_path / "new/world.exr", bands=BANDS)
    assert report["bands"][0]["achieved"] == 0.4
    np.testing.assert_array_equal(hypso.read(tmp_path / "new/world.exr"), run_cli(heights, "--bands", BANDS))
    with pytest.raises(ValueError, match="in_place"):
        hypso.reshape_file(tmp_path / "map.tif", tmp_path / "map.tif", bands=BANDS)
    (tmp_path / "broken.png").write_text("not a PNG")
    with pytest.raises(OSError, match=r"broken\.png"):
        hypso.read(tmp_path / "broken.png")


def test_masked_integers_survive_a_file(tmp_path):
    array = np.ma.MaskedArray([[5, 0], [7, -3]], [[False, True], [False, False]], "i2")
    hypso.write(tmp_path / "map.tif", array)
    assert hypso.read(tmp_path / "map.tif").tolist() == [[5, None], [7, -3]]


def test_discrete_outcomes_have_exact_counts(terrain):
    assert np.bincount(hypso.tiers(terrain, [70, 25, 5]).ravel()).tolist() == [53760, 19200, 3840]
    assert np.bincount(hypso.rolls(np.zeros(600), 1, 6, target="linear")).tolist() == [0] + [100] * 6
