//! Flats, lakes, wrapped edges, area weights and bands without tops.

use hypso::{Method, Options, Size, Target, Ties, View, ViewJob, ViewMut, Weights, Wrap};

use crate::common::*;
use crate::encoders::*;
use crate::reference::sorted;

/// Periodic in both axes, with a flat sea of 60%.
fn generate_tileable(side: usize) -> Grid<f64> {
    let compute_height = |index: usize| {
        let [x, y] =
            [index % side, index / side].map(|at| at as f64 / side as f64 * std::f64::consts::TAU);
        (3.0 + x.cos()
            + y.cos()
            + 0.6 * (3.0 * x - 2.0 * y + 1.0).sin()
            + 0.4 * (x + 5.0 * y).sin())
            / 6.0
    };
    let values = (0..side * side).map(compute_height).collect();
    Grid {
        width: side,
        values,
    }
    .flooded(0.6)
}

/// The mean step from column `x` to the next, which for the last is the first.
fn measure_step(map: &Grid<f64>, x: usize) -> f64 {
    let steps = map
        .values
        .chunks(map.width)
        .map(|row| (row[x] - row[(x + 1) % map.width]).abs());
    steps.sum::<f64>() / map.height() as f64
}

fn transpose(map: &Grid<f64>) -> Grid<f64> {
    let height = map.height();
    let get_value = |index: usize| map.values[index % height * map.width + index / height];
    Grid {
        width: height,
        values: (0..map.values.len()).map(get_value).collect(),
    }
}

#[test]
fn split_sea_has_relief_a_winding_coast_and_no_pits() {
    // A straight shore, with a few texels just under the sea.
    let create_height = |index: usize| match index / 400 {
        y @ ..100 => (100 - y) as f32 * 10.0 + 9.0 * hash_to_unit(index, 1) as f32,
        _ if index.is_multiple_of(997) => -3.0,
        _ => 0.0,
    };
    let map = Grid {
        width: 400,
        values: (0..400 * 400).map(create_height).collect(),
    };
    let directory = TestDirectory::new();
    directory.write("in.npy", encode_npy(&map));
    let options = bands().range("0:1".parse::<hypso::Span>().unwrap());
    let (output, report) = directory.run_on_all_backends("in.npy", "out.npy", options.clone());
    assert!(report.bands.iter().all(|band| band.achieved == band.asked));

    let count_land = |x: usize| {
        (0..400)
            .filter(|y| output.values[y * 400 + x] >= 0.3)
            .count() as f64
    };
    let coast = sorted(&Vec::from_iter((0..400).map(count_land)));
    assert!(coast[399] - coast[0] > 25.0, "the coast is ruled");
    let old_sea = sorted(&output.values[100 * 400..]);
    assert!(
        old_sea[old_sea.len() - 1] > 0.45,
        "the new land has no relief"
    );
    assert!(old_sea[old_sea.len() / 4] < 0.2, "the sea has no depth");
    let steps = output
        .values
        .iter()
        .zip(&output.values[400..])
        .map(|(upper, lower)| (upper - lower).abs());
    assert!(
        steps.fold(0.0, f64::max) < 0.05,
        "there is a pit or a cliff"
    );
    assert!(directory.reshape("in.npy", "out.npy", options.seed(1)) != output);
}

#[test]
fn lake_stays_level_by_rank_unless_a_cut_needs_it() {
    let terrain = generate_terrain(200, 200, 3).u16();
    let codes = sorted(&terrain.map(f64::from).values);
    let lake = codes[12_000] as u16..=codes[12_800] as u16;
    let map = terrain.map(|code| {
        if lake.contains(&code) {
            *lake.end()
        } else {
            code
        }
    });
    let directory = TestDirectory::new();
    directory.write("in.png", encode_png16(&map));
    let count_lake_levels = |options: Options| {
        let output = directory.reshape("in.png", "out.png", options);
        let texels = map.values.iter().zip(&output.values);
        let mut levels = sorted(&Vec::from_iter(
            texels
                .filter(|(code, _)| *code == lake.end())
                .map(|(_, out)| *out),
        ));
        levels.dedup();
        levels.len()
    };
    let by_rank =
        |bands: &str| Options::new(Target::parse_bands(bands).unwrap()).method(Method::Rank);
    assert_eq!(count_lake_levels(Target::quadratic().into()), 1);
    assert_eq!(
        count_lake_levels(Options::new(Target::unchanged()).ties(Ties::Split)),
        1
    );
    assert_eq!(count_lake_levels(by_rank("low=50@0.5,high=50")), 1);
    assert!(count_lake_levels(by_rank("low=31@0.5,high=69")) > 100);
}

