//! Flat seas and terraces.

use hypso::{Options, Span, Target, Ties};

use crate::common::*;
use crate::encoders::*;
use crate::reference::*;

/// How many pairs of neighbours lie on opposite sides of `top`.
fn count_boundary_edges(map: &Grid<f64>, top: f64) -> usize {
    let differs = |index: usize, step: usize| {
        map.values
            .get(index + step)
            .is_some_and(|next| (*next < top) != (map.values[index] < top))
    };
    (0..map.values.len())
        .map(|index| {
            usize::from((index + 1) % map.width != 0 && differs(index, 1))
                + usize::from(differs(index, map.width))
        })
        .sum()
}

#[test]
fn split_sea_deepens_with_distance_from_island() {
    let directory = TestDirectory::new();
    let distance =
        |index: usize| ((index % 601) as f64 - 287.0).hypot((index / 601) as f64 - 311.0);
    // The sea is not at 0, where floats would be kind to tiny differences.
    let island = Grid {
        width: 601,
        values: (0..601 * 601)
            .map(|index| 1000.0 + (30.0 - distance(index)).max(0.0) as f32)
            .collect(),
    };
    directory.write("in.npy", encode_npy(&island));
    let (out, report) = directory.run_on_all_backends(
        "in.npy",
        "out.npy",
        Options::new(Target::linear()).range(Span::UNIT),
    );
    assert_eq!(report.largest_split.unwrap().value, 1000.0);
    let compute_ring_mean = |radius: f64| {
        let ring = (0..out.values.len()).filter(|index| (distance(*index) - radius).abs() < 0.5);
        ring.clone().map(|index| out.values[index]).sum::<f64>() / ring.count() as f64
    };
    let means = [32.0, 50.0, 80.0, 160.0, 250.0].map(compute_ring_mean);
    assert!(
        means.is_sorted_by(|inner, outer| inner > outer) && means[0] > 0.98,
        "{means:?}"
    );
}

#[test]
fn auto_splits_sea_to_meet_shares_without_speckle() {
    let directory = TestDirectory::new();
    let map = generate_terrain(500, 400, 1).flooded(0.7).u16();
    directory.write("in.png", encode_png16(&map));
    let (out, report) = directory.run_on_all_backends("in.png", "out.png", bands());
    assert_eq!(
        (
            count_below(&to_fractions(&out.values), 0.3),
            report.split_levels
        ),
        (80_000, 1)
    );
    assert_order_kept(&to_f64(&map.values), &out.values);
    assert!(
        count_boundary_edges(&out, 0.3 * 65535.0) < count_boundary_edges(&map.map(f64::from), 0.5)
    );
}

#[test]
fn auto_keeps_level_without_cut() {
    let directory = TestDirectory::new();
    let map = generate_terrain(300, 300, 2).flooded(0.25).u16();
    directory.write("in.png", encode_png16(&map));
    let (out, report) = directory.run_on_all_backends("in.png", "out.png", bands());
    assert_stretched(
        &to_f64(&map.values),
        &to_fractions(&out.values),
        None,
        ONE_CODE,
    );
    assert_eq!((report.split_levels, report.seconds.ties), (0, 0.0));
    assert!(report.largest_terrace.unwrap() >= 0.25);
}

#[test]
fn split_is_exact_with_equal_scores() {
    let directory = TestDirectory::new();
    let ramp = Grid {
        width: 900,
        values: (0..900 * 700)
            .map(|index| (index % 900 / 300) as u8)
            .collect(),
    };
    for map in [
        generate_terrain(500, 300, 3).u8(),
        generate_terrain(700, 600, 1).map(|_| 9),
        generate_terrain(1, 777, 1).u8(),
        ramp,
    ] {
        directory.write("in.png", encode_png8(&map));
        let out = to_fractions(
            &directory
                .run_on_all_backends("in.png", "out.png", bands().ties(Ties::Split))
                .0
                .values,
        );
        assert_eq!(
            [count_below(&out, 0.3), count_below(&out, 0.8)],
            [40, 90].map(|percent| compute_cut(out.len(), percent))
        );
        assert_order_kept(&to_f64(&map.values), &out);
    }
}

#[test]
fn split_terraces_approximate_original_slopes() {
    let directory = TestDirectory::new();
    let smooth = generate_waves(700, 700, 4, 0.0);
    directory.write("in.png", encode_png8(&smooth.u8()));
    let error = |ties| {
        let (out, report) = directory.run_on_all_backends(
            "in.png",
            "out.png",
            Options::new(Target::linear()).ties(ties),
        );
        assert!(ties == Ties::Keep || report.largest_gap.unwrap() < 0.001);
        to_fractions(&out.values)
            .iter()
            .zip(mid_ranks(&smooth.values))
            .map(|(got, rank)| (got - rank).powi(2))
            .sum::<f64>()
            .sqrt()
    };
    let kept = error(Ties::Keep);
    let split_error = error(Ties::Auto);
    assert!(split_error < 0.45 * kept, "{split_error} against {kept}");
}

#[test]
fn split_is_independent_of_nodata_mask_and_budget() {
    let directory = TestDirectory::new();
    let mut map = generate_terrain(1400, 1100, 5)
        .flooded(0.7)
        .metres()
        .map(f32::round);
    map.values[200_000..260_000].fill(f32::NAN);
    directory.write("in.npy", encode_npy(&map));
    let mut job = directory.job("in.npy", "out.npy", bands().ties(Ties::Split));
    job.mask = Some(directory.write(
        "mask.png",
        encode_png8(
            &generate_terrain(1400, 1100, 6).map(|height| if height > 0.3 { 255 } else { 90 }),
        ),
    ));
    let report = job.run().unwrap();
    let expected_bytes = directory.bytes("out.npy");
    assert_eq!(
        report.bands[0].achieved,
        compute_cut(report.counted_texels as usize, 40) as f64 / report.counted_texels as f64
    );
    assert!(
        directory
            .read("out.npy")
            .values
            .iter()
            .zip(&map.values)
            .all(|(after, before)| after.is_nan() == before.is_nan())
    );
    job.resources.memory = 30 << 20;
    job.run().unwrap();
    assert!(directory.bytes("out.npy") == expected_bytes);
}
