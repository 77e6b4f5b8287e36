//! Which edges of a map are neighbours.

use super::pyramid::Grid;
use super::{Mosaic, Rect, Size, ValueTransform};
use crate::Result;
use crate::sample::AlignedBuffer;
use crate::string_enum::string_enum;

/// Edges continue each other if the step across them is at most this many steps beside them.
const MAX_STEP_RATIO: f64 = 2.0;
/// The left and right edges are compared in rows of about this many texels in all.
const SAMPLED_TEXELS: usize = 1 << 22;
const MIN_SAMPLED_ROWS: usize = 32;
const MAX_SAMPLED_ROWS: usize = 1024;
/// Two texels at each end.
const MIN_SIDE: usize = 4;

string_enum! {
    /// The axes whose opposite edges are neighbours, for splitting ties, filling and resizing.
    #[derive(Default)]
    Wrap, "a wrap mode" {
        /// An axis that spans 360°, or whose opposite edges continue each other.
        #[default]
        Auto = "auto",
        /// Neither.
        None = "none",
        /// Left and right.
        X = "x",
        /// Top and bottom.
        Y = "y",
        /// Both.
        Xy = "xy",
    }
}

/// How one axis of a map continues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EdgeMode {
    Clamp,
    Periodic,
    /// Periodic, with a last texel that repeats the first.
    Repeated,
}

impl EdgeMode {
    /// The texels of an axis of `side` without the repeated one.
    pub fn count_distinct(self, side: usize) -> usize {
        side - usize::from(self == Self::Repeated && side > 1)
    }
}

pub(crate) fn create_grid(size: Size, edges: [EdgeMode; 2]) -> Grid {
    Grid {
        size: Size {
            width: edges[0].count_distinct(size.width),
            height: edges[1].count_distinct(size.height),
        },
        wraps: edges.map(|edge| edge != EdgeMode::Clamp),
    }
}

/// Sums over the lines of one axis.
#[derive(Default)]
struct EdgeSteps {
    across: f64,
    beside: f64,
    valid_count: usize,
    line_count: usize,
}

impl EdgeSteps {
    /// Takes the two first and the two last values of a line.
    fn add(&mut self, values: [f32; 4]) {
        let [first, second, next_to_last, last] = values.map(f64::from);
        let beside = ((second - first).abs() + (last - next_to_last).abs()) / 2.0;
        self.line_count += 1;
        if !beside.is_nan() {
            self.across += (first - last).abs();
            self.beside += beside;
            self.valid_count += 1;
        }
    }

    fn is_continuous(&self) -> bool {
        2 * self.valid_count > self.line_count && self.across <= MAX_STEP_RATIO * self.beside
    }

    /// Edges that are flat are equal either way. Grids of vertices have odd sides.
    fn is_repeated(&self, side: usize) -> bool {
        self.valid_count > 0 && self.across == 0.0 && (self.beside > 0.0 || side % 2 == 1)
    }
}

fn measure_edges(map: &Mosaic, transform: ValueTransform) -> Result<[EdgeSteps; 2]> {
    let Size { width, height } = map.size;
    let mut texels = AlignedBuffer::default();
    let mut read_row = |y: usize, out: &mut Vec<f32>| {
        let rect = Rect {
            columns: 0..width,
            rows: y..y + 1,
        };
        out.resize(width, 0.0);
        map.read_floats(&rect, &rect, transform, &mut texels, out)
    };
    let mut steps = <[EdgeSteps; 2]>::default();
    let mut rows = <[Vec<f32>; 4]>::default();
    if height >= MIN_SIDE {
        for (row, y) in rows.iter_mut().zip([0, 1, height - 2, height - 1]) {
            read_row(y, row)?;
        }
        for x in 0..width {
            steps[1].add(rows.each_ref().map(|row| row[x]));
        }
    }
    if width >= MIN_SIDE {
        let row_count = (SAMPLED_TEXELS / width).clamp(MIN_SAMPLED_ROWS, MAX_SAMPLED_ROWS);
        for y in (0..height).step_by(height.div_ceil(row_count)) {
            read_row(y, &mut rows[0])?;
            steps[0].add([0, 1, width - 2, width - 1].map(|x| rows[0][x]));
        }
    }
    Ok(steps)
}

impl Wrap {
    /// `transform` should clamp spikes.
    pub(crate) fn resolve(self, map: &Mosaic, transform: ValueTransform) -> Result<[EdgeMode; 2]> {
        if self == Self::None || !map.is_placed {
            return Ok([EdgeMode::Clamp; 2]);
        }
        let steps = measure_edges(map, transform)?;
        let spans_globe = map
            .compute_georeference()
            .is_some_and(|geo| geo.spans_all_longitudes(map.size));
        Ok([0, 1].map(|axis| {
            let wraps = match self {
                Self::Auto => steps[axis].is_continuous() || axis == 0 && spans_globe,
                _ => self == Self::Xy || self == [Self::X, Self::Y][axis],
            };
            if !wraps {
                EdgeMode::Clamp
            } else if steps[axis].is_repeated(map.size.sides()[axis]) {
                EdgeMode::Repeated
            } else {
                EdgeMode::Periodic
            }
        }))
    }
}
