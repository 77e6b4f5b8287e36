//! Reads grey PNGs with the kernels beside this file, and every other kind with the `png` crate.

use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::path::{Path, PathBuf};

use png::{ColorType, DecodingError, Transformations};

use super::inflate::{Inflater, Prefetcher};
use super::unfilter::unfilter;
use crate::Problem;
use crate::exec::OrderedMutex;
use crate::formats::pixel_format::{ChannelType, PixelFormat, PixelLayout};
use crate::formats::read::{
    Dataset, Decoder, InputFile, OpenResult, catch_decoder_panic, validate_size,
};
use crate::formats::{Endian, MAX_DEFLATE_RATIO};
use crate::raster::{DecodeRequirements, Size};
use crate::sample::{AlignedBuffer, Sample};

const READ_BUFFER_BYTES: usize = 1 << 16;
const WAVEFRONT_COLUMNS: usize = 1024;

impl From<DecodingError> for Problem {
    fn from(error: DecodingError) -> Self {
        match error {
            DecodingError::IoError(error) => error.into(),
            other => Self::from_decoder(other),
        }
    }
}

fn create_reader(path: &Path) -> Result<png::Reader<BufReader<File>>, Problem> {
    let mut options = png::DecodeOptions::default();
    options.set_ignore_adler32(false);
    options.set_ignore_text_chunk(true);
    options.set_ignore_iccp_chunk(true);
    // A tRNS chunk that was skipped for its checksum would turn no-data into heights.
    options.set_skip_ancillary_crc_failures(false);
    let file =
        BufReader::with_capacity(READ_BUFFER_BYTES, File::open(path).map_err(Problem::Read)?);
    let mut decoder = png::Decoder::new_with_options(file, options);
    decoder.set_transformations(Transformations::EXPAND);
    let (width, height) = catch_decoder_panic(|| {
        let info = decoder.read_header_info();
        info.map(png::Info::size)
            .map_err(|error| Problem::damaged(format!("not a valid PNG header: {error}")))
    })?;
    validate_size(width.into(), height.into())?;
    catch_decoder_panic(|| decoder.read_info())
}

pub(super) fn open(input: InputFile) -> OpenResult {
    let reader = create_reader(input.path)?;
    let header = reader.info();
    let path = input.path.to_owned();
    let size = validate_size(header.width.into(), header.height.into())?;
    input.check_declared_size(
        header.raw_row_length() as u64 * size.height as u64,
        MAX_DEFLATE_RATIO,
    )?;
    let (color_type, depth) = reader.output_color_type();
    let channel_type = ChannelType::Unsigned(depth as usize / 8);

    if header.color_type == ColorType::Grayscale && header.bit_depth == depth && !header.interlaced
    {
        let mut info = PixelLayout::single_channel(channel_type, Endian::Big)
            .resolve(input.options)?
            .create_info(size);
        let to_code = |bytes: &[u8]| {
            bytes
                .iter()
                .fold(0.0, |code, byte| 256.0 * code + f64::from(*byte))
        };
        info.declared_nodata = header.trns.as_deref().map(to_code);
        let thread_count = input.options.inflate_thread_count;
        let section_columns = if thread_count > 1 {
            WAVEFRONT_COLUMNS
        } else {
            size.width
        };
        let starts = (0..size.width).step_by(section_columns);
        let to_section = |start: usize| {
            (
                start..size.width.min(start + section_columns),
                OrderedMutex::new(AlignedBuffer::default()),
            )
        };
        let decoder = GrayscaleDecoder {
            input: Prefetcher::new(&path),
            size,
            sample: info.sample,
            thread_count,
            inflater: OrderedMutex::new(None),
            sections: starts.map(to_section).collect(),
        };
        return Ok(Dataset::new(info, decoder));
    }
    let has_alpha = matches!(color_type, ColorType::GrayscaleAlpha | ColorType::Rgba);
    let layout = PixelLayout {
        channel_type,
        channel_count: color_type.samples(),
        has_alpha,
        endian: Endian::Big,
    };
    let pixels = layout.resolve(input.options)?;
    let decoder = FallbackDecoder {
        path,
        size,
        is_interlaced: header.interlaced,
        pixels,
        reader: OrderedMutex::new(None),
    };
    Ok(Dataset::new(pixels.create_info(size), decoder))
}

/// One worker inflates its block while others unfilter those before.
struct GrayscaleDecoder {
    input: Prefetcher,
    thread_count: usize,
    size: Size,
    sample: Sample,
    inflater: OrderedMutex<Option<Inflater>>,
    /// Runs of columns, each with its part of the last row. A block follows the one above it from
    /// section to section, so several are unfiltered at once.
    sections: Vec<(Range<usize>, OrderedMutex<AlignedBuffer>)>,
}

impl Decoder for GrayscaleDecoder {
    fn requirements(&self) -> DecodeRequirements {
        DecodeRequirements {
            block_rows: Some(1),
            scratch_per_texel: self.sample.bytes(),
        }
    }

