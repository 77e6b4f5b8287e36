//! Small text files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::{Mapping, Problem, Result};

const MAX_TEXT_BYTES: u64 = 64 << 20;

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Problem::Read(error).at(path))?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        return Err(Problem::unsupported("the file exceeds 64 MiB, the limit for text").at(path));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

impl Mapping {
    /// Reads a saved mapping from a file.
    ///
    /// # Errors
    /// If the file cannot be read, or as [`Mapping::from_json`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_json(&read_text(path)?).map_err(|error| error.in_file(path))
    }
}
