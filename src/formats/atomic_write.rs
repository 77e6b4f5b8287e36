//! Outputs that appear whole or not at all, and all together or none.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use crate::{Problem, Result};

/// Linux's limit on the symbolic links in one path.
const MAX_SYMLINKS: usize = 40;

/// An output's path, which is checked before any work is done.
#[derive(Clone)]
pub(crate) struct Destination {
    /// As the user gave it.
    path: PathBuf,
    /// With links followed, so that writing through a link does not replace the link.
    resolved: PathBuf,
    /// That of the file that it replaces.
    replaced: Option<Metadata>,
}

pub(crate) fn parent_directory(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

fn create_hidden_file<T>(
    beside: &Path,
    create: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new()
        .prefix(".hypso-")
        .suffix(".tmp")
        .make_in(parent_directory(beside), create)
}

/// As `canonicalize`, without following the last component.
fn resolve_directory(path: &Path) -> io::Result<PathBuf> {
    Ok(parent_directory(path)
        .canonicalize()?
        .join(path.file_name().unwrap_or_default()))
}

/// As `canonicalize`, for a file or a link's target that need not exist.
fn resolve_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_SYMLINKS {
        match path.read_link() {
            Ok(target) => path = parent_directory(&path).join(target),
            Err(_) => return path.canonicalize().or_else(|_| resolve_directory(&path)),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

fn copy_ownership(file: &File, replaced: &Metadata) -> io::Result<()> {
    // Only root may change the owner, but the group may be any of the user's.
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(file, None, Some(replaced.gid()));
        let _ = fchown(file, Some(replaced.uid()), None);
    }
    file.set_permissions(replaced.permissions())
}

fn sync_file(file: &File) -> io::Result<()> {
    let result = file.sync_data();
    // There it uses F_FULLFSYNC, which SMB and other file systems do not have.
    #[cfg(target_vendor = "apple")]
    let result = result.or_else(|_| rustix::fs::fsync(file).map_err(io::Error::from));
    result
}

impl Destination {
    pub fn new(path: &Path) -> Result<Self> {
        let reject = |cause: &str| {
            Err(Problem::unsuited(format!("cannot write the file: {cause}")).at(path))
        };
        let replaced = match path.metadata() {
            Ok(metadata) if metadata.is_dir() => return reject("it is a directory"),
            Ok(metadata) if !metadata.is_file() => return reject("not a regular file"),
            Ok(metadata) if metadata.permissions().readonly() => return reject("it is read-only"),
            Err(_) if !parent_directory(path).is_dir() => {
                return reject("its directory does not exist");
            }
            result => result.ok(),
        };
        let resolved = resolve_links(path).map_err(|error| Problem::Write(error).at(path))?;
        Ok(Self {
            path: path.to_owned(),
            resolved,
            replaced,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn resolved(&self) -> &Path {
        &self.resolved
    }

    /// Creates a hidden file beside the destination, and writes `header` to it.
    pub fn create_pending(&self, header: &[u8]) -> Result<(File, PendingFile)> {
        let create = || {
            // `tempfile`'s own opening would make the file private to its owner.
            let (mut file, temporary) =
                create_hidden_file(&self.resolved, |path| File::create_new(path))?.into_parts();
            if let Some(replaced) = &self.replaced {
                copy_ownership(&file, replaced)?;
            }
            file.write_all(header)?;
            Ok((
                file,
                PendingFile {
                    temporary: Some(temporary),
                    destination: self.clone(),
                },
            ))
        };
        create().map_err(|error: io::Error| Problem::Write(error).at(&self.path))
    }

    pub fn write_pending(&self, bytes: &[u8]) -> Result<PendingFile> {
        let (file, pending) = self.create_pending(bytes)?;
        pending.close(file)
    }
}

/// A change to one file that has no effect unless it is committed.
pub(crate) struct PendingFile {
    /// `None` if the file is to be removed.
    temporary: Option<TempPath>,
    pub destination: Destination,
}

impl PendingFile {
    /// Removes `path` itself, even if it is a link.
    pub fn removal(path: PathBuf) -> Result<Self> {
        let resolved = resolve_directory(&path).map_err(|error| Problem::Write(error).at(&path))?;
        Ok(Self {
            temporary: None,
            destination: Destination {
                path,
                resolved,
                replaced: None,
            },
        })
    }

    pub fn close(self, file: File) -> Result<Self> {
        // Only a file that replaces another can lose data in a power failure.
        if self.destination.replaced.is_some() {
            sync_file(&file).map_err(|error| Problem::Write(error).at(&self.destination.path))?;
        }
        Ok(self)
    }

    /// Makes the change, and returns a backup of the old file if `needs_backup` and there is one.
    fn apply(self, needs_backup: bool) -> io::Result<Option<TempPath>> {
        let target = &self.destination.resolved;
        let link_or_copy = |backup: &Path| {
            fs::hard_link(target, backup).or_else(|_| fs::copy(target, backup).map(drop))
        };
        let backup = (needs_backup && target.is_file())
            .then(|| create_hidden_file(target, link_or_copy))
            .transpose()?;
        match self.temporary {
            Some(temporary) => temporary.persist(target)?,
            None => fs::remove_file(target)?,
        }
        Ok(backup.map(NamedTempFile::into_temp_path))
    }
}

fn roll_back(changes: Vec<(PathBuf, Option<TempPath>)>) {
    for (target, backup) in changes {
        // A backup that cannot be restored keeps its hidden name.
        match backup {
            Some(backup) => drop(
                backup
                    .persist(target)
                    .map_err(|failure| failure.path.keep()),
            ),
            None => drop(fs::remove_file(target)),
        }
    }
}

/// Applies every change. If one fails, the earlier ones are rolled back.
pub(crate) fn commit(files: Vec<PendingFile>) -> Result<()> {
    let file_count = files.len();
    let mut changes = Vec::new();
    for file in files {
        let Destination { path, resolved, .. } = file.destination.clone();
        match file.apply(changes.len() + 1 < file_count) {
            Ok(backup) => changes.push((resolved, backup)),
            Err(error) => {
                roll_back(changes);
                return Err(Problem::Write(error).at(&path));
            }
        }
    }
    Ok(())
}

/// Directories created for a job's outputs. Those still empty when this is dropped are removed.
#[derive(Default)]
pub(crate) struct CreatedDirectories(Vec<PathBuf>);

impl CreatedDirectories {
    pub fn create(&mut self, directory: &Path) -> Result<()> {
        let missing = Vec::from_iter(
            directory
                .ancestors()
                .take_while(|path| !path.as_os_str().is_empty() && !path.exists()),
        );
        self.0.extend(missing.into_iter().rev().map(Path::to_owned));
        fs::create_dir_all(directory).map_err(|error| {
            Problem::unsuited(format!("cannot create directory: {error}")).at(directory)
        })
    }

    /// Creates the parent directory of `path`.
    pub fn create_destination(&mut self, path: &Path) -> Result<Destination> {
        self.create(parent_directory(path))?;
        Destination::new(path)
    }
}

impl Drop for CreatedDirectories {
    fn drop(&mut self) {
        for directory in self.0.iter().rev() {
            drop(fs::remove_dir(directory));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failed_rename_rolls_back_earlier_changes() {
        let directory = tempfile::tempdir().unwrap();
        let [stale, old, new, blocked] =
            ["stale", "old", "new", "blocked"].map(|name| directory.path().join(name));
        fs::write(&stale, "before").unwrap();
        fs::write(&old, "before").unwrap();
        let mut files = vec![PendingFile::removal(stale.clone()).unwrap()];
        for path in [&old, &new, &blocked] {
            files.push(
                Destination::new(path)
                    .unwrap()
                    .write_pending(b"after")
                    .unwrap(),
            );
        }
        fs::create_dir(&blocked).unwrap();
        assert!(commit(files).unwrap_err().to_string().contains("blocked"));
        assert_eq!(
            [stale, old].map(|path| fs::read_to_string(path).unwrap()),
            ["before"; 2]
        );
        assert_eq!(directory.path().read_dir().unwrap().count(), 3);
    }
}
