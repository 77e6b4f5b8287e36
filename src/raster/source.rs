//! The traits between the engine and whatever holds a map.

use std::ops::Range;

use super::{Plane, RasterInfo, Strip};
use crate::Result;
use crate::exec::Scratch;

/// How a source may be read.
#[derive(Clone, Copy, Default)]
pub(crate) struct DecodeRequirements {
    /// `None` if any rows can be read at any time, as cheaply as from a copy. Otherwise each row is
    /// read once, in ascending blocks of a multiple of this many rows.
    pub block_rows: Option<usize>,
    /// The bytes that decoding takes for each texel of a block, besides its output.
    pub scratch_per_texel: usize,
}

/// A map that can be read by rows.
pub(crate) trait RasterSource: Send + Sync {
    fn info(&self) -> &RasterInfo;

    fn requirements(&self) -> DecodeRequirements {
        DecodeRequirements::default()
    }

    /// Fills `out` with packed rows. Threads call this concurrently, each with its own `scratch`.
    fn read_rows(&self, rows: Range<usize>, scratch: &mut Scratch, out: &mut [u8]) -> Result<()>;

    /// The rows themselves, if they are packed in memory.
    fn borrow_rows(&self, _rows: Range<usize>) -> Option<&[u8]> {
        None
    }

    /// Rows in each call to [`RasterSource::read_rows`] of the first pass.
    fn block_rows(&self) -> usize {
        let size = self.info().size;
        let multiple = self.requirements().block_rows.unwrap_or(1);
        ((size.strip_rows() / multiple).max(1) * multiple).min(size.height)
    }
}

pub(crate) type BoxedSource<'a> = Box<dyn RasterSource + 'a>;

impl<S: RasterSource> RasterSource for &S {
    fn info(&self) -> &RasterInfo {
        S::info(self)
    }

    fn requirements(&self) -> DecodeRequirements {
        S::requirements(self)
    }

    fn read_rows(&self, rows: Range<usize>, scratch: &mut Scratch, out: &mut [u8]) -> Result<()> {
        S::read_rows(self, rows, scratch, out)
    }
}

/// Takes the texels of one strip.
pub(crate) type StripWriter<'a> = Box<dyn FnOnce(&[u8], &mut Scratch) -> Result<()> + 'a>;

/// A destination for the strips of a map.
pub(crate) trait RasterSink: Sync {
    /// Must be called before any step of the strip's task that can fail: an ordered sink releases
    /// the later strips when the writer is dropped.
    fn begin_strip<'a>(&'a self, strip: &'a Strip) -> StripWriter<'a>;
}

/// One plane for each tile.
impl RasterSink for Vec<Plane> {
    fn begin_strip<'a>(&'a self, strip: &'a Strip) -> StripWriter<'a> {
        Box::new(|texels, _| self[strip.tile_index].write(strip.first_row, texels))
    }
}
