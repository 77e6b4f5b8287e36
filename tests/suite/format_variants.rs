//! Less common formats, and variants that other programs write.

use std::io::{Cursor, Write};

use hypso::Inspect;

use crate::common::*;
use crate::encoders::*;
use crate::reference::to_f64;
use crate::tiff_builder::*;

#[test]
fn tiff_variants_are_read() {
    let expected = create_row(&[10.0, 200.0]);
    let rgb = |values: &[u8], channel_count: usize| {
        TiffImage::new(2, 1, 1, values)
            .with_shorts(258, &vec![8; channel_count])
            .with_shorts(262, &[2])
            .with_shorts(277, &[channel_count as u16])
    };
    let grey = TiffImage::new(2, 1, 1, &[10u8, 200]);
    for (image, largest) in [
        // A predictor tag without compression.
        (grey.clone().with_shorts(317, &[2]), 255.0),
        (
            rgb(&[], 3)
                .with_shorts(284, &[2])
                .with_strips(vec![vec![10, 200]; 3]),
            255.0,
        ),
        // An alpha channel that is not declared.
        (rgb(&[10, 10, 10, 255, 200, 200, 200, 255], 4), 255.0),
        // Georeferencing in single precision.
        (
            grey.clone()
                .with_tag(33550, 11, &[30f32, 30.0, 0.0])
                .with_tag(34735, 4, &[1u32, 1, 0, 0]),
            1.0,
        ),
        (
            grey.with_shorts(258, &[12])
                .with_strips(vec![vec![0x00, 0xa0, 0xc8]]),
            4095.0,
        ),
    ] {
        assert_reads("a.GeoTIFF", &image.encode(), |_| {}, &expected, largest);
    }
}

#[test]
fn lerc_tiff_is_read_with_its_mask() {
    let mut map = generate_terrain(40, 30, 1).metres();
    let mut mask = lerc::bitmask::BitMask::all_valid(map.values.len());
    mask.set_invalid(77);
    let blob =
        lerc::encode_slice_masked(40, 30, &map.values, &mask, lerc::Precision::Lossless).unwrap();
    map.values[77] = f32::NAN;
    for (outer, strip) in [
        (0u32, blob.clone()),
        (2, zstd::bulk::compress(&blob, 1).unwrap()),
    ] {
        let image = TiffImage::new::<f32>(40, 30, 3, &[])
            .with_shorts(259, &[34887])
            .with_tag(50674, 4, &[4, outer])
            .with_strips(vec![strip]);
        assert_reads("a.tif", &image.encode(), |_| {}, &map.map(f64::from), 1.0);
    }
}

#[test]
fn bmp_tga_and_webp_are_read() {
    let map = generate_terrain(31, 20, 2).u8();
    let image = image::GrayImage::from_raw(31, 20, map.values.clone()).unwrap();
    for name in ["a.bmp", "a.TGA", "a.webp"] {
        let mut bytes = Cursor::new(Vec::new());
        image
            .write_to(&mut bytes, image::ImageFormat::from_path(name).unwrap())
            .unwrap();
        assert_reads(name, bytes.get_ref(), |_| {}, &map.map(f64::from), 255.0);
    }
}

#[test]
fn interlaced_png_is_read() {
    // Adam7 puts the texels of a 2x2 image in passes 1, 6 and 7, each row after a filter byte.
    let data = miniz_oxide::deflate::compress_to_vec_zlib(&[0, 10, 0, 20, 0, 30, 40], 6);
    let mut bytes = b"\x89PNG\r\n\x1a\n".to_vec();
    for (chunk_type, body) in [
        (b"IHDR", &[0, 0, 0, 2, 0, 0, 0, 2, 8, 0, 0, 0, 1][..]),
        (b"IDAT", &data),
        (b"IEND", &[]),
    ] {
        let checked = [chunk_type, body].concat();
        bytes.extend(
            [
                &(body.len() as u32).to_be_bytes()[..],
                &checked,
                &crc32fast::hash(&checked).to_be_bytes(),
            ]
            .concat(),
        );
    }
    assert_reads(
        "a.png",
        &bytes,
        |_| {},
        &Grid {
            width: 2,
            values: vec![10.0, 20.0, 30.0, 40.0],
        },
        255.0,
    );
}

#[test]
fn binary_grids_are_read_with_either_header() {
    let directory = TestDirectory::new();
    let expected = create_row(&[-5.0, f64::NAN, 700.0]);
    directory.write("a.bil", [-5i16, -9999, 700].map(i16::to_be_bytes).concat());
    directory.write(
        "a.HDR",
        "BYTEORDER M\r\nNROWS 1\r\nNCOLS 3\r\nNBITS 16\r\nNODATA -9999\r\n",
    );
    directory.assert_reads("a.bil", |_| {}, &expected, 1.0);
    directory.write("b.flt", [-5f32, -1.0, 700.0].map(f32::to_le_bytes).concat());
    directory.write("b.hdr", "ncols 3\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\nNODATA_value -1\nbyteorder LSBFIRST");
    directory.assert_reads("b.flt", |_| {}, &expected, 1.0);
    directory.write("c.img", [9, 9, 0, 1, 141]);
    directory.write(
        "c.hdr",
        "ENVI\ndescription = {a =\nb}\nsamples = 3\nlines = 1\nheader offset = 2\ndata type = 1\n\
         data ignore value = 1\ndata gain values = {5}\ndata offset values = {-5}\n",
    );
    directory.assert_reads("c.img", |_| {}, &expected, 1.0);
    directory.write("a.HDR", "NROWS 1\nNCOLS 3\nNBITS 16\n");
    directory.assert_job_fails(&identity_job(&directory, "a.bil"), &["a.HDR", "BYTEORDER"]);
}

