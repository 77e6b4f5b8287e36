//! Decompresses one strip or tile. The `tiff` crate's own decoder rejects some valid LZW tiles.

use tiff::tags::Tag;
use zstd::stream::raw::Operation;

use super::directory::Directory;
use super::lerc;
use super::predictor::RowFormat;
use crate::formats::MAX_DEFLATE_RATIO;
use crate::formats::read::catch_decoder_panic;
use crate::formats::unsupported::advise_gdal;
use crate::{Problem, Size};

pub(super) const UNCOMPRESSED: u16 = 1;
pub(super) const LZW: u16 = 5;
pub(super) const DEFLATE: u16 = 8;
pub(super) const ZSTD: u16 = 50000;
const PACKBITS: u16 = 32773;
const OLD_DEFLATE: u16 = 32946;
const LERC: u16 = 34887;
/// The LERC version, and the compression that is applied on top of it.
const LERC_PARAMETERS: Tag = Tag::Unknown(50674);

/// Fills a buffer as far as the compressed bytes reach, and returns that length.
pub(super) type Decompressor = Box<dyn FnMut(&[u8], &mut [u8]) -> Result<usize, Problem>>;

#[derive(Clone, Copy)]
pub(super) struct Codec {
    pub id: u16,
    /// The compression of LERC's own bytes.
    outer_id: u16,
}

impl Codec {
    pub fn read(directory: &mut Directory) -> Result<Self, Problem> {
        let id = directory.read_short(Tag::Compression, UNCOMPRESSED)?;
        let outer_id = match directory.read_offsets(LERC_PARAMETERS)?[..] {
            [_, 1] => DEFLATE,
            [_, 2] => ZSTD,
            _ => UNCOMPRESSED,
        };
        if id != LERC {
            drop(create_stream_decompressor(id)?);
        }
        Ok(Self { id, outer_id })
    }

    /// libtiff ignores the predictor tag under any other compression.
    pub fn takes_predictor(self) -> bool {
        matches!(self.id, LZW | DEFLATE | OLD_DEFLATE | ZSTD)
    }

    pub fn max_compression_ratio(self) -> u64 {
        match self.id {
            UNCOMPRESSED => 1,
            // A run of 128 bytes takes 2.
            PACKBITS => 64,
            DEFLATE | OLD_DEFLATE => MAX_DEFLATE_RATIO,
            // A code of 12 bits gives fewer than 4,096 bytes.
            LZW => 4096,
            // A block of 128 KiB takes 4 bytes.
            ZSTD => 1 << 15,
            _ => u64::MAX,
        }
    }

    /// How many decoded copies of a chunk are in memory at once.
    pub fn count_chunk_copies(self) -> usize {
        if self.id == LERC { 3 } else { 1 }
    }

    pub fn create_decompressor(
        self,
        chunk_size: Size,
        row_format: RowFormat,
    ) -> Result<Decompressor, Problem> {
        if self.id == LERC {
            Ok(lerc::create_decompressor(
                create_stream_decompressor(self.outer_id)?,
                chunk_size,
                row_format,
            ))
        } else {
            create_stream_decompressor(self.id)
        }
    }
}

fn create_stream_decompressor(id: u16) -> Result<Decompressor, Problem> {
    Ok(match id {
        UNCOMPRESSED => Box::new(|input, mut out| Ok(std::io::Write::write(&mut out, input)?)),
        PACKBITS => Box::new(|input, out| Ok(unpack_bits(input, out))),
        LZW => {
            // Some writers omit the end code, so decoding stops at the last texel.
            let configuration =
                weezl::decode::Configuration::with_tiff_size_switch(weezl::BitOrder::Msb, 8);
            let mut decoder = configuration.with_yield_on_full_buffer(true).build();
            Box::new(move |input, out| catch_decoder_panic(|| decode_lzw(&mut decoder, input, out)))
        }
        DEFLATE | OLD_DEFLATE => {
            let mut decoder = sirocco::inflate::Decoder::new(sirocco::Format::Zlib);
            Box::new(move |input, out| {
                decoder.reset();
                Ok(catch_decoder_panic(|| {
                    decoder
                        .decompress(input, out, true)
                        .map_err(Problem::from_decoder)
                })?
                .output
                .len())
            })
        }
        ZSTD => {
            let mut decoder = zstd::stream::raw::Decoder::new()?;
            Box::new(move |input, out| {
                decoder.reinit()?;
                Ok(decoder
                    .run_on_buffers(input, out)
                    .map_err(Problem::from_decoder)?
                    .bytes_written)
            })
        }
        6 | 7 => return Err(advise_gdal("JPEG compression in a TIFF")),
        34925 => return Err(advise_gdal("LZMA compression in a TIFF")),
        50001 => return Err(advise_gdal("WebP compression in a TIFF")),
        _ => return Err(advise_gdal(format_args!("TIFF compression {id}"))),
    })
}

fn decode_lzw(
    decoder: &mut weezl::decode::Decoder,
    mut input: &[u8],
    out: &mut [u8],
) -> Result<usize, Problem> {
    decoder.reset();
    let mut length = 0;
    loop {
        let progress = decoder.decode_bytes(input, &mut out[length..]);
        input = &input[progress.consumed_in..];
        length += progress.consumed_out;
        if length == out.len()
            || !matches!(
                progress.status.map_err(Problem::from_decoder)?,
                weezl::LzwStatus::Ok
            )
        {
            return Ok(length);
        }
    }
}

/// A header n from 0 to 127 copies n + 1 bytes, and one from −127 to −1 repeats a byte 1 − n times.
fn unpack_bits(mut input: &[u8], out: &mut [u8]) -> usize {
    let mut length = 0;
    while let [header, remainder @ ..] = input {
        let out = &mut out[length..];
        let run_length = (usize::from(header.cast_signed().unsigned_abs()) + 1).min(out.len());
        input = match (header.cast_signed(), remainder) {
            (0.., _) => {
                let (literals, remainder) = remainder.split_at(run_length.min(remainder.len()));
                out[..literals.len()].copy_from_slice(literals);
                length += literals.len();
                remainder
            }
            (-127..0, [byte, remainder @ ..]) => {
                out[..run_length].fill(*byte);
                length += run_length;
                remainder
            }
            _ => remainder,
        };
    }
    length
}
