//! Expands directories into the maps that they hold.

use std::path::{Path, PathBuf};

use super::descriptor::{find_descriptor, list_readable_extensions, resolve_descriptor};
use super::{ReadOptions, hgt, sidecars};
use crate::error::invalid;
use crate::raster::parse_tree_index;
use crate::{Problem, Result};

#[derive(Default)]
pub(crate) struct InputList {
    pub files: Vec<PathBuf>,
    /// Each file's path relative to an output directory.
    pub output_names: Vec<PathBuf>,
    /// The entries of input directories that are neither maps nor their sidecars.
    pub skipped: Vec<PathBuf>,
}

/// The entries that are not hidden, in order.
fn list_entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let to_error = |error| Problem::Read(error).at(directory);
    let mut entries = Vec::new();
    for entry in directory.read_dir().map_err(to_error)? {
        let entry = entry.map_err(to_error)?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            entries.push(entry.path());
        }
    }
    entries.sort();
    Ok(entries)
}

fn is_numbered_directory(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().iter().all(u8::is_ascii_digit) && path.is_dir()
}

fn is_map(path: &Path) -> bool {
    find_descriptor(path).is_some() && !path.is_dir() && !hgt::is_extracted_archive(path)
}

/// Replaces each numbered directory among `entries` with its own entries.
fn expand_numbered_directories(entries: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let mut expanded = Vec::new();
    for entry in entries {
        if is_numbered_directory(&entry) {
            expanded.extend(list_entries(&entry)?)
        } else {
            expanded.push(entry)
        }
    }
    Ok(expanded)
}

/// The entries of a directory. For one zoom level of a `Z/X/Y` tree, those of its columns.
fn list_tile_entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = list_entries(directory)?;
    if entries.iter().any(|path| is_map(path)) {
        return Ok(entries);
    }
    let numbered_count = entries
        .iter()
        .filter(|path| is_numbered_directory(path))
        .count();
    let entries = expand_numbered_directories(entries)?;
    if entries.iter().any(|path| is_map(path)) {
        return Ok(entries);
    }
    if numbered_count > 1 && entries.iter().any(|path| is_numbered_directory(path)) {
        let message =
            format!("the tile tree has {numbered_count} zoom levels; give the directory of one");
        return Err(Problem::unsuited(message).at(directory));
    }
    expand_numbered_directories(entries)
}

fn take_last_components(path: &Path, count: usize) -> PathBuf {
    path.iter()
        .skip(path.iter().count().saturating_sub(count))
        .collect()
}

impl InputList {
    pub fn new(inputs: &[PathBuf], options: &ReadOptions) -> Result<Self> {
        let mut list = Self::default();
        let is_tree = inputs.iter().all(|input| parse_tree_index(input).is_some())
            && inputs
                .iter()
                .any(|input| input.parent() != inputs[0].parent());
        for input in inputs {
            if input.is_dir() {
                list.add_directory(input, options)?;
            } else {
                list.files.push(input.clone());
                list.output_names
                    .push(take_last_components(input, if is_tree { 2 } else { 1 }));
            }
        }
        if list.files.is_empty() {
            invalid!("no input was given");
        }
        Ok(list)
    }

    fn add_directory(&mut self, directory: &Path, options: &ReadOptions) -> Result<()> {
        let mut entries = list_tile_entries(directory)?;
        entries.retain(|path| !sidecars::has_sidecar_name(path));
        // With `sample`, files of unknown extensions are raw, unless there are other maps.
        let takes_any_file = options.sample.is_some() && !entries.iter().any(|path| is_map(path));
        let (files, skipped): (Vec<_>, Vec<_>) = entries
            .into_iter()
            .partition(|path| is_map(path) || takes_any_file && !path.is_dir());
        if files.is_empty() {
            let message = format!(
                "no file with a supported extension ({}) in the directory",
                list_readable_extensions()
            );
            return Err(Problem::unsuited(message).at(directory));
        }
        self.output_names.extend(
            files
                .iter()
                .map(|file| file.strip_prefix(directory).unwrap_or(file).to_owned()),
        );
        self.files.extend(files);
        self.skipped.extend(skipped);
        Ok(())
    }

    pub fn format_skipped(&self) -> Vec<String> {
        self.skipped
            .iter()
            .map(|path| path.display().to_string())
            .collect()
    }
}

/// Rejects the options for raw files if none of `files` is raw.
pub(crate) fn check_raw_options(files: &[PathBuf], options: &ReadOptions) -> Result<()> {
    // A file that has no format gets a more specific error when it is opened.
    if files
        .iter()
        .any(|file| resolve_descriptor(file, options).map_or(true, |format| format.is_raw))
    {
        return Ok(());
    }
    match options {
        ReadOptions { size: Some(_), .. } => invalid!(
            "`size` describes a raw input, and there is none; `resize` sets the output's size"
        ),
        ReadOptions {
            sample: Some(_), ..
        } => invalid!(
            "`sample` describes a raw input, and there is none; `out_sample` sets the output's type"
        ),
        ReadOptions {
            endian: Some(_), ..
        } => invalid!(
            "`endian` describes a raw input, and there is none; `out_endian` sets the output's"
        ),
        _ => Ok(()),
    }
}
