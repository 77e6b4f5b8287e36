//! Times whole jobs from file to file.

use serde::Serialize;

use super::maps::TestMaps;
use super::{BANDS, compute_medians, measure_seconds};
use crate::{Backend, Job, Problem, Result, Target, View, WriteOptions};

const RUN_COUNT: usize = 3;

/// The jobs of one format, from and to 16-bit terrain.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FileJobs {
    /// `png` or `r16`.
    pub format: &'static str,
    /// One for each size.
    pub cases: Vec<FileCase>,
    /// The texel count from which the GPU is faster, by a straight line through the two largest
    /// sizes. `None` if the GPU does not gain on the CPU between them.
    pub crossover_texels: Option<u64>,
}

/// One size.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct FileCase {
    /// In texels.
    pub width: usize,
    /// In texels.
    pub height: usize,
    /// The CPU back end's time.
    pub cpu: f64,
    /// The GPU back end's time, which includes opening the device.
    pub gpu: Option<f64>,
}

fn find_crossover(cases: &[FileCase]) -> Option<u64> {
    let to_point =
        |case: &FileCase| Some([(case.width * case.height) as f64, case.gpu? - case.cpu]);
    let mut points: Vec<_> = cases.iter().map(to_point).collect::<Option<_>>()?;
    points.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let [[smaller, first_deficit], [larger, last_deficit]] = *points.last_chunk()?;
    let gain_per_texel = (first_deficit - last_deficit) / (larger - smaller);
    (gain_per_texel.is_finite() && gain_per_texel > 0.0)
        .then(|| (larger + last_deficit / gain_per_texel) as u64)
}

impl FileJobs {
    pub(super) fn list_formats() -> Vec<Self> {
        ["png", "r16"]
            .map(|format| Self {
                format,
                cases: Vec::new(),
                crossover_texels: None,
            })
            .into()
    }

    pub(super) fn add_case(
        &mut self,
        maps: &TestMaps,
        adapter: Option<String>,
        thread_count: usize,
    ) -> Result<()> {
        let directory =
            tempfile::tempdir().map_err(|error| Problem::Write(error).at(&std::env::temp_dir()))?;
        let [input, output] =
            ["in", "out"].map(|name| directory.path().join(name).with_extension(self.format));
        crate::write(
            &input,
            View::new(&maps.smooth, maps.size)?,
            &WriteOptions::default(),
        )?;
        let mut job = Job::new([input], &output, Target::parse_bands(BANDS)?);
        job.resources.threads = thread_count;
        job.resources.adapter = adapter.clone();
        let mut time_job = |backend| {
            job.resources.backend = backend;
            let [seconds] = compute_medians(RUN_COUNT, || {
                // Replacing a file would add a sync to disk.
                drop(std::fs::remove_file(&output));
                Ok([measure_seconds(|| job.run())?.1])
            })?;
            Ok::<_, crate::Error>(seconds)
        };
        let cpu = time_job(Backend::Cpu)?;
        let gpu = adapter.map(|_| time_job(Backend::Gpu)).transpose()?;
        self.cases.push(FileCase {
            width: maps.size.width,
            height: maps.size.height,
            cpu,
            gpu,
        });
        self.crossover_texels = find_crossover(&self.cases);
        Ok(())
    }
}