#[test]
fn tileable_map_has_no_seam_at_even_and_odd_sizes() {
    let directory = TestDirectory::new();
    for side in [128, 125, 90] {
        directory.write("in.png", encode_png16(&generate_tileable(side).u16()));
        let (output, report) = directory.run_on_all_backends("in.png", "out.png", bands());
        assert_eq!(report.wraps, Some([true; 2]));
        for map in [transpose(&output), output] {
            let beside = measure_step(&map, 0).midpoint(measure_step(&map, side - 2));
            assert!(measure_step(&map, side - 1) < 1.5 * beside, "{side}");
        }
    }
    let mut job = directory.job("in.png", "out.png", bands());
    job.preparation.wrap = Wrap::Y;
    assert_eq!(job.run().unwrap().wraps, Some([false, true]));
}

#[test]
fn repeated_edge_stays_equal_through_splitting_and_resizing() {
    let tile = generate_tileable(64).u16();
    let get_code = |index: usize| tile.values[index / 65 % 64 * 64 + index % 65 % 64];
    let directory = TestDirectory::new();
    directory.write(
        "in.png",
        encode_png16(&Grid {
            width: 65,
            values: (0..65 * 65).map(get_code).collect(),
        }),
    );
    for resize in ["65", "200x33"] {
        directory.run_cli(&format!(
            "reshape in.png -o out.png --bands BANDS --resize {resize}"
        ));
        let output = directory.read("out.png");
        for map in [transpose(&output), output] {
            assert_eq!(measure_step(&map, map.width - 1), 0.0, "{resize}");
        }
    }
}

fn compute_area_share_below(map: &Grid<f64>, top: f64) -> f64 {
    let mut sums = [0.0; 2];
    for (index, height) in map
        .values
        .iter()
        .enumerate()
        .filter(|(_, height)| !height.is_nan())
    {
        let weight =
            (((index / map.width) as f64 + 0.5) / map.height() as f64 * std::f64::consts::PI).sin();
        sums[usize::from(*height >= top)] += weight;
    }
    sums[0] / (sums[0] + sums[1])
}

#[test]
fn shares_of_a_globe_are_by_area_on_every_back_end() {
    let terrain = generate_terrain(360, 180, 2);
    let mut with_voids = terrain.f32();
    with_voids.values[1000..3000].fill(f32::NAN);
    let directory = TestDirectory::new();
    for (map, nodata_count) in [(with_voids, 2000), (terrain.flooded(0.7).f32(), 0)] {
        directory.write("in.npy", encode_npy(&map));
        let mut outputs = Vec::new();
        for backend in list_backends() {
            let report = directory.run_json(&format!(
                "reshape in.npy -o out.npy --bands BANDS --weights area --backend {backend}"
            ));
            assert_eq!(report["nodata_texels"], nodata_count);
            assert_eq!(report["counted_texels"], 360 * 180 - nodata_count);
            assert!((compute_area_share_below(&directory.read("out.npy"), 0.3) - 0.4).abs() < 5e-4);
            assert!((report["bands"][0]["achieved"].as_f64().unwrap() - 0.4).abs() < 1e-4);
            outputs.push(directory.bytes("out.npy"));
        }
        assert!(outputs.iter().all(|bytes| *bytes == outputs[0]));
    }
}

