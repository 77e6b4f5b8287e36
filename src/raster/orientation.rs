//! A source that is flipped or rotated into the orientation in which viewers show it.

use std::ops::Range;

use super::{BoxedSource, DecodeRequirements, RasterInfo, RasterSource, Size};
use crate::Result;
use crate::exec::Scratch;
use crate::sample::{AlignedBuffer, Value, with_value};

struct OrientedSource<'a> {
    source: BoxedSource<'a>,
    info: RasterInfo,
    is_transposed: bool,
    /// Whether the stored columns, and the stored rows, are read in reverse.
    is_reversed: [bool; 2],
}

/// `orientation` is the value of the tag that TIFF and Exif share, where 1 is upright.
pub(crate) fn apply_orientation(source: BoxedSource, orientation: u8) -> BoxedSource {
    if !(2..=8).contains(&orientation) {
        return source;
    }
    let mut info = source.info().clone();
    let is_transposed = orientation >= 5;
    if is_transposed {
        info.size = Size {
            width: info.size.height,
            height: info.size.width,
        };
    }
    let is_reversed = [
        matches!(orientation, 2 | 3 | 7 | 8),
        matches!(orientation, 3 | 4 | 6 | 7),
    ];
    Box::new(OrientedSource {
        source,
        info,
        is_transposed,
        is_reversed,
    })
}

impl OrientedSource<'_> {
    fn permute<T: Value>(&self, stored: &[T], out: &mut [T]) {
        let Size { width, height } = self.source.info().size;
        for (y, out) in out.chunks_exact_mut(self.info.size.width).enumerate() {
            for (x, texel) in out.iter_mut().enumerate() {
                let (column, row) = if self.is_transposed { (y, x) } else { (x, y) };
                let column = if self.is_reversed[0] {
                    width - 1 - column
                } else {
                    column
                };
                let row = if self.is_reversed[1] {
                    height - 1 - row
                } else {
                    row
                };
                *texel = stored[row * width + column];
            }
        }
    }
}

impl RasterSource for OrientedSource<'_> {
    fn info(&self) -> &RasterInfo {
        &self.info
    }

    fn requirements(&self) -> DecodeRequirements {
        DecodeRequirements {
            block_rows: Some(self.info.size.height),
            scratch_per_texel: self.source.requirements().scratch_per_texel
                + self.info.sample.bytes(),
        }
    }

    fn read_rows(&self, _: Range<usize>, scratch: &mut Scratch, out: &mut [u8]) -> Result<()> {
        let mut stored = AlignedBuffer::default();
        self.source.read_rows(
            0..self.source.info().size.height,
            scratch,
            stored.resize(out.len()),
        )?;
        with_value!(self.info.sample, T => {
            self.permute::<T>(stored.texels(), bytemuck::cast_slice_mut(out))
        });
        Ok(())
    }
}
