//! Maps in buffers and textures, and their division into rows that fit one binding.

use std::ops::Range;

use wgpu::{Buffer, BufferUsages, CommandEncoder, Texture, TextureFormat, TextureUsages};

use super::Gpu;
use super::buffers::{PooledBuffer, QUAD_BYTES, STORAGE_USAGE};
use crate::error::invalid;
use crate::{Result, Sample, Size, Texel};

/// Keeps a binding's texel count well inside a u32.
const MAX_BINDING_BYTES: u64 = 1 << 30;
/// A texture is copied through a scratch buffer of at most this size.
const MAX_SCRATCH_BYTES: u64 = 32 << 20;
/// The width of a run of values that is not known to be a square.
const DEFAULT_RUN_WIDTH: usize = 1 << 12;

/// A 2-D map on the device, in a buffer or a texture. Only NaN and the like are no-data.
#[derive(Clone, Debug, PartialEq)]
pub struct GpuMap {
    storage: Storage,
    size: Size,
    sample: Sample,
}

#[derive(Clone, Debug, PartialEq)]
enum Storage {
    /// Both numbers are in bytes.
    Buffer {
        buffer: Buffer,
        offset: u64,
        row_pitch: u64,
    },
    Texture {
        texture: Texture,
        first_row: u32,
    },
}

impl GpuMap {
    /// Tightly packed rows from the start of a buffer.
    ///
    /// # Errors
    /// As [`GpuMap::from_buffer_layout`].
    pub fn from_buffer<T: Texel>(buffer: &Buffer, size: Size) -> Result<Self> {
        Self::from_buffer_layout::<T>(buffer, size, 0, (size.width * size_of::<T>()) as u64)
    }

    /// Rows that start `row_pitch` bytes apart, from `offset` bytes into a buffer. The bytes
    /// between rows are never changed.
    ///
    /// # Errors
    /// Unless the buffer has `STORAGE` usage and holds the rows, padded to a multiple of 4 bytes,
    /// and both numbers are multiples of the size of `T`.
    pub fn from_buffer_layout<T: Texel>(
        buffer: &Buffer,
        size: Size,
        offset: u64,
        row_pitch: u64,
    ) -> Result<Self> {
        Self::from_layout(buffer, T::SAMPLE, size, offset, row_pitch)
    }

    pub(crate) fn from_layout(
        buffer: &Buffer,
        sample: Sample,
        size: Size,
        offset: u64,
        row_pitch: u64,
    ) -> Result<Self> {
        let sample_bytes = sample.bytes() as u64;
        let row_bytes = size.width as u64 * sample_bytes;
        if !buffer.usage().contains(BufferUsages::STORAGE) {
            invalid!(
                "the buffer's usage is {:?}; expected STORAGE",
                buffer.usage()
            );
        }
        if !offset.is_multiple_of(sample_bytes) || !row_pitch.is_multiple_of(sample_bytes) {
            invalid!(
                "offset is {offset} and row_pitch {row_pitch}; expected multiples of {sample_bytes}"
            );
        }
        if row_pitch < row_bytes {
            invalid!("row_pitch is {row_pitch}; expected at least {row_bytes}");
        }
        let end = row_pitch
            .saturating_mul(size.height as u64 - 1)
            .saturating_add(offset)
            .saturating_add(row_bytes);
        if end > buffer.size() / wgpu::COPY_BUFFER_ALIGNMENT * wgpu::COPY_BUFFER_ALIGNMENT {
            invalid!(
                "the buffer has {} bytes; {size} {sample} texels end at {end}, before padding to 4",
                buffer.size()
            );
        }
        Ok(Self {
            storage: Storage::Buffer {
                buffer: buffer.clone(),
                offset,
                row_pitch,
            },
            size,
            sample,
        })
    }

    /// The first `texel_count` values of a buffer, as up to two maps.
    pub(crate) fn from_run(
        buffer: &Buffer,
        sample: Sample,
        texel_count: usize,
    ) -> Result<Vec<Self>> {
        // With the true width, the texels of a tile are neighbours.
        let is_square = texel_count.isqrt().pow(2) == texel_count;
        let width = if is_square {
            texel_count.isqrt().max(1)
        } else {
            DEFAULT_RUN_WIDTH
        };
        let row_pitch = (width * sample.bytes()) as u64;
        let height = texel_count / width;
        let parts = [
            (Size { width, height }, 0),
            (
                Size {
                    width: texel_count % width,
                    height: 1,
                },
                row_pitch.saturating_mul(height as u64),
            ),
        ];
        let parts = parts
            .into_iter()
            .filter(|(size, _)| size.width > 0 && size.height > 0);
        parts
            .map(|(size, offset)| Self::from_layout(buffer, sample, size, offset, row_pitch))
            .collect()
    }

