//! A small copy of the map before and after, sampled from its strips.

use std::ops::Range;
use std::sync::Mutex;

use crate::Result;
use crate::exec::{Executor, Stage, lock};
use crate::math::Span;
use crate::raster::{Mosaic, Rect, Size};
use crate::sample::{AlignedBuffer, get_key};

/// The largest size of a map in the preview, and the shortest side.
pub(super) const PANEL_SIZE: Size = Size {
    width: 564,
    height: 460,
};
pub(super) const MIN_PANEL_SIDE: usize = 24;

/// One texel. Heights are fractions of the range, and NaN for no-data.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub before: f32,
    pub after: f32,
    pub is_counted: bool,
}

/// Evenly spaced texels. They are not averaged, so that their distribution is the map's.
pub(crate) struct Thumbnail {
    pub(super) map_size: Size,
    pub(super) size: Size,
    pub(super) points: Mutex<Vec<Point>>,
}

/// Along one axis, each sample that lies in `range`: its index, and its offset in `range`.
fn list_samples(range: &Range<usize>, map_side: usize, sample_count: usize) -> Vec<(usize, usize)> {
    let mut samples = Vec::new();
    for index in 0..sample_count {
        let position = (2 * index + 1) * map_side / (2 * sample_count);
        if range.contains(&position) {
            samples.push((index, position - range.start));
        }
    }
    samples
}

impl Thumbnail {
    pub fn new(map_size: Size) -> Self {
        let horizontal_scale = PANEL_SIZE.width as f64 / map_size.width as f64;
        let scale = horizontal_scale.min(PANEL_SIZE.height as f64 / map_size.height as f64);
        let scale_side = |side: usize| {
            ((side as f64 * scale).round() as usize)
                .max(MIN_PANEL_SIDE)
                .min(side)
        };
        let size = Size {
            width: scale_side(map_size.width),
            height: scale_side(map_size.height),
        };
        let nodata = Point {
            before: f32::NAN,
            after: f32::NAN,
            is_counted: false,
        };
        Self {
            map_size,
            size,
            points: Mutex::new(vec![nodata; size.width * size.height]),
        }
    }

    /// Samples a map that is not being reshaped.
    pub fn from_map(map: &Mosaic, range: Span, executor: Executor) -> Result<Self> {
        let thumbnail = Self::new(map.size);
        let encoding = map.encoding;
        executor.run_pass(
            Stage::Write,
            map.strips.len(),
            || Ok(AlignedBuffer::default()),
            |texels, strip_index| {
                let strip = &map.strips[strip_index];
                map.tiles[strip.tile_index].read(&strip.rect, texels)?;
                thumbnail.sample_strip(&strip.rect, |index| {
                    let key = get_key(encoding.sample, texels.bytes(), index);
                    let fraction = range.normalize(encoding.key_to_height(key)) as f32;
                    let height = if encoding.is_nodata(key) {
                        f32::NAN
                    } else {
                        fraction
                    };
                    Point {
                        before: height,
                        after: height,
                        is_counted: true,
                    }
                });
                Ok(())
            },
        )?;
        Ok(thumbnail)
    }

    /// Takes the points that lie in a strip. `create_point` is given a texel's index in it.
    pub fn sample_strip(&self, rect: &Rect, create_point: impl Fn(usize) -> Point) {
        let columns = list_samples(&rect.columns, self.map_size.width, self.size.width);
        let rows = list_samples(&rect.rows, self.map_size.height, self.size.height);
        let mut points = lock(&self.points);
        for (row, y) in rows {
            for (column, x) in &columns {
                let point = &mut points[row * self.size.width + column];
                // Where tiles overlap, the counted one takes precedence.
                if !point.is_counted {
                    *point = create_point(y * rect.columns.len() + x);
                }
            }
        }
    }
}

#[cfg(not(feature = "preview"))]
impl Thumbnail {
    const DISABLED: &str = "`preview` needs a build of hypso with the preview feature";

    pub fn render_job_preview(
        &self,
        _: &str,
        _: &crate::mapping::FitResult,
        _: &crate::Report,
        _: usize,
    ) -> Result<Vec<u8>> {
        Err(crate::Error::invalid(Self::DISABLED))
    }

    pub fn render_map_preview(&self, _: &str, _: &crate::Inspection) -> Result<Vec<u8>> {
        Err(crate::Error::invalid(Self::DISABLED))
    }
}
