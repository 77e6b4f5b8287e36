//! Every target, method and blend.

use hypso::{Height, Histogram, Method, Options, Span, Target, Ties};

use crate::common::*;
use crate::encoders::*;
use crate::reference::*;

#[track_caller]
fn assert_shares(values: &[f64], expected: impl IntoIterator<Item = (f64, f64)>) {
    for (height, share) in expected {
        let actual = count_below(values, height) as f64 / values.len() as f64;
        assert!(
            (actual - share).abs() < 3e-4,
            "{actual} is below {height}, not {share}"
        );
    }
}

#[test]
fn each_target_gives_its_distribution() {
    let directory = TestDirectory::new();
    let map = generate_terrain(400, 300, 4);
    let along = |share: fn(f64) -> f64| {
        Vec::from_iter(
            (1..10)
                .map(|tenth| f64::from(tenth) / 10.0)
                .map(|height| (height, share(height))),
        )
    };
    let cases: [(Options, Vec<(f64, f64)>); 8] = [
        (Target::linear().into(), along(|height| height)),
        (
            Target::quadratic().into(),
            along(|height| 1.0 - (1.0 - height).powi(2)),
        ),
        (
            Target::power(2.5).unwrap().into(),
            along(|height| height.powf(0.4)),
        ),
        // From a table of the normal distribution, cut off at two deviations below and three above.
        (
            Target::normal(0.4, 0.2).unwrap().into(),
            vec![(0.2, 0.139261), (0.4, 0.489036), (0.6, 0.838810)],
        ),
        (
            Target::parse_histogram("1,4,0,4,1").unwrap().into(),
            vec![(0.1, 0.05), (0.3, 0.3), (0.5, 0.5), (0.8, 0.9)],
        ),
        (
            Target::parse_curve("60:0.2,95:0.7").unwrap().into(),
            vec![(0.2, 0.6), (0.7, 0.95)],
        ),
        (
            bands().method(Method::Rank),
            vec![(0.15, 0.2), (0.3, 0.4), (0.55, 0.65), (0.9, 0.95)],
        ),
        (bands().method(Method::Smooth), vec![(0.3, 0.4), (0.8, 0.9)]),
    ];
    for (name, bytes, before) in [
        (
            "in.png",
            encode_png16(&map.u16()),
            to_f64(&map.u16().values),
        ),
        ("in.npy", encode_npy(&map.f32()), to_f64(&map.f32().values)),
    ] {
        directory.write(name, bytes);
        for (options, expected) in cases.clone() {
            let (out, report) = directory.run_on_all_backends(name, "out.png", options);
            assert_shares(&to_fractions(&out.values), expected);
            assert_order_kept(&before, &out.values);
            assert_eq!(report.largest_gap.is_some(), report.bands.is_empty());
        }
    }
}

#[test]
fn planet_output_is_in_metres() {
    let directory = TestDirectory::new();
    directory.write("in.npy", encode_npy(&generate_terrain(400, 300, 5).f32()));
    for (planet, expected) in [
        (
            Target::earth(),
            [(-5000.0, 0.1397), (0.0, 0.7029), (2000.0, 0.9653)],
        ),
        (
            Target::moon(),
            [(-3000.0, 0.0728), (0.0, 0.6122), (4000.0, 0.9455)],
        ),
        (
            Target::mars(),
            [(-4000.0, 0.1411), (0.0, 0.5124), (10000.0, 0.9979)],
        ),
    ] {
        assert_shares(
            &directory.reshape("in.npy", "out.npy", planet).values,
            expected,
        );
    }
}

#[test]
fn float_ranks_are_accurate_with_spikes_skew_and_flats() {
    let directory = TestDirectory::new();
    let map = generate_terrain(500, 400, 6);
    let mut spiked = map.f32();
    spiked.values[3] = 1e9;
    for floats in [
        spiked,
        map.map(|height| (30.0 * height).exp() as f32),
        map.flooded(0.5).metres(),
        map.metres().map(f32::round),
    ] {
        directory.write("in.npy", encode_npy(&floats));
        let (out, _) = directory.run_on_all_backends(
            "in.npy",
            "out.npy",
            Options::new(Target::linear())
                .range(Span::UNIT)
                .ties(Ties::Keep),
        );
        assert!(max_difference(&out.values, &mid_ranks(&to_f64(&floats.values))) <= 1e-4);
        assert_order_kept(&to_f64(&floats.values), &out.values);
    }
}

#[test]
fn reported_gap_matches_output_file() {
    let directory = TestDirectory::new();
    let mut map = generate_terrain(200, 200, 7).flooded(0.5).f32();
    map.values[..4000].fill(f32::NAN);
    directory.write("in.npy", encode_npy(&map));
    let sea = map.values.iter().filter(|height| **height == 0.0).count() as f64 / 36000.0;
    for output in ["out.png", "out.npy"] {
        let gap = |ties| {
            directory
                .job("in.npy", output, Options::new(Target::linear()).ties(ties))
                .run()
                .unwrap()
                .largest_gap
                .unwrap()
        };
        assert!((gap(Ties::Keep) - sea / 2.0).abs() < 1e-4 && gap(Ties::Auto) < 2e-4);
    }
}

