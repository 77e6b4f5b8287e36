//! Locates tiles that are georeferenced on one grid.

use super::{Corner, Tile, get_side};

/// How far from the first tile's grid another's texels may lie, in texels.
const GRID_TOLERANCE: f64 = 0.1;
const MAX_OFFSET_TEXELS: f64 = 2e9;
/// Files that share this much of both sides are versions of one area, not tiles.
const MAX_OVERLAP_FRACTION: f64 = 0.5;

fn locate_tile(tile: &Tile, first: &Tile) -> Option<Corner> {
    let geo = tile.info.geo.as_ref()?;
    let first_geo = first.info.geo.as_ref()?;
    let transform = geo
        .corner_transform()
        .filter(|_| geo.has_same_crs(first_geo))?;
    let first_transform = first_geo.corner_transform()?;
    let steps = transform.axis_steps()?;
    let first_steps = first_transform.axis_steps()?;
    let locate_along = |axis: usize| {
        let offset = (transform.origin[axis] - first_transform.origin[axis]) / first_steps[axis];
        let drift = (steps[axis] / first_steps[axis] - 1.0) * get_side(tile, axis) as f64;
        let is_on_grid =
            (offset - offset.round()).abs() < GRID_TOLERANCE && drift.abs() < GRID_TOLERANCE;
        (is_on_grid && offset.abs() < MAX_OFFSET_TEXELS).then_some(offset.round() as i64)
    };
    Some([locate_along(0)?, locate_along(1)?])
}

pub(super) fn locate_tiles(tiles: &[Tile]) -> Option<Vec<Corner>> {
    let corners = tiles
        .iter()
        .map(|tile| locate_tile(tile, &tiles[0]))
        .collect::<Option<Vec<_>>>()?;
    let measure_overlap = |a: usize, b: usize, axis: usize| {
        let [start_a, start_b] = [a, b].map(|index| corners[index][axis]);
        let [side_a, side_b] = [a, b].map(|index| get_side(&tiles[index], axis));
        let length = (start_a + side_a).min(start_b + side_b) - start_a.max(start_b);
        length as f64 / side_a.min(side_b) as f64
    };
    let mut order = Vec::from_iter(0..tiles.len());
    order.sort_by_key(|index| corners[*index][1]);
    for (position, &a) in order.iter().enumerate() {
        for &b in order[position + 1..]
            .iter()
            .take_while(|b| measure_overlap(a, **b, 1) > 0.0)
        {
            if (0..2).all(|axis| measure_overlap(a, b, axis) > MAX_OVERLAP_FRACTION) {
                return None;
            }
        }
    }
    Some(corners)
}
