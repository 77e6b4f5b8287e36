//! Reshapes files.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::job_outputs::{JobOutputs, MapOutputs, format_title};
use super::opened_map::OpenedMap;
use crate::engine::{OutputSpec, Preparation, Resources};
use crate::error::invalid;
use crate::exec::{NO_PROGRESS, OnProgress, Stage};
use crate::formats::{
    Destination, InputList, PendingFile, ReadOptions, WriteOptions, check_raw_options, commit,
};
use crate::mapping::{FitResult, Plan};
use crate::raster::{RasterInfo, RasterSink};
use crate::report::{Report, Thumbnail};
use crate::sample::Scaling;
use crate::{Error, NoData, Result, Sample, Span};

/// Everything that `hypso reshape` can do. Set the fields, then [`run`](Job::run) it.
///
/// ```
/// use hypso::{Job, Target};
///
/// # let directory = tempfile::tempdir()?;
/// # let (noise, world) = (directory.path().join("noise.png"), directory.path().join("world.tif"));
/// # hypso::generate(&noise, "129".parse()?, 7, 0, &|_| std::ops::ControlFlow::Continue(()))?;
/// let mut job = Job::new([&noise], &world, Target::parse_bands("water=40@0.3,land=60")?);
/// job.tolerance = Some(0.1);
/// job.resources.memory = 256 << 20;
/// let report = job.run()?;
/// assert!((report.bands[0].achieved - 0.4).abs() < 0.001);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Job {
    /// One map, or the tiles of one as files or directories.
    pub inputs: Vec<PathBuf>,
    /// A file, or a directory for tiles. A dry run needs none.
    pub output: Option<PathBuf>,
    /// What to do to the heights.
    pub plan: Plan,
    /// How to crop, fill, resize and weigh the map. Tiles that are cropped or resized become one
    /// map.
    pub preparation: Preparation,
    /// How to read the inputs.
    pub read: ReadOptions,
    /// How to write the outputs.
    pub write: WriteOptions,
    /// What the job may use of the machine.
    pub resources: Resources,
    /// A map of weights from 0 to 1 to blend by. Texels that weigh 0.5 or more are counted.
    pub mask: Option<PathBuf>,
    /// Which value of the mask is no-data, which weighs 0.
    pub mask_nodata: Option<NoData>,
    /// Fails the job, writing nothing, if a share misses by more than this many percentage points.
    pub tolerance: Option<f64>,
    /// Allows an output to replace an input.
    pub in_place: bool,
    /// Writes nothing but the preview.
    pub dry_run: bool,
    /// Where to save the fitted mapping.
    pub save_mapping: Option<PathBuf>,
    /// A directory for one 8-bit PNG for each band: 255 inside it, 0 outside.
    pub band_masks: Option<PathBuf>,
    /// A PNG that shows the map before and after.
    pub preview: Option<PathBuf>,
    /// Other files that the job was made from, which no output may replace.
    pub also_read: Vec<PathBuf>,
}

/// Reshapes one file into another with the defaults of a [`Job`].
///
/// # Errors
/// As [`Job::run`].
pub fn reshape_file(
    input: impl AsRef<Path>,
    output: impl AsRef<Path>,
    plan: impl Into<Plan>,
) -> Result<Report> {
    Job::new([input], output, plan).run()
}

/// A measured map's output in unsigned codes declares the scaling that gives its heights.
fn describe_output(input: &RasterInfo, sample: Sample, range: Span) -> RasterInfo {
    let is_measured = input.geo.is_some() || input.scaling.is_some() || input.unit.is_some();
    let largest_code = sample
        .largest_code()
        .filter(|_| is_measured && range != Span::UNIT);
    RasterInfo {
        geo: input.geo.clone(),
        unit: input.unit,
        scaling: largest_code.map(|largest| Scaling {
            scale: range.width() / largest,
            offset: range.low,
        }),
        ..RasterInfo::new(input.size, sample)
    }
}

