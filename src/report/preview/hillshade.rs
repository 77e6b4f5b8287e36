//! Hillshaded maps, tinted by band or by height.

use super::canvas::{Color, blend_colors};
use crate::math::Span;
use crate::raster::Size;
use crate::report::BandReport;
use crate::report::thumbnail::{MIN_PANEL_SIDE, PANEL_SIZE};

const WATER: Color = [66, 133, 190];
const DEEP: Color = [24, 58, 112];
const SAND: Color = [218, 201, 146];
const GRASS: Color = [116, 163, 88];
const FOREST: Color = [58, 116, 70];
const ROCK: Color = [150, 126, 102];
const SNOW: Color = [236, 239, 244];

fn sample_ramp(ramp: &[Color], fraction: f32) -> Color {
    let position = fraction.clamp(0.0, 1.0) * (ramp.len() - 1) as f32;
    let lower = (position as usize).min(ramp.len() - 2);
    blend_colors(ramp[lower], ramp[lower + 1], position - lower as f32)
}

/// A colour for each band: the expected one for a common name, else one by its index.
pub(super) fn choose_band_colors(bands: &[BandReport]) -> Vec<Color> {
    let named_colors: [(&[&str], Color); 7] = [
        (&["deep", "abyss"], DEEP),
        (&["water", "sea", "ocean", "lake", "shallow"], WATER),
        (&["sand", "beach", "shore", "coast", "desert"], SAND),
        (&["forest", "wood", "hill", "highland"], FOREST),
        (&["land", "grass", "plain", "low"], GRASS),
        (&["rock", "mountain", "high"], ROCK),
        (&["snow", "ice", "peak"], SNOW),
    ];
    let by_name = |band: &BandReport| {
        named_colors
            .iter()
            .find(|(keywords, _)| {
                keywords
                    .iter()
                    .any(|keyword| band.name.to_lowercase().contains(keyword))
            })
            .map(|(_, color)| *color)
    };
    let by_index = |index: usize| {
        sample_ramp(
            &[WATER, SAND, GRASS, FOREST, ROCK, SNOW],
            index as f32 / (bands.len() - 1).max(1) as f32,
        )
    };
    let named: Option<Vec<Color>> = bands.iter().map(by_name).collect();
    named
        .filter(|colors| colors.array_windows().all(|&[this, next]| this != next))
        .unwrap_or_else(|| (0..bands.len()).map(by_index).collect())
}

/// The colour of a height, as a fraction of `range`.
pub(super) fn create_tint(bands: &[BandReport], range: Span) -> impl Fn(f32) -> Color {
    let colors = choose_band_colors(bands);
    let tops = Vec::from_iter(bands.iter().map(|band| band.top as f32));
    // Measured heights have a sea level, and an elevation model's sea lies exactly on it.
    let has_sea = range != Span::UNIT && range.low <= 0.0;
    let shore = if has_sea {
        (range.normalize(0.0) as f32).next_up()
    } else {
        0.0
    };
    move |height| match colors.len() {
        0 if has_sea && height < shore => sample_ramp(
            &[DEEP, WATER],
            (height / shore).max(f32::from(range.low == 0.0)),
        ),
        0 => sample_ramp(
            &[FOREST, GRASS, SAND, ROCK, SNOW],
            (height - shore) / (1.0 - shore),
        ),
        bands => colors[tops.partition_point(|top| *top <= height).min(bands - 1)],
    }
}

/// Heights on a grid, with their slopes to the east and south.
pub(super) struct Hillshade {
    size: Size,
    heights: Vec<f32>,
    slopes: Vec<[f32; 2]>,
    /// The mean of the slopes that are not flat.
    pub mean_slope: f32,
}

impl Hillshade {
    pub fn new(size: Size, heights: Vec<f32>) -> Self {
        let mut slopes = Vec::with_capacity(heights.len());
        for (y, row) in heights.chunks(size.width).enumerate() {
            let above = &heights[y.saturating_sub(1) * size.width..];
            let below = &heights[(y + 1).min(size.height - 1) * size.width..];
            slopes.extend((0..size.width).map(|x| {
                let or_center = |height: f32| if height.is_nan() { row[x] } else { height };
                [
                    or_center(row[(x + 1).min(size.width - 1)])
                        - or_center(row[x.saturating_sub(1)]),
                    or_center(below[x]) - or_center(above[x]),
                ]
            }));
        }
        let steepness = slopes.iter().map(|[east, south]| east.abs() + south.abs());
        let nonzero_slopes = steepness.filter(|slope| *slope > 0.0 && *slope < 1.0);
        let (sum, count) =
            nonzero_slopes.fold((0.0, 0.0), |(sum, count), slope| (sum + slope, count + 1.0));
        Self {
            size,
            heights,
            slopes,
            mean_slope: if count > 0.0 { sum / count } else { 1.0 },
        }
    }

    /// The size at which it is drawn, in pixels.
    pub fn display_size(&self) -> Size {
        let zoom = (PANEL_SIZE.width as f32 / self.size.width as f32)
            .min(PANEL_SIZE.height as f32 / self.size.height as f32);
        let side = |side: usize| ((side as f32 * zoom).round() as usize).max(MIN_PANEL_SIDE);
        Size {
            width: side(self.size.width),
            height: side(self.size.height),
        }
    }

    /// Its pixels, row by row, lit from the north-west and with no-data chequered.
    pub fn render(&self, exaggeration: f32, tint: &impl Fn(f32) -> Color) -> Vec<Color> {
        let display_size = self.display_size();
        let columns = Vec::from_iter(
            (0..display_size.width).map(|x| x * self.size.width / display_size.width),
        );
        let mut pixels = Vec::with_capacity(display_size.width * display_size.height);
        for y in 0..display_size.height {
            let row = y * self.size.height / display_size.height * self.size.width;
            pixels.extend(columns.iter().enumerate().map(|(x, column)| {
                let height = self.heights[row + column];
                if height.is_nan() {
                    return if (x / 6 + y / 6) % 2 == 0 {
                        [232, 214, 232]
                    } else {
                        [206, 182, 206]
                    };
                }
                let [east, south] = self.slopes[row + column].map(|slope| slope * exaggeration);
                let light =
                    (1.0 + 0.7 * (east + south)) / (1.0 + east * east + south * south).sqrt();
                tint(height)
                    .map(|channel| (f32::from(channel) * (0.4 + 0.6 * light.max(0.0))) as u8)
            }));
        }
        pixels
    }
}
