//! A transfer function as linear pieces in f64, for keys that are too wide for a table.

use super::{MappedHeight, Quantizer, TransferFunction};
use crate::Sample;
use crate::math::SearchCursor;
use crate::sample::{SampleEncoding, Value, is_height};

/// With this many cells for each piece, few cells hold more than one boundary.
const CELLS_PER_PIECE: usize = 8;
const MIN_CELLS: usize = 1 << 10;

/// `clamp(base + (value − origin) × slope, lowest, highest)`, from stored values to stored values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    /// The first value of the next piece.
    pub end: f64,
    origin: f64,
    base: f64,
    slope: f64,
    /// Outputs, so that rounding cannot leave the piece's band or pass its neighbours.
    lowest: f64,
    highest: f64,
}

impl Piece {
    #[inline(always)]
    pub fn evaluate(&self, value: f64) -> f64 {
        let output = self.base + (value - self.origin) * self.slope;
        let output = if output > self.lowest {
            output
        } else {
            self.lowest
        };
        if output < self.highest {
            output
        } else {
            self.highest
        }
    }
}

/// Pieces that cover every height, and a uniform grid that indexes them.
#[derive(Debug)]
pub(crate) struct PieceTable {
    pub quantizer: Quantizer,
    pub input: Sample,
    pieces: Vec<Piece>,
    /// The piece at the start of each cell, and then the last piece.
    cells: Vec<u32>,
    grid_origin: f64,
    cells_per_unit: f64,
}

/// The piece for the values `first..=last`, over which `evaluate` is linear.
fn create_piece(
    [first, last]: [f64; 2],
    reach: f64,
    quantizer: &Quantizer,
    mut evaluate: impl FnMut(f64) -> MappedHeight,
) -> Piece {
    let sample = quantizer.sample;
    let [lowest, highest] =
        [first, last].map(|end| sample.key_to_value(quantizer.quantize(evaluate(end))));
    // An outer piece reaches 3e38, so its line is taken from its inner end.
    let [near, far] = match (first.abs() > last.abs(), last - first > reach) {
        (true, true) => [last, last - reach],
        (false, true) => [first, first + reach],
        (_, false) => [first, last],
    };
    let [base, far_output] = [near, far].map(|value| {
        let height = evaluate(value).height;
        if sample.largest_code().is_some() {
            quantizer.height_to_position(height)
        } else {
            height
        }
    });
    let is_identity = base == near && far_output == far;
    let slope = if near == far {
        0.0
    } else {
        ((far_output - base) / (far - near)).min(f64::MAX)
    };
    Piece {
        end: last.next_up(),
        origin: if is_identity { 0.0 } else { near },
        base: if is_identity { 0.0 } else { base },
        slope: if is_identity { 1.0 } else { slope },
        lowest,
        highest,
    }
}

impl PieceTable {
    pub fn new(function: &TransferFunction, input: SampleEncoding, quantizer: &Quantizer) -> Self {
        let (first_key, last_key) = Sample::F64.height_keys();
        let outer_ends = [first_key, last_key + 1].map(|key| Sample::F64.key_to_value(key));
        let breakpoints = function
            .list_breakpoints()
            .filter(|height| is_height(*height));
        let mut starts = Vec::from_iter(breakpoints.chain(outer_ends));
        starts.sort_by(f64::total_cmp);
        starts.dedup();

        let (low, high) = function.knots.domain();
        let reach = (high - low).max(function.input_range.width());
        let mut cursor = SearchCursor::default();
        let to_piece = |&[start, end]: &[f64; 2]| {
            create_piece([start, end.next_down()], reach, quantizer, |value| {
                function.evaluate(value, &mut cursor)
            })
        };
        let mut table = Self {
            quantizer: quantizer.clone(),
            input: input.sample,
            pieces: starts.array_windows().map(to_piece).collect(),
            cells: Vec::new(),
            grid_origin: low,
            cells_per_unit: 0.0,
        };
        let cell_count = (CELLS_PER_PIECE * table.pieces.len()).max(MIN_CELLS);
        table.cells_per_unit = (cell_count as f64 / (high - low)).min(f64::MAX);
        table.cells = vec![0; cell_count + 1];
        // `find_cell` is monotonic, so a cell's values are in the pieces that end in it or next.
        for index in 0..table.pieces.len() - 1 {
            let cell = table.find_cell(table.pieces[index].end);
            table.cells[cell + 1] += 1;
        }
        for cell in 1..=cell_count {
            table.cells[cell] += table.cells[cell - 1];
        }
        table
    }

    #[inline(always)]
    fn find_cell(&self, value: f64) -> usize {
        (((value - self.grid_origin) * self.cells_per_unit) as u32 as usize)
            .min(self.cells.len() - 2)
    }

    /// `value` must be a height.
    #[inline(always)]
    pub fn find_piece(&self, value: f64) -> &Piece {
        let cell = self.find_cell(value);
        let first = self.cells[cell] as usize;
        let piece = &self.pieces[first + usize::from(value >= self.pieces[first].end)];
        if value < piece.end {
            return piece;
        }
        let candidates = &self.pieces[first..=self.cells[cell + 1] as usize];
        &candidates[candidates.partition_point(|piece| piece.end <= value)]
    }

    /// The key of the output, whose type is `O`.
    #[inline(always)]
    pub fn look_up<O: Value>(&self, value: f64) -> u64 {
        if !is_height(value) {
            return self.quantizer.nodata_key.unwrap_or(0);
        }
        self.quantizer.create_nodata_guard()(
            O::nearest(self.find_piece(value).evaluate(value)).wide_key(),
        )
    }
}