impl Job {
    /// A job with every other field at its default.
    pub fn new(
        inputs: impl IntoIterator<Item: AsRef<Path>>,
        output: impl AsRef<Path>,
        plan: impl Into<Plan>,
    ) -> Self {
        Self {
            inputs: inputs
                .into_iter()
                .map(|input| input.as_ref().to_owned())
                .collect(),
            output: Some(output.as_ref().to_owned()),
            plan: plan.into(),
            preparation: Preparation::default(),
            read: ReadOptions::default(),
            write: WriteOptions::default(),
            resources: Resources::default(),
            mask: None,
            mask_nodata: None,
            tolerance: None,
            in_place: false,
            dry_run: false,
            save_mapping: None,
            band_masks: None,
            preview: None,
            also_read: Vec::new(),
        }
    }

    /// Runs the job. Every output appears whole, or none does.
    ///
    /// # Errors
    /// If the options conflict, a file cannot be read or written, or the target cannot be met.
    pub fn run(&self) -> Result<Report> {
        self.run_with(NO_PROGRESS)
    }

    /// As [`Job::run`], with a callback that sees the progress and can cancel.
    ///
    /// # Errors
    /// As [`Job::run`], or [`Error::Cancelled`](crate::Error::Cancelled).
    pub fn run_with(&self, on_progress: OnProgress) -> Result<Report> {
        self.run_checked(&|_| Ok(()), on_progress)
    }

    /// `check` can reject the outputs: before any work, and again with their sidecars.
    pub(crate) fn run_checked(
        &self,
        check: &dyn Fn(&[&Destination]) -> Result<()>,
        on_progress: OnProgress,
    ) -> Result<Report> {
        let start = Instant::now();
        let inputs = self.list_inputs()?;
        let outputs = JobOutputs::new(self, &inputs, false)?;
        check(&outputs.list_destinations())?;
        let (mut report, changes) = self.stage_map(&inputs.files, &outputs, None, on_progress)?;
        outputs.check_changes(&changes)?;
        check(&Vec::from_iter(
            changes.iter().map(|change| &change.destination),
        ))?;
        commit(changes)?;
        report.skipped = inputs.format_skipped();
        report.seconds.total = start.elapsed().as_secs_f64();
        Ok(report)
    }

    /// Reshapes every input file alone, into the directory `output`, and returns their reports.
    /// Every output appears, or none does.
    ///
    /// # Errors
    /// [`Error::Batch`] with every map that failed, or as [`Job::run_with`].
    pub fn run_each(&self, on_progress: OnProgress) -> Result<Vec<Report>> {
        for (name, path) in [
            ("preview", &self.preview),
            ("save_mapping", &self.save_mapping),
        ] {
            if path.is_some() {
                invalid!("`{name}` is one file for one map, so it cannot be used with `each`");
            }
        }
        let inputs = self.list_inputs()?;
        let outputs = JobOutputs::new(self, &inputs, true)?;
        let mut reports = Vec::new();
        let mut changes = Vec::new();
        let mut failures = Vec::new();
        for (index, file) in inputs.files.iter().enumerate() {
            match self.stage_map(
                std::slice::from_ref(file),
                &outputs,
                Some(index),
                on_progress,
            ) {
                Ok((report, map_changes)) => {
                    reports.push(report);
                    changes.extend(map_changes);
                }
                Err(error @ (Error::Cancelled | Error::Invalid(_))) => return Err(error),
                Err(error) => failures.push((file.clone(), error)),
            }
        }
        if !failures.is_empty() {
            return Err(Error::Batch(failures));
        }
        outputs.check_changes(&changes)?;
        commit(changes)?;
        if let Some(last) = reports.last_mut() {
            last.skipped = inputs.format_skipped();
        }
        Ok(reports)
    }

