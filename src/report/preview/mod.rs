//! One labelled image that shows what a job did, or what a map holds.

mod canvas;
mod charts;
mod hillshade;
mod plot;

use canvas::{Area, Canvas, Color, LEFT};
use charts::{Series, format_height};
use hillshade::{Hillshade, create_tint};

pub(crate) use plot::{PlotPanel, render_plot};

use super::thumbnail::PANEL_SIZE;
use super::{Inspection, Point, Report, Thumbnail};
use crate::Result;
use crate::exec::{lock, map_parallel};
use crate::mapping::FitResult;
use crate::math::Span;
use crate::raster::Size;

const TEXT_COLOR: Color = [30, 34, 40];
const SECONDARY_COLOR: Color = [112, 118, 128];
const BEFORE_COLOR: Color = [232, 140, 40];
const AFTER_COLOR: Color = [36, 110, 210];
const TITLE_FONT_SIZE: f32 = 24.0;
const FONT_SIZE: f32 = 17.0;
const SMALL_FONT_SIZE: f32 = 14.0;
const MARGIN: f32 = 24.0;
const SPACING: f32 = 8.0;
const WIDTH: f32 = 2.0 * PANEL_SIZE.width as f32 + 3.0 * MARGIN;
const TITLE_BASELINE: f32 = 38.0;
const SUBTITLE_BASELINE: f32 = 64.0;
const MAPS_TOP: f32 = 104.0;
const CHART_HEIGHT: f32 = 290.0;
/// The slope that the hillshade gives to ground of mean steepness.
const SHADED_MEAN_SLOPE: f32 = 0.55;

fn get_panel_area(column: usize, top: f32, height: f32) -> Area {
    let width = PANEL_SIZE.width as f32;
    Area {
        left: MARGIN + column as f32 * (width + MARGIN),
        top,
        width,
        height,
    }
}

/// A map's label, and which of a point's heights it shows.
type PanelSpec<'a> = (&'a str, fn(&Point) -> f32);

/// Hillshaded maps of one size, each with its label.
struct MapPanels<'a> {
    size: Size,
    panels: Vec<(&'a str, Vec<Color>)>,
}

impl<'a> MapPanels<'a> {
    fn new(
        thumbnail: &Thumbnail,
        specs: &[PanelSpec<'a>],
        tint: impl Fn(f32) -> Color + Sync,
        thread_count: usize,
    ) -> Self {
        let points = &lock(&thumbnail.points)[..];
        let hillshades = map_parallel(specs, thread_count, |(_, get_height)| {
            Hillshade::new(thumbnail.size, points.iter().map(get_height).collect())
        });
        // All panels share one exaggeration, so that their slopes can be compared.
        let log_slope_sum: f32 = hillshades
            .iter()
            .map(|hillshade| hillshade.mean_slope.ln())
            .sum();
        let exaggeration = SHADED_MEAN_SLOPE / (log_slope_sum / specs.len() as f32).exp();
        let pixels = map_parallel(&hillshades, thread_count, |hillshade| {
            hillshade.render(exaggeration, &tint)
        });
        let panels = specs.iter().map(|(label, _)| *label).zip(pixels).collect();
        Self {
            size: hillshades[0].display_size(),
            panels,
        }
    }

    /// A canvas that extends to `bottom`, with a title, a subtitle and the maps.
    fn into_canvas(self, title: &str, subtitle: &str, bottom: f32) -> Canvas {
        let mut canvas = Canvas::new(WIDTH as u32, (bottom + MARGIN) as u32);
        canvas.draw_text(
            &format!("{title:.90}"),
            (MARGIN, TITLE_BASELINE),
            LEFT,
            TITLE_FONT_SIZE,
            TEXT_COLOR,
        );
        canvas.draw_text(
            subtitle,
            (MARGIN, SUBTITLE_BASELINE),
            LEFT,
            FONT_SIZE,
            SECONDARY_COLOR,
        );
        let Size { width, height } = self.size;
        for (column, (label, pixels)) in self.panels.iter().enumerate() {
            let area = Area {
                width: width as f32,
                ..get_panel_area(column, MAPS_TOP, height as f32)
            };
            canvas.draw_text(
                label,
                (area.left, area.top - SPACING),
                LEFT,
                FONT_SIZE,
                TEXT_COLOR,
            );
            canvas.fill(area, |x, y| pixels[y * width + x]);
        }
        canvas
    }
}

fn format_range(range: Span) -> String {
    format!(
        "{} to {}",
        format_height(range.low, range),
        format_height(range.high, range)
    )
}

impl Thumbnail {
    fn format_subtitle(&self, range: Span, nodata_count: u64) -> String {
        let mut subtitle = format!("{} × {} texels", self.map_size.width, self.map_size.height);
        if nodata_count > 0 {
            subtitle += &format!(", {nodata_count} no-data (chequered)");
        }
        format!("{subtitle}; range {}", format_range(range))
    }

