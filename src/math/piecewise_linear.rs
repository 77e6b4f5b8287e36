//! Non-decreasing piecewise linear functions, and monotone cubic interpolation of their knots.

use serde::{Deserialize, Serialize};

/// Segments between two knots of a cubic: enough that adjacent slopes differ by about 1%.
const SEGMENTS_PER_CUBIC: usize = 256;
const MAX_CUBIC_KNOTS: usize = 1 << 16;
/// Knots on each side of a predicted position that are scanned linearly.
const SCAN_RADIUS: usize = 6;
/// Knots on each side of the last position that are bisected before all are.
const BISECT_RADIUS: usize = 256;

/// Non-decreasing `[x, y]` knots. Where knots share an x, the last one applies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct PiecewiseLinear(pub Vec<[f64; 2]>);

/// The segment of the last lookup and the step to it, so that ascending lookups need no search.
#[derive(Clone, Copy, Default)]
pub(crate) struct SearchCursor {
    segment: usize,
    stride: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct LinearSegment {
    start: [f64; 2],
    slope: f64,
    /// The x at which the next segment starts.
    pub end_x: f64,
    end_y: f64,
}

impl LinearSegment {
    #[inline(always)]
    pub fn evaluate(self, x: f64) -> f64 {
        (self.start[1] + (x - self.start[0]) * self.slope).min(self.end_y)
    }
}

impl PiecewiseLinear {
    /// The index of the first knot that is out of range or below its predecessor.
    pub fn find_invalid_knot(&self) -> Option<usize> {
        let mut previous = [f64::NEG_INFINITY; 2];
        self.0.iter().position(|knot| {
            let is_valid = (0..2).all(|axis| {
                knot[axis].abs() <= f64::from(f32::MAX) && knot[axis] >= previous[axis]
            });
            previous = *knot;
            !is_valid
        })
    }

    /// The first and last x.
    #[inline]
    pub fn domain(&self) -> (f64, f64) {
        (self.0[0][0], self.0[self.0.len() - 1][0])
    }

    #[inline]
    pub fn evaluate(&self, x: f64, cursor: &mut SearchCursor) -> f64 {
        self.find_segment(x, cursor).evaluate(x)
    }

    /// The segment that contains `x`. Outside its domain the function is constant.
    #[inline(always)]
    pub fn find_segment(&self, x: f64, cursor: &mut SearchCursor) -> LinearSegment {
        let knots = &self.0;
        let contains_x = |segment: usize| {
            segment + 1 < knots.len() && knots[segment][0] <= x && x < knots[segment + 1][0]
        };
        if !contains_x(cursor.segment) {
            let next_knot = if contains_x(cursor.segment + 1) {
                cursor.segment + 2
            } else {
                self.count_knots_up_to(x, *cursor)
            };
            if next_knot == 0 || next_knot == knots.len() {
                let y = knots[next_knot.saturating_sub(1)][1];
                let end_x = knots.get(next_knot).map_or(f64::INFINITY, |knot| knot[0]);
                return LinearSegment {
                    start: [x, y],
                    slope: 0.0,
                    end_x,
                    end_y: y,
                };
            }
            let segment = next_knot - 1;
            *cursor = SearchCursor {
                segment,
                stride: segment.saturating_sub(cursor.segment),
            };
        }
        let [x0, y0] = knots[cursor.segment];
        let [x1, y1] = knots[cursor.segment + 1];
        let slope = ((y1 - y0) / (x1 - x0)).min(f64::MAX);
        LinearSegment {
            start: [x0, y0],
            slope,
            end_x: x1,
            end_y: y1,
        }
    }

