//! What a file's values mean: mask bands, scaling, units, orientation and sidecars.

use std::io::Cursor;

use hypso::{Encoding, Inspect, Mapping, NoData, Options, Recipe, Sample, Target};
use tiff::tags::Tag;

use crate::common::*;
use crate::encoders::*;
use crate::tiff_builder::*;

const UTM: [[u16; 2]; 2] = [[1024, 1], [3072, 32633]];
const NAN: f64 = f64::NAN;

fn create_mask_image(width: usize, rows: &[u8]) -> TiffImage {
    TiffImage::new(width, rows.len(), 1, rows)
        .with_shorts(258, &[1])
        .with_shorts(262, &[4])
        .with_tag(254, 4, &[4u32])
}

fn read_tag_text(directory: &TestDirectory, name: &str, tag: u16) -> String {
    let mut tiff = tiff::decoder::Decoder::new(Cursor::new(directory.bytes(name))).unwrap();
    tiff.get_tag_ascii_string(Tag::from_u16_exhaustive(tag))
        .unwrap_or_default()
}

#[test]
fn mask_band_marks_nodata_inside_the_file_or_beside_it() {
    let expected = Grid {
        width: 3,
        values: vec![10.0, NAN, 30.0, NAN, 50.0, 60.0],
    };
    let mask = create_mask_image(3, &[0b1010_0000, 0b0110_0000]);
    for image in [
        TiffImage::new(3, 2, 1, &[10u8, 20, 30, 40, 50, 60]),
        TiffImage::new(3, 2, 2, &[10i16, 20, 30, 40, 50, 60]),
        TiffImage::new(3, 2, 3, &[10f32, 20.0, 30.0, 40.0, 50.0, 60.0]),
    ] {
        let image = image.with_grid(0.0, &UTM);
        let overview = TiffImage::new(1, 1, 1, &[0u8]).with_tag(254, 4, &[1u32]);
        let internal = encode_tiff_images(vec![image.clone(), overview, mask.clone()]);
        assert_reads("a.tif", &internal, |_| {}, &expected, 1.0);
        let unmasked = Grid {
            width: 3,
            values: vec![10.0, 20.0, 30.0, 40.0, 50.0, 60.0],
        };
        assert_reads(
            "a.tif",
            &internal,
            |read| read.nodata = NoData::None,
            &unmasked,
            1.0,
        );

        let directory = TestDirectory::new();
        directory.write("a.tif", image.encode());
        directory.write(
            "a.tif.msk",
            TiffImage::new(3, 2, 1, &[255u8, 0, 255, 0, 255, 255]).encode(),
        );
        directory.assert_reads("a.tif", |_| {}, &expected, 1.0);
    }
}

#[test]
fn scale_and_offset_give_the_heights_wherever_they_are_declared() {
    let integers = || TiffImage::new(3, 1, 2, &[100i16, -1, 900]).with_text(42113, "-1");
    let roles = [("scale", "0.5"), ("offset", "-20")];
    let vertical_crs = integers()
        .with_grid(0.0, &[UTM[0], UTM[1], [4096, 5773]])
        .with_doubles(33550, &[30.0, 30.0, 0.5])
        .with_doubles(33922, &[0.0, 0.0, 0.0, 0.0, 0.0, -20.0]);
    for image in [
        integers().with_roles(0, &roles),
        integers().with_roles(100_000, &roles),
        vertical_crs,
        TiffImage::new(3, 1, 3, &[100f32, f32::NAN, 900.0]).with_roles(0, &roles),
        TiffImage::new(3, 1, 1, &[1000u16, 0, 200])
            .with_text(42113, "0")
            .with_roles(0, &[("scale", "-0.5"), ("offset", "530")]),
    ] {
        let directory = TestDirectory::new();
        directory.write("a.tif", image.encode());
        // The output must not declare the scaling again.
        let mut job = identity_job(&directory, "a.tif");
        job.output = Some(directory.path("b.tif"));
        job.run().unwrap();
        directory.assert_reads("b.tif", |_| {}, &create_row(&[30.0, NAN, 430.0]), 1.0);
    }
}

