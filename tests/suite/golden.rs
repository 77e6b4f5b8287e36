//! Checksums of decoded output, which detect any change to a height.
//!
//! After an intended change, run the tests with `HYPSO_UPDATE_GOLDEN=1` and review the diff.

use std::fmt::Write;
use std::path::Path;

use hypso::{Histogram, Method, Options, Sample, Span, Target, Ties, Value};

use crate::common::*;
use crate::encoders::*;
use crate::reference::*;

const TIE_MODES: [Ties; 3] = [Ties::Auto, Ties::Keep, Ties::Split];

/// Value noise with a flat sea. It uses no transcendental function, so it is equal on every
/// platform.
fn create_terrain(width: usize, height: usize) -> Grid<f64> {
    let sample_octave = |x: usize, y: usize, period: usize| {
        let corner =
            |dx, dy| hash_to_unit((y / period + dy) * 4096 + x / period + dx, period as u64);
        let fraction_x = (x % period) as f64 / period as f64;
        let fraction_y = (y % period) as f64 / period as f64;
        let upper = corner(0, 0) + fraction_x * (corner(1, 0) - corner(0, 0));
        let lower = corner(0, 1) + fraction_x * (corner(1, 1) - corner(0, 1));
        upper + fraction_y * (lower - upper)
    };
    let mut values = Vec::new();
    for y in 0..height {
        for x in 0..width {
            let octaves = [(64, 0.7), (16, 0.25), (4, 0.05)];
            values.push(
                octaves
                    .iter()
                    .map(|(period, gain)| gain * sample_octave(x, y, *period))
                    .sum(),
            );
        }
    }
    Grid { width, values }.flooded(0.45)
}

fn list_targets() -> Vec<(&'static str, Options)> {
    let reference = Histogram::of(&create_terrain(90, 70).u8().values);
    vec![
        ("stretch", bands()),
        ("smooth", bands().method(Method::Smooth)),
        ("rank", bands().method(Method::Rank)),
        (
            "blended",
            bands().strength(0.6).only("0.1:0.9".parse().unwrap()),
        ),
        ("linear", Target::linear().into()),
        ("quadratic", Target::quadratic().into()),
        ("power", Target::power(2.0).unwrap().into()),
        ("normal", Target::normal(0.4, 0.2).unwrap().into()),
        ("earth", Target::earth().into()),
        (
            "histogram",
            Target::parse_histogram("1,4,0,4,1").unwrap().into(),
        ),
        (
            "curve",
            Target::parse_curve("60:0.2,95:0.7").unwrap().into(),
        ),
        ("like", Target::like(&reference).unwrap().into()),
    ]
}

fn compute_checksum(values: &[f64]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for value in values {
        let bits = if value.is_nan() {
            u64::MAX
        } else {
            (value + 0.0).to_bits()
        };
        hasher.update(&bits.to_le_bytes());
    }
    hasher.finalize()
}

/// Compares one line for each target and tie mode with the fixture `name`.
fn assert_matches_golden(name: &str, compute_outputs: impl Fn(Options) -> Vec<Vec<f64>>) {
    let mut actual = String::new();
    for (target, options) in list_targets() {
        for ties in TIE_MODES {
            write!(actual, "{target} {ties}").unwrap();
            for output in compute_outputs(options.clone().ties(ties)) {
                write!(actual, " {:08x}", compute_checksum(&output)).unwrap();
            }
            actual.push('\n');
        }
    }
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/golden/{name}.txt"));
    if std::env::var_os("HYPSO_UPDATE_GOLDEN").is_some() {
        std::fs::write(&path, &actual).unwrap();
    }
    let expected = std::fs::read_to_string(path).unwrap();
    assert_eq!(
        actual.lines().collect::<Vec<_>>(),
        expected.lines().collect::<Vec<_>>()
    );
}

/// Each line has a checksum for u8, u16, i16 and f32 output.
fn assert_file_matches_golden(name: &str, bytes: Vec<u8>) {
    let directory = TestDirectory::new();
    directory.write(name, bytes);
    assert_matches_golden(name, |options| {
        let mut outputs = Vec::new();
        for sample in [Sample::U8, Sample::U16, Sample::I16, Sample::F32] {
            let range = (sample == Sample::I16).then(|| Span::new(-300.0, 1000.0).unwrap());
            let mut job = directory.job(name, "out.tif", options.clone().range(range));
            job.write.sample = Some(sample);
            job.run().unwrap();
            outputs.push(directory.read("out.tif").values);
        }
        outputs
    });
}

/// Each line has a checksum for a short and a long slice, and for the long one's mapping applied
/// again.
fn assert_slice_matches_golden<T: Value + Into<f64>>(name: &str, values: &[T]) {
    assert_matches_golden(name, |options| {
        let mut short = values[..3000].to_vec();
        let mut long = values.to_vec();
        let mut applied = values.to_vec();
        hypso::reshape(&mut short, &options).unwrap();
        hypso::reshape(&mut long, &options)
            .unwrap()
            .apply(&mut applied)
            .unwrap();
        vec![to_f64(&short), to_f64(&long), to_f64(&applied)]
    });
}

#[test]
fn u8_file_matches_golden() {
    assert_file_matches_golden("u8.png", encode_png8(&create_terrain(161, 123).u8()));
}

#[test]
fn u16_file_matches_golden() {
    assert_file_matches_golden("u16.png", encode_png16(&create_terrain(161, 123).u16()));
}

#[test]
fn i16_file_matches_golden() {
    let map = create_terrain(161, 123)
        .metres()
        .map(|metres| metres as i16);
    assert_file_matches_golden(
        "i16.npy",
        encode_npy_array("<i2", false, &[123, 161], bytemuck::cast_slice(&map.values)),
    );
}

#[test]
fn f32_file_with_nodata_matches_golden() {
    let mut map = create_terrain(161, 123).metres();
    map.values[1000..1500].fill(f32::NAN);
    assert_file_matches_golden("f32.npy", encode_npy(&map));
}

#[test]
fn slices_match_golden() {
    let map = create_terrain(400, 340);
    assert_slice_matches_golden("u8-slice", &map.u8().values);
    assert_slice_matches_golden("u16-slice", &map.u16().values);
    assert_slice_matches_golden("f32-slice", &map.metres().values);
    assert_slice_matches_golden("f64-slice", &map.values);
}
