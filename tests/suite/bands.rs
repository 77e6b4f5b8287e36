//! Bands against the sorted reference, on both back ends.

use hypso::{Band, Height, Method, Options, Sample, Span, Target, Ties};
use proptest::prelude::*;

use crate::common::*;
use crate::encoders::*;
use crate::reference::*;

#[test]
fn odd_sized_pictures_match_reference() {
    let directory = TestDirectory::new();
    // The largest spans many strips, and so many GPU chunks.
    for (width, height) in [(1, 1), (7, 5), (1, 333), (333, 1), (257, 129), (1009, 517)] {
        let map = generate_terrain(width, height, 1);
        for (bytes, before) in [
            (encode_png16(&map.u16()), to_f64(&map.u16().values)),
            (encode_png8(&map.u8()), to_f64(&map.u8().values)),
        ] {
            directory.write("in.png", bytes);
            let (out, report) =
                directory.run_on_all_backends("in.png", "out.png", bands_with_ties_kept());
            assert_stretched(&before, &to_fractions(&out.values), None, ONE_CODE);
            assert_eq!(
                report.bands[0].achieved,
                count_below(&to_fractions(&out.values), 0.3) as f64 / before.len() as f64
            );
        }
    }
}

#[test]
fn float_cuts_are_exact_for_any_distribution() {
    let directory = TestDirectory::new();
    let map = generate_terrain(301, 233, 2);
    let mut spiked = map.metres();
    (spiked.values[77], spiked.values[9000]) = (32767.0, -1e9);
    let mut about_zero = map.map(|height| height as f32 - 0.5);
    about_zero.values[..4].copy_from_slice(&[0.0, -0.0, 1e-42, -1e-42]);
    for floats in [
        map.f32(),
        spiked,
        about_zero,
        map.map(|height| (4000.0 + 2.0 * height) as f32),
        map.map(|height| (30.0 * height).exp() as f32),
    ] {
        directory.write("in.npy", encode_npy(&floats));
        let before = to_f64(&floats.values);
        let options = bands_with_ties_kept().range(Span::UNIT);
        assert_stretched(
            &before,
            &directory
                .run_on_all_backends("in.npy", "out.npy", options.clone())
                .0
                .values,
            None,
            1e-6,
        );
        assert_stretched(
            &before,
            &to_fractions(
                &directory
                    .run_on_all_backends("in.npy", "out.png", options)
                    .0
                    .values,
            ),
            None,
            ONE_CODE,
        );
    }
}

#[test]
fn signed_input_keeps_range_and_excludes_spikes() {
    let directory = TestDirectory::new();
    let mut map = generate_terrain(200, 150, 3)
        .metres()
        .map(|metres| metres as i16);
    map.values[5] = 32767;
    directory.write(
        "in.npy",
        encode_npy_array("<i2", false, &[150, 200], bytemuck::cast_slice(&map.values)),
    );
    let (out, report) = directory.run_on_all_backends("in.npy", "out.npy", bands_with_ties_kept());
    assert_eq!(
        (report.range, report.spikes),
        (Span::new(-420.0, 2980.0).unwrap(), 1)
    );
    assert_stretched(
        &to_f64(&map.values),
        &out.map(|metres| (metres + 420.0) / 3400.0).values,
        None,
        1e-6,
    );
}

#[test]
fn notebook_input_matches_sorted_reference() {
    let sines = |x: f64| {
        0.5 + 0.25 * (x / 31.0).sin() + 0.12 * (x / 11.0 + 1.0).sin() + 0.06 * (x / 4.3 + 2.0).sin()
    };
    let directory = TestDirectory::new();
    let map = Grid {
        width: 600,
        values: (0..600).map(|x| sines(x.into())).collect(),
    }
    .u16();
    directory.write("in.png", encode_png16(&map));
    let (out, _) = directory.run_on_all_backends(
        "in.png",
        "out.png",
        bands_with_ties_kept().source_range(Span::UNIT),
    );
    assert_stretched(
        &to_f64(&map.values),
        &to_fractions(&out.values),
        Some((0.0, 65535.0)),
        ONE_CODE,
    );
    assert_eq!(count_below(&to_fractions(&out.values), 0.3), 240);
}

#[test]
fn cut_rounds_half_up_despite_float_error() {
    let mut values: Vec<f64> = (0..10).map(|step| f64::from(step) / 10.0).collect();
    hypso::reshape(
        &mut values,
        Target::parse_bands("a=0.1@0.2,b=0.25@0.5,c=0.65").unwrap(),
    )
    .unwrap();
    assert_eq!(count_below(&values, 0.5), 4);
}

