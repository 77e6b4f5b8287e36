//! A rectangle of a map, as a map of one tile.

use std::fmt;
use std::str::FromStr;

use bytemuck::cast_slice_mut;

use super::pyramid::PlaneBuilder;
use super::{Mosaic, RasterInfo, Rect, Size, ValueTransform};
use crate::error::{invalid, unfit};
use crate::sample::{AlignedBuffer, Keyed, with_value};
use crate::{Error, Result};

/// A rectangle of a map, in texels from its top left corner: `X,Y,W,H`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Crop {
    /// The first column.
    pub x: usize,
    /// The first row.
    pub y: usize,
    /// The width and height.
    pub size: Size,
}

impl FromStr for Crop {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers: Result<Vec<usize>, _> =
            text.split(',').map(|part| part.trim().parse()).collect();
        let Ok(&[x, y, width, height]) = numbers.as_deref() else {
            invalid!("'{text}' is not a crop; expected X,Y,W,H in texels, as in 0,0,512,512")
        };
        Ok(Self {
            x,
            y,
            size: Size::new(width, height)?,
        })
    }
}

impl fmt::Display for Crop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{},{},{},{}",
            self.x, self.y, self.size.width, self.size.height
        )
    }
}

impl Crop {
    pub(crate) fn to_rect_inside(self, map_size: Size) -> Result<Rect> {
        if self.x.saturating_add(self.size.width) > map_size.width
            || self.y.saturating_add(self.size.height) > map_size.height
        {
            unfit!("`crop={self}` reaches outside the map, which is {map_size}");
        }
        Ok(Rect::new(self.x, self.y, self.size))
    }
}

/// Copies `rect` of the map into `out`, which holds `frame`, in the map's own type.
fn copy_texels(
    map: &Mosaic,
    rect: &Rect,
    frame: &Rect,
    texels: &mut AlignedBuffer,
    out: &mut [u8],
) -> Result<()> {
    let bytes = map.encoding.sample.bytes();
    // In reverse, so that a duplicated texel ends with the value of the tile that counts it.
    for (index, overlap) in map.find_tiles(rect).rev() {
        let available = map.tiles[index].read(&overlap, texels)?;
        for (from, to) in available.row_spans(&overlap).zip(frame.row_spans(&overlap)) {
            out[to.start * bytes..to.end * bytes]
                .copy_from_slice(&texels.bytes()[from.start * bytes..from.end * bytes]);
        }
    }
    Ok(())
}

/// Missing tiles become no-data.
pub(crate) fn crop_map(
    map: &Mosaic,
    rect: &Rect,
    builder: PlaneBuilder,
) -> Result<Mosaic<'static>> {
    let encoding = map.encoding;
    let needs_floats =
        map.has_gaps() && !encoding.sample.is_float() && encoding.nodata_key.is_none();
    let mut info = RasterInfo {
        size: rect.size(),
        geo: map.compute_georeference().map(|geo| {
            geo.resample(
                [rect.columns.start as f64, rect.rows.start as f64],
                [1.0; 2],
            )
        }),
        ..map.info().clone()
    };
    if needs_floats {
        info = info.to_float_heights();
    }
    let nodata = info.strip_nodata.unwrap_or(f64::NAN);
    // A tile may read whole rows, however narrow the crop is.
    let max_rows = map.size.strip_rows();
    Mosaic::compute(info, builder, |strip, scratch, out| {
        let frame = Rect::new(
            rect.columns.start,
            rect.rows.start + strip.rows.start,
            strip.size(),
        );
        if !needs_floats && map.tiles.len() > 1 {
            with_value!(encoding.sample, T => cast_slice_mut(out).fill(T::nearest(nodata)));
        }
        for part in frame.split_rows(max_rows) {
            if needs_floats {
                let transform = ValueTransform::to_heights(encoding);
                map.read_floats(&part, &frame, transform, scratch.get(), cast_slice_mut(out))?;
            } else {
                copy_texels(map, &part, &frame, scratch.get(), out)?;
            }
        }
        Ok(())
    })
}
