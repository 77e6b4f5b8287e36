//! Bilinear 2x upsampling, one row at a time.

/// A quarter of the way from `near` to `far`, and exactly `near` if they are equal.
#[inline(always)]
fn lerp_quarter(near: f32, far: f32) -> f32 {
    near + 0.25 * (far - near)
}

/// One row of the doubled grid, from its nearest and second-nearest coarse rows.
/// The coarse rows have one value of padding at each end.
#[inline(always)]
pub(crate) fn upsample_row(near: &[f32], far: &[f32], scratch: &mut Vec<f32>, out: &mut Vec<f32>) {
    scratch.resize(near.len(), 0.0);
    for ((blended, near), far) in scratch.iter_mut().zip(near).zip(far) {
        *blended = lerp_quarter(*near, *far);
    }
    out.resize(2 * (near.len() - 2), 0.0);
    let pairs = out.as_chunks_mut().0.iter_mut();
    for (((pair, left), center), right) in pairs
        .zip(&scratch[..])
        .zip(&scratch[1..])
        .zip(&scratch[2..])
    {
        *pair = [lerp_quarter(*center, *left), lerp_quarter(*center, *right)];
    }
}
