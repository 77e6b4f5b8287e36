//! Damaged files: an error that names the file, never a panic or a hang, and nothing left behind.

use std::sync::LazyLock;

use proptest::prelude::*;

use crate::common::*;
use crate::encoders::*;

static FILES: LazyLock<Vec<(&str, Vec<u8>)>> = LazyLock::new(|| {
    let map = generate_terrain(33, 33, 1);
    let colour = Vec::from_iter(map.u8().values.iter().flat_map(|code| [*code; 4]));
    let tiled = |compression| {
        encode_sparse_tiled_tiff(
            &map.metres().map(|metres| metres as i16),
            16,
            compression,
            2,
        )
    };
    vec![
        ("grey.png", encode_png16(&map.u16())),
        (
            "colour.png",
            encode_png(33, 33, &colour, |encoder| {
                encoder.set_color(png::ColorType::Rgba)
            }),
        ),
        (
            "strips.tif",
            encode_geotiff(&map.metres(), Some([0.0, 0.0]), Some("-9999")),
        ),
        ("tiles.tif", tiled(1)),
        ("lzw.tif", tiled(5)),
        ("packbits.tif", tiled(32773)),
        ("zstd.tif", tiled(50000)),
        (
            "a.exr",
            encode_exr(&map.f32(), &["Y"], exr::prelude::Encoding::SMALL_LOSSLESS),
        ),
        ("a.npy", encode_npy(&map.metres())),
        ("a.jpg", encode_jpeg(&map.u8())),
        (
            "a.asc",
            format!(
                "ncols 33\nnrows 33\nxllcorner 0\nyllcorner 0\ncellsize 1\n{}",
                join_values(&map.u8(), " ")
            )
            .into(),
        ),
        (
            "plain.pgm",
            format!("P2 33 33 255\n{}", join_values(&map.u8(), "\n")).into(),
        ),
        (
            "binary.pgm",
            [b"P5 33 33 255\n", &map.u8().values[..]].concat(),
        ),
        (
            "N00E000.hgt",
            map.u8().values.iter().flat_map(|code| [0, *code]).collect(),
        ),
        ("a.r16", bytemuck::cast_slice(&map.u16().values).to_vec()),
    ]
});

/// Says whether the file was read.
fn try_reading(name: &str, bytes: &[u8]) -> bool {
    let directory = TestDirectory::new();
    directory.write(name, bytes);
    let mut job = identity_job(&directory, name);
    let before = directory.snapshot();
    job.resources.memory = 64 << 20;
    let Err(error) = job.run() else { return true };
    assert!(
        error.to_string().contains(name) && directory.snapshot() == before,
        "{error}"
    );
    false
}

proptest! {
    #![proptest_config(seeded_config(1200))]

    #[test]
    fn changed_bytes_never_panic(
        file in 0..FILES.len(),
        changes in prop::collection::vec(
            (
                prop_oneof![0..160usize, 0..5000usize],
                any::<bool>(),
                any::<u8>(),
            ),
            1..4,
        ),
    ) {
        let (name, original) = &FILES[file];
        let mut bytes = original.clone();
        for (position, from_end, byte) in changes {
            let position = position % bytes.len();
            bytes[if from_end {
                original.len() - 1 - position
            } else {
                position
            }] = byte;
        }
        // Grey PNGs are checked to their last chunk, which holds nothing.
        let is_checked =
            *name == "grey.png" && bytes[..bytes.len() - 12] != original[..bytes.len() - 12];
        prop_assert!(!(try_reading(name, &bytes) && is_checked));
    }
}

#[test]
fn truncated_file_is_rejected() {
    for (name, bytes) in FILES.iter() {
        assert!(try_reading(name, bytes), "{name}");
        for len in [0, 5, 41, bytes.len() / 2, bytes.len() - 7] {
            assert!(
                !try_reading(name, &bytes[..len]),
                "{name} cut to {len} bytes was read"
            );
        }
    }
}

#[test]
fn png_with_wrong_declared_size_is_rejected() {
    for side in [900_000u32, 34, 1] {
        let mut bytes = encode_png16(&generate_terrain(33, 3300, 1).u16());
        bytes[16..24].copy_from_slice(
            &[side.to_be_bytes(), (side * 100).min(900_000).to_be_bytes()].concat(),
        );
        let crc = crc32fast::hash(&bytes[12..29]);
        bytes[29..33].copy_from_slice(&crc.to_be_bytes());
        assert!(!try_reading("claim.png", &bytes));
    }
}
