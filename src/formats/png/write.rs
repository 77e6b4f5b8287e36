//! Writes grey PNGs, with each strip filtered and deflated on its own as one IDAT chunk.

use std::fs::File;
use std::io::{self, Write};

use super::deflate::Deflater;
use super::huffman;
use crate::formats::write::{EncodeBuffers, EncodedStrip, Encoder, StripRecord};
use crate::raster::RasterInfo;

pub(super) struct PngEncoder(pub RasterInfo);

fn encode_chunk(chunk_type: &[u8; 4], body: &[u8]) -> Vec<u8> {
    let checked = [chunk_type, body].concat();
    [
        &(body.len() as u32).to_be_bytes()[..],
        &checked,
        &crc32fast::hash(&checked).to_be_bytes(),
    ]
    .concat()
}

/// The Adler-32 of two runs of bytes, from each one's and the second's length.
fn combine_adler32(first: u32, second: u32, second_len: u64) -> u32 {
    const PRIME: u64 = 65521;
    let [a1, b1, a2, b2] =
        [first & 0xffff, first >> 16, second & 0xffff, second >> 16].map(u64::from);
    (((b1 + b2 + second_len % PRIME * (a1 + PRIME - 1)) % PRIME) << 16
        | ((a1 + a2 + PRIME - 1) % PRIME)) as u32
}

impl Encoder for PngEncoder {
    fn is_uncompressed(&self) -> bool {
        false
    }

    fn encode_header(&self) -> Vec<u8> {
        let RasterInfo {
            size,
            sample,
            declared_nodata,
            ..
        } = self.0;
        let sides = [size.width, size.height].map(|side| (side as u32).to_be_bytes());
        let header = encode_chunk(
            b"IHDR",
            &[
                sides.as_flattened(),
                &[8 * sample.bytes() as u8, 0, 0, 0, 0],
            ]
            .concat(),
        );
        let transparent = declared_nodata.map_or(Vec::new(), |code| {
            encode_chunk(b"tRNS", &(code as u16).to_be_bytes())
        });
        [b"\x89PNG\r\n\x1a\n".to_vec(), header, transparent].concat()
    }

    fn encode_strip<'a>(
        &self,
        first_row: usize,
        texels: &'a [u8],
        buffers: &'a mut EncodeBuffers,
    ) -> io::Result<EncodedStrip<'a>> {
        // The first chunk starts with zlib's own header.
        let start: &[u8] = if first_row == 0 {
            b"IDAT\x78\x5e"
        } else {
            b"IDAT"
        };
        let EncodeBuffers {
            encoded,
            codec_state,
            ..
        } = buffers;
        let RasterInfo { size, sample, .. } = &self.0;
        let body = 4 + start.len();
        encoded.resize(
            encoded.len().max(
                body + huffman::get_max_compressed_bytes(texels.len() + size.strip_rows()) + 4,
            ),
            0,
        );
        let (len, checksum) = codec_state.get::<Deflater>().deflate(
            texels,
            size.width,
            sample.bytes(),
            &mut encoded[body..],
        );
        let end = body + len;
        encoded[..4].copy_from_slice(&(end as u32 - 8).to_be_bytes());
        encoded[4..body].copy_from_slice(start);
        let crc = crc32fast::hash(&encoded[4..end]);
        encoded[end..][..4].copy_from_slice(&crc.to_be_bytes());
        Ok(EncodedStrip {
            bytes: &encoded[..end + 4],
            checksum,
        })
    }

    fn write_trailer(&self, file: &mut File, records: &[StripRecord]) -> io::Result<()> {
        let RasterInfo { size, sample, .. } = self.0;
        let strips = records
            .iter()
            .zip((0..size.height).step_by(size.strip_rows()));
        let adler = strips.fold(1, |adler, (record, first_row)| {
            let rows = size.strip_rows().min(size.height - first_row);
            combine_adler32(
                adler,
                record.checksum,
                (rows * (1 + size.width * sample.bytes())) as u64,
            )
        });
        // An empty final block ends the stream.
        file.write_all(
            &[
                encode_chunk(b"IDAT", &[&[3, 0][..], &adler.to_be_bytes()].concat()),
                encode_chunk(b"IEND", &[]),
            ]
            .concat(),
        )
    }
}
