//! The sorted heights, the histograms and the shares.

use super::canvas::{Area, CENTER, Canvas, Color, LEFT, RIGHT};
use super::hillshade::choose_band_colors;
use super::{FONT_SIZE, SECONDARY_COLOR, SMALL_FONT_SIZE, TEXT_COLOR};
use crate::math::Span;
use crate::report::BandReport;

const BIN_COUNT: usize = 64;
/// Steps in the range that a series is counted in.
const CDF_STEP_COUNT: usize = 16 * BIN_COUNT;

const Y_LABEL_WIDTH: f32 = 58.0;
const X_LABEL_HEIGHT: f32 = 26.0;
const X_LABEL_OFFSET: f32 = 18.0;
const TITLE_HEIGHT: f32 = 32.0;
const GRID_COLOR: Color = [228; 3];
/// With more bands than this, their tops are too close to draw.
const MAX_THRESHOLD_BANDS: usize = 24;
/// The histogram's scale is a multiple of this share, so that its quarters are round.
const SCALE_STEP: f64 = 0.004;

/// A distribution to draw.
pub(super) struct Series {
    name: &'static str,
    color: Color,
    is_dashed: bool,
    /// The share below each of `CDF_STEP_COUNT + 1` heights.
    cdf: Vec<f64>,
}

impl Series {
    pub fn from_heights(
        name: &'static str,
        color: Color,
        heights: impl Iterator<Item = f32>,
    ) -> Self {
        let mut cdf = vec![0f64; CDF_STEP_COUNT + 1];
        for height in heights {
            cdf[((height * CDF_STEP_COUNT as f32) as usize).min(CDF_STEP_COUNT - 1) + 1] += 1.0;
        }
        for step in 1..=CDF_STEP_COUNT {
            cdf[step] += cdf[step - 1];
        }
        let total = cdf[CDF_STEP_COUNT].max(1.0);
        Self {
            name,
            color,
            is_dashed: false,
            cdf: cdf.iter().map(|count| count / total).collect(),
        }
    }

    pub fn from_cdf(shares_below: impl FnOnce(&mut dyn Iterator<Item = f64>) -> Vec<f64>) -> Self {
        Self {
            name: "target",
            color: TEXT_COLOR,
            is_dashed: true,
            cdf: shares_below(
                &mut (0..=CDF_STEP_COUNT).map(|step| step as f64 / CDF_STEP_COUNT as f64),
            ),
        }
    }

    fn bin_shares(&self) -> impl Iterator<Item = f64> {
        (0..BIN_COUNT).map(|bin| {
            self.cdf[(bin + 1) * CDF_STEP_COUNT / BIN_COUNT]
                - self.cdf[bin * CDF_STEP_COUNT / BIN_COUNT]
        })
    }
}

/// A height with as many decimals as the range needs.
pub(super) fn format_height(height: f64, range: Span) -> String {
    match (3.0 - range.width().log10()).ceil() {
        _ if height.abs() >= 1e9 => format!("{height:.2e}"),
        decimals if decimals > 9.0 => format!("{height:.4e}"),
        decimals if decimals > 0.0 => format!("{height:.*}", decimals as usize)
            .trim_end_matches('0')
            .trim_end_matches('.')
            .to_owned(),
        _ => format!("{height:.0}"),
    }
}

/// Draws a titled frame with a legend and labelled quarters, and returns the area inside it.
fn draw_frame(
    canvas: &mut Canvas,
    outer: Area,
    title: &str,
    series: &[Series],
    format_x_label: impl Fn(f64) -> String,
    format_y_label: impl Fn(f64) -> String,
) -> Area {
    let area = Area {
        left: outer.left + Y_LABEL_WIDTH,
        top: outer.top + TITLE_HEIGHT,
        width: outer.width - Y_LABEL_WIDTH - X_LABEL_OFFSET,
        height: outer.height - TITLE_HEIGHT - X_LABEL_HEIGHT,
    };
    canvas.draw_text(
        title,
        (outer.left, outer.top + 16.0),
        LEFT,
        FONT_SIZE,
        TEXT_COLOR,
    );
    let mut right = area.left + area.width;
    for Series {
        name,
        color,
        is_dashed,
        ..
    } in series.iter().rev().filter(|_| series.len() > 1)
    {
        right -= canvas.draw_text(
            name,
            (right, outer.top + 16.0),
            RIGHT,
            SMALL_FONT_SIZE,
            TEXT_COLOR,
        ) + 6.0;
        canvas.draw_line(
            [(right - 22.0, outer.top + 12.0), (right, outer.top + 12.0)],
            *color,
            2.0,
            *is_dashed,
        );
        right -= 34.0;
    }
    for quarter in (0..=4).map(|quarter| f64::from(quarter) / 4.0) {
        let bottom = area.get_point(quarter, 0.0);
        let side = area.get_point(0.0, quarter);
        canvas.fill(
            Area {
                left: bottom.0,
                width: 1.0,
                ..area
            },
            |_, _| GRID_COLOR,
        );
        canvas.fill(
            Area {
                top: side.1,
                height: 1.0,
                ..area
            },
            |_, _| GRID_COLOR,
        );
        canvas.draw_text(
            &format_x_label(quarter),
            (bottom.0, bottom.1 + X_LABEL_OFFSET),
            CENTER,
            SMALL_FONT_SIZE,
            SECONDARY_COLOR,
        );
        canvas.draw_text(
            &format_y_label(quarter),
            (side.0 - 6.0, side.1 + 4.0),
            RIGHT,
            SMALL_FONT_SIZE,
            SECONDARY_COLOR,
        );
    }
    area
}

