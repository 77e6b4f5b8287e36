//! The PNG reader and writer, against independent ones.

use hypso::{Channel, Encoding, NoData};
use png::{BitDepth, ColorType, Filter};
use proptest::prelude::*;

use crate::common::*;
use crate::encoders::*;

proptest! {
    #![proptest_config(seeded_config(48))]

    #[test]
    fn grey_pngs_unfilter_as_written(
        (width, height) in prop_oneof![(1..70usize, 1..70usize), (2000..2100usize, 60..80usize)],
        filter in prop::sample::select(vec![
            Filter::NoFilter,
            Filter::Sub,
            Filter::Up,
            Filter::Avg,
            Filter::Paeth,
            Filter::Adaptive,
            Filter::MinEntropy,
        ]),
        is_deep: bool,
        noise_amplitude in prop_oneof![Just(0.01), Just(5.0)],
    ) {
        let map = generate_waves(width, height, 1, noise_amplitude);
        let (data, expected, largest) = match is_deep {
            true => (
                map.u16()
                    .values
                    .iter()
                    .flat_map(|code| code.to_be_bytes())
                    .collect(),
                map.u16().map(f64::from),
                65535.0,
            ),
            false => (map.u8().values, map.u8().map(f64::from), 255.0),
        };
        let bytes = encode_png(width, height, &data, |encoder| {
            encoder.set_depth(if is_deep {
                BitDepth::Sixteen
            } else {
                BitDepth::Eight
            });
            encoder.set_source_gamma(png::ScaledFloat::new(0.45));
            encoder.set_filter(filter);
        });
        assert_reads("in.PNG", &bytes, |_| {}, &expected, largest);
    }
}

#[test]
fn png_size_is_near_deflate_level_6() {
    let gentle = generate_waves(1024, 512, 4, 0.004).map(|height| height / 16.0);
    // At this width an evenly spaced sample of the bytes would meet only the flat edges.
    let mut framed = generate_waves(999, 400, 4, 0.02).u16();
    for row in framed.values.chunks_mut(999) {
        row[..250].fill(0);
        row[750..].fill(0);
    }
    let maps = [
        ("rough", generate_terrain(1024, 512, 4).u16()),
        ("gentle", gentle.u16()),
        ("islands", generate_terrain(1024, 512, 4).flooded(0.6).u16()),
        ("stretched", gentle.u16().map(|code| code * 13)),
        (
            "rough terraces",
            generate_waves(1024, 512, 4, 0.3)
                .u8()
                .map(|code| u16::from(code) * 201),
        ),
        ("framed", framed),
    ];
    for (kind, map) in maps {
        let directory = TestDirectory::new();
        let data = Vec::from_iter(map.values.iter().flat_map(|code| code.to_be_bytes()));
        let reference = encode_png(map.width, map.height(), &data, |encoder| {
            encoder.set_depth(BitDepth::Sixteen);
            encoder.set_deflate_compression(png::DeflateCompression::Level(6));
            encoder.set_filter(Filter::Adaptive);
        });
        directory.write("in.png", &reference);
        let mut job = identity_job(&directory, "in.png");
        job.output = Some(directory.path("out.png"));
        job.run().unwrap();
        assert!(directory.read("out.png") == map.map(f64::from), "{kind}");
        let ratio = directory.bytes("out.png").len() as f64 / reference.len() as f64;
        assert!(ratio < 1.03, "{kind}: {ratio}");
    }
}

#[test]
fn colour_png_reads_as_grey_channel_or_encoding() {
    let rgb = |data: &[u8]| {
        encode_png(data.len() / 3, 1, data, |encoder| {
            encoder.set_color(ColorType::Rgb)
        })
    };
    assert_reads(
        "grey.png",
        &rgb(&[10, 12, 11, 200, 200, 199]),
        |_| {},
        &create_row(&[10.0, 200.0]),
        255.0,
    );
    let colour = rgb(&[1, 134, 160, 128, 100, 64]);
    assert_file_is_rejected("colour.png", &colour, &["--channel", "--encoding"]);
    assert_reads(
        "colour.png",
        &colour,
        |read| read.channel = Some(Channel::Green),
        &create_row(&[134.0, 100.0]),
        255.0,
    );
    assert_reads(
        "colour.png",
        &colour,
        |read| read.encoding = Some(Encoding::TerrainRgb),
        &create_row(&[0.0, 831_427.2]),
        1.0,
    );
    assert_reads(
        "colour.png",
        &colour,
        |read| read.encoding = Some(Encoding::Terrarium),
        &create_row(&[-32_377.375, 100.25]),
        1.0,
    );
    assert_reads(
        "two-bit.png",
        &encode_png(4, 1, &[0b0001_1011], |encoder| {
            encoder.set_depth(BitDepth::Two)
        }),
        |_| {},
        &create_row(&[0.0, 85.0, 170.0, 255.0]),
        255.0,
    );
    let palette = encode_png(2, 1, &[1, 0], |encoder| {
        encoder.set_color(ColorType::Indexed);
        encoder.set_palette(&[9, 9, 9, 77, 77, 77][..]);
    });
    assert_reads(
        "palette.png",
        &palette,
        |_| {},
        &create_row(&[77.0, 9.0]),
        255.0,
    );
}

#[test]
fn transparent_texels_are_nodata_without_reserving_a_code() {
    let alpha = |depth, data: &[u8]| {
        encode_png(3, 1, data, |encoder| {
            encoder.set_color(ColorType::GrayscaleAlpha);
            encoder.set_depth(depth);
        })
    };
    let eight = alpha(BitDepth::Eight, &[0, 255, 7, 0, 255, 1]);
    assert_reads(
        "a.png",
        &eight,
        |_| {},
        &create_row(&[0.0, f64::NAN, 255.0]),
        255.0,
    );
    assert_reads(
        "a.png",
        &eight,
        |read| read.nodata = NoData::None,
        &create_row(&[0.0, 7.0, 255.0]),
        255.0,
    );
    assert_reads(
        "a.png",
        &eight,
        |read| read.channel = Some(Channel::Alpha),
        &create_row(&[255.0, 0.0, 1.0]),
        255.0,
    );
    assert_reads(
        "a.png",
        &alpha(BitDepth::Sixteen, &[0, 0, 0, 1, 5, 5, 0, 0, 255, 255, 9, 9]),
        |_| {},
        &create_row(&[0.0, f64::NAN, 65535.0]),
        65535.0,
    );
    assert_reads(
        "a.png",
        &encode_png(2, 1, &[4, 9], |encoder| encoder.set_trns(&[0, 9][..])),
        |_| {},
        &create_row(&[4.0, f64::NAN]),
        255.0,
    );
}
