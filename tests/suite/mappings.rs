//! Saved mappings.

use hypso::{Histogram, Mapping, Options, Sample, Span, Target, Ties};
use proptest::prelude::*;

use crate::common::*;
use crate::encoders::*;
use crate::reference::*;

/// Written by the first release. It must never be changed, and must always open.
const VERSION_1: &str = include_str!("../fixtures/mapping-v1.json");

#[test]
fn version_1_mapping_round_trips() {
    let mapping = Mapping::from_json(VERSION_1).unwrap();
    assert_eq!(mapping.range(), Span::new(-500.0, 1500.0).unwrap());
    let mut heights = [-300.0f32, 0.0, 50.0, 350.0, 650.0, 1200.0];
    mapping.apply(&mut heights).unwrap();
    // Half strength between each height and the line through (100, 0), (600, 200) and (700, 1000),
    // inside 0 to 1000.
    assert_eq!(heights, [-300.0, 0.0, 25.0, 225.0, 625.0, 1200.0]);
    let as_value = |json: &str| serde_json::from_str::<serde_json::Value>(json).unwrap();
    assert_eq!(as_value(&mapping.to_json()), as_value(VERSION_1));
}

#[test]
fn chunk_result_equals_whole_map_result() {
    let directory = TestDirectory::new();
    let map = generate_terrain(300, 200, 1);
    let cases = [
        (
            "png",
            encode_png16(&map.u16()),
            encode_png16(&map.u16().crop(10, 50, 190, 40)),
        ),
        (
            "npy",
            encode_npy(&map.metres()),
            encode_npy(&map.metres().crop(10, 50, 190, 40)),
        ),
    ];
    for (extension, whole, part) in cases {
        let whole_name = format!("whole.{extension}");
        let part_name = format!("part.{extension}");
        directory.write(&whole_name, whole);
        directory.write(&part_name, part);
        for options in [
            bands_with_ties_kept(),
            Options::new(Target::earth()).ties(Ties::Keep),
            bands_with_ties_kept()
                .strength(0.7)
                .only("0.1:".parse().unwrap()),
        ] {
            let mut job = directory.job(&whole_name, "out.png", options.clone());
            job.save_mapping = Some(directory.path("m.json"));
            job.run().unwrap();
            for output in ["out.png", "out.npy"] {
                let expected = directory
                    .reshape(&whole_name, output, options.clone())
                    .crop(10, 50, 190, 40);
                assert_eq!(
                    directory.reshape(
                        &part_name,
                        output,
                        Mapping::open(directory.path("m.json")).unwrap()
                    ),
                    expected
                );
            }
        }
    }
}

#[test]
fn heights_outside_domain_clamp() {
    let mapping = Mapping::fit(
        &Histogram::of(&Vec::from_iter(100..=200i16)),
        bands_with_ties_kept(),
    )
    .unwrap();
    assert_eq!(
        [-5i16, 100, 200, 9000].map(|height| mapping.value(height).unwrap()),
        [100, 100, 200, 200]
    );
    assert!(mapping.value(f32::INFINITY).unwrap().is_nan());
}

#[test]
fn incompatible_or_newer_mapping_is_rejected() {
    let directory = TestDirectory::new();
    let map = generate_terrain(40, 30, 2);
    let fitted = |histogram| Mapping::fit(&histogram, Target::linear()).unwrap();
    let to_picture = fitted(Histogram::of(&map.u16().values));
    let to_metres = fitted(Histogram::of(&map.metres().values));
    directory.write("picture.png", encode_png16(&map.u16()));
    directory.write("metres.npy", encode_npy(&map.metres()));
    directory.write("unit.npy", encode_npy(&map.f32()));
    directory.assert_job_fails(
        &directory.job("metres.npy", "out.png", to_picture),
        &["metres.npy", "a picture's codes"],
    );
    directory.assert_job_fails(
        &directory.job("picture.png", "out.png", to_metres.clone()),
        &["picture.png", "metres"],
    );
    directory.assert_job_fails(
        &directory.job("unit.npy", "out.png", to_metres.clone()),
        &["unit.npy", "metres"],
    );
    assert_error_contains(to_metres.value(7u8), &["metres"]);

    // A chunk of open sea is within 0 to 1 too, and is no mismatch.
    directory.write("sea.npy", encode_npy(&map.map(|_| 0.0)));
    assert_eq!(
        directory
            .job("sea.npy", "out.npy", to_metres)
            .run()
            .unwrap()
            .sample,
        Sample::F32
    );
    assert_error_contains(
        Mapping::from_json(&VERSION_1.replace("\"version\": 1", "\"version\": 2")),
        &["version 2", "upgrade"],
    );
    assert_error_contains(Mapping::from_json("{\"width\": 3}"), &["not a mapping"]);
}

proptest! {
    #![proptest_config(seeded_config(128))]

    #[test]
    fn edited_mapping_never_panics(
        position in 0..40usize,
        number in "-?[0-9]{1,4}(e-?[0-9]{1,3})?",
    ) {
        let starts: Vec<usize> = VERSION_1
            .match_indices(".0")
            .map(|(at, _)| VERSION_1[..at].rfind([' ', '[']).unwrap() + 1)
            .collect();
        let start = starts[position % starts.len()];
        let edited = format!(
            "{}{number}{}",
            &VERSION_1[..start],
            &VERSION_1[start + VERSION_1[start..].find(".0").unwrap() + 2..]
        );
        let mut heights = Vec::from_iter((-60..160).map(|step| step as f32 * 10.0));
        if Mapping::from_json(&edited)
            .and_then(|mapping| mapping.apply(&mut heights))
            .is_ok()
        {
            prop_assert!(to_f64(&heights).iter().all(|height| height.is_finite()));
        }
    }
}
