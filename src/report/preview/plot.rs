//! Times against map sizes, on logarithmic axes.

use super::canvas::{Area, CENTER, Canvas, LEFT, RIGHT};
use super::{
    AFTER_COLOR, BEFORE_COLOR, FONT_SIZE, MARGIN, SECONDARY_COLOR, SMALL_FONT_SIZE, SPACING,
    TEXT_COLOR, TITLE_BASELINE, TITLE_FONT_SIZE, WIDTH, get_panel_area,
};
use crate::math::Span;

const PANEL_TOP: f32 = 100.0;
const PANEL_HEIGHT: f32 = 340.0;
const LABEL_WIDTH: f32 = 70.0;
const MARKER_SIZE: f32 = 7.0;
const GRID_COLOR: [u8; 3] = [228; 3];

pub(crate) struct PlotPanel {
    title: &'static str,
    /// For the CPU and the GPU, each texel count and its seconds.
    series: [Vec<[f64; 2]>; 2],
}

impl PlotPanel {
    pub fn new(title: &'static str) -> Self {
        Self {
            title,
            series: Default::default(),
        }
    }

    pub fn add_point(&mut self, texel_count: usize, cpu_seconds: f64, gpu_seconds: Option<f64>) {
        for (series, seconds) in self.series.iter_mut().zip([Some(cpu_seconds), gpu_seconds]) {
            series.extend(seconds.map(|seconds| [texel_count as f64, seconds]));
            series.sort_by(|a, b| a[0].total_cmp(&b[0]));
        }
    }

    /// The logarithms of the values along `axis`.
    fn find_log_span(&self, axis: usize) -> Span {
        let logarithms = || {
            self.series
                .iter()
                .flatten()
                .map(|point| point[axis].log10())
        };
        Span {
            low: logarithms().fold(f64::MAX, f64::min),
            high: logarithms().fold(f64::MIN, f64::max),
        }
    }

    fn draw(&self, canvas: &mut Canvas, outer: Area) {
        let area = Area {
            left: outer.left + LABEL_WIDTH,
            width: outer.width - LABEL_WIDTH,
            ..outer
        };
        let [sizes, times] = [0, 1].map(|axis| self.find_log_span(axis));
        let sizes = Span {
            low: sizes.low - 0.3,
            high: sizes.high + 0.3,
        };
        let times = Span {
            low: times.low.floor(),
            high: times.high.floor() + 1.0,
        };
        let locate = |&[size, time]: &[f64; 2]| {
            area.get_point(sizes.normalize(size.log10()), times.normalize(time.log10()))
        };
        canvas.draw_text(
            self.title,
            (outer.left, outer.top - MARGIN),
            LEFT,
            FONT_SIZE,
            TEXT_COLOR,
        );
        for exponent in times.low as i32..=times.high as i32 {
            let (x, y) = area.get_point(0.0, times.normalize(exponent.into()));
            canvas.fill(
                Area {
                    top: y,
                    height: 1.0,
                    ..area
                },
                |_, _| GRID_COLOR,
            );
            let label = format!(
                "{:.*} ms",
                (-3 - exponent).max(0) as usize,
                10f64.powi(exponent + 3)
            );
            canvas.draw_text(
                &label,
                (x - SPACING, y + SPACING / 2.0),
                RIGHT,
                SMALL_FONT_SIZE,
                SECONDARY_COLOR,
            );
        }
        for point in &self.series[0] {
            let anchor = (locate(point).0, area.top + area.height + MARGIN);
            canvas.draw_text(
                &format!("{:.0}²", point[0].sqrt()),
                anchor,
                CENTER,
                SMALL_FONT_SIZE,
                SECONDARY_COLOR,
            );
        }
        let mut legend_x = area.left + area.width;
        for (series, (name, color)) in self
            .series
            .iter()
            .zip([("CPU", BEFORE_COLOR), ("GPU", AFTER_COLOR)])
        {
            canvas.draw_line(series.iter().map(locate), color, 2.0, false);
            for (x, y) in series.iter().map(locate) {
                let marker = Area {
                    left: x - MARKER_SIZE / 2.0,
                    top: y - MARKER_SIZE / 2.0,
                    width: MARKER_SIZE,
                    height: MARKER_SIZE,
                };
                canvas.fill(marker, |_, _| color);
            }
            legend_x -= canvas.draw_text(
                name,
                (legend_x, outer.top - MARGIN),
                RIGHT,
                FONT_SIZE,
                color,
            ) + 2.0 * SPACING;
        }
    }
}

pub(crate) fn render_plot(title: &str, panels: [PlotPanel; 2]) -> Vec<u8> {
    let mut canvas = Canvas::new(
        WIDTH as u32,
        (PANEL_TOP + PANEL_HEIGHT + 2.0 * MARGIN) as u32,
    );
    canvas.draw_text(
        title,
        (MARGIN, TITLE_BASELINE),
        LEFT,
        TITLE_FONT_SIZE,
        TEXT_COLOR,
    );
    for (column, panel) in panels.iter().enumerate() {
        panel.draw(&mut canvas, get_panel_area(column, PANEL_TOP, PANEL_HEIGHT));
    }
    canvas.into_png()
}
