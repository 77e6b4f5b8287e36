//! What hypso must produce, worked out by sorting.

pub fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

pub fn to_f64<T: Copy + Into<f64>>(values: &[T]) -> Vec<f64> {
    values.iter().map(|value| (*value).into()).collect()
}

pub fn to_fractions(codes: &[f64]) -> Vec<f64> {
    codes.iter().map(|code| code / 65535.0).collect()
}

pub fn count_below(values: &[f64], top: f64) -> usize {
    values.iter().filter(|value| **value < top).count()
}

/// round(n × percent / 100), halves up, in whole numbers.
pub fn compute_cut(texels: usize, percent: usize) -> usize {
    (texels * percent + 50) / 100
}

/// The count nearest to `compute_cut` that parts no equal heights.
pub fn nearest_level_boundary(sorted: &[f64], cut: usize) -> usize {
    let parts_none = |count: &usize| {
        *count == 0 || *count == sorted.len() || sorted[count - 1] != sorted[*count]
    };
    (0..=sorted.len())
        .filter(parts_none)
        .min_by_key(|count| count.abs_diff(cut))
        .unwrap()
}

pub fn ends_without_spikes(sorted: &[f64]) -> (f64, f64) {
    let last = sorted.len() - 1;
    let outer = sorted.len() / 10_000;
    let span = sorted[last - outer] - sorted[outer];
    let is_gap = |upper: &usize| span > 0.0 && sorted[*upper] - sorted[upper - 1] > span;
    (
        sorted[(1..=outer).rev().find(is_gap).unwrap_or(0)],
        sorted[(last - outer + 1..=last)
            .find(is_gap)
            .map_or(last, |upper| upper - 1)],
    )
}

pub fn interpolate(x: f64, xs: &[f64], ys: &[f64]) -> f64 {
    match xs.partition_point(|knot| *knot <= x) {
        0 => ys[0],
        after if after == xs.len() => ys[after - 1],
        after => {
            ys[after - 1]
                + (ys[after] - ys[after - 1]) * (x - xs[after - 1]) / (xs[after] - xs[after - 1])
        }
    }
}

pub fn mid_ranks(values: &[f64]) -> Vec<f64> {
    let sorted = sorted(values);
    let rank = |value: &f64| {
        (sorted.partition_point(|other| other < value)
            + sorted.partition_point(|other| other <= value)) as f64
    };
    values
        .iter()
        .map(|value| rank(value) / 2.0 / values.len() as f64)
        .collect()
}

pub fn max_difference(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter()
        .zip(b)
        .map(|(a, b)| (a - b).abs())
        .max_by(f64::total_cmp)
        .unwrap()
}

#[track_caller]
pub fn assert_order_kept(before: &[f64], after: &[f64]) {
    let mut pairs: Vec<(f64, f64)> = before
        .iter()
        .map(|value| value + 0.0)
        .zip(after.iter().copied())
        .collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let fall = pairs.windows(2).find(|pair| pair[0].1 > pair[1].1);
    assert!(
        fall.is_none(),
        "a lower texel came out above a higher one: {fall:?}"
    );
}

/// `after`, in fractions, is 40% below 0.3 and 90% below 0.8 by stretching `before` with ties kept.
#[track_caller]
pub fn assert_stretched(before: &[f64], after: &[f64], ends: Option<(f64, f64)>, tolerance: f64) {
    let sorted = sorted(before);
    let cuts =
        [40, 90].map(|percent| nearest_level_boundary(&sorted, compute_cut(sorted.len(), percent)));
    assert_eq!([count_below(after, 0.3), count_below(after, 0.8)], cuts);
    assert_order_kept(before, after);
    let (low, high) = ends.unwrap_or_else(|| ends_without_spikes(&sorted));
    let knots: Vec<f64> = cuts
        .iter()
        .filter_map(|cut| sorted.get(*cut).copied())
        .collect();
    let xs = [&[low], &knots[..], &[high]].concat();
    let expected: Vec<f64> = before
        .iter()
        .map(|height| interpolate(*height, &xs, &[0.0, 0.3, 0.8, 1.0]))
        .collect();
    let error = max_difference(after, &expected);
    assert!(error <= tolerance, "off the sorted reference by {error}");
}

pub const ONE_CODE: f64 = 1.001 / 65535.0;
