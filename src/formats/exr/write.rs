//! Writes uncompressed scan lines of one float channel, whose offsets are known in advance.

use std::io::{self, Write};

use exr::compression::Compression;
use exr::meta::attribute::{ChannelDescription, LineOrder, SampleType};
use exr::meta::header::Header;
use exr::meta::{BlockDescription, MetaData, magic_number};

use crate::formats::Endian;
use crate::formats::uncompressed::convert_byte_order;
use crate::formats::write::{EncodeBuffers, EncodedStrip, Encoder};
use crate::{Sample, Size};

/// A line starts with its y coordinate and its length.
const LINE_HEADER_BYTES: usize = 2 * size_of::<u32>();

pub(super) struct ExrEncoder {
    pub size: Size,
}

impl ExrEncoder {
    fn write_header(&self, out: &mut impl Write) -> exr::error::UnitResult {
        let channels = vec![ChannelDescription::named("Y", SampleType::F32)];
        let mut header = Header::new(
            "height".into(),
            (self.size.width, self.size.height),
            channels.into(),
        )
        .with_encoding(
            Compression::Uncompressed,
            BlockDescription::ScanLines,
            LineOrder::Increasing,
        );
        header.own_attributes.layer_name = None;
        magic_number::write(out)?;
        MetaData::validate(std::slice::from_ref(&header), true)?.write(out)?;
        header.write(out)
    }

    fn row_bytes(&self) -> usize {
        self.size.width * size_of::<f32>()
    }
}

impl Encoder for ExrEncoder {
    fn encode_header(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_header(&mut bytes)
            .expect("one float channel of a checked size is a valid header");
        let first_offset = (bytes.len() + size_of::<u64>() * self.size.height) as u64;
        let line_bytes = (LINE_HEADER_BYTES + self.row_bytes()) as u64;
        for row in 0..self.size.height as u64 {
            bytes.extend((first_offset + row * line_bytes).to_le_bytes());
        }
        bytes
    }

    fn encode_strip<'a>(
        &self,
        first_row: usize,
        texels: &'a [u8],
        buffers: &'a mut EncodeBuffers,
    ) -> io::Result<EncodedStrip<'a>> {
        let EncodeBuffers { rows, encoded, .. } = buffers;
        let texels = convert_byte_order(Endian::Little, Sample::F32, texels, rows);
        encoded.clear();
        for (row, y) in texels.chunks(self.row_bytes()).zip(first_row as u32..) {
            encoded.extend([y, row.len() as u32].map(u32::to_le_bytes).as_flattened());
            encoded.extend_from_slice(row);
        }
        Ok(encoded.as_slice().into())
    }
}
