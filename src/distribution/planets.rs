//! The planet targets: percent of the surface, by area, below each height.

use std::sync::Arc;

use super::{QuantileFunction, Target, TargetKind, TargetRange};
use crate::Result;
use crate::histogram::HeightEncoding;
use crate::math::Span;

#[derive(Debug, PartialEq)]
struct Planet {
    range: Span,
    /// Kilometres and percent.
    rows: &'static [(f64, f64)],
}

/// Steven Dutch's table of 5-arc-minute averages.
#[rustfmt::skip]
const EARTH: Planet = Planet {
    range: Span { low: -11000.0, high: 9000.0 },
    rows: &[
        (-7.0, 0.07), (-6.0, 0.47), (-5.5, 4.5), (-5.0, 13.97), (-4.5, 25.8), (-4.0, 37.34),
        (-3.5, 47.0), (-3.0, 53.07), (-2.5, 56.7), (-2.0, 58.80), (-1.5, 60.5), (-1.0, 61.74),
        (-0.5, 63.1), (0.0, 70.29), (0.5, 86.1), (1.0, 91.92), (1.5, 95.0), (2.0, 96.53),
        (2.5, 97.6), (3.0, 98.48), (3.5, 99.1), (4.0, 99.47), (5.0, 99.79), (6.0, 99.99),
    ],
};

/// From NASA's LOLA grid at 4 texels a degree, weighted by the cosine of latitude.
#[rustfmt::skip]
const MOON: Planet = Planet {
    range: Span { low: -9000.0, high: 11000.0 },
    rows: &[
        (-7.0, 0.09), (-6.0, 0.31), (-5.0, 1.29), (-4.0, 3.44), (-3.0, 7.28), (-2.0, 21.00),
        (-1.0, 42.81), (0.0, 61.22), (1.0, 74.15), (2.0, 82.95), (3.0, 89.95), (4.0, 94.55),
        (5.0, 97.23), (6.0, 98.86), (7.0, 99.62), (8.0, 99.93),
    ],
};

/// From NASA's MOLA grid, in the same way.
#[rustfmt::skip]
const MARS: Planet = Planet {
    range: Span { low: -8200.0, high: 21300.0 },
    rows: &[
        (-7.0, 0.10), (-6.0, 1.11), (-5.0, 2.26), (-4.0, 14.11), (-3.0, 27.15), (-2.0, 35.62),
        (-1.0, 43.52), (0.0, 51.24), (1.0, 63.51), (2.0, 83.13), (3.0, 92.85), (4.0, 95.76),
        (5.0, 97.47), (6.0, 98.47), (8.0, 99.64), (10.0, 99.79), (15.0, 99.93),
    ],
};

impl Target {
    /// Earth's heights, by default from −11,000 m to 9,000 m.
    pub fn earth() -> Self {
        Self::new(EARTH)
    }

    /// The Moon's heights, by default from −9,000 m to 11,000 m.
    pub fn moon() -> Self {
        Self::new(MOON)
    }

    /// Mars's heights, by default from −8,200 m to 21,300 m.
    pub fn mars() -> Self {
        Self::new(MARS)
    }
}

impl TargetKind for Planet {
    fn resolve_in_range(&self, range: TargetRange) -> Result<Arc<QuantileFunction>> {
        let mut rows = vec![(self.range.low, 0.0)];
        rows.extend(
            self.rows
                .iter()
                .map(|&(kilometres, percent)| (kilometres * 1000.0, percent)),
        );
        rows.push((self.range.high, 100.0));
        if range.is_land_only {
            rows.retain(|(metres, _)| *metres >= 0.0);
        }
        let heights = Span {
            low: rows[0].0,
            high: self.range.high,
        };
        let percents = Span {
            low: rows[0].1,
            high: 100.0,
        };
        let to_knot = |(metres, percent)| [percents.normalize(percent), heights.normalize(metres)];
        Ok(QuantileFunction::from_knots(rows.into_iter().map(to_knot).collect()).into())
    }

    fn sea_level(&self) -> Option<f64> {
        Some(self.range.normalize(0.0))
    }

    fn default_range(&self) -> Option<(Span, HeightEncoding)> {
        Some((self.range, HeightEncoding::Absolute))
    }
}