#[test]
fn reference_target_has_no_terraces() {
    let directory = TestDirectory::new();
    let reference = generate_terrain(310, 290, 8);
    directory.write("in.png", encode_png16(&generate_terrain(400, 300, 9).u16()));
    let out = directory.reshape(
        "in.png",
        "out.npy",
        Target::like_file(directory.write("metres.npy", encode_npy(&reference.metres()))).unwrap(),
    );
    let sorted = sorted(&to_f64(&reference.metres().values));
    assert_shares(
        &out.values,
        [0.05, 0.5, 0.9].map(|share| (sorted[(share * sorted.len() as f64) as usize], share)),
    );

    let mut out = crate::reference::sorted(
        &directory
            .reshape(
                "in.png",
                "out.png",
                Target::like(&Histogram::of(&reference.u8().values)).unwrap(),
            )
            .values,
    );
    out.dedup();
    assert!(out.len() > 20_000, "{} levels", out.len());
}

#[test]
fn strength_blends_with_the_unchanged_map() {
    let directory = TestDirectory::new();
    let map = generate_terrain(120, 90, 10);
    directory.write("in.npy", encode_npy(&map.metres()));
    let [none, half, full] = [0.0, 0.5, 1.0].map(|strength| {
        directory
            .run_on_all_backends("in.npy", "out.npy", bands().strength(strength))
            .0
            .values
    });
    assert_eq!(none, to_f64(&map.metres().values));
    assert!(
        max_difference(
            &half,
            &Vec::from_iter(
                none.iter()
                    .zip(full)
                    .map(|(none, full)| (none + full) / 2.0)
            )
        ) < 1e-3
    );
    directory.assert_job_fails(
        &directory.job("in.npy", "o.npy", bands().strength(f64::NAN)),
        &["strength"],
    );
}

#[test]
fn only_keeps_heights_outside_window_exactly() {
    let directory = TestDirectory::new();
    let map = generate_terrain(300, 200, 11).metres();
    directory.write("in.npy", encode_npy(&map));
    let is_land = |index: &usize| map.values[*index] > 0.0;
    for (target, expected) in [
        (Target::quadratic(), (1490.0, 0.75)),
        (Target::earth(), (1000.0, (91.92 - 70.29) / (100.0 - 70.29))),
    ] {
        let (out, report) = directory.run_on_all_backends(
            "in.npy",
            "out.npy",
            Options::new(target).only("0m:".parse().unwrap()),
        );
        assert!((0..out.values.len()).all(|index| if is_land(&index) {
            out.values[index] > 0.0
        } else {
            out.values[index] == f64::from(map.values[index])
        }));
        let land: Vec<f64> = (0..out.values.len())
            .filter(is_land)
            .map(|index| out.values[index])
            .collect();
        assert_shares(&land, [expected]);
        assert_eq!(report.counted_texels, land.len() as u64);
    }
    directory.assert_job_fails(
        &directory.job("in.npy", "o.npy", bands().only("5000m:".parse().unwrap())),
        &["--only"],
    );
}

#[test]
fn bands_span_the_window() {
    let directory = TestDirectory::new();
    let map = generate_terrain(300, 200, 12).u16();
    directory.write("in.png", encode_png16(&map));
    let (out, report) = directory.run_on_all_backends(
        "in.png",
        "out.png",
        bands_with_ties_kept().only("0.2:0.7".parse().unwrap()),
    );
    let (inside, outside): (Vec<_>, Vec<_>) = to_fractions(&to_f64(&map.values))
        .into_iter()
        .zip(to_fractions(&out.values))
        .partition(|(before, _)| *before > 0.2 && *before < 0.7);
    assert!(
        outside.iter().all(|(before, after)| before == after)
            && inside.iter().all(|(_, after)| *after > 0.2 && *after < 0.7)
    );
    assert_shares(
        &Vec::from_iter(inside.iter().map(|(_, after)| *after)),
        [(0.35, 0.4), (0.6, 0.9)],
    );
    assert!((report.bands[0].top - 0.35).abs() < 1e-12);
}

