//! Makes input files with writers that share no code with hypso's.

use std::io::Cursor;

use tiff::encoder::{TiffEncoder, colortype::Gray32Float};
use tiff::tags::Tag;

use crate::common::Grid;

pub fn encode_png(
    width: usize,
    height: usize,
    data: &[u8],
    configure: impl FnOnce(&mut png::Encoder<&mut Vec<u8>>),
) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, height as u32);
    configure(&mut encoder);
    encoder
        .write_header()
        .unwrap()
        .write_image_data(data)
        .unwrap();
    bytes
}

pub fn encode_png16(grid: &Grid<u16>) -> Vec<u8> {
    let data: Vec<u8> = grid
        .values
        .iter()
        .flat_map(|code| code.to_be_bytes())
        .collect();
    encode_png(grid.width, grid.height(), &data, |encoder| {
        encoder.set_depth(png::BitDepth::Sixteen)
    })
}

pub fn encode_png8(grid: &Grid<u8>) -> Vec<u8> {
    encode_png(grid.width, grid.height(), &grid.values, |_| {})
}

pub fn encode_npy_array(kind: &str, fortran: bool, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let shape: String = shape.iter().map(|side| format!("{side},")).collect();
    let text = format!(
        "{{'descr': '{kind}', 'fortran_order': {}, 'shape': ({shape})}}\n",
        if fortran { "True" } else { "False" }
    );
    [
        b"\x93NUMPY\x01\x00",
        &(text.len() as u16).to_le_bytes()[..],
        text.as_bytes(),
        data,
    ]
    .concat()
}

pub fn encode_npy(grid: &Grid<f32>) -> Vec<u8> {
    encode_npy_array(
        "<f4",
        false,
        &[grid.height(), grid.width],
        bytemuck::cast_slice(&grid.values),
    )
}

/// A deflated GeoTIFF with 30 m texels.
pub fn encode_geotiff(map: &Grid<f32>, corner: Option<[f64; 2]>, nodata: Option<&str>) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let mut tiff = TiffEncoder::new(&mut bytes)
        .unwrap()
        .with_compression(tiff::encoder::Compression::Deflate(Default::default()));
    let mut image = tiff
        .new_image::<Gray32Float>(map.width as u32, map.height() as u32)
        .unwrap();
    image.rows_per_strip(7).unwrap();
    if let Some([x, y]) = corner {
        image
            .encoder()
            .write_tag(Tag::ModelPixelScaleTag, &[30.0, 30.0, 0.0][..])
            .unwrap();
        image
            .encoder()
            .write_tag(Tag::ModelTiepointTag, &[0.0, 0.0, 0.0, x, y, 0.0][..])
            .unwrap();
        image
            .encoder()
            .write_tag(
                Tag::GeoKeyDirectoryTag,
                &[1u16, 1, 0, 1, 3072, 0, 1, 32633][..],
            )
            .unwrap();
    }
    if let Some(nodata) = nodata {
        image.encoder().write_tag(Tag::GdalNodata, nodata).unwrap();
    }
    image.write_data(&map.values).unwrap();
    bytes.into_inner()
}

fn compress_tile(compression: u16, tile: &[u8]) -> Vec<u8> {
    match compression {
        5 => weezl::encode::Encoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8)
            .encode(tile)
            .unwrap(),
        8 => miniz_oxide::deflate::compress_to_vec_zlib(tile, 6),
        50000 => zstd::bulk::compress(tile, 3).unwrap(),
        32773 => Vec::from_iter(tile.chunks(4).flat_map(|run| {
            match run.iter().all(|byte| *byte == run[0]) {
                true => vec![253, run[0], 128],
                false => [&[3], run].concat(),
            }
        })),
        _ => tile.to_vec(),
    }
}

/// A big-endian TIFF of square tiles of 16-bit signed samples, with the second tile left out.
pub fn encode_sparse_tiled_tiff(
    map: &Grid<i16>,
    side: usize,
    compression: u16,
    predictor: u16,
) -> Vec<u8> {
    let across = map.width.div_ceil(side);
    let count = across * map.height().div_ceil(side);
    let at = |x: usize, y: usize| {
        if x < map.width && y < map.height() {
            map.values[y * map.width + x]
        } else {
            0
        }
    };
    let tiles = Vec::from_iter((0..count).map(|tile| {
        let texels = (0..side * side).flat_map(|index| {
            let x = tile % across * side + index % side;
            let y = tile / across * side + index / side;
            (at(x, y)
                - if predictor == 2 && index % side > 0 {
                    at(x - 1, y)
                } else {
                    0
                })
            .to_be_bytes()
        });
        if tile == 1 {
            Vec::new()
        } else {
            compress_tile(compression, &Vec::from_iter(texels))
        }
    }));
    let tables = 8 + 2 + 12 * 12 + 4;
    let long = |tag: u16, count: usize, value: usize| {
        [
            &tag.to_be_bytes()[..],
            &[0, 4],
            &(count as u32).to_be_bytes(),
            &(value as u32).to_be_bytes(),
        ]
        .concat()
    };
    let short = |tag: u16, value: u16| {
        [
            &tag.to_be_bytes()[..],
            &[0, 3, 0, 0, 0, 1],
            &value.to_be_bytes(),
            &[0, 0],
        ]
        .concat()
    };
    let nodata = [&42113u16.to_be_bytes()[..], &[0, 2, 0, 0, 0, 4], b"-99\0"].concat();
    let entries = [
        long(256, 1, map.width),
        long(257, 1, map.height()),
        short(258, 16),
        short(259, compression),
        short(262, 1),
        short(317, predictor),
        long(322, 1, side),
        long(323, 1, side),
        long(324, count, tables),
        long(325, count, tables + 4 * count),
        short(339, 2),
        nodata,
    ];
    let table = |value: &dyn Fn(usize) -> usize| {
        Vec::from_iter((0..count).flat_map(|tile| (value(tile) as u32).to_be_bytes()))
    };
    [
        b"MM\0\x2a\0\0\0\x08\0\x0c".to_vec(),
        entries.concat(),
        vec![0; 4],
        table(&|tile| tables + 8 * count + tiles[..tile].iter().map(Vec::len).sum::<usize>()),
        table(&|tile| tiles[tile].len()),
        tiles.concat(),
    ]
    .concat()
}

pub fn encode_exr(map: &Grid<f32>, names: &[&str], encoding: exr::prelude::Encoding) -> Vec<u8> {
    use exr::prelude::*;
    let channel = |name: &&str| match *name {
        "A" => AnyChannel::new(*name, FlatSamples::F16(vec![f16::ONE; map.values.len()])),
        _ => AnyChannel::new(*name, FlatSamples::F32(map.values.clone())),
    };
    let layer = Layer::new(
        (map.width, map.height()),
        LayerAttributes::default(),
        encoding,
        AnyChannels::sort(names.iter().map(channel).collect()),
    );
    let mut bytes = Cursor::new(Vec::new());
    Image::from_layer(layer)
        .write()
        .to_buffered(&mut bytes)
        .unwrap();
    bytes.into_inner()
}

pub fn encode_jpeg(map: &Grid<u8>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = image::codecs::jpeg::JpegEncoder::new_with_quality(&mut bytes, 95);
    encoder
        .encode(
            &map.values,
            map.width as u32,
            map.height() as u32,
            image::ExtendedColorType::L8,
        )
        .unwrap();
    bytes
}

pub fn join_values<T: Copy + ToString>(map: &Grid<T>, between: &str) -> String {
    Vec::from_iter(map.values.iter().map(T::to_string)).join(between)
}
