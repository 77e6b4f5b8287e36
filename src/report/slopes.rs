//! Each band's mean gradient before and after, from a sample of the texels.

use crate::math::mix_bits;
use crate::raster::{Size, Strip};

/// One in this many texels is sampled, within the bounds below.
const SAMPLE_RATIO: u64 = 256;
const MIN_SAMPLES: u64 = 1 << 12;
const MAX_SAMPLES: u64 = 1 << 14;

/// The gradient of one texel, in fractions of the range.
#[derive(Clone, Copy)]
pub(crate) struct SlopeSample {
    pub strip_index: usize,
    pub band: usize,
    pub gradients: [f32; 2],
}

/// The indices of the sampled texels of a strip, which depend on its position alone.
pub(crate) fn list_sampled_texels(
    map_size: Size,
    strip: &Strip,
) -> impl Iterator<Item = usize> + use<> {
    let total = map_size.texel_count();
    let step = total.div_ceil((total / SAMPLE_RATIO).clamp(MIN_SAMPLES, MAX_SAMPLES)) as usize;
    let texel_count = strip.rect.texel_count();
    let seed = (strip.index as u64) << u32::BITS;
    (0..texel_count)
        .step_by(step)
        .map(move |start| start + mix_bits(seed + start as u64) as usize % step)
        .filter(move |index| *index < texel_count)
}

/// Central differences inside a strip of `size`. `get_heights` gives a texel before and after.
pub(crate) fn compute_gradients(
    size: Size,
    index: usize,
    get_heights: impl Fn(usize) -> [f64; 2],
) -> [f32; 2] {
    let differentiate = |position: usize, side: usize, stride: usize| {
        let steps_back = usize::from(position > 0);
        let steps_on = usize::from(position + 1 < side);
        let first = get_heights(index - steps_back * stride);
        let last = get_heights(index + steps_on * stride);
        [0, 1].map(|map| ((last[map] - first[map]) / (steps_back + steps_on).max(1) as f64) as f32)
    };
    let east = differentiate(index % size.width, size.width, 1);
    let south = differentiate(index / size.width, size.height, size.width);
    [0, 1].map(|map| (east[map] * east[map] + south[map] * south[map]).sqrt())
}

/// For each band, its mean gradient after over before; `None` if it had none.
pub(super) fn compute_slope_ratios(
    mut samples: Vec<SlopeSample>,
    band_count: usize,
) -> Vec<Option<f64>> {
    // A fixed order of summation gives the same result on any thread count.
    samples.sort_by_key(|sample| sample.strip_index);
    let mut sums = vec![[0.0; 2]; band_count];
    for sample in samples
        .iter()
        .filter(|sample| sample.gradients.iter().all(|slope| slope.is_finite()))
    {
        for (sum, gradient) in sums[sample.band].iter_mut().zip(sample.gradients) {
            *sum += f64::from(gradient);
        }
    }
    sums.into_iter()
        .map(|[before, after]| (before > 0.0).then(|| after / before))
        .collect()
}