#[test]
fn mask_counts_weights_from_half_and_blends() {
    let directory = TestDirectory::new();
    let map = generate_terrain(300, 250, 13).u16();
    let weights =
        generate_terrain(300, 250, 14).map(|height| [0u8, 64, 255][(height * 2.99) as usize]);
    directory.write("in.png", encode_png16(&map));
    let mut job = directory.job("in.png", "out.png", bands_with_ties_kept());
    job.mask = Some(directory.write("mask.png", encode_png8(&weights)));
    let report = job.run().unwrap();
    let out = directory.read("out.png");
    let with_weight = |weight: u8| -> (Vec<f64>, Vec<f64>) {
        (0..out.values.len())
            .filter(|index| weights.values[*index] == weight)
            .map(|index| (f64::from(map.values[index]), out.values[index]))
            .unzip()
    };
    let full = with_weight(255);
    let soft = with_weight(64);
    let none = with_weight(0);
    assert_stretched(&full.0, &to_fractions(&full.1), None, ONE_CODE);
    assert_eq!(
        (none.0, report.counted_texels),
        (none.1, full.0.len() as u64)
    );
    let xs = sorted(&full.0);
    let ys = sorted(&full.1);
    let expected: Vec<f64> = soft
        .0
        .iter()
        .map(|before| before + (interpolate(*before, &xs, &ys) - before) * 64.0 / 255.0)
        .collect();
    assert!(max_difference(&soft.1, &expected) < 3.0);

    job.mask = Some(directory.write("small.png", encode_png8(&weights.crop(0, 0, 30, 20))));
    directory.assert_job_fails(&job, &["small.png", "30x20", "300x250"]);
    job.mask = Some(directory.write(
        "metres.npy",
        encode_npy(&generate_terrain(300, 250, 1).metres()),
    ));
    directory.assert_job_fails(&job, &["metres.npy", "from 0 to 1"]);
    job.save_mapping = Some(directory.path("m.json"));
    directory.assert_job_fails(&job, &["--save-mapping", "--mask"]);
}

#[test]
fn invalid_target_names_its_value() {
    assert_error_contains(Target::histogram(&[1.0, -2.0]), &["weight 2", "-2"]);
    assert_error_contains(Target::histogram(&[0.0, 0.0]), &["every weight"]);
    assert_error_contains(Target::histogram(&[f64::NAN]), &["NaN"]);
    assert_error_contains(
        Target::parse_curve("0:0,50:0.6,70:0.4"),
        &["falls", "0.4", "handle 3"],
    );
    assert_error_contains(Target::parse_curve("0:0,0.6:0.2,1:1"), &["percentages"]);
    assert_error_contains(
        Target::curve(&[(f64::NAN, Height::Fraction(0.5))]),
        &["NaN"],
    );
    assert_error_contains("power:0".parse::<Target>(), &["power"]);
    assert_error_contains("normal:0.5,0".parse::<Target>(), &["deviation"]);
    assert_error_contains("venus".parse::<Target>(), &["venus", "mars"]);
}

#[test]
fn measured_input_keeps_its_heights_in_a_wider_range() {
    let directory = TestDirectory::new();
    let map = generate_terrain(100, 80, 1).metres();
    directory.write("in.npy", encode_npy(&map));
    let sea_share = count_below(&to_f64(&map.values), 0.0) as f64 / 8000.0;
    for high in [2000.0, 4000.0] {
        let options = Options::new(Target::quadratic()).range(Span::new(-3000.0, high).unwrap());
        let output = directory.reshape("in.npy", "out.npy", options.only("0m:".parse().unwrap()));
        for (before, after) in map.values.iter().zip(output.values) {
            assert!(if *before > 0.0 {
                after > 0.0
            } else {
                after == f64::from(*before)
            });
        }
    }
    let options = Options::new(Target::parse_bands("sea=1@0m,land=1").unwrap())
        .range(Span::new(-9000.0, 3000.0).unwrap());
    assert_eq!(
        directory
            .job("in.npy", "out.npy", options)
            .run()
            .unwrap()
            .bands[0]
            .before,
        sea_share
    );
}

#[test]
fn source_range_that_excludes_a_knot_is_rejected() {
    let directory = TestDirectory::new();
    directory.write("in.png", encode_png16(&generate_terrain(50, 50, 1).u16()));
    for (range, fragment) in [("0.9:1", "water"), ("0:3776", "passes 1")] {
        let options = bands().source_range(range.parse::<Span>().unwrap());
        directory.assert_job_fails(
            &directory.job("in.png", "out.png", options),
            &["--source-range", fragment],
        );
    }
}

proptest::proptest! {
    #![proptest_config(seeded_config(60))]

    #[test]
    fn order_is_kept_among_uncounted_texels_beside_a_split_level(
        counted in proptest::collection::vec(0..4u8, 60),
        uncounted in proptest::collection::vec(0..40u8, 120),
        method in proptest::sample::select(vec![
            hypso::Method::Stretch,
            hypso::Method::Smooth,
            hypso::Method::Rank,
        ]),
    ) {
        let directory = TestDirectory::new();
        let codes = Vec::from_iter(
            counted
                .iter()
                .map(|level| level * 10)
                .chain(uncounted.iter().copied()),
        );
        directory.write(
            "in.png",
            encode_png8(&Grid {
                width: 180,
                values: codes,
            }),
        );
        let weights = Grid {
            width: 180,
            values: [[255; 60], [100; 60], [100; 60]].concat(),
        };
        let mut job = directory.job("in.png", "out.png", bands().method(method));
        job.mask = Some(directory.write("mask.png", encode_png8(&weights)));
        let report = job.run().unwrap();
        proptest::prop_assert_eq!(report.bands[0].achieved, 0.4);
        assert_order_kept(&to_f64(&uncounted), &directory.read("out.png").values[60..]);
    }
}