#[test]
fn tiles_of_different_scales_and_types_share_one_distribution() {
    let directory = TestDirectory::new();
    let west = TiffImage::new(2, 1, 1, &[0u16, 4000])
        .with_roles(0, &[("scale", "0.25"), ("offset", "100")]);
    directory.write("tiles/west.tif", west.with_grid(0.0, &UTM).encode());
    // It is on the same grid, but locates the centre of its first texel and has other keys.
    let east = TiffImage::new(2, 1, 3, &[900f32, 300.0])
        .with_grid(75.0, &[UTM[0], [1025, 2], UTM[1], [3076, 9001]]);
    directory.write(
        "tiles/east.tif",
        east.with_doubles(33922, &[0.0, 0.0, 0.0, 75.0, 8985.0, 0.0])
            .encode(),
    );
    let report = directory
        .job("tiles", "done", Target::linear())
        .run()
        .unwrap();
    assert_eq!((report.placed, report.width), (true, 4));
    assert_eq!(directory.read("done/west.tif").values, [225.0, 975.0]);
    assert_eq!(directory.read("done/east.tif").values, [725.0, 475.0]);
}

#[test]
fn heights_in_metres_are_converted_for_a_map_in_feet() {
    let directory = TestDirectory::new();
    let feet = Vec::from_iter((0..100).map(|index| index as f32 * 100.0));
    let image = TiffImage::new(10, 10, 3, &feet);
    directory.write(
        "crs.tif",
        image
            .clone()
            .with_grid(0.0, &[UTM[0], UTM[1], [4096, 8228]])
            .encode(),
    );
    directory.write(
        "item.tif",
        image
            .clone()
            .with_roles(0, &[("unittype", "Feet")])
            .encode(),
    );
    directory.write("metres.tif", image.encode());
    for name in ["crs.tif", "item.tif"] {
        let bands = Target::parse_bands("low=1@304.8m,high=1").unwrap();
        let report = directory.job(name, "out.tif", bands).run().unwrap();
        assert_eq!(
            (report.bands[0].top_height, report.unit),
            (1000.0, Some("ft"))
        );
        assert!(read_tag_text(&directory, "out.tif", 42112).contains(">ft<"));
        let report = directory
            .job(name, "out.tif", Target::earth())
            .run()
            .unwrap();
        assert_eq!(report.range.high(), 9000.0 / 0.3048);
    }
    let reference = Target::like_file(directory.path("item.tif")).unwrap();
    let report = directory
        .job("metres.tif", "out.tif", reference)
        .run()
        .unwrap();
    assert_eq!(report.range.high(), 9900.0 * 0.3048);

    let mapping = Mapping::from_json(&report.mapping.to_json()).unwrap();
    let report = directory.job("item.tif", "out.tif", mapping).run().unwrap();
    assert!((report.range.high() - 9900.0).abs() < 1e-9);

    let recipe: Recipe =
        serde_json::from_str(r#"{"target": "linear", "range": "0m:304.8m"}"#).unwrap();
    let plan = recipe
        .to_plan(&|_| std::ops::ControlFlow::Continue(()))
        .unwrap();
    assert_eq!(
        directory
            .job("item.tif", "out.tif", plan)
            .run()
            .unwrap()
            .range
            .high(),
        1000.0
    );
}

#[test]
fn orientation_and_white_is_zero_are_applied_unless_georeferenced() {
    let image = TiffImage::new(3, 2, 1, &[1u8, 2, 3, 4, 5, 6]);
    let upright: [&[u8]; 8] = [
        &[1, 2, 3, 4, 5, 6],
        &[3, 2, 1, 6, 5, 4],
        &[6, 5, 4, 3, 2, 1],
        &[4, 5, 6, 1, 2, 3],
        &[1, 4, 2, 5, 3, 6],
        &[4, 1, 5, 2, 6, 3],
        &[6, 3, 5, 2, 4, 1],
        &[3, 6, 2, 5, 1, 4],
    ];
    for (orientation, codes) in (1..).zip(upright) {
        let expected = Grid {
            width: if orientation < 5 { 3 } else { 2 },
            values: crate::reference::to_f64(codes),
        };
        assert_reads(
            "a.tif",
            &image.clone().with_shorts(274, &[orientation]).encode(),
            |_| {},
            &expected,
            255.0,
        );
    }
    let stored = Grid {
        width: 3,
        values: vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
    };
    let inverted = image.with_shorts(262, &[0]);
    assert_reads(
        "a.tif",
        &inverted.clone().encode(),
        |_| {},
        &stored.map(|code| 255.0 - code),
        255.0,
    );
    assert_reads(
        "a.tif",
        &inverted
            .with_shorts(274, &[3])
            .with_grid(0.0, &UTM)
            .encode(),
        |_| {},
        &stored,
        1.0,
    );
}

#[test]
fn exif_rotation_is_applied() {
    let jpeg = encode_jpeg(&generate_terrain(50, 40, 1).u8());
    let exif = TiffImage::new::<u8>(1, 1, 1, &[])
        .with_shorts(274, &[6])
        .encode();
    let segment = [
        &[0xff, 0xe1][..],
        &(exif.len() as u16 + 8).to_be_bytes(),
        b"Exif\0\0",
        &exif,
    ]
    .concat();
    let expected = image::load_from_memory(&jpeg)
        .unwrap()
        .rotate90()
        .into_luma8();
    let expected = Grid {
        width: 40,
        values: crate::reference::to_f64(expected.as_raw()),
    };
    assert_reads(
        "a.jpg",
        &[&jpeg[..2], &segment, &jpeg[2..]].concat(),
        |_| {},
        &expected,
        255.0,
    );
}

#[test]
fn declared_nodata_of_packed_colours_is_a_colour() {
    let colors = [0u8, 0, 0, 1, 134, 160, 1, 134, 170];
    let image = TiffImage::new(3, 1, 1, &colors)
        .with_shorts(258, &[8; 3])
        .with_shorts(262, &[2])
        .with_shorts(277, &[3])
        .with_text(42113, "0");
    assert_reads(
        "a.tif",
        &image.encode(),
        |read| read.encoding = Some(Encoding::TerrainRgb),
        &create_row(&[NAN, 0.0, 1.0]),
        1.0,
    );
}

#[test]
fn sidecars_are_read_and_their_georeferencing_reaches_the_output() {
    let directory = TestDirectory::new();
    directory.write(
        "a.png",
        encode_png16(&Grid {
            width: 3,
            values: vec![100, 65535, 900],
        }),
    );
    directory.write("a.PGW", "30,0\r\n0\r\n0\r\n-30\r\n15\r\n8985\r\n");
    directory.write(
        "a.prj",
        "PROJCS[\"Local & co\"],VERTCS[\"NAVD\",UNIT[\"Foot_US\",0.3048006]]",
    );
    directory.write(
        "a.png.aux.xml",
        "<PAMDataset><PAMRasterBand band=\"1\"><NoDataValue>6.5535E+04</NoDataValue>\
         <Scale>2</Scale></PAMRasterBand></PAMDataset>",
    );
    for (name, sample) in [("b.tif", Sample::F32), ("c.png", Sample::U16)] {
        let mut job = identity_job(&directory, "a.png");
        job.output = Some(directory.path(name));
        job.run().unwrap();
        let inspection = Inspect::new([directory.path(name)]).run().unwrap();
        assert_eq!(
            (inspection.sample, inspection.nodata_texels, inspection.unit),
            (sample, 1, Some("US survey foot"))
        );
        assert!(
            (inspection.range.low() - 200.0).abs() < 0.03
                && (inspection.range.high() - 1800.0).abs() < 1e-9
        );
        let pam = String::from_utf8(directory.bytes(&format!("{name}.aux.xml"))).unwrap();
        assert!(
            pam.contains("Local &amp; co") && pam.contains(">0, 30, 0, 9000, 0, -30<"),
            "{pam}"
        );
    }
    directory.write("a.PGW", "30 0 0 -30 15");
    directory.assert_job_fails(&identity_job(&directory, "a.png"), &["a.PGW", "value 6"]);
}

#[test]
fn wide_types_keep_their_ranks_under_a_large_offset() {
    let map = generate_terrain(90, 80, 2);
    let doubles = map.map(|height| 6_371_000.0 + 20.0 * height);
    let integers = map.map(|height| 2_000_000_000 + (height * 100.0) as i32);
    for (dtype, bytes, values) in [
        (
            "<f8",
            bytemuck::cast_slice(&doubles.values),
            doubles.values.clone(),
        ),
        (
            "<i4",
            bytemuck::cast_slice(&integers.values),
            crate::reference::to_f64(&integers.values),
        ),
    ] {
        let directory = TestDirectory::new();
        directory.write("in.npy", encode_npy_array(dtype, false, &[80, 90], bytes));
        let report = directory
            .job(
                "in.npy",
                "out.npy",
                Options::new(Target::linear()).ties(hypso::Ties::Keep),
            )
            .run()
            .unwrap();
        assert_eq!(report.sample, Sample::F64);
        let output = hypso::read(directory.path("out.npy"), &Default::default()).unwrap();
        let (low, high) = (report.range.low(), report.range.high());
        let ranks = Vec::from_iter(
            output
                .values::<f64>()
                .unwrap()
                .iter()
                .map(|height| (height - low) / (high - low)),
        );
        assert!(
            crate::reference::max_difference(&ranks, &crate::reference::mid_ranks(&values)) < 1e-4
        );
    }
}