    /// Searches near the cursor first, since consecutive lookups are usually close.
    fn count_knots_up_to(&self, x: f64, cursor: SearchCursor) -> usize {
        let find_window = |center: usize, radius: usize| {
            let first = center.saturating_sub(radius);
            let window = self.0.get(first..first + 2 * radius)?;
            (window[0][0] <= x && x < window[2 * radius - 1][0]).then_some((first, window))
        };
        if let Some((first, window)) = find_window(cursor.segment + cursor.stride + 1, SCAN_RADIUS)
        {
            return first + window.iter().filter(|knot| knot[0] <= x).count();
        }
        let (first, window) = find_window(cursor.segment, BISECT_RADIUS).unwrap_or((0, &self.0));
        first + window.partition_point(|knot| knot[0] <= x)
    }

    pub fn invert(&self) -> Self {
        Self(self.0.iter().map(|&[x, y]| [y, x]).collect())
    }

    /// The width and slope of a segment that is not vertical.
    fn get_secant(&self, segment: usize) -> Option<(f64, f64)> {
        let &[[x0, y0], [x1, y1]] = self.0.get(segment..)?.first_chunk()?;
        (x1 > x0).then(|| (x1 - x0, (y1 - y0) / (x1 - x0)))
    }

    /// Fritsch and Butland's weighted harmonic mean, which is under three times either secant and
    /// so keeps each cubic monotone.
    fn compute_tangent(&self, knot: usize) -> f64 {
        let left = knot
            .checked_sub(1)
            .and_then(|segment| self.get_secant(segment));
        match (left, self.get_secant(knot)) {
            (Some((h0, s0)), Some((h1, s1))) => {
                3.0 * (h0 + h1) / ((2.0 * h1 + h0) / s0 + (h1 + 2.0 * h0) / s1)
            }
            (Some((_, slope)), None) | (None, Some((_, slope))) => slope,
            (None, None) => 0.0,
        }
    }

    /// The monotone cubic through the same knots, approximated by short segments.
    pub fn interpolate_monotone_cubic(&self) -> Self {
        let segment_count = SEGMENTS_PER_CUBIC.min(MAX_CUBIC_KNOTS / self.0.len());
        let mut knots = vec![self.0[0]];
        for (index, &[[x0, y0], [x1, y1]]) in self.0.array_windows().enumerate() {
            let run = x1 - x0;
            let rise = y1 - y0;
            let m0 = self.compute_tangent(index) * run;
            let m1 = self.compute_tangent(index + 1) * run;
            let mut y = y0;
            for segment in (1..segment_count).filter(|_| run > 0.0) {
                let t = segment as f64 / segment_count as f64;
                let cubic =
                    t * (m0 + t * (3.0 * rise - 2.0 * m0 - m1 + t * (m0 + m1 - 2.0 * rise)));
                y = (y0 + cubic).max(y).min(y1);
                knots.push([(x0 + t * run).min(x1), y]);
            }
            knots.push([x1, y1]);
        }
        Self(knots)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discontinuity_takes_upper_value_and_ends_clamp() {
        let function = PiecewiseLinear(vec![[0.0, 0.0], [1.0, 2.0], [1.0, 5.0], [3.0, 6.0]]);
        let mut cursor = SearchCursor::default();
        let actual = [-1.0, 0.5, 1.0, 2.0, 9.0, 0.25].map(|x| function.evaluate(x, &mut cursor));
        assert_eq!(actual, [0.0, 1.0, 5.0, 5.5, 6.0, 0.5]);
    }

    #[test]
    fn monotone_cubic_keeps_knots_and_has_continuous_slope() {
        let knots = PiecewiseLinear(vec![[0.0, 0.0], [0.6, 0.2], [0.7, 0.7], [1.0, 1.0]]);
        let cubic = knots.interpolate_monotone_cubic();
        assert_eq!(cubic.find_invalid_knot(), None);
        let evaluate = |x| cubic.evaluate(x, &mut SearchCursor::default());
        assert_eq!((evaluate(0.6), evaluate(0.7)), (0.2, 0.7));
        let slope_ratio = (evaluate(0.6001) - evaluate(0.6)) / (evaluate(0.6) - evaluate(0.5999));
        assert!((slope_ratio - 1.0).abs() < 0.15, "{slope_ratio}");
    }
}
