//! What the page may write: the export and a recipe.

use std::cell::RefCell;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::failure::{BlameField, Failure};
use super::settings::Settings;
use super::workspace::{Workspace, continue_if};
use crate::error::invalid;
use crate::exec::{OnProgress, Progress, lock};
use crate::formats::{
    CreatedDirectories, Destination, commit, get_extension, list_sidecars, parent_directory,
};
use crate::{Error, Problem, Report, Result};

#[derive(Default)]
pub(super) struct ExportState {
    /// Held during an export.
    running: Mutex<()>,
    pub progress: Mutex<Option<Progress>>,
    pub is_cancelled: AtomicBool,
}

/// Follows the links in the part of `path` that exists, so that none leads out.
fn check_below_working_directory(path: &Path) -> Result<()> {
    let resolve = || {
        let absolute = std::path::absolute(path)?;
        let existing = absolute
            .ancestors()
            .find(|ancestor| ancestor.symlink_metadata().is_ok());
        let existing = existing.unwrap_or(&absolute).canonicalize()?;
        Ok(existing.starts_with(Path::new(".").canonicalize()?))
    };
    let is_inside = resolve().map_err(|error: std::io::Error| Problem::Write(error).at(path))?;
    if !is_inside || path.components().any(|part| part == Component::ParentDir) {
        invalid!(
            "{} is outside the working directory; name such an output when starting the editor",
            path.display()
        );
    }
    Ok(())
}

fn list_existing(destinations: &[&Destination]) -> Vec<String> {
    let existing = destinations
        .iter()
        .filter(|destination| destination.resolved().exists());
    existing
        .map(|destination| destination.path().display().to_string())
        .collect()
}

impl Workspace {
    /// Runs the job of the copied command.
    pub fn export(&self, settings: &Settings, may_replace: bool) -> Result<Report, Failure> {
        let state = &self.export;
        let Ok(_running) = state.running.try_lock() else {
            return Err(Failure::new(
                "an export is already running".into(),
                "output",
            ));
        };
        state.is_cancelled.store(false, Relaxed);
        *lock(&state.progress) = None;
        let on_progress: OnProgress = &|progress| {
            *lock(&state.progress) = Some(progress);
            continue_if(!state.is_cancelled.load(Relaxed) && !self.is_stopping.load(Relaxed))
        };
        let recipe = self.launch.resolve(settings)?;
        let is_launch_output = self.launch.has_output && recipe.output == self.launch.recipe.output;
        if let Some(output) = recipe.output.as_ref().filter(|_| !is_launch_output) {
            check_below_working_directory(output).blame("output")?;
        }
        let plan = recipe.to_plan(on_progress).blame("output")?;
        let job = self.create_job(&recipe, plan).blame("output")?;
        let launch_outputs = [&recipe.preview, &recipe.band_masks, &recipe.save_mapping];
        let existing = RefCell::default();
        let check = |destinations: &[&Destination]| {
            for destination in destinations.iter().filter(|_| !is_launch_output) {
                let path = destination.path();
                if !launch_outputs
                    .into_iter()
                    .flatten()
                    .any(|allowed| path.starts_with(allowed))
                {
                    check_below_working_directory(path)?;
                }
            }
            existing.replace(if may_replace {
                Vec::new()
            } else {
                list_existing(destinations)
            });
            if existing.borrow().is_empty() {
                Ok(())
            } else {
                Err(Error::Cancelled)
            }
        };
        let result = job.run_checked(&check, on_progress);
        match existing.take() {
            paths if paths.is_empty() => result.blame("output"),
            paths => Err(Failure::ask_to_replace(&paths)),
        }
    }

    /// Generated and dropped maps are copied beside the recipe, since they end with the editor.
    pub fn save_recipe(
        &self,
        settings: &Settings,
        path: &Path,
        may_replace: bool,
    ) -> Result<(), Failure> {
        const FIELD: &str = "recipe";
        if get_extension(path) != "toml" {
            return Err(Failure::new(
                "a recipe's name must end in .toml".into(),
                FIELD,
            ));
        }
        check_below_working_directory(path).blame(FIELD)?;
        let mut recipe = self.launch.resolve(settings)?;
        let directory = parent_directory(path);
        let mut directories = CreatedDirectories::default();
        let destination = directories.create_destination(path).blame(FIELD)?;

        let mut copies: Vec<(PathBuf, Destination)> = Vec::new();
        for map in self.list_temporary_paths(&mut recipe) {
            let to_copy_path =
                |source: &Path| directory.join(source.file_name().unwrap_or_default());
            for source in list_sidecars(map)
                .into_iter()
                .filter(|sidecar| sidecar.is_file())
                .chain([map.clone()])
            {
                let copy = to_copy_path(&source);
                check_below_working_directory(&copy).blame(FIELD)?;
                copies.push((source, Destination::new(&copy).blame(FIELD)?));
            }
            *map = to_copy_path(map);
        }
        let destinations = Vec::from_iter(
            std::iter::once(&destination).chain(copies.iter().map(|(_, copy)| copy)),
        );
        let existing = list_existing(&destinations);
        if !may_replace && !existing.is_empty() {
            return Err(Failure::ask_to_replace(&existing));
        }

        // A recipe's paths are relative to its own directory.
        let count_levels = || {
            Ok(directory
                .canonicalize()?
                .strip_prefix(Path::new(".").canonicalize()?)
                .map_or(0, |below| below.iter().count()))
        };
        let level_count = count_levels()
            .map_err(|error| Problem::Write(error).at(path))
            .blame(FIELD)?;
        recipe.resolve_paths(&PathBuf::from_iter(std::iter::repeat_n("..", level_count)));
        let text = toml::to_string(&recipe).expect("a recipe is a table of plain values");
        let write = || {
            let mut files = vec![destination.write_pending(text.as_bytes())?];
            for (source, copy) in &copies {
                let (mut file, pending) = copy.create_pending(&[])?;
                std::fs::File::open(source)
                    .and_then(|mut source| std::io::copy(&mut source, &mut file))
                    .map_err(|error| Problem::Write(error).at(copy.path()))?;
                files.push(pending.close(file)?);
            }
            commit(files)
        };
        write().blame(FIELD)
    }
}
