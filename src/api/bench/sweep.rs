//! Times the shaders with other sizes of workgroup, window and tile.

use serde::Serialize;

use super::maps::TestMaps;
use super::resident::{create_device_map, measure_count_costs, time_kernels};
use super::{BANDS, KernelConstants, report_progress, resolve_sizes};
use crate::exec::{OnProgress, resolve_thread_count};
use crate::{Gpu, Histogram, Mapping, Result, Size, Target};

const KINDS: [&str; 4] = ["smooth", "mostly-sea", "terraced", "random"];
const WORKGROUP_SIZES: [u32; 3] = [256, 512, 1024];
const WINDOW_BINS: [u32; 3] = [4096, 8192, 12288];
/// Pairs of a count tile and a remap tile, which do not interact.
const TILES: [[[u32; 2]; 2]; 4] = [
    [[32, 256], [32, 32]],
    [[16, 256], [8, 128]],
    [[64, 256], [64, 16]],
    [[64, 512], [16, 256]],
];

/// One set of constants on one kind of 16-bit map.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SweepCase {
    /// The constants.
    #[serde(flatten)]
    pub constants: KernelConstants,
    /// Whether they are the ones that hypso uses.
    pub is_default: bool,
    /// As in [`Case`](super::Case).
    pub kind: &'static str,
    /// The count shader's time.
    pub count_kernel: f64,
    /// The remap shader's time.
    pub remap_kernel: f64,
    /// How many times the count shader reads each texel.
    pub reads_per_texel: f64,
}

/// Times each set of constants on maps of `size`, or of a size that suits the adapter.
///
/// # Errors
/// As [`run`](super::run), or if there is no adapter.
pub fn sweep(
    size: Option<Size>,
    adapter: Option<&str>,
    on_progress: OnProgress,
) -> Result<Vec<SweepCase>> {
    let gpu = Gpu::open(adapter)?;
    let sizes = resolve_sizes(size.as_slice(), Some(&gpu))?;
    let maps = TestMaps::generate(sizes[sizes.len() - 1], resolve_thread_count(0))?;
    let mapping = Mapping::fit(&Histogram::of(&maps.smooth), Target::parse_bands(BANDS)?)?;
    let destination = create_device_map(&gpu, &maps.smooth, maps.size)?;
    let sources = KINDS
        .iter()
        .map(|kind| create_device_map(&gpu, &maps.derive_codes(kind), maps.size));
    let sources = sources.collect::<Result<Vec<_>>>()?;

    let mut candidates = Vec::new();
    for workgroup_size in WORKGROUP_SIZES {
        for window_bins in WINDOW_BINS {
            candidates.extend(TILES.map(|[count_tile, remap_tile]| KernelConstants {
                workgroup_size,
                window_bins,
                count_tile,
                remap_tile,
            }));
        }
    }
    let mut cases = Vec::new();
    for (index, &constants) in candidates.iter().enumerate() {
        report_progress(on_progress, index, candidates.len())?;
        let gpu = gpu.with_constants(constants);
        for (kind, source) in KINDS.into_iter().zip(&sources) {
            let [count_kernel, remap_kernel] = time_kernels(&gpu, source, &destination, &mapping)?;
            let [_, reads_per_texel] = measure_count_costs(&gpu, source)?;
            let is_default = constants == KernelConstants::DEFAULT;
            cases.push(SweepCase {
                constants,
                is_default,
                kind,
                count_kernel,
                remap_kernel,
                reads_per_texel,
            });
        }
    }
    Ok(cases)
}
