//! What is done to a map before it is counted.

use crate::Result;
use crate::raster::{Crop, Engine, FillNoData, Rect, Size, Weights, Wrap};

/// How a map is cropped, filled and resized, in that order, and how it is then counted.
///
/// ```
/// use hypso::{Engine, Preparation};
///
/// let mut preparation = Preparation::default();
/// preparation.engine = Some(Engine::Unity);
/// assert_eq!(preparation.compute_output_size("1200x1000".parse()?)?, "1025".parse()?);
/// # Ok::<(), hypso::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Preparation {
    /// The part of the input to keep.
    pub crop: Option<Crop>,
    /// Whether no-data is interpolated.
    pub fill_nodata: FillNoData,
    /// The size to resample to. The filter never overshoots, and skips no-data.
    pub resize: Option<Size>,
    /// Fills no-data, and without `resize` takes the nearest size that the engine imports.
    pub engine: Option<Engine>,
    /// The axes whose opposite edges are neighbours.
    pub wrap: Wrap,
    /// Whether shares are of texels or of area.
    pub weights: Weights,
}

impl Preparation {
    /// Whether the output is one map, even if the input is tiles.
    pub(crate) fn changes_geometry(&self) -> bool {
        self.crop.is_some() || self.resize.is_some() || self.engine.is_some()
    }

    pub(crate) fn fills_nodata(&self) -> bool {
        match self.fill_nodata {
            FillNoData::Auto => self.engine.is_some(),
            mode => mode == FillNoData::Interpolate,
        }
    }

    pub(crate) fn compute_rect(&self, size: Size) -> Result<Rect> {
        let rect = match self.crop {
            Some(crop) => crop.to_rect_inside(size)?,
            None => Rect::new(0, 0, size),
        };
        Ok(match self.engine {
            Some(engine) => engine.crop(rect),
            None => rect,
        })
    }

    /// The part of an input of `size` that is kept.
    ///
    /// # Errors
    /// If the crop reaches outside the input.
    pub fn compute_crop(&self, size: Size) -> Result<Crop> {
        let rect = self.compute_rect(size)?;
        Ok(Crop {
            x: rect.columns.start,
            y: rect.rows.start,
            size: rect.size(),
        })
    }

    /// The size of the output for an input of `size`.
    ///
    /// # Errors
    /// If the crop reaches outside the input.
    pub fn compute_output_size(&self, size: Size) -> Result<Size> {
        let size = self.compute_rect(size)?.size();
        Ok(match (self.resize, self.engine) {
            (Some(size), _) => size,
            (None, Some(engine)) => engine.choose_size(size),
            (None, None) => size,
        })
    }
}
