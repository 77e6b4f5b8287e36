//! Locates each file of a set in the whole map.

mod by_geo;
mod by_name;
mod edges;
mod names;

pub(crate) use names::parse_tree_index;

use super::{Mosaic, Rect, Tile};
use crate::Result;

/// A tile's first column and row.
type Corner = [i64; 2];

/// Tiles are scattered if their bounding box has this many times their texels.
const MAX_BOUNDS_RATIO: f64 = 64.0;

/// Locates tiles by georeferencing, else by name. Otherwise they are laid out with gaps.
pub(crate) fn assemble_tiles(mut tiles: Vec<Tile>, overlap: Option<bool>) -> Result<Mosaic> {
    if tiles.len() == 1 {
        return Ok(Mosaic::new(tiles, true));
    }
    let corners = match by_geo::locate_tiles(&tiles) {
        Some(corners) => Some(corners),
        None => by_name::locate_tiles(&tiles, overlap)?,
    };
    let is_placed = corners.is_some();
    let mut corners = corners.unwrap_or_else(|| pack_tiles(&tiles));
    let [width, height] = [0, 1].map(|axis| compact_axis(&tiles, &mut corners, axis, i64::MAX));
    let texel_count: u64 = tiles.iter().map(|tile| tile.info.size.texel_count()).sum();
    // The cost of splitting ties follows the bounding box, even where it is no-data.
    let is_scattered = width as f64 * height as f64 > MAX_BOUNDS_RATIO * texel_count as f64;
    if is_scattered {
        for axis in 0..2 {
            compact_axis(&tiles, &mut corners, axis, get_side(&tiles[0], axis));
        }
    }
    for (tile, [x, y]) in tiles.iter_mut().zip(corners) {
        tile.bounds = Rect::new(x as usize, y as usize, tile.info.size);
    }
    Ok(Mosaic::new(tiles, is_placed && !is_scattered))
}

fn get_side(tile: &Tile, axis: usize) -> i64 {
    [tile.info.size.width, tile.info.size.height][axis] as i64
}

/// Shifts the corners along an axis to start at 0, with no gap over `max_gap`. Returns the extent.
fn compact_axis(tiles: &[Tile], corners: &mut [Corner], axis: usize, max_gap: i64) -> i64 {
    let mut order = Vec::from_iter(0..tiles.len());
    order.sort_by_key(|index| corners[*index][axis]);
    let mut shift = corners[order[0]][axis];
    let mut end = 0;
    for index in order {
        let gap = corners[index][axis] - shift - end;
        shift += gap.saturating_sub(max_gap).max(0);
        corners[index][axis] -= shift;
        end = end.max(corners[index][axis] + get_side(&tiles[index], axis));
    }
    end
}

/// Rows of tiles in a rough square, far enough apart that none affects another's ties.
fn pack_tiles(tiles: &[Tile]) -> Vec<Corner> {
    let get_pitch = |tile: &Tile, axis: usize| get_side(tile, axis) + get_side(tile, axis) / 4 + 2;
    let area: i64 = tiles
        .iter()
        .map(|tile| get_pitch(tile, 0) * get_pitch(tile, 1))
        .sum();
    let mut corners = Vec::new();
    let mut corner = [0, 0];
    let mut bottom = 0;
    for tile in tiles {
        if corner[0] >= area.isqrt() {
            corner = [0, bottom];
        }
        corners.push(corner);
        corner[0] += get_pitch(tile, 0);
        bottom = bottom.max(corner[1] + get_pitch(tile, 1));
    }
    corners
}
