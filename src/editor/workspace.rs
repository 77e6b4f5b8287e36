//! The open map, and the fits that the page asks for.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use super::command::format_command;
use super::export::ExportState;
use super::failure::{BlameField, Failure};
use super::frame::{Frame, LayerGrid, create_fraction_transform, create_input_transform};
use super::settings::{Launch, Settings, anonymize_output, compute_session_key};
use crate::api::OpenedMap;
use crate::engine::{Estimator, OutputSpec, default_spill_directory};
use crate::exec::{NO_PROGRESS, OnProgress, lock};
use crate::raster::{Mosaic, ValueTransform};
use crate::{Error, Job, Plan, Problem, Recipe, Result, Size, Span, Target};

const GENERATED_NAME: &str = "hypso-noise.png";
const GENERATED_SIZE: Size = Size {
    width: 1025,
    height: 1025,
};
const GENERATED_SEED: u64 = 7;

/// One decoded map.
struct OpenSession {
    id: u64,
    key: Settings,
    map: OpenedMap,
    estimator: Estimator,
    input_transform: ValueTransform,
    /// The last `like` and its no-data, and that map's distribution.
    reference: Mutex<Option<(Recipe, Plan)>>,
    /// The last output that a lookup table does not give, with its ID.
    output: Mutex<Option<Arc<(u64, Mosaic<'static>, ValueTransform)>>>,
}

pub(super) struct Workspace {
    pub launch: Launch,
    /// Holds generated and dropped maps.
    pub directory: TempDir,
    pub export: ExportState,
    session: Mutex<Option<Arc<OpenSession>>>,
    /// Held while a session opens, and while an output is measured.
    opening: Mutex<()>,
    measuring: Mutex<()>,
    /// Work for an earlier request than these is cancelled.
    latest_key: Mutex<Settings>,
    latest_request: AtomicU64,
    pub is_stopping: AtomicBool,
}

pub(super) fn continue_if(condition: bool) -> ControlFlow<()> {
    if condition {
        ControlFlow::Continue(())
    } else {
        ControlFlow::Break(())
    }
}

fn create_private_directory(parent: &Path) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder
        .prefix("hypso-edit-")
        .tempdir_in(parent)
        .map_err(|error| Problem::Write(error).at(parent))
}

impl Workspace {
    pub fn new(mut recipe: Recipe) -> Result<Self> {
        let directory = create_private_directory(
            &recipe
                .temp_dir
                .clone()
                .unwrap_or_else(default_spill_directory),
        )?;
        if recipe.input.is_empty() {
            let path = directory.path().join(GENERATED_NAME);
            crate::generate(
                &path,
                GENERATED_SIZE,
                GENERATED_SEED,
                recipe.threads.unwrap_or(0),
                NO_PROGRESS,
            )?;
            recipe.input = vec![path];
        }
        Ok(Self {
            launch: Launch::new(recipe)?,
            directory,
            export: ExportState::default(),
            session: Mutex::default(),
            opening: Mutex::default(),
            measuring: Mutex::default(),
            latest_key: Mutex::default(),
            latest_request: AtomicU64::default(),
            is_stopping: AtomicBool::default(),
        })
    }

    pub fn cancel_all(&self) {
        self.is_stopping.store(true, Relaxed);
    }

    /// The page reports any error when it asks for the same map.
    pub fn preload(&self) {
        drop(self.open(&self.launch.recipe));
    }

    /// The recipe's job, with half of the memory: an export runs beside the open session.
    pub fn create_job(&self, recipe: &Recipe, plan: Plan) -> Result<Job> {
        let mut job = recipe.to_job_with(plan)?;
        job.resources.memory /= 2;
        Ok(job)
    }