/// The bands whose tops are drawn: all but the last, unless there are too many to tell apart.
fn select_threshold_bands(bands: &[BandReport]) -> &[BandReport] {
    if (1..=MAX_THRESHOLD_BANDS).contains(&bands.len()) {
        &bands[..bands.len() - 1]
    } else {
        &[]
    }
}

pub(super) fn draw_sorted_heights(
    canvas: &mut Canvas,
    outer: Area,
    series: &[Series],
    bands: &[BandReport],
    range: Span,
) {
    let area = draw_frame(
        canvas,
        outer,
        "Sorted heights, by share below",
        series,
        |share| format!("{:.0}%", 100.0 * share),
        |y_fraction| format_height(range.lerp(y_fraction), range),
    );
    let mut share = 0.0;
    let mut last_label = f32::MAX;
    for band in select_threshold_bands(bands) {
        share += band.asked;
        let (x, y) = area.get_point(0.0, band.top);
        canvas.draw_line(
            [
                (x, y),
                area.get_point(share, band.top),
                area.get_point(share, 0.0),
            ],
            SECONDARY_COLOR,
            1.0,
            true,
        );
        if last_label - y > SMALL_FONT_SIZE && y - area.top > SMALL_FONT_SIZE {
            canvas.draw_text(
                &format!(
                    "{:.20} below {}",
                    band.name,
                    format_height(band.top_height, range)
                ),
                (x + 6.0, y - 4.0),
                LEFT,
                SMALL_FONT_SIZE,
                TEXT_COLOR,
            );
            last_label = y;
        }
    }
    for Series {
        color,
        is_dashed,
        cdf,
        ..
    } in series
    {
        let steps = (0..=CDF_STEP_COUNT).step_by(4).filter(|step| {
            cdf[(step + 4).min(CDF_STEP_COUNT)] > 0.0 && cdf[step.saturating_sub(4)] < 1.0
        });
        canvas.draw_line(
            steps.map(|step| area.get_point(cdf[step], step as f64 / CDF_STEP_COUNT as f64)),
            *color,
            if *is_dashed { 1.0 } else { 2.2 },
            *is_dashed,
        );
    }
}

pub(super) fn draw_histograms(
    canvas: &mut Canvas,
    outer: Area,
    series: &[Series],
    bands: &[BandReport],
    range: Span,
) {
    // One flat sea would dwarf every other bin, so the scale ends at twice the third largest.
    let ceiling = |series: &Series| {
        let mut bars: Vec<f64> = series.bin_shares().collect();
        bars.sort_by(|a, b| b.total_cmp(a));
        if bars[2] > 0.0 {
            bars[0].min(2.0 * bars[2])
        } else {
            bars[0]
        }
    };
    let ceiling = (series.iter().map(ceiling).fold(0.0, f64::max) * 1.05 / SCALE_STEP)
        .ceil()
        .max(1.0)
        * SCALE_STEP;
    let area = draw_frame(
        canvas,
        outer,
        "Share of texels, by height",
        series,
        |x_fraction| format_height(range.lerp(x_fraction), range),
        |y_fraction| format!("{:.1}%", 100.0 * y_fraction * ceiling),
    );
    for band in select_threshold_bands(bands) {
        canvas.draw_line(
            [area.get_point(band.top, 0.0), area.get_point(band.top, 1.0)],
            SECONDARY_COLOR,
            1.0,
            true,
        );
    }
    for (index, entry) in series.iter().enumerate() {
        let corners = entry.bin_shares().enumerate().flat_map(|(bin, share)| {
            [bin, bin + 1]
                .map(|edge| area.get_point(edge as f64 / BIN_COUNT as f64, share / ceiling))
        });
        canvas.draw_line(
            corners,
            entry.color,
            if entry.is_dashed { 1.0 } else { 2.0 },
            entry.is_dashed,
        );
        if let Some((bin, share)) = entry
            .bin_shares()
            .enumerate()
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .filter(|(_, share)| *share > ceiling)
        {
            let (x, y) = area.get_point((bin as f64 + 0.5) / BIN_COUNT as f64, 1.0);
            let is_on_left = bin > BIN_COUNT * 3 / 4;
            let anchor = (
                x + if is_on_left { -8.0 } else { 8.0 },
                y + 14.0 * (index + 1) as f32,
            );
            canvas.draw_text(
                &format!("↑ {:.1}%", 100.0 * share),
                anchor,
                if is_on_left { RIGHT } else { LEFT },
                SMALL_FONT_SIZE,
                entry.color,
            );
        }
    }
}

