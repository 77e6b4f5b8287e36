//! Readers and writers, against independent ones. `png_files` has what is particular to PNG.

use std::io::Cursor;

use hypso::{Compression, Endian, Inspect, NoData, Sample, Span, Target};
use proptest::prelude::*;

use tiff::tags::Tag;

use crate::common::*;
use crate::encoders::*;
use crate::reference::*;

proptest! {
    #![proptest_config(seeded_config(48))]

    #[test]
    fn every_encoder_round_trips_through_two_decoders(
        (width, height) in prop_oneof![(1..40usize, 1..40usize), (300..700usize, 200..400usize)],
        (name, compression) in prop::sample::select(vec![
            ("out.png", Compression::None),
            ("out.png", Compression::None),
            ("out.exr", Compression::None),
            ("out.npy", Compression::None),
            ("out.tif", Compression::None),
            ("out.tif", Compression::Deflate),
            ("out.tif", Compression::Lzw),
            ("out.tif", Compression::Zstd),
        ]),
        (sea, steps, noise_amplitude) in (
            prop_oneof![Just(0.0), Just(0.7)],
            prop_oneof![Just(1u16), Just(1024)],
            prop_oneof![Just(0.0), Just(0.05), Just(9.0)],
        ),
        sample in prop::sample::select(vec![Sample::U8, Sample::U16, Sample::F32]),
    ) {
        let directory = TestDirectory::new();
        let map = generate_waves(width, height, 2, noise_amplitude)
            .flooded(sea)
            .u16()
            .map(|code| code / steps * steps);
        let sample = match name {
            "out.png" if sample == Sample::F32 => Sample::U16,
            "out.exr" | "out.npy" => Sample::F32,
            _ => sample,
        };
        directory.write("in.png", encode_png16(&map));
        let mut job = identity_job(&directory, "in.png");
        (job.output, job.write.compression, job.write.sample) =
            (Some(directory.path(name)), compression, Some(sample));
        job.run().unwrap();
        let (expected, largest) = match sample {
            Sample::U8 => (map.map(|code| (f64::from(code) / 257.0).round()), 255.0),
            Sample::U16 => (map.map(f64::from), 65535.0),
            _ => (
                map.map(|code| f64::from((f64::from(code) / 65535.0) as f32)),
                1.0,
            ),
        };
        prop_assert!(directory.read(name) == expected);
        assert_reads(name, &directory.bytes(name), |_| {}, &expected, largest);
    }

    #[test]
    fn text_grids_parse_with_any_line_wrapping(
        width in 1..400usize,
        height in 1..300usize,
        between in "( |  |\t|\r\n|\n| \n\n)",
        end in "(|\n|\r\n\u{1a})",
    ) {
        let map = generate_terrain(width, height, 3);
        let asc = format!(
            "ncols {width}\nnrows {height}\n{}{end}",
            join_values(&map.metres(), &between)
        );
        assert_reads(
            "in.asc",
            asc.as_bytes(),
            |_| {},
            &map.metres().map(f64::from),
            1.0,
        );
        let codes = map.map(|height| (height * 1000.0) as u16);
        assert_reads(
            "in.pgm",
            format!(
                "P2\n# made by hand\n{width} {height}\n1000\n{}{end}",
                join_values(&codes, &between)
            )
            .as_bytes(),
            |_| {},
            &codes.map(f64::from),
            1000.0,
        );
    }
}

#[test]
fn nodata_round_trips_as_code_0_in_unsigned_output() {
    let directory = TestDirectory::new();
    let mut map = generate_terrain(90, 70, 4).metres();
    map.values[100..900].fill(f32::NAN);
    map.values[3..6].copy_from_slice(&[f32::NEG_INFINITY, f32::MAX, 3000.0]);
    directory.write("in.npy", encode_npy(&map));
    for name in ["out.png", "out.tif"] {
        let mut job = directory.job("in.npy", name, bands());
        job.write.sample = Some(Sample::U16);
        let codes = job.run().unwrap().codes.unwrap();
        assert_eq!(
            (codes.lowest, codes.highest, codes.zero_is_nodata),
            (-420.0, 3000.0, true)
        );
        assert!(
            directory
                .read(name)
                .values
                .iter()
                .zip(&map.values)
                .all(|(code, before)| (*code == 0.0) == (before.is_nan() || before.abs() > 1e38))
        );
        assert_eq!(
            Inspect::new([directory.path(name)])
                .run()
                .unwrap()
                .nodata_texels,
            802
        );
    }
}

