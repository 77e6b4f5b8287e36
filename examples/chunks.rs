//! An endless world from one mapping: fit once to a sample, then reshape each chunk as it is
//! needed.

use hypso::{Histogram, Mapping, Target};
use noise::{Fbm, NoiseFn, Perlin};

/// Chunks share their edge rows.
const SIDE: i32 = 65;

fn chunk(noise: &Fbm<Perlin>, x: i32, y: i32) -> Vec<f32> {
    let along = |chunk: i32, texel: i32| f64::from(chunk * (SIDE - 1) + texel) / 90.0;
    (0..SIDE * SIDE)
        .map(|texel| {
            (0.5 + 0.35 * noise.get([along(x, texel % SIDE), along(y, texel / SIDE)])) as f32
        })
        .collect()
}

fn main() -> hypso::Result<()> {
    let noise = Fbm::<Perlin>::new(7);

    // When the game is built: count scattered chunks, and keep the mapping with the other assets.
    let mut histogram = Histogram::of::<f32>(&[]);
    for index in 0..200 {
        histogram.merge(&Histogram::of(&chunk(&noise, index * 7, index * 13)))?;
    }
    let asset = Mapping::fit(&histogram, Target::parse_bands("water=40@0.3,land=60")?)?.to_json();

    // When it is played: ground that was never counted comes out near 40% water, and edges still
    // meet.
    let mapping = Mapping::from_json(&asset)?;
    let mut chunks: Vec<Vec<f32>> = (0..200).map(|x| chunk(&noise, x, -50)).collect();
    chunks
        .iter_mut()
        .try_for_each(|chunk| mapping.apply(chunk))?;

    let heights = chunks.concat();
    println!(
        "{:.1}% water",
        100.0 * heights.iter().filter(|height| **height < 0.3).count() as f64
            / heights.len() as f64
    );
    println!(
        "where two chunks meet: {} and {}",
        chunks[0][SIDE as usize - 1],
        chunks[1][0]
    );
    Ok(())
}
