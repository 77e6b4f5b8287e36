//! Keeps a job from replacing the files that it reads, or writing one file twice.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::invalid;
use crate::formats::{Destination, InputList, ReadOptions, list_sidecars};

/// Files that were read, by their canonical paths.
pub(super) struct ProtectedFiles(HashSet<PathBuf>);

impl ProtectedFiles {
    /// The files and their sidecars. A directory stands for the maps in it.
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let mut files = Vec::new();
        for path in paths {
            let list = InputList::new(std::slice::from_ref(path), &ReadOptions::default());
            for file in list.into_iter().flat_map(|list| list.files) {
                files.extend(list_sidecars(&file));
                files.push(file);
            }
        }
        Self(
            files
                .iter()
                .filter_map(|file| file.canonicalize().ok())
                .collect(),
        )
    }

    pub fn reject_overwrite<'a>(
        &self,
        destinations: impl IntoIterator<Item = &'a Destination>,
        advice: &str,
    ) -> Result<()> {
        match destinations
            .into_iter()
            .find(|destination| self.0.contains(destination.resolved()))
        {
            Some(destination) => invalid!(
                "{}: this output is also an input; {advice}",
                destination.path().display()
            ),
            None => Ok(()),
        }
    }
}

pub(super) fn reject_repeated_inputs(files: &[PathBuf]) -> Result<()> {
    let mut resolved_files = HashSet::new();
    for file in files {
        if file
            .canonicalize()
            .is_ok_and(|resolved| !resolved_files.insert(resolved))
        {
            invalid!("{} is given twice", file.display());
        }
    }
    Ok(())
}

/// Names that differ only in letter case are one file on Windows and macOS.
fn fold_case(path: &Path) -> OsString {
    path.to_str().map_or_else(
        || path.as_os_str().to_ascii_lowercase(),
        |text| text.to_lowercase().into(),
    )
}

/// The first destinations are those of `sources`, which the error names.
pub(super) fn reject_repeated_outputs<'a>(
    destinations: impl IntoIterator<Item = &'a Destination>,
    sources: &[PathBuf],
) -> Result<()> {
    let mut indices_by_path = HashMap::new();
    for (index, destination) in destinations.into_iter().enumerate() {
        let path = destination.path().display();
        match (
            indices_by_path.insert(fold_case(destination.resolved()), index),
            sources.get(index),
        ) {
            (Some(first), Some(source)) => {
                invalid!(
                    "{} and {} would both be written to {path}; rename one",
                    sources[first].display(),
                    source.display()
                )
            }
            (Some(_), None) => invalid!("{path} is named for two outputs; give each its own name"),
            (None, _) => {}
        }
    }
    Ok(())
}
