//! The part of a file job that does not depend on its target.

use std::path::PathBuf;

use super::Job;
use super::inspect::create_session_options;
use super::job_outputs::{JobOutputs, MapOutputs, OutputLayout};
use crate::engine::{Budget, OutputSpec, Session, SessionOptions, Workload};
use crate::exec::{OnProgress, resolve_thread_count};
use crate::formats::{
    open_source, open_sources, parent_directory, plan_inflate_threads, read_secondary_input,
};
use crate::mapping::FitResult;
use crate::{FillNoData, ReadOptions, Result, Sample, Ties};

/// An input wider than f32 stays so if f32 has fewer values than this in the range.
const MIN_F32_STEPS: u64 = 1 << 16;

/// A counted map, and how its output is stored.
pub(crate) struct OpenedMap {
    pub session: Session<'static>,
    sample: Sample,
    /// Whether `sample` is a default that may give way to f64.
    may_widen: bool,
    /// The input's no-data value, if the output should keep it.
    kept_nodata: Option<f64>,
}

impl OpenedMap {
    /// The sample type and the no-data value of the output, without any sink.
    pub fn specify_output(&self, fit: &FitResult) -> OutputSpec<'static> {
        let range = fit.function.range;
        let step_count = Sample::F32.nearest_key(range.high) - Sample::F32.nearest_key(range.low);
        let sample = if self.may_widen && step_count < MIN_F32_STEPS {
            Sample::F64
        } else {
            self.sample
        };
        OutputSpec {
            nodata_value: self
                .session
                .choose_nodata_value(fit, sample, self.kept_nodata),
            ..OutputSpec::new(sample, None)
        }
    }
}

impl Job {
    /// Opens the map as a run would, and writes nothing.
    pub(crate) fn open_alone(&self, on_progress: OnProgress) -> Result<OpenedMap> {
        let inputs = self.list_inputs()?;
        let outputs = JobOutputs::new(self, &inputs, false)?;
        self.open_map(
            &inputs.files,
            &outputs.select(None),
            outputs.layout,
            on_progress,
        )
    }

    pub(super) fn open_map(
        &self,
        files: &[PathBuf],
        outputs: &MapOutputs,
        layout: OutputLayout,
        on_progress: OnProgress,
    ) -> Result<OpenedMap> {
        if let Some(engine) = self.preparation.engine {
            outputs.check_engine(engine, &self.write)?;
        }
        let mut resources = self.resources.clone();
        let (inflate_thread_count, inflate_bytes) = plan_inflate_threads(
            files,
            resolve_thread_count(resources.threads),
            resources.memory,
        );
        resources.memory -= inflate_bytes;
        let sources = open_sources(
            files,
            &ReadOptions {
                inflate_thread_count,
                ..self.read.clone()
            },
        )?;
        let sample = outputs.resolve_sample(&self.write, sources[0].info())?;
        let mut options = SessionOptions {
            preparation: self.preparation,
            merges_tiles: layout == OutputLayout::Merged && sources.len() > 1,
            keeps_ties: self.plan.get_ties() == Ties::Keep,
            ..create_session_options(&self.read, &self.resources, Some("nodata"))
        };
        if self.preparation.fill_nodata == FillNoData::Auto && !outputs.can_mark_nodata(sample) {
            options.preparation.fill_nodata = FillNoData::Interpolate;
        }

        let open_mask = |path| {
            read_secondary_input(&self.read, self.mask_nodata, |read| open_source(path, read))
        };
        let mask = self.mask.as_deref().map(open_mask).transpose()?;
        let budget = Budget::new(
            &resources,
            &Vec::from_iter(sources.iter().chain(&mask).map(Box::as_ref)),
            Workload {
                splits_every_level: self.plan.get_ties() == Ties::Split,
                is_prepared: self.preparation.changes_geometry() || options.merges_tiles,
            },
            outputs
                .maps
                .first()
                .map(|(destination, _)| parent_directory(destination.resolved())),
        )?;
        let mut session = Session::open(sources, options, budget, on_progress)?;
        if let Some(path) = &self.mask {
            read_secondary_input(&self.read, self.mask_nodata, |read| {
                session.set_mask(open_source(path, read)?, on_progress)
            })?;
        }
        let is_default_f32 = sample == Sample::F32 && self.write.sample.is_none();
        Ok(OpenedMap {
            sample,
            may_widen: is_default_f32
                && session.map.encoding.sample == Sample::F64
                && outputs.can_hold(Sample::F64),
            kept_nodata: outputs.find_kept_nodata(&session.map, sample),
            session,
        })
    }
}