    fn decode(
        &self,
        rows: Range<usize>,
        scratch: &mut Vec<u8>,
        out: &mut [u8],
    ) -> Result<(), Problem> {
        let inflate_ticket = self.inflater.ticket(rows.clone());
        let unfilter_tickets = Vec::from_iter(
            self.sections
                .iter()
                .map(|(_, above)| above.ticket(rows.clone())),
        );
        let is_last = rows.end == self.size.height;
        let length = out.len() + rows.len();
        if self.thread_count <= 1 {
            self.input.prefetch(length);
        }
        let filtered = inflate_ticket.run(|slot| {
            let mut inflater = slot
                .take()
                .map_or_else(|| Inflater::open(&self.input, self.thread_count), Ok)?;
            let filtered = inflater.inflate_next(&self.input, scratch, length)?;
            if is_last {
                inflater.finish(&self.input)?
            } else {
                *slot = Some(inflater)
            }
            Ok::<_, Problem>(filtered)
        })?;
        for ((columns, _), ticket) in self.sections.iter().zip(unfilter_tickets) {
            // A section starts with the last column of the one before.
            let columns = columns.start.saturating_sub(1)..columns.end;
            let width = self.size.width;
            ticket.run(|above| {
                match self.sample {
                    Sample::U8 => unfilter::<u8>(
                        filtered,
                        width,
                        columns.start,
                        above.resize_as(columns.len()),
                        out,
                    )?,
                    _ => unfilter::<u16>(
                        filtered,
                        width,
                        columns.start,
                        above.resize_as(columns.len()),
                        bytemuck::cast_slice_mut(out),
                    )?,
                }
                if is_last {
                    *above = AlignedBuffer::default();
                }
                Ok::<_, Problem>(())
            })?;
        }
        Ok(())
    }
}

struct FallbackDecoder {
    path: PathBuf,
    size: Size,
    is_interlaced: bool,
    pixels: PixelFormat,
    reader: OrderedMutex<Option<Box<png::Reader<BufReader<File>>>>>,
}

impl Decoder for FallbackDecoder {
    fn requirements(&self) -> DecodeRequirements {
        DecodeRequirements {
            block_rows: Some(if self.is_interlaced {
                self.size.height
            } else {
                1
            }),
            scratch_per_texel: self.pixels.scratch_bytes(),
        }
    }

    fn decode(
        &self,
        rows: Range<usize>,
        scratch: &mut Vec<u8>,
        out: &mut [u8],
    ) -> Result<(), Problem> {
        let ticket = self.reader.ticket(rows.clone());
        self.pixels.read(scratch, out, |bytes| {
            ticket.run(|slot| {
                let mut reader = slot
                    .take()
                    .map_or_else(|| create_reader(&self.path).map(Box::new), Ok)?;
                if self.is_interlaced {
                    catch_decoder_panic(|| reader.next_frame(bytes))?;
                } else {
                    for row in bytes.chunks_exact_mut(self.size.width * self.pixels.pixel_bytes()) {
                        catch_decoder_panic(|| reader.read_row(row))?
                            .ok_or_else(Problem::truncated)?;
                    }
                }
                if rows.end == self.size.height {
                    catch_decoder_panic(|| reader.finish())?
                } else {
                    *slot = Some(reader)
                }
                Ok(())
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::math::mix_bits;
    use crate::{ReadOptions, read};

    #[test]
    fn parallel_decoding_equals_serial_decoding_and_detects_damage() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("map.png");
        let parallel = ReadOptions {
            inflate_thread_count: 4,
            ..ReadOptions::default()
        };
        let filters = [png::Filter::Adaptive, png::Filter::Paeth, png::Filter::Avg];
        for (width, depth, filter) in [
            (2049, 16, filters[0]),
            (3000, 8, filters[1]),
            (1030, 16, filters[2]),
        ] {
            let byte_count = u64::from(width * 150 * u32::from(depth) / 8);
            let data = Vec::from_iter(
                (0..byte_count).map(|index| (index / 97 + mix_bits(index) % 5) as u8),
            );
            let mut bytes = Vec::new();
            let mut encoder = png::Encoder::new(&mut bytes, width, 150);
            encoder.set_depth(png::BitDepth::from_u8(depth).unwrap());
            encoder.set_filter(filter);
            encoder
                .write_header()
                .unwrap()
                .write_image_data(&data)
                .unwrap();
            std::fs::write(&path, &bytes).unwrap();

            let raster = read(&path, &parallel).unwrap();
            let actual = match raster.values::<u16>() {
                Ok(codes) => codes.iter().flat_map(|code| code.to_be_bytes()).collect(),
                Err(_) => raster.values::<u8>().unwrap().to_vec(),
            };
            assert!(actual == data, "{width}");
            bytes[5000] ^= 1;
            std::fs::write(&path, &bytes).unwrap();
            assert!(
                read(&path, &parallel).is_err_and(|error| error.to_string().contains("checksum"))
            );
        }
    }
}