#[test]
fn geotiff_keeps_georeferencing_and_reserves_nodata_value() {
    // The marker lies inside the range, and on the shore line itself.
    let directory = TestDirectory::new();
    let mut map = generate_terrain(120, 90, 5).map(|height| 1.0 + 100.0 * height as f32);
    map.values[..500].fill(0.0);
    directory.write("in.tif", encode_geotiff(&map, Some([5e5, 46e5]), Some("0")));
    let options = hypso::Options::new(Target::parse_bands("sea=25@0m,land=75").unwrap())
        .range(Span::new(-50.0, 50.0).unwrap());
    let (out, report) = directory.run_on_all_backends("in.tif", "out.tif", options);
    assert!(
        out.values
            .iter()
            .zip(&map.values)
            .all(|(after, before)| (*after == 0.0) == (*before == 0.0))
    );
    assert_eq!(
        (count_below(&out.values, 0.0), report.bands[0].achieved),
        (2575, 0.25)
    );
    let mut tiff = tiff::decoder::Decoder::new(Cursor::new(directory.bytes("out.tif"))).unwrap();
    assert_eq!(tiff.get_tag_ascii_string(Tag::GdalNodata).unwrap(), "0");
    assert_eq!(
        tiff.get_tag_f64_vec(Tag::ModelTiepointTag).unwrap(),
        [0.0, 0.0, 0.0, 5e5, 46e5, 0.0]
    );
    assert_eq!(
        tiff.get_tag_u16_vec(Tag::GeoKeyDirectoryTag).unwrap()[7],
        32633
    );
}

proptest! {
    #![proptest_config(seeded_config(100))]

    #[test]
    fn tiled_sparse_big_endian_tiffs_read(
        side in prop_oneof![Just(16usize), Just(64), Just(256)],
        (past_edge, height) in (1..12usize, 1..300usize),
        compression in prop::sample::select(vec![1, 5, 5, 5, 8, 32773, 50000]),
        predictor in 1..3u16,
        relief in prop_oneof![Just(3.0), Just(3000.0)],
    ) {
        let width = 2 * side + past_edge;
        let predictor = if compression == 1 || compression == 32773 {
            1
        } else {
            predictor
        };
        let map =
            generate_waves(width, height, 6, 0.01).map(|height| (height * relief).abs() as i16);
        let mut expected = map.map(f64::from);
        for row in expected.values.chunks_mut(width).take(side) {
            row[side..2 * side].fill(f64::NAN);
        }
        assert_reads(
            "in.TIFF",
            &encode_sparse_tiled_tiff(&map, side, compression, predictor),
            |_| {},
            &expected,
            1.0,
        );
    }
}

#[test]
fn exr_scan_lines_and_tiles_read() {
    use exr::prelude::Encoding;
    let map = generate_terrain(150, 140, 7).metres();
    for (names, encoding) in [
        (&["Y"][..], Encoding::UNCOMPRESSED),
        (&["depth"], Encoding::FAST_LOSSLESS),
        (&["A", "B", "G", "R"], Encoding::SMALL_LOSSLESS),
        (&["R"], Encoding::SMALL_FAST_LOSSLESS),
    ] {
        assert_reads(
            "in.exr",
            &encode_exr(&map, names, encoding),
            |_| {},
            &map.map(f64::from),
            1.0,
        );
    }
    assert_file_is_rejected(
        "in.exr",
        &encode_exr(&map, &["U", "V"], Encoding::UNCOMPRESSED),
        &["U, V"],
    );
}

