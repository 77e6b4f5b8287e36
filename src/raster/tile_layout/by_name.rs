//! Locates tiles by the indices in their names. Their edges show how those are oriented.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::edges::{Edges, detect_overlap, list_seams, measure_mean_step};
use super::names::parse_indices;
use super::{Corner, Tile, get_side};
use crate::Result;
use crate::sample::AlignedBuffer;

/// The default first: x and then y, with y going down.
const ORIENTATIONS: [fn(Corner) -> Corner; 4] = [
    |[a, b]| [a, b],
    |[a, b]| [a, -b],
    |[a, b]| [b, a],
    |[a, b]| [b, -a],
];
/// A later orientation is chosen only if its seams have under this fraction of the step.
const MAX_STEP_RATIO: f64 = 0.5;

struct Layout {
    indices: Vec<Corner>,
    /// The width of each column of tiles, and the height of each row.
    sides: [BTreeMap<i64, i64>; 2],
}

impl Layout {
    /// `None` if the tiles of a column or row differ in size.
    fn new(tiles: &[Tile], indices: Vec<Corner>) -> Option<Self> {
        let mut sides = [BTreeMap::new(), BTreeMap::new()];
        for (tile, index) in tiles.iter().zip(&indices) {
            for axis in 0..2 {
                let side = get_side(tile, axis);
                if *sides[axis].entry(index[axis]).or_insert(side) != side {
                    return None;
                }
            }
        }
        Some(Self { indices, sides })
    }

    /// The first texel of each column or row of tiles. A missing one is as large as the largest.
    fn compute_starts(&self, axis: usize, overlap: i64) -> HashMap<i64, i64> {
        let default_pitch = self.sides[axis]
            .values()
            .max()
            .map_or(0, |side| side - overlap);
        let mut starts = HashMap::new();
        let mut start = 0;
        let mut next_index = None;
        for (&index, side) in &self.sides[axis] {
            start += (index - next_index.unwrap_or(index)) * default_pitch;
            starts.insert(index, start);
            start += side - overlap;
            next_index = Some(index + 1);
        }
        starts
    }
}

pub(super) fn locate_tiles(tiles: &[Tile], overlap: Option<bool>) -> Result<Option<Vec<Corner>>> {
    let paths: Option<Vec<_>> = tiles.iter().map(|tile| tile.info.path.as_deref()).collect();
    let Some(indices) = paths.and_then(|paths| parse_indices(&paths)) else {
        return Ok(None);
    };
    if HashSet::<&Corner>::from_iter(&indices).len() < tiles.len() {
        return Ok(None);
    }
    let mut scratch = AlignedBuffer::default();
    let edges = tiles
        .iter()
        .map(|tile| Edges::read(tile, &mut scratch))
        .collect::<Result<Vec<_>>>()?;

    let mut best: Option<(Layout, f64)> = None;
    for orient in ORIENTATIONS {
        if let Some(layout) = Layout::new(tiles, indices.iter().copied().map(orient).collect()) {
            let step = measure_mean_step(&list_seams(&edges, &layout.indices));
            if best
                .as_ref()
                .is_none_or(|(_, best_step)| step < MAX_STEP_RATIO * best_step)
            {
                best = Some((layout, step));
            }
        }
    }
    let Some((layout, _)) = best else {
        return Ok(None);
    };
    let overlap = match overlap {
        Some(overlap) => overlap,
        None => detect_overlap(tiles, &list_seams(&edges, &layout.indices))?,
    };
    let starts = [0, 1].map(|axis| layout.compute_starts(axis, overlap.into()));
    Ok(Some(
        layout
            .indices
            .iter()
            .map(|[x, y]| [starts[0][x], starts[1][y]])
            .collect(),
    ))
}
