//! Compares the edges along which tiles meet.

use std::collections::HashMap;

use super::{Corner, Tile};
use crate::raster::Rect;
use crate::sample::{AlignedBuffer, get_key};
use crate::{Problem, Result};

/// The most texels that are compared along one edge.
const MAX_EDGE_SAMPLES: usize = 256;

/// For each axis, sampled heights of a tile's first and last column or row. No-data is NaN.
pub(super) struct Edges([[Vec<f64>; 2]; 2]);

impl Edges {
    pub fn read(tile: &Tile, scratch: &mut AlignedBuffer) -> Result<Self> {
        let size = tile.info.size;
        let encoding = tile.info.encoding();
        let list_positions = |side: usize| (0..side).step_by(side.div_ceil(MAX_EDGE_SAMPLES));
        let mut read_row =
            |y: usize, columns: &mut dyn Iterator<Item = usize>| -> Result<Vec<f64>> {
                tile.read(
                    &Rect {
                        columns: 0..size.width,
                        rows: y..y + 1,
                    },
                    scratch,
                )?;
                let keys = columns.map(|x| get_key(encoding.sample, scratch.bytes(), x));
                Ok(keys
                    .map(|key| {
                        if encoding.is_nodata(key) {
                            f64::NAN
                        } else {
                            encoding.key_to_height(key)
                        }
                    })
                    .collect())
            };
        let mut left = Vec::new();
        let mut right = Vec::new();
        for y in list_positions(size.height) {
            let ends = read_row(y, &mut [0, size.width - 1].into_iter())?;
            left.push(ends[0]);
            right.push(ends[1]);
        }
        let top = read_row(0, &mut list_positions(size.width))?;
        let bottom = read_row(size.height - 1, &mut list_positions(size.width))?;
        Ok(Self([[left, right], [top, bottom]]))
    }
}

/// Where two tiles meet.
pub(super) struct Seam<'a> {
    tile_indices: [usize; 2],
    edges: [&'a [f64]; 2],
}

impl Seam<'_> {
    fn iterate_steps(&self) -> impl Iterator<Item = f64> {
        let steps = self.edges[0]
            .iter()
            .zip(self.edges[1])
            .map(|(a, b)| (a - b).abs());
        steps.filter(|step| !step.is_nan())
    }
}

pub(super) fn list_seams<'a>(edges: &'a [Edges], indices: &[Corner]) -> Vec<Seam<'a>> {
    let tiles_by_index: HashMap<Corner, usize> = indices.iter().copied().zip(0..).collect();
    let mut seams = Vec::new();
    for (tile, &[x, y]) in indices.iter().enumerate() {
        for (axis, next_index) in [[x + 1, y], [x, y + 1]].iter().enumerate() {
            if let Some(&next) = tiles_by_index.get(next_index) {
                seams.push(Seam {
                    tile_indices: [tile, next],
                    edges: [&edges[tile].0[axis][1], &edges[next].0[axis][0]],
                });
            }
        }
    }
    seams
}

/// The mean difference in height across the seams; NaN if there are none.
pub(super) fn measure_mean_step(seams: &[Seam]) -> f64 {
    let iterate_steps = || seams.iter().flat_map(Seam::iterate_steps);
    iterate_steps().sum::<f64>() / iterate_steps().count() as f64
}

/// Whether neighbours repeat an edge row.
pub(super) fn detect_overlap(tiles: &[Tile], seams: &[Seam]) -> Result<bool> {
    let is_equal = |seam: &&Seam| {
        seam.edges[0]
            .iter()
            .zip(seam.edges[1])
            .all(|(a, b)| a == b || a.is_nan() && b.is_nan())
    };
    let (equal, differing): (Vec<&Seam>, Vec<&Seam>) = seams.iter().partition(is_equal);
    // A flat edge would be equal in any case.
    let is_flat = |seam: &Seam| {
        seam.edges[0]
            .iter()
            .all(|height| height.to_bits() == seam.edges[0][0].to_bits())
    };
    let repeated_count = equal.iter().filter(|seam| !is_flat(seam)).count();
    let reject = |tile: &Tile, cause: String| {
        Err(tile.info.to_error(Problem::ambiguous(format!(
            "{cause}; set `tile_overlap=1` if neighbours repeat an edge row, \
             or `tile_overlap=0` if not"
        ))))
    };
    match differing.first() {
        None if repeated_count == 0 && !equal.is_empty() => {
            reject(&tiles[0], "all edges between the tiles are flat".into())
        }
        None => Ok(repeated_count > 0),
        // On terraced ground a few edges match by chance.
        Some(_) if repeated_count < differing.len() => Ok(false),
        Some(Seam {
            tile_indices: [tile, next],
            ..
        }) => {
            let next_name = tiles[*next].info.name();
            reject(
                &tiles[*tile],
                format!("the edge differs from that of {next_name}, but most edges repeat"),
            )
        }
    }
}
