//! Reads a map only to learn its distribution.

use std::path::{Path, PathBuf};

use super::job_outputs::{create_preview_destination, format_title};
use super::path_conflicts::ProtectedFiles;
use crate::engine::{
    Budget, CachePolicy, Preparation, Resources, Session, SessionOptions, Workload,
};
use crate::exec::{NO_PROGRESS, OnProgress};
use crate::formats::{
    CreatedDirectories, InputList, ReadOptions, check_raw_options, commit, open_sources,
    read_secondary_input,
};
use crate::histogram::OutlierPolicy;
use crate::report::{Inspection, Thumbnail};
use crate::{NoData, Result, Target, Weights};

/// Everything that `hypso inspect` can do. Set the fields, then [`run`](Inspect::run) it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inspect {
    /// One map, or the tiles of one as files or directories.
    pub inputs: Vec<PathBuf>,
    /// How to read them.
    pub read: ReadOptions,
    /// What the job may use of the machine.
    pub resources: Resources,
    /// A PNG that shows the map and its distribution.
    pub preview: Option<PathBuf>,
}

/// `nodata_parameter` is as in [`OutlierPolicy`].
pub(super) fn create_session_options<'a>(
    read: &ReadOptions,
    resources: &'a Resources,
    nodata_parameter: Option<&'static str>,
) -> SessionOptions<'a> {
    SessionOptions {
        backend: resources.backend,
        adapter: resources.adapter.as_deref(),
        cache_policy: CachePolicy::Sequential,
        tiles_overlap: read.tiles_overlap,
        outliers: Some(OutlierPolicy {
            nodata: read.nodata,
            spikes: read.spikes,
            nodata_parameter,
        }),
        ..SessionOptions::default()
    }
}

impl Inspect {
    /// With every other field at its default.
    pub fn new(inputs: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        let inputs = inputs
            .into_iter()
            .map(|input| input.as_ref().to_owned())
            .collect();
        Self {
            inputs,
            read: ReadOptions::default(),
            resources: Resources::default(),
            preview: None,
        }
    }

    /// Reads the map.
    ///
    /// # Errors
    /// If a file cannot be read, is ambiguous, or holds no heights.
    pub fn run(&self) -> Result<Inspection> {
        self.run_with(NO_PROGRESS)
    }

    /// As [`Inspect::run`], with a callback that sees the progress and can cancel.
    ///
    /// # Errors
    /// As [`Inspect::run`], or [`Error::Cancelled`](crate::Error::Cancelled).
    pub fn run_with(&self, on_progress: OnProgress) -> Result<Inspection> {
        let inputs = InputList::new(&self.inputs, &self.read)?;
        check_raw_options(&inputs.files, &self.read)?;
        let mut directories = CreatedDirectories::default();
        let preview = self
            .preview
            .as_deref()
            .map(|path| create_preview_destination(path, &mut directories))
            .transpose()?;
        ProtectedFiles::new(&inputs.files).reject_overwrite(&preview, "write to another name")?;
        let session =
            self.open_session(&inputs.files, &self.read, None, Weights::Texel, on_progress)?;
        let mut inspection = session.inspect(on_progress)?;
        inspection.skipped = inputs.format_skipped();
        if let Some(destination) = preview {
            let thumbnail = Thumbnail::from_map(
                &session.map,
                inspection.range,
                session.create_executor(on_progress),
            )?;
            let png =
                thumbnail.render_map_preview(&format_title(&self.inputs, None), &inspection)?;
            commit(vec![destination.write_pending(&png)?])?;
        }
        Ok(inspection)
    }

    fn open_session(
        &self,
        files: &[PathBuf],
        read: &ReadOptions,
        nodata_parameter: Option<&'static str>,
        weights: Weights,
        on_progress: OnProgress,
    ) -> Result<Session<'static>> {
        let sources = open_sources(files, read)?;
        let budget = Budget::new(
            &self.resources,
            &Vec::from_iter(sources.iter().map(Box::as_ref)),
            Workload::default(),
            None,
        )?;
        let mut options = create_session_options(read, &self.resources, nodata_parameter);
        options.preparation = Preparation {
            weights,
            ..Preparation::default()
        };
        if sources.len() == 1
            && !sources[0].info().sample.is_float()
            && self.preview.is_none()
            && read.spikes.is_none()
        {
            options.cache_policy = CachePolicy::None;
        }
        Session::open(sources, options, budget, on_progress)
    }

    /// The map's distribution as a target, by area if it is a latitude grid that spans over 10°.
    ///
    /// # Errors
    /// As [`Inspect::run_with`], or if the map seems to have undeclared no-data or many spikes.
    pub fn target(&self, on_progress: OnProgress) -> Result<Target> {
        self.read_target(&self.read, "nodata", Weights::Auto, on_progress)
    }

    /// As [`Inspect::target`], for a reference that shares a job's options but has its own
    /// `nodata`.
    pub(super) fn read_reference(
        &self,
        nodata: Option<NoData>,
        weights: Weights,
        on_progress: OnProgress,
    ) -> Result<Target> {
        read_secondary_input(&self.read, nodata, |read| {
            self.read_target(read, "like_nodata", weights, on_progress)
        })
    }

    fn read_target(
        &self,
        read: &ReadOptions,
        nodata_parameter: &'static str,
        weights: Weights,
        on_progress: OnProgress,
    ) -> Result<Target> {
        let inputs = InputList::new(&self.inputs, read)?;
        self.open_session(
            &inputs.files,
            read,
            Some(nodata_parameter),
            weights,
            on_progress,
        )?
        .to_target(on_progress)
    }
}

impl Target {
    /// The distribution of a map on disk, of any size and format. [`Inspect::target`] takes
    /// options.
    ///
    /// # Errors
    /// As [`Inspect::run`].
    pub fn like_file(path: impl AsRef<Path>) -> Result<Self> {
        Inspect::new([path]).target(NO_PROGRESS)
    }
}