#[test]
fn invalid_band_is_named_in_error() {
    for (text, word) in [
        ("water=40@0.8,land=50@0.3,snow=10", "land"),
        ("water=-1@0.3,land=5", "water"),
        ("water=nan@0.3,land=5", "water"),
        ("water=40@120,land=60", "120m"),
        ("water=0@0.3,land=0", "share"),
        ("water=40@0.3,land=60@0.9", "land"),
        ("sea=1@0.5,Sea=1", "Sea"),
        ("../up=1@0.5,b=1", "../up"),
        ("", "NAME=SHARE@TOP"),
    ] {
        assert_error_contains(Target::parse_bands(text), &[word]);
    }
}

#[test]
fn top_outside_range_and_empty_band_are_rejected() {
    let directory = TestDirectory::new();
    directory.write("in.npy", encode_npy(&generate_terrain(20, 20, 1).metres()));
    let job = |bands| directory.job("in.npy", "out.png", Target::parse_bands(bands).unwrap());
    directory.assert_job_fails(&job("low=1@5000m,high=1"), &["low", "5000m", "--range"]);
    directory.assert_job_fails(&job("low=1@0.5,mid=1@100m,high=1"), &["mid", "not above"]);
    directory.assert_job_fails(&job("none=1@0,rest=1"), &["none"]);
    let mut narrow = job("low=1@0.5,thin=1@0.501,high=1");
    narrow.write.sample = Some(Sample::U8);
    directory.assert_job_fails(&narrow, &["thin", "u8"]);
}

proptest! {
    #![proptest_config(seeded_config(96))]

    #[test]
    fn random_bands_hold_in_every_output_type(
        weights in prop::collection::vec(0..6usize, 1..6),
        (width, height, seed) in (1..90usize, 1..90usize, 0..1000u64),
        levels in prop_oneof![Just(1.0), Just(3.0), Just(200.0), Just(1e7)],
        method in prop_oneof![Just(Method::Stretch), Just(Method::Smooth), Just(Method::Rank)],
        ties in prop_oneof![Just(Ties::Keep), Just(Ties::Split), Just(Ties::Auto)],
        sample in prop_oneof![
            Just(Sample::U8),
            Just(Sample::U16),
            Just(Sample::I16),
            Just(Sample::F32)
        ],
        has_nodata: bool,
    ) {
        let total: usize = weights.iter().sum();
        prop_assume!(total > 0);
        let tops: Vec<f64> = (1..weights.len())
            .map(|band| -300.0 + 1300.0 * band as f64 / weights.len() as f64)
            .collect();
        let band = |(index, weight): (usize, &usize)| match tops.get(index) {
            Some(top) => Band::new(format!("b{index}"), *weight as f64, Height::Metres(*top)),
            None => Band::last("last", *weight as f64),
        };
        let target = Target::bands(weights.iter().enumerate().map(band)).unwrap();
        let mut map = generate_terrain(width, height, seed)
            .map(|height| ((height * levels).floor() * 900.0 / levels - 100.0) as f32);
        for (_, value) in map
            .values
            .iter_mut()
            .enumerate()
            .skip(1)
            .filter(|(index, _)| has_nodata && hash_to_unit(*index, seed) < 0.2)
        {
            *value = f32::NAN;
        }

        let directory = TestDirectory::new();
        directory.write("in.npy", encode_npy(&map));
        let mut job = directory.job(
            "in.npy",
            "out.tif",
            Options::new(target)
                .method(method)
                .ties(ties)
                .range(Span::new(-300.0, 1000.0).unwrap()),
        );
        job.write.sample = Some(sample);
        let report = job.run().unwrap();

        let (before, stored): (Vec<f64>, Vec<f64>) = to_f64(&map.values)
            .into_iter()
            .zip(directory.read("out.tif").values)
            .filter(|(before, _)| !before.is_nan())
            .unzip();
        assert_order_kept(&before, &stored);
        let sorted = sorted(&before);
        let mut lower = 0;
        for (index, top) in tops.iter().enumerate() {
            let actual = match report.codes {
                Some(codes) => stored
                    .iter()
                    .filter(|code| **code / f64::from(codes.largest_code) < (top + 300.0) / 1300.0)
                    .count(),
                None => count_below(&stored, *top),
            };
            let asked =
                (2 * before.len() * weights[..=index].iter().sum::<usize>() + total) / (2 * total);
            match ties {
                Ties::Keep => prop_assert_eq!(actual, nearest_level_boundary(&sorted, asked)),
                Ties::Split => prop_assert_eq!(actual, asked),
                Ties::Auto => {
                    prop_assert!(actual.abs_diff(asked) as f64 <= 0.0005 * before.len() as f64)
                }
            }
            prop_assert_eq!(
                report.bands[index].achieved,
                (actual - lower) as f64 / before.len() as f64
            );
            lower = actual;
        }
    }
}
