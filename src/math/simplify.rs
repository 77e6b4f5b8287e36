//! Streaming polyline simplification.

use std::ops::RangeInclusive;

use super::PiecewiseLinear;

const ANY_SLOPE: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

/// Builds a function from ascending knots, omitting those that it passes within tolerance anyway.
pub(crate) struct PolylineSimplifier {
    kept: Vec<[f64; 2]>,
    /// The latest knot, until it is known whether it is needed.
    pending: Option<[f64; 2]>,
    /// The slopes from the last kept knot that are within tolerance of every knot since.
    slope_bounds: (f64, f64),
}

impl PolylineSimplifier {
    pub fn with_capacity(knot_count: usize) -> Self {
        Self {
            kept: Vec::with_capacity(knot_count),
            pending: None,
            slope_bounds: ANY_SLOPE,
        }
    }

    /// Clamps `y` to stay non-decreasing despite rounding.
    #[inline]
    fn keep(&mut self, [x, y]: [f64; 2]) {
        self.kept
            .push([x, self.kept.last().map_or(y, |last| y.max(last[1]))]);
    }

    #[inline]
    fn keep_pending(&mut self) {
        if let Some(knot) = self.pending.take() {
            self.keep(knot);
            self.slope_bounds = ANY_SLOPE;
        }
    }

    #[inline]
    pub fn push_exact(&mut self, knot: [f64; 2]) {
        self.keep_pending();
        self.keep(knot);
    }

    fn compute_slope_to(&self, x: f64, y: f64) -> f64 {
        let [x0, y0] = self.kept[self.kept.len() - 1];
        (y - y0) / (x - x0)
    }

    /// Adds a knot that may be omitted if the function's value at `x` stays in `accepted`.
    pub fn push(&mut self, [x, y]: [f64; 2], accepted: RangeInclusive<f64>) {
        if self.kept.is_empty() {
            return self.keep([x, y]);
        }
        let slope = self.compute_slope_to(x, y);
        if slope < self.slope_bounds.0 || slope > self.slope_bounds.1 {
            self.keep_pending();
        }
        let min_slope = self.compute_slope_to(x, *accepted.start());
        let max_slope = self.compute_slope_to(x, *accepted.end());
        self.pending = Some([x, y]);
        self.slope_bounds = (
            self.slope_bounds.0.max(min_slope),
            self.slope_bounds.1.min(max_slope),
        );
    }

    pub fn finish(mut self) -> PiecewiseLinear {
        self.keep_pending();
        PiecewiseLinear(self.kept)
    }
}
