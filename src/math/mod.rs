//! Numeric building blocks that are independent of maps.

mod piecewise_linear;
mod simplify;
mod span;
mod upsample;

use std::fmt;

pub(crate) use piecewise_linear::{PiecewiseLinear, SearchCursor};
pub(crate) use simplify::PolylineSimplifier;
pub use span::Span;
pub(crate) use span::split_ends;
pub(crate) use upsample::upsample_row;

use crate::Result;
use crate::error::invalid;
use crate::sample::is_height;

/// 2⁶⁴ divided by the golden ratio: the increment of SplitMix64.
pub(crate) const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

/// The output function of SplitMix64. It is written out so that seeds are stable across releases.
#[inline(always)]
pub(crate) fn mix_bits(state: u64) -> u64 {
    let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

/// Parses a finite number; `description` names it in the error.
pub(crate) fn parse_number(text: &str, description: impl fmt::Display) -> Result<f64> {
    match text.trim().replace('−', "-").parse::<f64>() {
        Ok(value) if is_height(value) => Ok(value),
        _ => invalid!(
            "{description} is '{}'; expected a finite number",
            text.trim()
        ),
    }
}

/// The first integer in `first..=last` for which `predicate`, false and then true, holds.
pub(crate) fn bisect(first: u32, last: u32, mut predicate: impl FnMut(u32) -> bool) -> Option<u32> {
    let mut low = u64::from(first);
    let mut high = u64::from(last) + 1;
    while low < high {
        let middle = low.midpoint(high);
        if predicate(middle as u32) {
            high = middle
        } else {
            low = middle + 1
        }
    }
    (low <= u64::from(last)).then_some(low as u32)
}

/// The share at or below each weight, ending at exactly 1.
pub(crate) fn accumulate_shares(weights: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut total = 0.0;
    let mut sums = Vec::new();
    for weight in weights {
        total += weight;
        sums.push(total);
    }
    sums.into_iter().map(|sum| sum / total).collect()
}

/// round(count × share), halves up.
pub(crate) fn compute_cut(count: u64, share: f64) -> u64 {
    // Restores a half that f64 has rounded down, such as 10 × 0.35.
    const ROUNDING_BIAS: f64 = 1.0 + 4.0 * f64::EPSILON;
    ((count as f64 * share * ROUNDING_BIAS + 0.5) as u64).min(count)
}
