//! Fractal terrain for trying hypso.

use std::ops::Range;
use std::path::Path;

use super::perlin::{LANES, Perlin};
use super::raster_file::write_source;
use crate::error::invalid;
use crate::exec::{OnProgress, Scratch, vectorized};
use crate::math::{GOLDEN_GAMMA, upsample_row};
use crate::raster::{RasterInfo, RasterSource, Size};
use crate::sample::Keyed;
use crate::{Format, Result, Sample, WriteOptions};

/// Each octave is sampled on its own grid, with this many points across a cell of noise, and then
/// upsampled into the next. All the coarser octaves together then cost a third of the finest.
const POINTS_PER_CELL: f64 = 6.0;
/// About how many of the largest features span the map.
const CONTINENT_COUNT: f64 = 2.5;
/// The amplitude of each octave relative to the next coarser one.
const GAIN: f64 = 0.53;
/// The lattice repeats every 256 cells, so each octave is rotated by this much more, in radians.
const ROTATION_STEP: f64 = 2.4;
/// Moves the lattice's zeros away from the map's corner.
const LATTICE_OFFSET: [f64; 2] = [0.37, 0.61];
/// The coarsest octaves, which are plain noise without ridges.
const PLAIN_OCTAVE_COUNT: usize = 2;

pub(crate) struct TerrainGenerator {
    info: RasterInfo,
    /// From the coarsest to the finest.
    octaves: Vec<Perlin>,
    /// Cells of noise from one point to the next.
    step: f64,
}

/// High ground is rough and ridged, and low ground gentle.
#[inline(always)]
fn shape_detail(noise: f64, base_height: f64) -> f64 {
    let ruggedness = (0.45 + 1.1 * base_height).clamp(0.0, 1.0);
    let ridge = 0.55 - 1.7 * (noise * noise + 0.004).sqrt();
    (1.0 - ruggedness) * 0.6 * noise + ruggedness * ridge
}

/// Approaches the ends of the range asymptotically, so that no height clips.
#[inline(always)]
fn to_code(height: f32) -> u16 {
    const MIDDLE_CODE: f32 = u16::MAX as f32 / 2.0;
    u16::nearest(f64::from(
        MIDDLE_CODE + MIDDLE_CODE * height / (0.8 + height * height).sqrt(),
    ))
}

/// The coarse points that cover `range`, with one more at each end for upsampling.
fn halve_range(range: &Range<i64>) -> Range<i64> {
    (range.start >> 1) - 1..((range.end - 1) >> 1) + 2
}

impl TerrainGenerator {
    pub fn new(size: Size, seed: u64) -> Self {
        let points_per_continent = size.width.max(size.height) as f64 / CONTINENT_COUNT;
        let finest_octave = (points_per_continent / POINTS_PER_CELL).log2().max(0.0) as u32;
        // Seeds are hashed rather than incremented, so that no two maps share an octave.
        let hash = seed.wrapping_add(1).wrapping_mul(GOLDEN_GAMMA);
        let create_noise = |octave: u32| Perlin::new((hash.rotate_left(5 * octave) >> 32) as u32);
        Self {
            info: RasterInfo::new(size, Sample::U16),
            octaves: (0..=finest_octave).map(create_noise).collect(),
            step: f64::from(1 << finest_octave) / points_per_continent,
        }
    }