    /// The first level of a texture in `R8Unorm`, `R16Uint`, `R16Unorm`, `R16Sint` or `R32Float`.
    ///
    /// Its bits are copied, so that no float conversion can change them. Reading it needs
    /// `COPY_SRC` usage, and writing it `COPY_DST`.
    ///
    /// # Errors
    /// If it has another format, or is not one 2-D layer with one sample.
    pub fn from_texture(texture: &Texture) -> Result<Self> {
        let sample = match texture.format() {
            TextureFormat::R8Unorm | TextureFormat::R8Uint => Sample::U8,
            TextureFormat::R16Uint | TextureFormat::R16Unorm => Sample::U16,
            TextureFormat::R16Sint => Sample::I16,
            TextureFormat::R32Float => Sample::F32,
            other => invalid!(
                "the texture's format is {other:?}; expected R8Unorm, R16Uint, R16Unorm or R32Float"
            ),
        };
        let is_plain = texture.depth_or_array_layers() == 1 && texture.sample_count() == 1;
        if texture.dimension() != wgpu::TextureDimension::D2 || !is_plain {
            invalid!(
                "the texture is {:?}; expected one 2-D layer with one sample",
                texture.size()
            );
        }
        let size = Size::new(texture.width() as usize, texture.height() as usize)?;
        Ok(Self {
            storage: Storage::Texture {
                texture: texture.clone(),
                first_row: 0,
            },
            size,
            sample,
        })
    }

    /// The width and height.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The type of the texels.
    pub fn sample(&self) -> Sample {
        self.sample
    }

    pub(crate) fn get_buffer(&self) -> Option<&Buffer> {
        match &self.storage {
            Storage::Buffer { buffer, .. } => Some(buffer),
            Storage::Texture { .. } => None,
        }
    }

    pub(super) fn select_rows(&self, rows: Range<usize>) -> Self {
        let mut part = self.clone();
        part.size.height = rows.len();
        match &mut part.storage {
            Storage::Buffer {
                offset, row_pitch, ..
            } => *offset += rows.start as u64 * *row_pitch,
            Storage::Texture { first_row, .. } => *first_row += rows.start as u32,
        }
        part
    }

    pub(super) fn check_usage(&self, usage: TextureUsages) -> Result<()> {
        match &self.storage {
            Storage::Texture { texture, .. } if !texture.usage().contains(usage) => {
                invalid!(
                    "the texture's usage is {:?}; expected {usage:?}",
                    texture.usage()
                )
            }
            _ => Ok(()),
        }
    }

    fn row_bytes(&self) -> u64 {
        (self.size.width * self.sample.bytes()) as u64
    }

    /// For a texture, that of its scratch buffer.
    fn row_pitch(&self) -> u64 {
        match self.storage {
            Storage::Buffer { row_pitch, .. } => row_pitch,
            Storage::Texture { .. } => self
                .row_bytes()
                .next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT.into()),
        }
    }

    /// How many rows end before a last, partial quad of the buffer.
    fn count_wide_rows(&self) -> usize {
        let Storage::Buffer {
            buffer,
            offset,
            row_pitch,
        } = &self.storage
        else {
            return self.size.height;
        };
        let wide_bytes = buffer.size() / QUAD_BYTES * QUAD_BYTES;
        let row_count = wide_bytes
            .checked_sub(offset + self.row_bytes())
            .map_or(0, |bytes| bytes / row_pitch + 1);
        row_count.min(self.size.height as u64) as usize
    }
}

/// Some rows of a map, as a shader sees them.
pub(super) struct BoundRows {
    buffer: Buffer,
    bytes: Range<u64>,
    pub sample: Sample,
    pub width: u32,
    pub height: u32,
    /// In texels, as `pitch` is.
    pub offset: u32,
    pub pitch: u32,
}

impl BoundRows {
    pub fn binding(&self) -> wgpu::BufferBinding<'_> {
        wgpu::BufferBinding {
            buffer: &self.buffer,
            offset: self.bytes.start,
            size: wgpu::BufferSize::new(self.bytes.end - self.bytes.start),
        }
    }

    pub fn ends_inside_quad(&self) -> bool {
        !self.bytes.end.is_multiple_of(QUAD_BYTES)
    }
}

/// A map, with the scratch buffer that it needs if it is a texture.
pub(super) struct MapAccess<'a> {
    map: &'a GpuMap,
    scratch: Option<PooledBuffer>,
    alignment: u64,
}

