//! The GPU against the CPU, as `hypso bench` runs it. Times are medians, in seconds.

mod files;
mod maps;
mod resident;
mod sweep;

use std::time::Instant;

pub use files::{FileCase, FileJobs};
use maps::TestMaps;
pub use resident::{Case, GpuSteps, Steps};
use serde::Serialize;
pub use sweep::{SweepCase, sweep};

pub use crate::backend::gpu::KernelConstants;
use crate::error::invalid;
use crate::exec::{OnProgress, Progress, Stage, resolve_thread_count};
use crate::{Adapter, Error, Gpu, Result, Size, Target};

const MAX_TEXELS: u64 = 1 << 30;
const HARDWARE_SIDES: [usize; 3] = [1024, 4096, 8192];
const SOFTWARE_SIDES: [usize; 3] = [256, 512, 1024];
const BANDS: &str = "water=40@0.3,land=50@0.8,snow=10";

/// The results for one machine.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Bench {
    /// `None` if there is no adapter, and only the CPU was timed.
    pub adapter: Option<Adapter>,
    /// The CPU back end's threads.
    pub threads: usize,
    /// Opening the device and compiling the shaders, once.
    pub start_up: Option<f64>,
    /// Maps that are already in the back end's memory.
    pub cases: Vec<Case>,
    /// Whole jobs from file to file, by format.
    pub file_jobs: Vec<FileJobs>,
}

fn measure_seconds<T>(task: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((task()?, start.elapsed().as_secs_f64()))
}

/// The median of each of the times that `run` returns, after one run that is discarded.
fn compute_medians<const N: usize>(
    run_count: usize,
    mut run: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    run()?;
    let mut runs = (0..run_count).map(|_| run()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| {
        runs.sort_by(|a, b| a[index].total_cmp(&b[index]));
        runs[run_count / 2][index]
    }))
}

fn report_progress(on_progress: OnProgress, done: usize, total: usize) -> Result<()> {
    if on_progress(Progress {
        stage: Stage::Count,
        done,
        total,
    })
    .is_break()
    {
        Err(Error::Cancelled)
    } else {
        Ok(())
    }
}

/// Opens the device, and compiles both shaders by using them.
fn start_gpu(adapter: Option<&str>) -> Result<Gpu> {
    let gpu = Gpu::open(adapter)?;
    let map = resident::create_device_map(&gpu, &Vec::from_iter(0..64u16), Size::new(8, 8)?)?;
    gpu.reshape_map(&map, &map, Target::linear())?;
    gpu.wait_for(None)?;
    Ok(gpu)
}

fn resolve_sizes(sizes: &[Size], gpu: Option<&Gpu>) -> Result<Vec<Size>> {
    if let Some(size) = sizes.iter().find(|size| size.texel_count() > MAX_TEXELS) {
        invalid!("{size} is over 32768x32768 texels, the most that is timed");
    }
    let is_software = gpu.is_some_and(|gpu| !gpu.adapter().is_hardware());
    let sides = if is_software {
        SOFTWARE_SIDES
    } else {
        HARDWARE_SIDES
    };
    if sizes.is_empty() {
        sides
            .into_iter()
            .map(|side| Size::new(side, side))
            .collect()
    } else {
        Ok(sizes.into())
    }
}

/// Times both back ends on each size, or on three that suit the adapter. With `threads` at 0 there
/// is one for each core.
///
/// # Errors
/// If `adapter` names none, a map does not fit one buffer, the device fails, or the callback
/// cancels.
pub fn run(
    sizes: &[Size],
    adapter: Option<&str>,
    threads: usize,
    on_progress: OnProgress,
) -> Result<Bench> {
    let threads = resolve_thread_count(threads);
    let (gpu, start_up) = match measure_seconds(|| start_gpu(adapter)) {
        Err(_) if adapter.is_none() && Adapter::all().is_empty() => None,
        result => Some(result?),
    }
    .unzip();
    let sizes = resolve_sizes(sizes, gpu.as_ref())?;
    let mut cases = Vec::new();
    let mut file_jobs = FileJobs::list_formats();
    for size in &sizes {
        let maps = TestMaps::generate(*size, threads)?;
        for (kind, target) in maps::CASES {
            report_progress(on_progress, cases.len(), sizes.len() * maps::CASES.len())?;
            cases.push(resident::time_case(
                &maps,
                kind,
                target,
                gpu.as_ref(),
                threads,
            )?);
        }
        for jobs in &mut file_jobs {
            jobs.add_case(
                &maps,
                gpu.as_ref().map(|gpu| gpu.adapter().label()),
                threads,
            )?;
        }
    }
    Ok(Bench {
        adapter: gpu.as_ref().map(Gpu::adapter),
        threads,
        start_up,
        cases,
        file_jobs,
    })
}

#[cfg(feature = "preview")]
impl Bench {
    /// Writes a PNG that plots each back end's time against the size of the map.
    ///
    /// # Errors
    /// If the name does not end in `.png`, or the file cannot be written.
    pub fn write_plot(&self, path: impl AsRef<std::path::Path>) -> Result<()> {
        use crate::formats::{CreatedDirectories, commit};
        use crate::report::{PlotPanel, render_plot};

        let mut resident = PlotPanel::new("In memory: smooth u16, bands");
        for case in self.cases.iter().filter(|case| {
            (case.kind, case.target) == ("smooth", "bands") && case.sample == crate::Sample::U16
        }) {
            resident.add_point(
                case.width * case.height,
                case.cpu.total,
                case.gpu.map(|gpu| gpu.steps.total),
            );
        }
        let mut files = PlotPanel::new("File to file: PNG, with device start-up");
        for case in &self.file_jobs[0].cases {
            files.add_point(case.width * case.height, case.cpu, case.gpu);
        }
        let title = match &self.adapter {
            Some(adapter) => format!(
                "{} ({}) against {} CPU threads",
                adapter.name, adapter.kind, self.threads
            ),
            None => format!("{} CPU threads", self.threads),
        };
        let mut directories = CreatedDirectories::default();
        let destination =
            super::job_outputs::create_preview_destination(path.as_ref(), &mut directories)?;
        commit(vec![
            destination.write_pending(&render_plot(&title, [resident, files]))?,
        ])
    }
}