    /// The paths of `recipe` that are generated or dropped maps.
    pub fn list_temporary_paths<'a>(&self, recipe: &'a mut Recipe) -> Vec<&'a mut PathBuf> {
        let paths = recipe
            .input
            .iter_mut()
            .chain(&mut recipe.like)
            .chain(&mut recipe.mask);
        paths
            .filter(|path| path.starts_with(self.directory.path()))
            .collect()
    }

    fn format_command(&self, recipe: &Recipe) -> String {
        let is_generated = recipe.input == [self.directory.path().join(GENERATED_NAME)];
        let mut recipe = recipe.clone();
        for path in self.list_temporary_paths(&mut recipe) {
            *path = path.file_name().unwrap_or_default().into();
        }
        let command = format_command(&recipe);
        if is_generated {
            format!(
                "hypso generate -o {GENERATED_NAME} --size {} --seed {GENERATED_SEED} && {command}",
                GENERATED_SIZE.width
            )
        } else {
            command
        }
    }

    fn find_session(&self, key: &Settings) -> Option<Arc<OpenSession>> {
        lock(&self.session)
            .clone()
            .filter(|session| session.key == *key)
    }

    fn open(&self, recipe: &Recipe) -> Result<Arc<OpenSession>, Failure> {
        let key = compute_session_key(recipe);
        lock(&self.latest_key).clone_from(&key);
        let _opening = lock(&self.opening);
        if let Some(session) = self.find_session(&key) {
            return Ok(session);
        }
        let on_progress: OnProgress =
            &|_| continue_if(*lock(&self.latest_key) == key && !self.is_stopping.load(Relaxed));
        let ties = if recipe.mapping.is_some() {
            crate::Ties::Keep
        } else {
            recipe.ties.unwrap_or_default()
        };
        let plan = Plan::Fit(crate::Options::new(Target::linear()).ties(ties));
        let mut job = self.create_job(recipe, plan).blame("input")?;
        // Only the kind of output matters here, so nothing is touched where it will be written.
        job.output = recipe
            .output
            .as_deref()
            .map(|output| self.directory.path().join(anonymize_output(output)));
        job.preview = None;
        job.band_masks = None;
        job.save_mapping = None;
        job.tolerance = None;
        job.also_read.clear();
        let map = job.open_alone(on_progress).map_err(|error| {
            let output = job
                .output
                .as_deref()
                .unwrap_or(Path::new("output"))
                .display()
                .to_string();
            let is_about_output = error.to_string().starts_with(&output) || job.output.is_none();
            let mut failure =
                Failure::from_error(&error, if is_about_output { "output" } else { "input" });
            failure.message = failure.message.replace(&format!("{output}: "), "");
            failure
        })?;
        let estimator = map.session.create_estimator(on_progress).blame("input")?;
        let fit = map
            .session
            .estimate_fit(&estimator, &Target::unchanged().into())
            .blame("mask")?;
        let session = Arc::new(OpenSession {
            id: self.latest_request.fetch_add(1, Relaxed) + 1,
            key,
            input_transform: create_input_transform(&map.session.map, &fit),
            map,
            estimator,
            reference: Mutex::default(),
            output: Mutex::default(),
        });
        *lock(&self.session) = Some(Arc::clone(&session));
        Ok(session)
    }

    /// A reference map is read once, and not for each change to the other options.
    fn load_plan(&self, session: &OpenSession, recipe: &Recipe) -> Result<Plan> {
        let on_progress: OnProgress = &|_| continue_if(!self.is_stopping.load(Relaxed));
        recipe.to_plan_with(|| {
            if recipe.like.is_none() {
                return recipe.load_plan(on_progress);
            }
            let mut reference = lock(&session.reference);
            match &*reference {
                Some((known, plan))
                    if (&known.like, known.like_nodata) == (&recipe.like, recipe.like_nodata) =>
                {
                    Ok(plan.clone())
                }
                _ => Ok(reference
                    .insert((recipe.clone(), recipe.load_plan(on_progress)?))
                    .1
                    .clone()),
            }
        })
    }

    fn prepare(&self, settings: &Settings) -> Result<(Recipe, Arc<OpenSession>, Plan), Failure> {
        self.latest_request.fetch_add(1, Relaxed);
        let recipe = self.launch.resolve(settings)?;
        let session = self.open(&recipe)?;
        let plan = self.load_plan(&session, &recipe).blame("target")?;
        Ok((recipe, session, plan))
    }

    /// A fit that needs no pass over the map.
    pub fn estimate(&self, settings: &Settings) -> Result<Frame, Failure> {
        let (recipe, session, plan) = self.prepare(settings)?;
        let fit = session
            .map
            .session
            .estimate_fit(&session.estimator, &plan)
            .blame("target")?;
        let mut frame = Frame::new(&session.map.session.map, &fit);
        frame.map_id = session.id;
        frame.command = self.format_command(&recipe);
        Ok(frame)
    }

    /// The exact fit, and the shares that an export would hold. Any newer request cancels it.
    pub fn measure(&self, settings: &Settings) -> Result<Frame, Failure> {
        let (recipe, open, plan) = self.prepare(settings)?;
        let request = self.latest_request.load(Relaxed);
        let on_progress: OnProgress = &|_| {
            continue_if(
                self.latest_request.load(Relaxed) == request && !self.is_stopping.load(Relaxed),
            )
        };
        let _measuring = lock(&self.measuring);
        *lock(&open.output) = None;
        let session = &open.map.session;
        let fit = session.fit(&plan, true, on_progress).blame("target")?;
        let mut frame = Frame::new(&session.map, &fit);
        let output: OutputSpec = open.map.specify_output(&fit);
        frame.report = Some(if session.needs_output_pass(&fit) {
            let span = if output.sample.largest_code().is_some() {
                Span::UNIT
            } else {
                fit.function.range
            };
            let nodata_value = output.nodata_value.map(|value| {
                if output.sample.is_float() {
                    f64::NAN
                } else {
                    value
                }
            });
            let (report, map) = session
                .apply_to_store(
                    &fit,
                    OutputSpec {
                        nodata_value,
                        ..output
                    },
                    on_progress,
                )
                .blame("target")?;
            let transform = create_fraction_transform(&map, span);
            *lock(&open.output) = Some(Arc::new((request, map, transform)));
            frame.output_id = Some(request);
            report
        } else {
            session.apply(&fit, &output, on_progress).blame("target")?
        });
        frame.map_id = open.id;
        frame.command = self.format_command(&recipe);
        Ok(frame)
    }

    /// Samples the session or the stored output that has this ID.
    pub fn sample_layer(
        &self,
        map_id: u64,
        output_id: Option<u64>,
        grid: LayerGrid,
    ) -> Result<Vec<f32>> {
        let open = lock(&self.session)
            .clone()
            .filter(|open| open.id == map_id)
            .ok_or(Error::Cancelled)?;
        let session = &open.map.session;
        let executor = session.create_executor(NO_PROGRESS);
        if output_id.is_none() {
            return grid.sample(&session.map, open.input_transform, executor);
        }
        let output = lock(&open.output)
            .clone()
            .filter(|output| Some(output.0) == output_id);
        let (_, map, transform) = &*output.ok_or(Error::Cancelled)?;
        grid.sample(map, *transform, executor)
    }
}
