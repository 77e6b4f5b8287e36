//! Undeclared no-data and spikes, which a gap separates from the terrain.

use hypso::{Inspect, NoData, Recipe, Spikes};

use crate::common::*;
use crate::encoders::*;

fn generate_metres() -> Grid<f32> {
    generate_terrain(160, 120, 1).map(|height| 500.0 + 1000.0 * height as f32)
}

fn write_npy(directory: &TestDirectory, map: &Grid<f32>, is_integer: bool) {
    let integers = map.map(|height| height as i16).values;
    let integer_bytes = encode_npy_array(
        "<i2",
        false,
        &[map.height(), map.width],
        bytemuck::cast_slice(&integers),
    );
    directory.write(
        "in.npy",
        if is_integer {
            integer_bytes
        } else {
            encode_npy(map)
        },
    );
}

#[test]
fn repeated_value_beyond_a_gap_needs_nodata() {
    let cases = [
        (-32767.0, true, 3000),
        (9999.0, true, 50),
        (1e38, false, 15_000),
        (-99999.0, false, 3000),
    ];
    for (value, is_integer, count) in cases {
        let directory = TestDirectory::new();
        let mut map = generate_metres();
        map.values[..count].fill(value);
        write_npy(&directory, &map, is_integer);
        let inspection = Inspect::new([directory.path("in.npy")]).run().unwrap();
        assert_eq!(inspection.suspected_nodata.unwrap().value, f64::from(value));

        let mut job = directory.job("in.npy", "out.npy", bands());
        let text = if value == 1e38 {
            "1e38".into()
        } else {
            value.to_string()
        };
        directory.assert_job_fails(&job, &[&format!("--nodata {text} "), "--nodata none"]);
        job.read.nodata = text.parse().unwrap();
        let report = job.run().unwrap();
        assert!(
            report.nodata_texels == count as u64
                && report.range.low() >= 500.0
                && report.range.high() <= 1500.0
        );
        job.read.nodata = NoData::None;
        assert_eq!(job.run().unwrap().nodata_texels, 0);
    }
}

#[test]
fn values_at_both_ends_are_found() {
    let directory = TestDirectory::new();
    let mut map = generate_metres();
    map.values[..1000].fill(-30_000.0);
    map.values[1000..2000].fill(30_000.0);
    write_npy(&directory, &map, true);
    let mut job = directory.job("in.npy", "out.npy", bands());
    directory.assert_job_fails(&job, &["--nodata -30000"]);
    job.read.nodata = NoData::Value(-30_000.0);
    directory.assert_job_fails(&job, &["--spikes"]);
    job.read.spikes = Some(Spikes::NoData);
    assert_eq!(job.run().unwrap().nodata_texels, 2000);
}

#[test]
fn many_spikes_need_a_policy() {
    for is_integer in [false, true] {
        let directory = TestDirectory::new();
        let mut map = generate_metres();
        for index in 0..120 {
            map.values[index * 97] = 10_000.0 + 100.0 * index as f32;
        }
        write_npy(&directory, &map, is_integer);
        let mut job = directory.job("in.npy", "out.npy", bands());
        directory.assert_job_fails(&job, &["--spikes"]);
        for (policy, expected) in [
            (Spikes::Clamp, (120, 0, false)),
            (Spikes::NoData, (120, 120, false)),
            (Spikes::Keep, (0, 0, true)),
        ] {
            job.read.spikes = Some(policy);
            let report = job.run().unwrap();
            let output = directory.read("out.npy").values;
            assert_eq!(
                (
                    report.spikes,
                    report.nodata_texels,
                    report.range.high() > 1500.0
                ),
                expected
            );
            assert_eq!(
                output.iter().filter(|height| height.is_nan()).count() as u64,
                expected.1
            );
            assert!(!output.iter().any(|height| *height > report.range.high()));
        }
    }
}

#[test]
fn flat_sea_beside_a_cliff_is_terrain() {
    let directory = TestDirectory::new();
    let map = generate_terrain(160, 120, 2).flooded(0.9).map(|height| {
        if height > 0.0 {
            300.0 + 900.0 * height as f32
        } else {
            0.0
        }
    });
    write_npy(&directory, &map, false);
    assert_eq!(
        directory
            .job("in.npy", "out.npy", bands())
            .run()
            .unwrap()
            .range
            .low(),
        0.0
    );
}

#[test]
fn reference_and_mask_have_their_own_nodata() {
    let directory = TestDirectory::new();
    let mut reference = generate_metres();
    reference.values[..5000].fill(-20_000.0);
    directory.write("like.npy", encode_npy(&reference));
    directory.write(
        "in.r16",
        bytemuck::cast_slice(&generate_terrain(128, 32, 3).u16().values),
    );
    directory.write(
        "mask.r16",
        bytemuck::cast_slice(&[[65535u16, 60_000]; 2048]),
    );
    let run = |fields: &str| {
        let json = format!(
            r#"{{"input": "in.r16", "size": "128x32", "dry-run": true, "like": "like.npy" {fields}}}"#
        );
        let mut recipe: Recipe = serde_json::from_str(&json).unwrap();
        recipe.resolve_paths(&directory.path(""));
        recipe
            .to_job(&|_| std::ops::ControlFlow::Continue(()))?
            .run()
    };
    assert_error_contains(run(""), &["like.npy", "--like-nodata -20000"]);
    let report =
        run(r#", "like-nodata": -20000, "mask": "mask.r16", "mask-nodata": 60000"#).unwrap();
    assert!(report.range.low() >= 500.0);
    assert_eq!(report.counted_texels, 2048);
}
