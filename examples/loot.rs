//! Loot tiers and damage rolls with exact counts, from scores of any distribution.

use hypso::{Height, Target};

fn main() -> hypso::Result<()> {
    // Deeper chests score higher, and many score the same.
    let chests: Vec<f32> = (0..1000u16)
        .map(|chest| f32::from(chest % 17 * (chest % 5)))
        .collect();
    let tiers = hypso::tiers(&chests, &[70.0, 24.0, 5.0, 1.0], 42)?;
    for (tier, name) in ["common", "rare", "epic", "legendary"]
        .into_iter()
        .enumerate()
    {
        println!(
            "{name:>10} {}",
            tiers.iter().filter(|other| **other == tier).count()
        );
    }

    let swings: Vec<f64> = (0..500).map(|swing| f64::from(swing).sin()).collect();
    let bell = Target::normal(Height::Metres(7.0), Height::Metres(2.0))?;
    let damage = hypso::rolls(&swings, 2..=12, &bell, 42)?;
    for points in 2..=12 {
        println!(
            "{points:>10} {}",
            "#".repeat(damage.iter().filter(|roll| **roll == points).count() / 2)
        );
    }
    Ok(())
}