    /// The PNG of a map before and after.
    pub fn render_job_preview(
        &self,
        title: &str,
        fit: &FitResult,
        report: &Report,
        thread_count: usize,
    ) -> Result<Vec<u8>> {
        let bands = &report.bands;
        let range = report.range;
        let mut subtitle = self.format_subtitle(range, report.nodata_texels);
        if report.counted_texels < report.texels {
            let percent = 100.0 * report.counted_texels as f64 / report.texels as f64;
            subtitle += &format!("; charts show the {percent:.1}% that was counted");
        }
        if let Some(gap) = report.largest_gap {
            subtitle += &format!("; within {:.3} points of the target", 100.0 * gap);
        }
        let before_label = match fit.function.input_range {
            input_range if input_range == range => "Before".into(),
            input_range => format!(
                "Before, with {} scaled to the range",
                format_range(input_range)
            ),
        };
        let specs: [PanelSpec; 2] = [
            (&before_label, |point| point.before),
            ("After", |point| point.after),
        ];
        let panels = MapPanels::new(self, &specs, create_tint(bands, range), thread_count);
        let charts_top = MAPS_TOP + panels.size.height as f32 + MARGIN;
        let shares_top = charts_top + CHART_HEIGHT + MARGIN / 2.0;
        let bottom = shares_top + charts::measure_shares_height(bands) - SPACING;
        let mut canvas = panels.into_canvas(title, &subtitle, bottom);

        let points = lock(&self.points);
        let counted_points = || {
            points
                .iter()
                .filter(|point| point.is_counted && !point.before.is_nan())
        };
        let mut series = vec![
            Series::from_heights(
                "before",
                BEFORE_COLOR,
                counted_points().map(|point| point.before),
            ),
            Series::from_heights(
                "after",
                AFTER_COLOR,
                counted_points().map(|point| point.after),
            ),
        ];
        if let Some(target) = &fit.target {
            let window = fit.function.output_window();
            series.push(Series::from_cdf(|fractions| {
                target
                    .evaluate_cdf(fractions.map(|fraction| window.normalize(range.lerp(fraction))))
            }));
        }
        let [left, right] = [0, 1].map(|column| get_panel_area(column, charts_top, CHART_HEIGHT));
        charts::draw_sorted_heights(&mut canvas, left, &series, bands, range);
        charts::draw_histograms(&mut canvas, right, &series, bands, range);
        if !bands.is_empty() {
            let areas = [0, 1].map(|column| get_panel_area(column, shares_top, 0.0));
            charts::draw_shares(&mut canvas, areas, bands, range);
        }
        Ok(canvas.into_png())
    }

    /// The PNG of an inspected map.
    pub fn render_map_preview(&self, title: &str, inspection: &Inspection) -> Result<Vec<u8>> {
        let range = inspection.range;
        let subtitle = format!(
            "{}; {} samples",
            self.format_subtitle(range, inspection.nodata_texels),
            inspection.sample
        );
        let panels = MapPanels::new(
            self,
            &[("Relief", |point| point.before)],
            create_tint(&[], range),
            1,
        );
        let top = MAPS_TOP - MARGIN;
        let chart_height = (PANEL_SIZE.height as f32 + MARGIN) / 2.0;
        let mut canvas = panels.into_canvas(title, &subtitle, top + 2.0 * chart_height);
        let points = lock(&self.points);
        let heights = points
            .iter()
            .map(|point| point.before)
            .filter(|height| !height.is_nan());
        let series = [Series::from_heights("heights", AFTER_COLOR, heights)];
        let [upper, lower] =
            [top, top + chart_height + SPACING].map(|top| get_panel_area(1, top, chart_height));
        charts::draw_sorted_heights(&mut canvas, upper, &series, &[], range);
        charts::draw_histograms(&mut canvas, lower, &series, &[], range);
        Ok(canvas.into_png())
    }
}