#[test]
fn numpy_arrays_of_any_number_type_and_order_read() {
    let map = generate_terrain(70, 50, 8)
        .metres()
        .map(|metres| f64::from(metres.round()));
    let shape = [50, 70];
    let columns = Vec::from_iter((0..3500).map(|index| map.values[index % 50 * 70 + index / 50]));
    let as_bytes = |values: &[f64], bytes: fn(f64) -> Vec<u8>| {
        Vec::from_iter(values.iter().copied().flat_map(bytes))
    };
    assert_reads(
        "a.npy",
        &encode_npy_array(
            "<f8",
            true,
            &shape,
            &as_bytes(&columns, |value| value.to_le_bytes().into()),
        ),
        |_| {},
        &map,
        1.0,
    );
    assert_reads(
        "a.npy",
        &encode_npy_array(
            ">i2",
            true,
            &shape,
            &as_bytes(&columns, |value| (value as i16).to_be_bytes().into()),
        ),
        |_| {},
        &map,
        1.0,
    );
    assert_reads(
        "a.npy",
        &encode_npy_array(
            ">i8",
            false,
            &[50, 70, 1],
            &as_bytes(&map.values, |value| (value as i64).to_be_bytes().into()),
        ),
        |_| {},
        &map,
        1.0,
    );
    assert_reads(
        "a.npy",
        &encode_npy_array("<f2", false, &[2], &[0, 0x3c, 0, 0xc5]),
        |_| {},
        &create_row(&[1.0, -5.0]),
        1.0,
    );
    assert_file_is_rejected(
        "a.npy",
        &encode_npy_array("<c8", false, &[1], &[0; 8]),
        &["c8"],
    );
    assert_file_is_rejected(
        "a.npy",
        &encode_npy_array("<f4", false, &[900_000, 900_000], &[0; 8]),
        &["truncated"],
    );
    assert_file_is_rejected(
        "a.npy",
        &encode_npy_array("|u1", false, &[2_000_000], &[0; 8]),
        &["1048576"],
    );
}

#[test]
fn raw_file_is_read_unless_ambiguous() {
    let bytes = |map: &Grid<u16>, order: fn(u16) -> [u8; 2]| {
        Vec::from_iter(map.values.iter().copied().flat_map(order))
    };
    let square = generate_waves(65, 65, 9, 0.0);
    let wide = generate_terrain(128, 64, 9).u16();
    assert_reads(
        "a.raw",
        &bytes(&square.u16(), u16::to_le_bytes),
        |_| {},
        &square.u16().map(f64::from),
        65535.0,
    );
    assert_reads(
        "a.raw",
        &square.u8().values,
        |_| {},
        &square.u8().map(f64::from),
        255.0,
    );
    assert_reads(
        "a.R32",
        bytemuck::cast_slice(&square.metres().values),
        |_| {},
        &square.metres().map(f64::from),
        1.0,
    );
    assert_file_is_rejected(
        "a.r16",
        &bytes(&square.u16(), u16::to_be_bytes),
        &["--endian"],
    );
    assert_file_is_rejected(
        "a.r32",
        &Vec::from_iter(
            square
                .metres()
                .values
                .iter()
                .flat_map(|metres| metres.to_be_bytes()),
        ),
        &["--endian"],
    );
    assert_reads(
        "a.r16",
        &bytes(&square.u16(), u16::to_be_bytes),
        |read| read.endian = Some(Endian::Big),
        &square.u16().map(f64::from),
        65535.0,
    );
    assert_file_is_rejected(
        "a.raw",
        &bytes(&wide, u16::to_le_bytes),
        &["--size", "--sample"],
    );
    assert_file_is_rejected("a.r16", &bytes(&wide, u16::to_le_bytes), &["--size"]);
    assert_file_is_rejected("a.img", &bytes(&wide, u16::to_le_bytes), &["--sample"]);
    assert_reads(
        "a.raw",
        &bytes(&wide, u16::to_le_bytes),
        |read| read.size = "128x64".parse().ok(),
        &wide.map(f64::from),
        65535.0,
    );

    let directory = TestDirectory::new();
    directory.write("land.r16", bytes(&wide, u16::to_le_bytes));
    directory.write(
        "land.json",
        "\u{feff}{ \"width\": 128, \"height\": 64, \"bbp\": 16 }",
    );
    let mut job = identity_job(&directory, "land.r16");
    (job.output, job.write.endian) = (Some(directory.path("out.raw")), Some(Endian::Big));
    assert_eq!(job.run().unwrap().width, 128);
    assert_eq!(directory.bytes("out.raw"), bytes(&wide, u16::to_be_bytes));
    directory.write("land.json", "");
    assert_error_contains(job.run(), &["land.json", "--size"]);
}