#[test]
fn archived_srtm_tiles_are_read_and_other_entries_are_reported() {
    let directory = TestDirectory::new();
    let encode_tile = |west: i16| {
        [west, west + 10, west, west + 10]
            .map(i16::to_be_bytes)
            .concat()
    };
    directory.write("tiles/N00E010.hgt", encode_tile(0));
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive
        .start_file("N00E011.hgt", zip::write::SimpleFileOptions::default())
        .unwrap();
    archive.write_all(&encode_tile(10)).unwrap();
    directory.write(
        "tiles/N00E011.SRTMGL1.hgt.zip",
        archive.finish().unwrap().into_inner(),
    );
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&encode_tile(20)).unwrap();
    directory.write("tiles/N00E012.hgt.gz", gzip.finish().unwrap());
    let skipped = directory.write("tiles/other.tif.gz", "");
    directory.write("tiles/N00E010.hgt.aux.xml", "<PAMDataset/>");

    let inspection = Inspect::new([directory.path("tiles")]).run().unwrap();
    assert_eq!((inspection.width, inspection.max), (4, 30.0));
    assert_eq!(inspection.skipped, [skipped.display().to_string()]);
    directory.job("tiles", "done", bands()).run().unwrap();
    assert_eq!(directory.read("done/N00E012.tif").width, 2);
}

#[test]
fn asc_nodata_has_several_spellings() {
    for token in ["null", "-1.#INF", "1.#QNAN0", "nan", "-nan(ind)", "*"] {
        let text = format!("ncols 3\nnrows 1\nNODATA_value {token}\n{token} 5 9");
        assert_reads(
            "a.asc",
            text.as_bytes(),
            |_| {},
            &create_row(&[f64::NAN, 5.0, 9.0]),
            1.0,
        );
    }
}

#[test]
fn npy_with_unit_axes_or_bool_is_read() {
    let expected = Grid {
        width: 3,
        values: to_f64(&[0u8, 1, 1, 0, 0, 1]),
    };
    for shape in [&[1, 1, 2, 3][..], &[1, 2, 3, 1], &[1, 1, 2, 3, 1]] {
        assert_reads(
            "a.npy",
            &encode_npy_array("|b1", false, shape, &[0, 1, 1, 0, 0, 1]),
            |_| {},
            &expected,
            1.0,
        );
    }
}

#[test]
fn exr_data_window_is_placed_in_the_display_window() {
    use exr::prelude::*;
    let channel = AnyChannel::new("Y", FlatSamples::F32(vec![10.0, 20.0, 30.0]));
    let attributes = LayerAttributes {
        layer_position: Vec2(-1, 1),
        ..LayerAttributes::default()
    };
    let layer = Layer::new(
        (3, 1),
        attributes,
        Encoding::UNCOMPRESSED,
        AnyChannels::sort(vec![channel].into()),
    );
    let mut bytes = Cursor::new(Vec::new());
    Image::new(ImageAttributes::with_size((3, 2)), layer)
        .write()
        .to_buffered(&mut bytes)
        .unwrap();
    let mut expected = Grid {
        width: 3,
        values: vec![f64::NAN; 6],
    };
    expected.values[3..5].copy_from_slice(&[20.0, 30.0]);
    assert_reads("a.exr", bytes.get_ref(), |_| {}, &expected, 1.0);
}

#[test]
fn unsupported_format_is_named_with_its_conversion() {
    assert_file_is_rejected("a.nc", b"CDF\x01", &["NetCDF", "gdal_translate"]);
    let mut exr = encode_exr(
        &generate_terrain(4, 4, 1).f32(),
        &["Y"],
        exr::prelude::Encoding::UNCOMPRESSED,
    );
    let attribute = b"compression\0compression\0\x01\0\0\0";
    let position = exr
        .windows(attribute.len())
        .position(|window| window == attribute)
        .unwrap();
    for compression in [10, 12] {
        exr[position + attribute.len()] = compression;
        assert_file_is_rejected("a.exr", &exr, &["not supported", "oiiotool"]);
    }
}

#[test]
fn chunk_too_short_for_its_declared_size_is_rejected_at_open() {
    let image = TiffImage::new::<f32>(30_000, 2500, 3, &[])
        .with_shorts(259, &[8])
        .with_strips(vec![vec![0; 7000]]);
    let directory = TestDirectory::new();
    let mut inspect = Inspect::new([directory.write("a.tif", image.encode())]);
    // A later check would name the budget instead.
    inspect.resources.memory = 1 << 20;
    assert_error_contains(inspect.run(), &["truncated"]);
}
