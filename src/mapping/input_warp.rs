//! The function from input heights to the heights that split levels are spread over.

use super::SplitLevel;
use crate::math::{PiecewiseLinear, SearchCursor};

/// From input heights to spread heights.
///
/// A flat shifts the heights above it. Heights that were not counted may lie between a split level
/// and its neighbours, and are moved out of its spread so that they keep their order.
pub(super) struct InputWarp {
    knots: Vec<[f64; 2]>,
    /// From spread heights to input heights.
    inverse: PiecewiseLinear,
}

impl InputWarp {
    /// `domain` is that of the function of spread heights that follows.
    pub fn new(splits: &[SplitLevel], domain: (f64, f64)) -> Self {
        let mut knots: Vec<[f64; 2]> = Vec::new();
        for (index, split) in splits.iter().enumerate() {
            let SplitLevel {
                height,
                spread,
                neighbors: [lower, higher],
                shifts,
                ..
            } = *split;
            if knots
                .last()
                .is_none_or(|last| lower.is_some_and(|lower| lower > last[0]))
            {
                knots.extend(lower.map(|lower| [lower, lower + shifts[0]]));
            }
            knots.extend([
                [height.next_down(), spread.low],
                [height, spread.lerp(0.5)],
                [height.next_up(), spread.high],
            ]);
            if splits.get(index + 1).map(|next| next.height) != higher {
                knots.extend(higher.map(|higher| [higher, higher + shifts[1]]));
            }
        }
        if domain.0 < knots[0][0].min(knots[0][1]) {
            knots.insert(0, [domain.0; 2]);
        }
        let [last_input, last_spread] = knots[knots.len() - 1];
        if domain.1 > last_spread {
            knots.push([last_input + (domain.1 - last_spread), domain.1]);
        }
        let inverse = PiecewiseLinear(
            knots
                .iter()
                .map(|&[input, spread]| [spread, input])
                .collect(),
        );
        Self { knots, inverse }
    }

    /// The lowest input height whose spread height is at least `spread_height`.
    pub fn invert(&self, spread_height: f64) -> f64 {
        let input = self
            .inverse
            .evaluate(spread_height, &mut SearchCursor::default());
        // Beside a split level, interpolation cannot resolve one ULP.
        let next = self.knots.partition_point(|knot| knot[1] < spread_height);
        match (
            next.checked_sub(1).map(|index| self.knots[index]),
            self.knots.get(next),
        ) {
            (Some(previous), Some(next)) => input.max(previous[0].next_up()).min(next[0]),
            _ => input,
        }
    }

    /// The function of input heights that equals `function` of their spread heights.
    pub fn compose(&self, function: &PiecewiseLinear) -> PiecewiseLinear {
        let mut cursor = SearchCursor::default();
        let mut knots = Vec::from_iter(
            self.knots
                .iter()
                .map(|&[input, spread]| [input, function.evaluate(spread, &mut cursor)]),
        );
        knots.extend(
            function
                .0
                .iter()
                .map(|&[spread, output]| [self.invert(spread), output]),
        );
        knots.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
        knots.dedup();
        for index in 1..knots.len() {
            knots[index][1] = knots[index][1].max(knots[index - 1][1]);
        }
        PiecewiseLinear(knots)
    }
}