#[test]
fn hgt_and_asc_have_nodata_and_georeferencing() {
    let directory = TestDirectory::new();
    let corner_of = |name: &str| {
        directory
            .job(name, "out.tif", Target::linear())
            .run()
            .unwrap();
        tiff::decoder::Decoder::new(Cursor::new(directory.bytes("out.tif")))
            .unwrap()
            .get_tag_f64_vec(Tag::ModelTiepointTag)
            .unwrap()[3..5]
            .to_vec()
    };
    let hgt = [5i16, -32768, -3, 900].map(i16::to_be_bytes).concat();
    assert_reads(
        "S10W070.hgt",
        &hgt,
        |_| {},
        &Grid {
            width: 2,
            values: vec![5.0, f64::NAN, -3.0, 900.0],
        },
        1.0,
    );
    directory.write("s10w070.HGT", hgt);
    assert_eq!(corner_of("s10w070.HGT"), [-70.5, -8.5]);

    let asc = "\u{feff}Gully survey\r\n\r\nNCOLS\t3\r\nnRows 1\r\nXLLCENTER 105\r\nyllcenter 205\r\nCellSize 10\r\nNODATA_value -9999\r\n\r\n 1,5 -9999.0\r\n2.5e2 \r\n";
    assert_reads(
        "a.asc",
        asc.as_bytes(),
        |_| {},
        &create_row(&[1.5, f64::NAN, 250.0]),
        1.0,
    );
    directory.write("a.asc", asc);
    assert_eq!(corner_of("a.asc"), [100.0, 210.0]);
    assert_file_is_rejected(
        "a.asc",
        b"ncols 2\nnrows 2\n1 2 3     ",
        &["found 3", "2x2"],
    );
    assert_file_is_rejected("a.asc", b"ncols 2\nnrows 1\n1 2 3", &["found more"]);
    assert_file_is_rejected("a.asc", b"ncols 2\nnrows 1\n1 x", &["column 2", "'x'"]);
    assert_file_is_rejected(
        "a.asc",
        b"ncols 2\nnrows 1\nnodat_value 0\n1 0",
        &["nodat_value"],
    );
}

#[test]
fn undeclared_nodata_value_is_ambiguous() {
    let bytes = encode_npy(&create_row(&[-9999.0, 5.0, 7.0]).f32());
    assert_file_is_rejected("a.npy", &bytes, &["--nodata -9999", "--nodata none"]);
    assert_reads(
        "a.npy",
        &bytes,
        |read| read.nodata = NoData::Value(-9999.0),
        &create_row(&[f64::NAN, 5.0, 7.0]),
        1.0,
    );
    assert_reads(
        "a.npy",
        &bytes,
        |read| read.nodata = NoData::None,
        &create_row(&[-9999.0, 5.0, 7.0]),
        1.0,
    );
    assert_file_is_rejected(
        "a.npy",
        &encode_npy(&create_row(&[f64::NAN]).f32()),
        &["no heights"],
    );
}

#[test]
fn binary_pgm_and_jpeg_read() {
    assert_reads(
        "a.pgm",
        b"P5 2 1 4095\n\x0f\xff\x00\x0a",
        |_| {},
        &create_row(&[4095.0, 10.0]),
        4095.0,
    );
    let jpeg = encode_jpeg(&generate_terrain(50, 40, 10).u8());
    let decoded = Grid {
        width: 50,
        values: to_f64(
            image::load_from_memory(&jpeg)
                .unwrap()
                .into_luma8()
                .as_raw(),
        ),
    };
    assert_reads("a.jpeg", &jpeg, |_| {}, &decoded, 255.0);
    assert_file_is_rejected("a.jpg", &jpeg[..jpeg.len() - 30], &["truncated"]);
}
