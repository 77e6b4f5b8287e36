//! The `noise` crate's 2-D Perlin noise, for a row of points at a time so that it vectorizes.

use noise::permutationtable::{NoiseHasher, PermutationTable};

const PERIOD: usize = 256;
/// Brings the noise to −1..1.
const SCALE: f64 = 2.0 / std::f64::consts::SQRT_2;
pub(super) const LANES: usize = 64;

pub(super) struct Perlin {
    /// For each cell, two bits for each corner's gradient: (0, 0), (1, 0), (0, 1), (1, 1).
    gradients: Box<[u8; PERIOD * PERIOD]>,
}

#[inline(always)]
fn lerp(from: f64, to: f64, fraction: f64) -> f64 {
    to * fraction + from * (1.0 - fraction)
}

#[inline(always)]
fn ease(x: f64) -> f64 {
    x * x * x * (x * (x * 6.0 - 15.0) + 10.0)
}

/// The cell along one axis, as `noise` chooses it, and its index in the period.
#[inline(always)]
fn find_cell(coordinate: f64) -> (f64, u64) {
    // Adding this leaves a whole number's low bits in those of the sum.
    const INTEGER_OFFSET: f64 = (3u64 << 51) as f64;
    let cell = if coordinate <= 0.0 {
        coordinate.ceil() - 1.0
    } else {
        coordinate.floor()
    };
    (cell, (cell + INTEGER_OFFSET).to_bits() % PERIOD as u64)
}

impl Perlin {
    pub fn new(seed: u32) -> Self {
        let table = PermutationTable::new(seed);
        let permutation: [usize; PERIOD] =
            std::array::from_fn(|index| table.hash(&[index as isize]));
        let get_gradient =
            |x: usize, y: usize| (permutation[permutation[x % PERIOD] ^ (y % PERIOD)] % 4) as u8;
        let mut gradients = bytemuck::zeroed_box::<[u8; PERIOD * PERIOD]>();
        for (index, corners) in gradients.iter_mut().enumerate() {
            let [x, y] = [index % PERIOD, index / PERIOD];
            for corner in 0..4 {
                *corners |= get_gradient(x + corner % 2, y + corner / 2) << (2 * corner);
            }
        }
        Self { gradients }
    }

    #[inline(always)]
    pub fn evaluate(&self, xs: &[f64; LANES], ys: &[f64; LANES]) -> [f64; LANES] {
        let mut offsets = [[0.0; LANES]; 2];
        let mut cells = [0; LANES];
        for lane in 0..LANES {
            let (left, column) = find_cell(xs[lane]);
            let (top, row) = find_cell(ys[lane]);
            offsets[0][lane] = xs[lane] - left;
            offsets[1][lane] = ys[lane] - top;
            cells[lane] = row * PERIOD as u64 + column;
        }
        for cell in &mut cells {
            *cell = self.gradients[usize::from(*cell as u16)].into();
        }
        let mut values = [0.0; LANES];
        for lane in 0..LANES {
            let [x, y] = [offsets[0][lane], offsets[1][lane]];
            let negate_by_bit =
                |value: f64, bit: u32| f64::from_bits(value.to_bits() ^ (cells[lane] >> bit << 63));
            let dot = |corner: u32, x: f64, y: f64| {
                negate_by_bit(x, 2 * corner) + negate_by_bit(y, 2 * corner + 1)
            };
            let left = lerp(dot(0, x, y), dot(2, x, y - 1.0), ease(y));
            let right = lerp(dot(1, x - 1.0, y), dot(3, x - 1.0, y - 1.0), ease(y));
            values[lane] = (lerp(left, right, ease(x)) * SCALE).clamp(-1.0, 1.0);
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use noise::NoiseFn;

    use super::*;

    #[test]
    fn equals_the_noise_crate() {
        let xs = std::array::from_fn(|lane| (lane as f64 - 30.0) * 17.25);
        let ys = std::array::from_fn(|lane| (lane as f64 * 1.7).sin() * 700.0);
        let expected: [f64; LANES] =
            std::array::from_fn(|lane| noise::Perlin::new(9).get([xs[lane], ys[lane]]));
        assert_eq!(Perlin::new(9).evaluate(&xs, &ys), expected);
    }
}