const ROW_HEIGHT: f32 = 24.0;
const MAX_LISTED_BANDS: usize = 16;

pub(super) fn measure_shares_height(bands: &[BandReport]) -> f32 {
    if bands.is_empty() {
        0.0
    } else {
        ROW_HEIGHT * (bands.len().clamp(3, MAX_LISTED_BANDS + 1) + 1) as f32
    }
}

/// A table of the bands on the left, and their shares as stacked bars on the right.
pub(super) fn draw_shares(
    canvas: &mut Canvas,
    [table, bars]: [Area; 2],
    bands: &[BandReport],
    range: Span,
) {
    let colors = choose_band_colors(bands);
    let baseline = |row: usize| table.top + 16.0 + ROW_HEIGHT * row as f32;
    let draw_row = |canvas: &mut Canvas, row: usize, cells: [String; 5], color| {
        for (column, cell) in cells.iter().enumerate() {
            canvas.draw_text(
                cell,
                (table.left + 218.0 + 82.0 * column as f32, baseline(row)),
                RIGHT,
                FONT_SIZE,
                color,
            );
        }
    };
    draw_row(
        canvas,
        0,
        ["top", "before", "asked", "achieved", "slopes"].map(String::from),
        SECONDARY_COLOR,
    );
    for (row, (band, color)) in (1..=MAX_LISTED_BANDS).zip(bands.iter().zip(&colors)) {
        canvas.fill(
            Area {
                left: table.left,
                top: baseline(row) - 12.0,
                width: 14.0,
                height: 14.0,
            },
            |x, y| {
                if x % 13 == 0 || y % 13 == 0 {
                    SECONDARY_COLOR
                } else {
                    *color
                }
            },
        );
        canvas.draw_text(
            &format!("{:.16}", band.name),
            (table.left + 22.0, baseline(row)),
            LEFT,
            FONT_SIZE,
            TEXT_COLOR,
        );
        let percent = |share: f64| format!("{:.2}%", 100.0 * share);
        let slope = band
            .slope
            .map_or("–".into(), |slope| format!("×{slope:.2}"));
        draw_row(
            canvas,
            row,
            [
                format_height(band.top_height, range),
                percent(band.before),
                percent(band.asked),
                percent(band.achieved),
                slope,
            ],
            TEXT_COLOR,
        );
    }
    if bands.len() > MAX_LISTED_BANDS {
        canvas.draw_text(
            &format!("and {} more", bands.len() - MAX_LISTED_BANDS),
            (table.left + 22.0, baseline(MAX_LISTED_BANDS + 1)),
            LEFT,
            FONT_SIZE,
            SECONDARY_COLOR,
        );
    }
    let shares: [fn(&BandReport) -> f64; 3] =
        [|band| band.before, |band| band.asked, |band| band.achieved];
    let kinds = ["before", "asked", "achieved"].into_iter().zip(shares);
    for (row, (name, share)) in (1..).zip(kinds).filter(|_| !bands.is_empty()) {
        let bin = Area {
            left: bars.left + 76.0,
            top: baseline(row) - 14.0,
            width: bars.width - 94.0,
            height: 18.0,
        };
        canvas.draw_text(
            name,
            (bin.left - 8.0, baseline(row)),
            RIGHT,
            SMALL_FONT_SIZE,
            TEXT_COLOR,
        );
        let ends = crate::math::accumulate_shares(bands.iter().map(share));
        canvas.fill(bin, |x, _| {
            colors[ends
                .partition_point(|end| *end < (x as f64 + 0.5) / f64::from(bin.width))
                .min(bands.len() - 1)]
            .map(|channel| channel - channel / 12)
        });
    }
}
