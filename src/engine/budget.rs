//! Divides a memory budget between workers and cached rows.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::backend::Backend;
use crate::exec::resolve_thread_count;
use crate::raster::{RasterSource, Size, SpillStore};
use crate::{Problem, Result};

const MIB: u64 = 1 << 20;
/// A strip before and after, filtered and encoded, and its weights and scores.
const WORK_BYTES_PER_TEXEL: u64 = 32;

const PREPARED_WORK_BYTES: u64 = 40 * MIB;

/// What a job may use of the machine. None of it changes the output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Resources {
    /// Where counting and remapping run.
    pub backend: Backend,
    /// Part of the name of the GPU to use, in any letter case.
    pub adapter: Option<String>,
    /// The most threads to use; 0, the default, is one for each core.
    pub threads: usize,
    /// The most bytes for the job's buffers; 1 GiB by default. A larger map is spilled to disk.
    pub memory: u64,
    /// Where to spill. By default the output's directory, or without one `TMPDIR` or `/var/tmp`.
    pub temp_dir: Option<PathBuf>,
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            backend: Backend::Auto,
            adapter: None,
            threads: 0,
            memory: 1 << 30,
            temp_dir: None,
        }
    }
}

/// What a job does besides counting and remapping its sources.
#[derive(Clone, Copy, Default)]
pub(crate) struct Workload {
    pub splits_every_level: bool,
    /// Whether the map may be cropped, filled or resized.
    pub is_prepared: bool,
}

#[derive(Clone)]
pub(crate) struct Budget {
    pub decode_thread_count: usize,
    pub thread_count: usize,
    pub store: Arc<SpillStore>,
    /// What all workers together may use.
    work_bytes: u64,
}

/// Where to spill when there is no output directory. `/tmp` is often memory itself.
pub(crate) fn default_spill_directory() -> PathBuf {
    let on_disk = Path::new("/var/tmp");
    if std::env::var_os("TMPDIR").is_none() && on_disk.is_dir() {
        on_disk.into()
    } else {
        std::env::temp_dir()
    }
}

fn estimate_decode_bytes(source: &dyn RasterSource) -> u64 {
    let info = source.info();
    let bytes_per_texel = info.sample.bytes() + source.requirements().scratch_per_texel;
    (source.block_rows() * info.size.width) as u64 * bytes_per_texel as u64
}

fn estimate_work_bytes(source: &dyn RasterSource) -> u64 {
    estimate_strip_bytes(source.info().size)
}

fn estimate_strip_bytes(size: Size) -> u64 {
    WORK_BYTES_PER_TEXEL * (size.strip_rows() * size.width) as u64
}

impl Budget {
    /// For a map that is already in memory.
    pub fn unlimited(thread_count: usize) -> Self {
        Self {
            decode_thread_count: thread_count,
            thread_count,
            store: SpillStore::in_memory(),
            work_bytes: u64::MAX,
        }
    }

    /// How many workers fit if each needs `bytes_per_thread`.
    pub fn count_threads(&self, bytes_per_thread: u64) -> usize {
        (self.work_bytes / bytes_per_thread.max(1)).clamp(1, self.thread_count as u64) as usize
    }

    /// Limits the threads to what the strips of a prepared map of `size` allow.
    pub fn fit_strips(&mut self, size: Size) {
        self.thread_count = self.count_threads(estimate_strip_bytes(size));
    }

    #[cfg(feature = "formats")]
    pub fn new(
        resources: &Resources,
        sources: &[&dyn RasterSource],
        Workload {
            splits_every_level,
            is_prepared,
        }: Workload,
        output_directory: Option<&Path>,
    ) -> Result<Self> {
        let texel_count: u64 = sources
            .iter()
            .map(|source| source.info().size.texel_count())
            .sum();
        // Floats and split levels take up to a million bins, in each worker and once more in all.
        let has_many_bins = splits_every_level
            || is_prepared
            || sources.iter().any(|source| source.info().sample.is_float());
        let shared_bytes = if has_many_bins {
            (8 * texel_count).min(16 * MIB)
        } else {
            0
        };
        let counter_bytes = (4 * texel_count).min(if has_many_bins { 6 * MIB } else { 2 * MIB });
        let available_bytes = resources.memory.saturating_sub(shared_bytes);

        let estimate_bytes = |source: &dyn RasterSource| {
            estimate_decode_bytes(source).max(estimate_work_bytes(source))
        };
        let largest = *sources
            .iter()
            .max_by_key(|source| estimate_bytes(**source))
            .expect("a map has a source");
        let required_bytes = estimate_bytes(largest) + counter_bytes;
        if required_bytes > available_bytes {
            let is_decoded_whole = estimate_decode_bytes(largest) > estimate_work_bytes(largest)
                && largest.block_rows() == largest.info().size.height;
            let step = if is_decoded_whole {
                "decoding the file, which has no strips,"
            } else {
                "one strip"
            };
            let mebibytes = (required_bytes + shared_bytes).div_ceil(MIB);
            return Err(largest.info().to_error(Problem::unsuited(format!(
                "{step} needs {mebibytes} MiB, which exceeds the budget; \
                 set `memory={mebibytes}M` or more"
            ))));
        }

        let fit_thread_count = |estimate: fn(&dyn RasterSource) -> u64, max_count: usize| {
            let largest_bytes = sources
                .iter()
                .map(|source| estimate(*source))
                .max()
                .unwrap_or(1);
            let bytes_per_thread = largest_bytes + counter_bytes;
            let thread_count = (available_bytes / bytes_per_thread).clamp(1, max_count as u64);
            (thread_count as usize, thread_count * bytes_per_thread)
        };
        let max_thread_count = resolve_thread_count(resources.threads);
        let block_count: usize = sources
            .iter()
            .map(|source| source.info().size.height.div_ceil(source.block_rows()))
            .sum();
        let (decode_thread_count, decode_bytes) =
            fit_thread_count(estimate_decode_bytes, max_thread_count.min(block_count));
        let (mut thread_count, mut work_bytes) =
            fit_thread_count(estimate_work_bytes, max_thread_count);

        if is_prepared {
            // The prepared map's size is not known yet, so its workers get a fixed allowance.
            let bytes_per_thread = (work_bytes / thread_count as u64).max(PREPARED_WORK_BYTES);
            thread_count =
                thread_count.min((available_bytes / 2 / bytes_per_thread).max(1) as usize);
            work_bytes = (thread_count as u64 * bytes_per_thread).min(available_bytes);
        }
        let directory = resources.temp_dir.as_deref().or(output_directory);
        let directory = directory.map_or_else(default_spill_directory, Path::to_owned);
        let store = SpillStore::spilling(available_bytes - decode_bytes.max(work_bytes), directory);
        Ok(Self {
            decode_thread_count,
            thread_count,
            store,
            work_bytes: work_bytes.saturating_sub(thread_count as u64 * counter_bytes),
        })
    }
}
