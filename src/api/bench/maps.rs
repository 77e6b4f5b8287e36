//! The maps that are timed.

use std::sync::Mutex;

use crate::api::generate::TerrainGenerator;
use crate::exec::{Scratch, lock, run_tasks};
use crate::math::mix_bits;
use crate::raster::RasterSource;
use crate::{Histogram, Result, Size};

/// Each case's kind of map and its target.
pub(super) const CASES: [(&str, &str); 8] = [
    ("smooth", "bands"),
    ("mostly-sea", "bands"),
    ("terraced", "bands"),
    ("random", "bands"),
    ("flat", "bands"),
    ("smooth", "rank"),
    (FLOAT_KIND, "bands"),
    (FLOAT_KIND, "rank"),
];
pub(super) const FLOAT_KIND: &str = "metres";
const SEA_SHARE: f64 = 0.7;
const METRES_PER_CODE: f32 = 3000.0 / 65536.0;

pub(super) struct TestMaps {
    pub size: Size,
    pub smooth: Vec<u16>,
    sea_level: u16,
}

fn hash_index(index: usize) -> u16 {
    mix_bits(index as u64) as u16
}

impl TestMaps {
    pub fn generate(size: Size, thread_count: usize) -> Result<Self> {
        let generator = TerrainGenerator::new(size, 1);
        let mut smooth = vec![0u16; size.texel_count() as usize];
        let strips = size.list_strips();
        let chunks = Vec::from_iter(
            smooth
                .chunks_mut(size.strip_rows() * size.width)
                .map(Mutex::new),
        );
        run_tasks(
            strips.len(),
            thread_count,
            || Ok(Scratch::default()),
            |scratch, index| {
                generator.read_rows(
                    strips[index].rect.rows.clone(),
                    scratch,
                    bytemuck::cast_slice_mut(&mut lock(&chunks[index])),
                )
            },
        )?;
        let sea_level = Histogram::of(&smooth).quantiles(&[SEA_SHARE])?[0] as u16;
        Ok(Self {
            size,
            smooth,
            sea_level,
        })
    }

    pub fn derive_codes(&self, kind: &str) -> Vec<u16> {
        let codes = self.smooth.iter();
        match kind {
            "mostly-sea" => codes
                .map(|code| code.saturating_sub(self.sea_level))
                .collect(),
            "terraced" => codes.map(|code| code & 0xff00).collect(),
            "random" => (0..self.smooth.len()).map(hash_index).collect(),
            "flat" => vec![self.sea_level; self.smooth.len()],
            _ => self.smooth.clone(),
        }
    }

    /// Each code gets a random fraction, so that few heights are equal.
    pub fn derive_metres(&self) -> Vec<f32> {
        let to_metres = |(index, code): (usize, &u16)| {
            (f32::from(*code) + f32::from(hash_index(index)) / 65536.0) * METRES_PER_CODE
        };
        self.smooth.iter().enumerate().map(to_metres).collect()
    }
}
