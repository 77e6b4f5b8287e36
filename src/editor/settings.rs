//! The page's settings, which are recipe keys, and what only the launch can set.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::failure::Failure;
use crate::error::invalid;
use crate::formats::InputList;
use crate::{Format, Recipe, Result};

pub(super) type Settings = Map<String, Value>;

const DEFAULT_BANDS: &str = "water=40@0.3,land=50@0.8,snow=10";
/// Further outputs and the use of the machine.
const LAUNCH_KEYS: [&str; 12] = [
    "preview",
    "band-masks",
    "save-mapping",
    "in-place",
    "backend",
    "adapter",
    "threads",
    "memory",
    "temp-dir",
    "each",
    "json",
    "quiet",
];
/// Changing one of these needs a new fit, but not a new session.
const FIT_KEYS: [&str; 14] = [
    "bands",
    "target",
    "histogram",
    "curve",
    "like",
    "like-nodata",
    "mapping",
    "method",
    "range",
    "source-range",
    "strength",
    "only",
    "seed",
    "tolerance",
];

pub(super) fn to_settings(recipe: &Recipe) -> Settings {
    match serde_json::to_value(recipe) {
        Ok(Value::Object(settings)) => settings,
        _ => unreachable!("a recipe is a map of plain data"),
    }
}

/// A name in the working directory: a file for one map, and a directory for tiles.
pub(super) fn suggest_output(recipe: &Recipe, files: &[PathBuf]) -> PathBuf {
    let is_tile_set = files.len() > 1 || recipe.input[0].is_dir();
    if is_tile_set && !recipe.to_preparation().changes_geometry() {
        return "reshaped/".into();
    }
    let stem = recipe.input[0]
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    let format = match recipe.engine {
        Some(engine) => crate::api::get_engine_formats(engine).0[0],
        None => Format::from_path(&files[0]).unwrap_or(Format::Tiff),
    };
    format!("{stem}-reshaped.{format}").into()
}

/// The recipe that the editor was started with.
pub(super) struct Launch {
    pub recipe: Recipe,
    pub settings: Settings,
    /// Whether the user named the output, which may then lie anywhere.
    pub has_output: bool,
}

impl Launch {
    pub fn new(mut recipe: Recipe) -> Result<Self> {
        if recipe.each || recipe.dry_run {
            invalid!("`each` and `dry_run` do not apply to the editor, which exports one map");
        }
        let files = InputList::new(&recipe.input, &recipe.to_inspect()?.read)?.files;
        for file in &files {
            file.metadata()
                .map_err(|error| crate::Problem::Read(error).at(file))?;
        }
        let has_output = recipe.output.is_some();
        if !has_output {
            recipe.output = Some(suggest_output(&recipe, &files));
        }
        if !recipe.has_target() {
            recipe.bands = Some(DEFAULT_BANDS.into());
        }
        recipe.json = false;
        recipe.quiet = false;
        let mut settings = to_settings(&recipe);
        settings.retain(|key, _| !LAUNCH_KEYS.contains(&key.as_str()));
        Ok(Self {
            recipe,
            settings,
            has_output,
        })
    }

    /// The page's settings, with those that only the launch can set.
    pub fn resolve(&self, settings: &Settings) -> Result<Recipe, Failure> {
        let mut recipe = Recipe::default();
        for (key, value) in settings {
            let single = Value::Object(Settings::from_iter([(key.clone(), value.clone())]));
            let parsed: Recipe = serde_json::from_value(single).map_err(|error| {
                let message = error.to_string();
                let cause = message.strip_prefix(&format!("invalid value for '{key}': "));
                Failure::new(cause.unwrap_or(&message).into(), key)
            })?;
            if to_settings(&parsed)
                .keys()
                .any(|key| LAUNCH_KEYS.contains(&key.as_str()) || key == "dry-run")
            {
                return Err(Failure::new(
                    format!("{key} can be set only at launch"),
                    key,
                ));
            }
            recipe.replace_fields(parsed);
        }
        let launch = self.recipe.clone();
        // JSON cannot hold a name that is not UTF-8.
        if settings.get("input") == self.settings.get("input") {
            recipe.input = launch.input;
        }
        if settings.get("output") == self.settings.get("output") {
            recipe.output = launch.output;
        }
        recipe.preview = launch.preview;
        recipe.band_masks = launch.band_masks;
        recipe.save_mapping = launch.save_mapping;
        recipe.in_place = launch.in_place;
        recipe.backend = launch.backend;
        recipe.adapter = launch.adapter;
        recipe.threads = launch.threads;
        recipe.memory = launch.memory;
        recipe.temp_dir = launch.temp_dir;
        Ok(recipe)
    }
}

/// A name that gives the same kind of output as `output`: its format, or a directory.
pub(super) fn anonymize_output(output: &Path) -> PathBuf {
    if crate::api::is_directory_path(output) {
        return "output/".into();
    }
    Path::new("output").with_extension(output.extension().unwrap_or_default())
}

/// The settings that decide what a session holds.
pub(super) fn compute_session_key(recipe: &Recipe) -> Settings {
    let mut key = to_settings(recipe);
    key.retain(|name, _| !FIT_KEYS.contains(&name.as_str()) && name != "ties");
    let is_resized = recipe.resize.is_some() || recipe.engine.is_some();
    let keeps_ties = recipe.ties == Some(crate::Ties::Keep) || recipe.mapping.is_some();
    key.insert("ties".into(), (is_resized && keeps_ties).into());
    let output = recipe.output.as_deref().map(anonymize_output);
    key.insert(
        "output".into(),
        output.map(|name| name.display().to_string()).into(),
    );
    key
}
