//! What `Inspect` reports, against a sort.

use hypso::Inspect;

use crate::common::*;
use crate::encoders::*;
use crate::reference::*;

#[test]
fn inspection_matches_sorted_reference() {
    let directory = TestDirectory::new();
    let map = generate_terrain(300, 200, 11).flooded(0.3);
    for (name, bytes, values, has_levels) in [
        (
            "a.png",
            encode_png16(&map.u16()),
            to_f64(&map.u16().values),
            true,
        ),
        (
            "a.npy",
            encode_npy(&map.metres()),
            to_f64(&map.metres().values),
            false,
        ),
    ] {
        let inspection = Inspect::new([directory.write(name, bytes)]).run().unwrap();
        let mut sorted = sorted(&values);
        assert_eq!(
            (inspection.min, inspection.max, inspection.texels),
            (sorted[0], sorted[59_999], 60_000)
        );
        assert!(
            inspection
                .percentiles
                .iter()
                .all(|at| at.value == sorted[compute_cut(60_000, at.percent as usize)])
        );
        assert_eq!(
            inspection.largest_flat.map(|flat| (flat.value, flat.share)),
            Some((
                sorted[0],
                count_below(&sorted, sorted[0].next_up()) as f64 / 60_000.0
            ))
        );
        assert!((inspection.histogram.iter().sum::<f64>() - 1.0).abs() < 1e-9);
        sorted.dedup();
        assert_eq!(inspection.levels, has_levels.then_some(sorted.len()));
    }
}