    pub(crate) fn list_inputs(&self) -> Result<InputList> {
        self.validate()?;
        let inputs = InputList::new(&self.inputs, &self.read)?;
        let side_inputs = Vec::from_iter(self.mask.iter().chain(&self.also_read).cloned());
        check_raw_options(&[&inputs.files[..], &side_inputs].concat(), &self.read)?;
        Ok(inputs)
    }

    /// Reshapes one map into files that are yet to be committed. `index` is its own in a batch.
    fn stage_map(
        &self,
        files: &[PathBuf],
        outputs: &JobOutputs,
        index: Option<usize>,
        on_progress: OnProgress,
    ) -> Result<(Report, Vec<PendingFile>)> {
        let start = Instant::now();
        let map_outputs = outputs.select(index);
        let map = self.open_map(files, &map_outputs, outputs.layout, on_progress)?;
        let fit = map.session.fit(&self.plan, true, on_progress)?;
        let (mut report, changes) =
            self.write_outputs(&map, &fit, (outputs, &map_outputs), on_progress)?;
        if let [(destination, _)] = map_outputs.maps {
            report.output = Some(destination.path().display().to_string());
        }
        report.seconds.total = start.elapsed().as_secs_f64();
        Ok((report, changes))
    }

    fn validate(&self) -> Result<()> {
        if self.mask.is_some() && self.save_mapping.is_some() {
            invalid!("`save_mapping` cannot be used with `mask`, which a mapping cannot hold");
        }
        if self.mask.is_none() && self.mask_nodata.is_some() {
            invalid!("`mask_nodata` needs `mask`");
        }
        self.plan.check_tolerance(self.tolerance)?;
        self.plan.validate()
    }

    fn write_outputs(
        &self,
        opened: &OpenedMap,
        fit: &FitResult,
        (job_outputs, outputs): (&JobOutputs, &MapOutputs),
        on_progress: OnProgress,
    ) -> Result<(Report, Vec<PendingFile>)> {
        let session = &opened.session;
        let map = &session.map;
        let OutputSpec {
            sample,
            nodata_value,
            ..
        } = opened.specify_output(fit);
        let describe_output = |input: &RasterInfo| RasterInfo {
            declared_nodata: nodata_value,
            ..describe_output(input, sample, fit.function.range)
        };
        let map_sink =
            (!self.dry_run).then(|| outputs.create_map_sink(map, &self.write, describe_output));
        let band_mask_sinks = if self.dry_run {
            Vec::new()
        } else {
            outputs.create_band_mask_sinks(map)
        };
        let thumbnail = job_outputs
            .preview
            .as_ref()
            .map(|_| Thumbnail::new(map.size));
        let output = OutputSpec {
            nodata_value,
            band_mask_sinks: band_mask_sinks
                .iter()
                .map(|sink| sink as &dyn RasterSink)
                .collect(),
            thumbnail: thumbnail.as_ref(),
            ..OutputSpec::new(
                sample,
                map_sink.as_ref().map(|sink| sink as &dyn RasterSink),
            )
        };
        let mut report = session.apply(fit, &output, on_progress)?;
        if let Some(points) = self.tolerance {
            report.check_tolerance(points)?;
        }

        let executor = session.create_executor(on_progress);
        let mut pending_files = Vec::new();
        if let Some((destination, thumbnail)) = job_outputs.preview.as_ref().zip(thumbnail) {
            let title = format_title(&self.inputs, self.output.as_deref());
            let png = thumbnail.render_job_preview(&title, fit, &report, executor.thread_count)?;
            pending_files.push(destination.write_pending(report.preview_png.insert(png))?);
        }
        if let Some(destination) = job_outputs.mapping.as_ref().filter(|_| !self.dry_run) {
            pending_files.push(destination.write_pending(report.mapping.to_json().as_bytes())?);
        }
        for sink in band_mask_sinks.into_iter().chain(map_sink) {
            pending_files.extend(sink.finish()?);
        }

        // The last point at which the job can be cancelled.
        executor.report_progress(Stage::Write, map.strips.len(), map.strips.len())?;
        Ok((report, pending_files))
    }
}
