//! Scores into discrete outcomes, with exact counts.

use std::ops::RangeInclusive;

use crate::error::invalid;
use crate::math::{Span, accumulate_shares, compute_cut};
use crate::sample::{Value, is_height, sort_indices};
use crate::ties::shuffle;
use crate::{Result, Target};

const MAX_OUTCOME_COUNT: i64 = 1 << 24;

/// Sorts scores into tiers, the lowest scores into tier 0, and returns each score's tier.
///
/// `weights` are the tiers' shares. Exactly round(n × share) scores land in or below each tier, and
/// `seed` determines the order of equal scores.
///
/// ```
/// let scores: Vec<f32> = (0..200).map(|roll| (roll * 37 % 11) as f32).collect();
/// let tiers = hypso::tiers(&scores, &[70.0, 25.0, 5.0], 1)?;
/// assert_eq!(tiers.iter().filter(|tier| **tier == 2).count(), 10);
/// # Ok::<(), hypso::Error>(())
/// ```
///
/// # Errors
/// If a score is not finite, a weight is negative or not finite, or no weight is above 0.
pub fn tiers<T: Value>(scores: &[T], weights: &[f64], seed: u64) -> Result<Vec<usize>> {
    Target::histogram(weights)?;
    assign_tiers(scores, &accumulate_shares(weights.iter().copied()), seed)
}

/// Turns scores into integers, such as damage, that follow `target` with exact counts.
///
/// The target is laid over `outcomes` with an equal step for each, and its heights with `m` are in
/// their units.
///
/// ```
/// use hypso::Target;
///
/// let luck: Vec<f64> = (0..600).map(|roll| f64::from(roll).sin()).collect();
/// let damage = hypso::rolls(&luck, 1..=6, &Target::linear(), 1)?;
/// assert_eq!(damage.iter().filter(|roll| **roll == 6).count(), 100);
/// # Ok::<(), hypso::Error>(())
/// ```
///
/// # Errors
/// If a score is not finite, the number of outcomes is not 1 to 16,777,216, or the target has a
/// height outside them.
pub fn rolls<T: Value>(
    scores: &[T],
    outcomes: RangeInclusive<i32>,
    target: &Target,
    seed: u64,
) -> Result<Vec<i32>> {
    let (lowest, highest) = outcomes.into_inner();
    let outcome_count = i64::from(highest) - i64::from(lowest) + 1;
    if !(1..=MAX_OUTCOME_COUNT).contains(&outcome_count) {
        invalid!("outcomes is {lowest}..={highest}; expected 1 to {MAX_OUTCOME_COUNT} values");
    }
    let range = Span {
        low: f64::from(lowest) - 0.5,
        high: f64::from(highest) + 0.5,
    };
    let boundaries = (1..outcome_count).map(|index| index as f64 / outcome_count as f64);
    let shares = target
        .resolve_in_range(range.into())?
        .evaluate_cdf(boundaries);
    Ok(assign_tiers(scores, &shares, seed)?
        .into_iter()
        .map(|tier| lowest + tier as i32)
        .collect())
}

/// For each score, how many of the cumulative `shares` its rank has passed.
fn assign_tiers<T: Value>(scores: &[T], shares: &[f64], mut seed: u64) -> Result<Vec<usize>> {
    if let Some(index) = scores.iter().position(|score| !is_height(score.to_f64())) {
        invalid!(
            "scores[{index}] is {}; expected a finite number",
            scores[index].to_f64()
        );
    }
    let mut sorted_indices = sort_indices(scores);
    for tied in sorted_indices.chunk_by_mut(|a, b| scores[*a].key() == scores[*b].key()) {
        shuffle(tied, &mut seed);
    }
    let mut tiers = vec![0; scores.len()];
    let mut tier = 0;
    for (rank, index) in (0..).zip(sorted_indices) {
        while shares
            .get(tier)
            .is_some_and(|share| compute_cut(scores.len() as u64, *share) <= rank)
        {
            tier += 1;
        }
        tiers[index] = tier;
    }
    Ok(tiers)
}
