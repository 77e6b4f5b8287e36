//! LERC chunks, as libtiff lays them out.

use bytemuck::cast_slice;
use lerc::{Image, SampleData};

use super::codec::Decompressor;
use super::predictor::RowFormat;
use crate::formats::read::{catch_decoder_panic, reserve_bytes};
use crate::{Problem, Size};

/// A blob can exceed its decoded size by its header and its mask.
const MAX_HEADER_BYTES: usize = 1 << 10;

/// Invalid floats become NaN. For other types the mask is the alpha channel, if there is one.
fn copy_pixels(mut image: Image, row_format: RowFormat, out: &mut [u8]) -> usize {
    let depth = image.depth as usize;
    let mask = image.valid_masks.pop().filter(|mask| !mask.is_all_valid());
    let is_valid = |pixel: usize| mask.as_ref().is_none_or(|mask| mask.is_valid(pixel));
    macro_rules! mask_floats {
        ($values:ident, $nan:expr) => {{
            for (pixel, values) in $values.chunks_mut(depth).enumerate() {
                if !is_valid(pixel) {
                    values.fill($nan);
                }
            }
            cast_slice($values)
        }};
    }
    let bytes: &[u8] = match &mut image.data {
        SampleData::I8(values) => cast_slice(values),
        SampleData::U8(values) => values,
        SampleData::I16(values) => cast_slice(values),
        SampleData::U16(values) => cast_slice(values),
        SampleData::I32(values) => cast_slice(values),
        SampleData::U32(values) => cast_slice(values),
        SampleData::F32(values) => mask_floats!(values, f32::NAN),
        SampleData::F64(values) => mask_floats!(values, f64::NAN),
    };
    if depth == row_format.channel_count {
        let length = bytes.len().min(out.len());
        out[..length].copy_from_slice(&bytes[..length]);
        return length;
    }
    let mut length = 0;
    for (pixel, (colors, out)) in bytes
        .chunks_exact(depth)
        .zip(out.chunks_exact_mut(depth + 1))
        .enumerate()
    {
        out[..depth].copy_from_slice(colors);
        out[depth] = u8::MAX * u8::from(is_valid(pixel));
        length += out.len();
    }
    length
}

pub(super) fn create_decompressor(
    mut decompress_outer: Decompressor,
    chunk_size: Size,
    row_format: RowFormat,
) -> Decompressor {
    let max_blob_bytes =
        2 * row_format.count_row_bytes(chunk_size.width) * chunk_size.height + MAX_HEADER_BYTES;
    let mut blob = Vec::new();
    Box::new(move |input, out| {
        let blob = reserve_bytes(&mut blob, max_blob_bytes);
        let length = decompress_outer(input, blob)?;
        let blob = &blob[..length];
        let info = catch_decoder_panic(|| lerc::decode_info(blob).map_err(Problem::from_decoder))?;
        let depth = info.depth as usize;
        let has_alpha_mask =
            row_format.bit_count == 8 && depth > 0 && depth + 1 == row_format.channel_count;
        let has_chunk_shape =
            info.width as usize == chunk_size.width && info.height as usize <= chunk_size.height;
        if !has_chunk_shape
            || info.bands != 1
            || depth != row_format.channel_count && !has_alpha_mask
        {
            return Err(Problem::damaged(format!(
                "a LERC block is {}x{}x{depth}; expected {chunk_size}",
                info.width, info.height
            )));
        }
        let image = catch_decoder_panic(|| lerc::decode(blob).map_err(Problem::from_decoder))?;
        Ok(copy_pixels(image, row_format, out))
    })
}