    /// Adds to the heights of a run of points that starts at `[x, y]` on the octave's grid.
    #[inline(always)]
    fn add_octave(
        &self,
        octave: usize,
        [x, y]: [i64; 2],
        (sin, cos): (f64, f64),
        amplitude: f64,
        heights: &mut [f32; LANES],
    ) {
        let y = (y as f64 + 0.5) * self.step;
        let mut points = [[0.0; LANES]; 2];
        for (lane, height) in heights.iter().enumerate() {
            let x = (x as f64 + f64::from(lane as i32) + 0.5) * self.step;
            // Offsetting by the base height bends the features along its contours.
            points[0][lane] = x * cos - y * sin + LATTICE_OFFSET[0] + f64::from(*height);
            points[1][lane] = x * sin + y * cos + LATTICE_OFFSET[1] - f64::from(*height);
        }
        let noise = self.octaves[octave].evaluate(&points[0], &points[1]);
        for (height, noise) in heights.iter_mut().zip(noise) {
            let base_height = f64::from(*height);
            let detail = if octave < PLAIN_OCTAVE_COUNT {
                noise
            } else {
                shape_detail(noise, base_height)
            };
            *height = (base_height + amplitude * detail) as f32;
        }
    }

    /// The sum of the octaves up to `octave`, on that octave's grid.
    fn compute_heights(&self, octave: usize, columns: Range<i64>, rows: Range<i64>) -> Vec<f32> {
        let width = (columns.end - columns.start) as usize;
        let coarse_heights = match octave {
            0 => Vec::new(),
            _ => self.compute_heights(octave - 1, halve_range(&columns), halve_range(&rows)),
        };
        let coarse_rows = Vec::from_iter(coarse_heights.chunks(halve_range(&columns).count()));
        let rotation = libm::sincos(0.5 + ROTATION_STEP * octave as f64);
        let amplitude = libm::pow(GAIN, octave as f64);
        let mut heights = Vec::with_capacity(width * rows.clone().count());
        let mut scratch = Vec::new();
        let mut base_row = vec![0.0; width + 1];
        for y in rows.clone() {
            if octave > 0 {
                let near = ((y >> 1) - halve_range(&rows).start) as usize;
                let far = if y & 1 == 0 { near - 1 } else { near + 1 };
                upsample_row(
                    coarse_rows[near],
                    coarse_rows[far],
                    &mut scratch,
                    &mut base_row,
                );
            }
            let base_row = &base_row[(columns.start & 1) as usize..][..width];
            for (bases, x) in base_row.chunks(LANES).zip(columns.clone().step_by(LANES)) {
                let mut block = [0.0; LANES];
                block[..bases.len()].copy_from_slice(bases);
                vectorized!(self.add_octave(octave, [x, y], rotation, amplitude, &mut block));
                heights.extend_from_slice(&block[..bases.len()]);
            }
        }
        heights
    }
}

impl RasterSource for TerrainGenerator {
    fn info(&self) -> &RasterInfo {
        &self.info
    }

    fn read_rows(&self, rows: Range<usize>, _: &mut Scratch, out: &mut [u8]) -> Result<()> {
        let columns = 0..self.info.size.width as i64;
        let heights = self.compute_heights(
            self.octaves.len() - 1,
            columns,
            rows.start as i64..rows.end as i64,
        );
        vectorized!(
            for (code, height) in bytemuck::cast_slice_mut(out).iter_mut().zip(&heights) {
                *code = to_code(*height);
            }
        );
        Ok(())
    }
}

/// Writes 16-bit noise terrain as `.png`, `.tif`, `.npy`, `.r16` or `.raw`. A size and a seed
/// always give the same terrain. With `threads` at 0 there is one for each core.
///
/// # Errors
/// If the format does not hold 16-bit samples, the file cannot be written, or the callback cancels.
pub fn generate(
    output: impl AsRef<Path>,
    size: Size,
    seed: u64,
    threads: usize,
    on_progress: OnProgress,
) -> Result<()> {
    let path = output.as_ref();
    let options = WriteOptions {
        sample: Some(Sample::U16),
        ..WriteOptions::default()
    };
    if Format::from_path(path)?
        .resolve_sample(&options, true)
        .is_err()
    {
        invalid!(
            "{}: the terrain is 16-bit; use .png, .tif, .npy, .r16 or .raw",
            path.display()
        );
    }
    write_source(
        path,
        &TerrainGenerator::new(size, seed),
        &options,
        threads,
        on_progress,
    )
}