impl Gpu {
    /// Divides maps of one size into rows that fit a binding and a dispatch.
    pub(super) fn divide_rows(&self, maps: &[&GpuMap]) -> Result<Vec<Range<usize>>> {
        let limits = self.device.limits();
        let alignment = u64::from(limits.min_storage_buffer_offset_alignment);
        let max_bytes = limits
            .max_storage_buffer_binding_size
            .min(MAX_BINDING_BYTES);
        let mut row_count = limits.max_compute_workgroups_per_dimension as usize;
        let mut wide_row_count = maps[0].size.height;
        for map in maps {
            let usable_bytes = match map.storage {
                Storage::Buffer { .. } => max_bytes.saturating_sub(alignment + QUAD_BYTES),
                Storage::Texture { .. } => {
                    (1 << max_bytes.ilog2()).min(MAX_SCRATCH_BYTES)
                        - (map.row_pitch() - map.row_bytes())
                }
            };
            let Some(spare_bytes) = usable_bytes.checked_sub(map.row_bytes()) else {
                invalid!(
                    "a row has {} bytes; this device binds {usable_bytes}",
                    map.row_bytes()
                )
            };
            row_count = row_count.min((spare_bytes / map.row_pitch()) as usize + 1);
            wide_row_count = wide_row_count.min(map.count_wide_rows());
        }
        let mut ranges = Vec::new();
        for Range { start, end } in [0..wide_row_count, wide_row_count..maps[0].size.height] {
            ranges.extend(
                (start..end)
                    .step_by(row_count)
                    .map(|top| top..end.min(top + row_count)),
            );
        }
        Ok(ranges)
    }

    /// `ranges` come from [`Gpu::divide_rows`].
    pub(super) fn access_map<'a>(&self, map: &'a GpuMap, ranges: &[Range<usize>]) -> MapAccess<'a> {
        let row_count = ranges.iter().map(Range::len).max().unwrap_or(0) as u64;
        MapAccess {
            map,
            scratch: map
                .get_buffer()
                .is_none()
                .then(|| self.acquire_buffer(row_count * map.row_pitch(), STORAGE_USAGE)),
            alignment: u64::from(self.device.limits().min_storage_buffer_offset_alignment)
                .max(QUAD_BYTES),
        }
    }
}

impl MapAccess<'_> {
    pub fn bind_rows(&self, rows: &Range<usize>) -> BoundRows {
        let GpuMap {
            size,
            sample,
            storage,
        } = self.map;
        let row_pitch = self.map.row_pitch();
        let (buffer, first_byte) = match (storage, &self.scratch) {
            (Storage::Buffer { buffer, offset, .. }, _) => {
                (buffer, offset + rows.start as u64 * row_pitch)
            }
            (Storage::Texture { .. }, scratch) => {
                (&**scratch.as_ref().expect("a texture has one"), 0)
            }
        };
        let start = first_byte / self.alignment * self.alignment;
        let end = first_byte + (rows.len() as u64 - 1) * row_pitch + self.map.row_bytes();
        let to_texels =
            |byte_count: u64| (byte_count.min(MAX_BINDING_BYTES) / sample.bytes() as u64) as u32;
        BoundRows {
            buffer: buffer.clone(),
            bytes: start..end.next_multiple_of(QUAD_BYTES).min(buffer.size() / 4 * 4),
            sample: *sample,
            width: size.width as u32,
            height: rows.len() as u32,
            offset: to_texels(first_byte - start),
            pitch: to_texels(row_pitch),
        }
    }

    fn describe_copy(
        &self,
        rows: &Range<usize>,
    ) -> Option<(
        wgpu::TexelCopyTextureInfo<'_>,
        wgpu::TexelCopyBufferInfo<'_>,
        wgpu::Extent3d,
    )> {
        let Storage::Texture { texture, first_row } = &self.map.storage else {
            return None;
        };
        let origin = wgpu::Origin3d {
            x: 0,
            y: first_row + rows.start as u32,
            z: 0,
        };
        let layout = wgpu::TexelCopyBufferLayout {
            offset: 0,
            bytes_per_row: Some(self.map.row_pitch() as u32),
            rows_per_image: None,
        };
        Some((
            wgpu::TexelCopyTextureInfo {
                origin,
                ..texture.as_image_copy()
            },
            wgpu::TexelCopyBufferInfo {
                buffer: self.scratch.as_ref()?,
                layout,
            },
            wgpu::Extent3d {
                height: rows.len() as u32,
                ..texture.size()
            },
        ))
    }

    /// Makes `rows` readable through [`MapAccess::bind_rows`].
    pub fn record_load(&self, encoder: &mut CommandEncoder, rows: &Range<usize>) {
        if let Some((texture, scratch, extent)) = self.describe_copy(rows) {
            encoder.copy_texture_to_buffer(texture, scratch, extent);
        }
    }

    /// Makes what a shader wrote to `rows` part of the map.
    pub fn record_store(&self, encoder: &mut CommandEncoder, rows: &Range<usize>) {
        if let Some((texture, scratch, extent)) = self.describe_copy(rows) {
            encoder.copy_buffer_to_texture(scratch, texture, extent);
        }
    }
}
