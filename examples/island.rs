//! An island whose land is mostly low and whose moisture is even, so that every biome gets its
//! share.

use hypso::{Options, Target};
use noise::{Fbm, NoiseFn, Perlin};

const WIDTH: usize = 96;
const HEIGHT: usize = 32;

fn field(seed: u32, shape: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let noise = Fbm::<Perlin>::new(seed);
    let at = |index: usize| {
        let x = (index % WIDTH) as f64 / WIDTH as f64 - 0.5;
        let y = (index / WIDTH) as f64 / HEIGHT as f64 - 0.5;
        shape(noise.get([3.0 * x, 3.0 * y]), x.hypot(y)).clamp(0.0, 1.0)
    };
    (0..WIDTH * HEIGHT).map(at).collect()
}

fn main() -> hypso::Result<()> {
    let mut elevation = field(1, |noise, distance| 0.8 + 0.3 * noise - 1.2 * distance);
    let mut moisture = field(20, |noise, _| 0.5 + 0.4 * noise);

    // First half sea, below 0.2; then the land alone, with much lowland and few peaks.
    hypso::reshape(&mut elevation, Target::parse_bands("sea=1@0.2,land=1")?)?;
    hypso::reshape(
        &mut elevation,
        Options::new(Target::quadratic()).only("0.2:".parse()?),
    )?;
    hypso::reshape(&mut moisture, Target::linear())?;

    let biome = |(elevation, moisture): (&f64, &f64)| match (*elevation, *moisture) {
        (..0.2, _) => ' ',
        (0.75.., _) => '^',
        (_, ..0.33) => '.',
        (_, ..0.67) => '"',
        _ => 'T',
    };
    for (elevation, moisture) in elevation.chunks(WIDTH).zip(moisture.chunks(WIDTH)) {
        println!(
            "{}",
            String::from_iter(elevation.iter().zip(moisture).map(biome))
        );
    }
    Ok(())
}