#[test]
fn latitude_grid_is_weighted_by_default_only_if_it_spans_ten_degrees() {
    let map = generate_terrain(60, 40, 1).f32();
    let size = Size::new(60, 40).unwrap();
    for (latitudes, weights, expected) in [
        ([80.0, 20.0], Weights::Auto, "area"),
        ([50.0, 45.0], Weights::Auto, "texel"),
        ([80.0, 20.0], Weights::Texel, "texel"),
    ] {
        let mut preparation = hypso::Preparation::default();
        preparation.weights = weights;
        let input = View::new(&map.values, size)
            .unwrap()
            .geographic([0.0, 30.0], latitudes);
        let mut output = map.values.clone();
        let job = ViewJob::new(bands()).preparation(preparation);
        assert_eq!(
            job.run_into(input, ViewMut::new(&mut output, size).unwrap())
                .unwrap()
                .weights,
            expected
        );
    }
    let directory = TestDirectory::new();
    directory.write(
        "in.tif",
        encode_geotiff(&map, Some([500_000.0, 4_000_000.0]), None),
    );
    let mut job = directory.job("in.tif", "out.tif", bands());
    job.preparation.weights = Weights::Area;
    directory.assert_job_fails(&job, &["--weights area", "projected"]);
}

#[test]
fn band_without_a_top_adds_no_crease() {
    let map = generate_terrain(200, 150, 4).f32();
    let heights = sorted(&map.map(f64::from).values);
    let directory = TestDirectory::new();
    directory.write("in.npy", encode_npy(&map));
    let parse = |text: &str| Options::new(Target::parse_bands(text).unwrap());
    for method in [Method::Stretch, Method::Smooth, Method::Rank] {
        let expected = directory.reshape(
            "in.npy",
            "out.npy",
            parse("water=40@0.5,land=60").method(method),
        );
        let options = parse("deep=10,water=30@0.5,land=50,snow=10").method(method);
        let (actual, report) = directory.run_on_all_backends("in.npy", "out.npy", options);
        assert!(
            actual
                .values
                .iter()
                .zip(&expected.values)
                .all(|(a, b)| (a - b).abs() < if method == Method::Rank { 2e-4 } else { 1e-6 }),
            "{method}"
        );
        assert!(
            report
                .bands
                .iter()
                .all(|band| (band.achieved - band.asked).abs() < 1e-9),
            "{method}"
        );
    }
    let (output, report) =
        directory.run_on_all_backends("in.npy", "out.npy", parse("water=40,land=50,snow=10"));
    assert!(output.f32() == map);
    assert_eq!(
        [report.bands[0].top, report.bands[1].top],
        [heights[12_000], heights[27_000]]
    );
}

#[test]
fn planet_reports_its_ocean_and_writes_masks_for_sea_and_land() {
    let directory = TestDirectory::with_map();
    let report = directory.run_json("reshape in.png -o out.png --target earth --band-masks masks");
    let output = directory.read("out.png");
    assert_eq!(report["ocean"]["code"], 36045);
    assert!(
        directory.read("masks/sea.png")
            == output.map(|code| if code < 36045.0 { 255.0 } else { 0.0 })
    );
    assert!((report["ocean"]["share"].as_f64().unwrap() - 0.7029).abs() < 1e-3);
    let median = sorted(&output.values)[15_000] / 65535.0 * 20000.0 - 11000.0;
    assert!((report["percentiles"][2]["after"].as_f64().unwrap() - median).abs() < 1e-6);
}

#[test]
fn reported_slopes_match_the_written_map() {
    let map = generate_terrain(200, 200, 5)
        .map(|height| height.powi(3))
        .f32();
    let directory = TestDirectory::new();
    directory.write("in.npy", encode_npy(&map));
    let input = map.map(f64::from);
    for method in [Method::Stretch, Method::Smooth, Method::Rank] {
        let (output, report) =
            directory.run_on_all_backends("in.npy", "out.npy", bands().method(method));
        let sum_water_gradients = |values: &[f64]| {
            let water = (200..199 * 200)
                .filter(|index| (1..199).contains(&(index % 200)) && output.values[*index] < 0.3);
            water
                .map(|at| {
                    (values[at + 1] - values[at - 1]).hypot(values[at + 200] - values[at - 200])
                })
                .sum::<f64>()
        };
        let expected = sum_water_gradients(&output.values) / sum_water_gradients(&input.values);
        assert!(
            (report.bands[0].slope.unwrap() / expected - 1.0).abs() < 0.08,
            "{method}"
        );
    }
}
