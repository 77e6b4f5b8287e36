//! Rows that are kept in memory up to a budget, and in an unnamed file beyond it.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use memmap2::MmapMut;
use positioned_io::{ReadAt, WriteAt};

use crate::exec::lock;
use crate::{Diagnostic, Error, Problem, Result};

/// The size of a huge page, which costs one page fault where small pages cost 512.
const SLAB_BYTES: usize = 2 << 20;

/// Shorter rows are read from a file together, and longer ones each with a call of its own.
const MAX_JOINED_ROW_BYTES: usize = 4096;

/// An address space from which planes are allocated. A slab is backed on its first use.
pub(crate) struct SpillStore {
    state: Mutex<State>,
    spill: Option<SpillTarget>,
    /// Shared with the stores that are created from this one.
    available_memory: Arc<Mutex<u64>>,
}

impl Drop for SpillStore {
    fn drop(&mut self) {
        let state = lock(&self.state);
        let is_in_memory = |location: &&SlabLocation| matches!(location, SlabLocation::Memory(_));
        let slab_count = state.slabs.values().filter(is_in_memory).count();
        *lock(&self.available_memory) += (slab_count * SLAB_BYTES) as u64;
    }
}

#[derive(Clone)]
struct SpillTarget {
    directory: PathBuf,
    create_file: fn(&Path) -> io::Result<File>,
}

#[derive(Default)]
struct State {
    slabs: HashMap<u64, SlabLocation>,
    file: Option<Arc<File>>,
    allocated_bytes: u64,
}

#[derive(Clone)]
enum SlabLocation {
    Memory(Arc<RwLock<MmapMut>>),
    /// At the slab's own address in the file.
    File(Arc<File>),
}

impl SpillStore {
    fn new(available_memory: u64, spill: Option<SpillTarget>) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            spill,
            available_memory: Arc::new(Mutex::new(available_memory)),
        })
    }

    pub fn in_memory() -> Arc<Self> {
        Self::new(u64::MAX, None)
    }

    /// Keeps up to `memory` bytes, and spills the remainder into `directory`.
    #[cfg(feature = "formats")]
    pub fn spilling(memory: u64, directory: PathBuf) -> Arc<Self> {
        let create_file = |directory: &Path| tempfile::tempfile_in(directory);
        Self::new(
            memory,
            Some(SpillTarget {
                directory,
                create_file,
            }),
        )
    }

    /// A store that shares this one's budget, and returns its memory when it is dropped.
    pub fn create_temporary(&self) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            spill: self.spill.clone(),
            available_memory: Arc::clone(&self.available_memory),
        })
    }

    pub fn allocate_plane(self: &Arc<Self>, row_bytes: usize, row_count: usize) -> Plane {
        let mut state = lock(&self.state);
        let address = state.allocated_bytes;
        state.allocated_bytes += row_bytes as u64 * row_count as u64;
        Plane {
            store: Arc::clone(self),
            address,
            row_bytes,
        }
    }

    fn to_spill_error(&self, cause: io::Error) -> Error {
        let message = format!(
            "cannot write the spill file in this directory: {cause}; \
             free disk space, increase `memory` or set `temp_dir`"
        );
        let directory = self.spill.as_ref().map(|spill| spill.directory.as_path());
        Problem::Unsuited(Diagnostic::with_source(message, cause)).at_origin(directory)
    }

    fn locate_slab(&self, index: u64) -> Result<SlabLocation> {
        let mut state = lock(&self.state);
        if let Some(location) = state.slabs.get(&index) {
            return Ok(location.clone());
        }
        let mut available_memory = lock(&self.available_memory);
        let location = match (&self.spill, state.file.clone()) {
            (Some(_), Some(file)) => SlabLocation::File(file),
            (Some(spill), None) if *available_memory < SLAB_BYTES as u64 => {
                let file = (spill.create_file)(&spill.directory);
                let file = Arc::new(file.map_err(|error| self.to_spill_error(error))?);
                state.file = Some(Arc::clone(&file));
                SlabLocation::File(file)
            }
            _ => {
                let memory = MmapMut::map_anon(SLAB_BYTES).map_err(Error::OutOfMemory)?;
                *available_memory -= SLAB_BYTES as u64;
                // Only a hint, so a failure is ignored.
                #[cfg(target_os = "linux")]
                let _ = memory.advise(memmap2::Advice::HugePage);
                SlabLocation::Memory(Arc::new(RwLock::new(memory)))
            }
        };
        state.slabs.insert(index, location.clone());
        Ok(location)
    }

    /// Splits `length` bytes from `address` at slab boundaries. `visit` gets each part's location,
    /// address and range within the `length` bytes.
    fn visit_slabs(
        &self,
        address: u64,
        length: usize,
        mut visit: impl FnMut(SlabLocation, u64, Range<usize>) -> io::Result<()>,
    ) -> Result<()> {
        let mut start = 0;
        while start < length {
            let part_address = address + start as u64;
            let end = length.min(start + SLAB_BYTES - offset_in_slab(part_address));
            let location = self.locate_slab(part_address / SLAB_BYTES as u64)?;
            visit(location, part_address, start..end)
                .map_err(|error| self.to_spill_error(error))?;
            start = end;
        }
        Ok(())
    }
}

fn offset_in_slab(address: u64) -> usize {
    (address % SLAB_BYTES as u64) as usize
}

/// Rows of equal length in a store, which any thread may read or write.
#[derive(Clone)]
pub(crate) struct Plane {
    store: Arc<SpillStore>,
    address: u64,
    row_bytes: usize,
}

impl Plane {
    fn row_address(&self, row: usize) -> u64 {
        self.address + row as u64 * self.row_bytes as u64
    }

    pub fn write(&self, first_row: usize, bytes: &[u8]) -> Result<()> {
        self.store.visit_slabs(
            self.row_address(first_row),
            bytes.len(),
            |location, address, part| match location {
                SlabLocation::Memory(slab) => {
                    let mut slab = slab.write().unwrap_or_else(PoisonError::into_inner);
                    slab[offset_in_slab(address)..][..part.len()].copy_from_slice(&bytes[part]);
                    Ok(())
                }
                SlabLocation::File(file) => file.try_clone()?.write_all_at(address, &bytes[part]),
            },
        )
    }

    /// Reads the bytes `span` of each of `rows` into `out`, whose rows are `out_stride` bytes
    /// apart.
    pub fn read_rect(
        &self,
        rows: Range<usize>,
        span: Range<usize>,
        out: &mut [u8],
        out_stride: usize,
    ) -> Result<()> {
        let stride = self.row_bytes;
        let extent = (rows.len() - 1) * stride + span.len();
        if span.len() == stride && out_stride == stride {
            return self.read(rows.start, 0, &mut out[..extent]);
        }
        let address = self.row_address(rows.start) + span.start as u64;
        let mut file_bytes = Vec::new();
        self.store
            .visit_slabs(address, extent, |location, address, part| {
                // For each row in this part, the offset of its bytes in the part and their range in
                // `out`.
                let pieces = (part.start / stride..part.end.div_ceil(stride)).filter_map(|row| {
                    let start = part.start.max(row * stride);
                    let length = part.end.min(row * stride + span.len()).checked_sub(start)?;
                    let out_start = row * out_stride + (start - row * stride);
                    Some((start - part.start, out_start..out_start + length))
                });
                let slab_guard;
                let bytes = match &location {
                    SlabLocation::Memory(slab) => {
                        slab_guard = slab.read().unwrap_or_else(PoisonError::into_inner);
                        &slab_guard[offset_in_slab(address)..]
                    }
                    SlabLocation::File(file) if stride > MAX_JOINED_ROW_BYTES => {
                        for (offset, range) in pieces {
                            file.read_exact_at(address + offset as u64, &mut out[range])?;
                        }
                        return Ok(());
                    }
                    SlabLocation::File(file) => {
                        file_bytes.resize(part.len(), 0);
                        file.read_exact_at(address, &mut file_bytes)?;
                        &file_bytes[..]
                    }
                };
                for (offset, range) in pieces {
                    out[range.clone()].copy_from_slice(&bytes[offset..][..range.len()]);
                }
                Ok(())
            })
    }

    /// Fills `out` from `offset` bytes into `first_row`, continuing into the following rows.
    pub fn read(&self, first_row: usize, offset: usize, out: &mut [u8]) -> Result<()> {
        let address = self.row_address(first_row) + offset as u64;
        self.store
            .visit_slabs(address, out.len(), |location, address, part| {
                let out = &mut out[part];
                match location {
                    SlabLocation::Memory(slab) => {
                        let slab = slab.read().unwrap_or_else(PoisonError::into_inner);
                        out.copy_from_slice(&slab[offset_in_slab(address)..][..out.len()]);
                        Ok(())
                    }
                    SlabLocation::File(file) => file.read_exact_at(address, out),
                }
            })
    }
}

#[cfg(all(test, feature = "formats"))]
mod tests {
    use super::*;

    #[test]
    fn rows_round_trip_under_any_memory_budget() {
        let rows: Vec<u8> = (0..5_000_000u32).map(|index| (index % 251) as u8).collect();
        for memory in [0, SLAB_BYTES as u64, u64::MAX] {
            let directory = tempfile::tempdir().unwrap();
            let store = SpillStore::spilling(memory, directory.path().into());
            let _unaligning_plane = store.allocate_plane(7, 3);
            let plane = store.allocate_plane(1000, 5000);
            plane.write(3000, &rows[3_000_000..]).unwrap();
            plane.write(0, &rows[..3_000_000]).unwrap();
            let mut actual = vec![0; 4_000_000];
            plane.read(2, 5, &mut actual).unwrap();
            assert!(actual == rows[2005..][..4_000_000]);
            let mut rect = vec![0; 3000 * 9];
            plane
                .read_rect(2000..5000, 993..1000, &mut rect, 9)
                .unwrap();
            assert!(
                rect.chunks(9)
                    .zip(rows.chunks(1000).skip(2000))
                    .all(|(actual, row)| actual[..7] == row[993..])
            );
            assert_eq!(lock(&store.state).file.is_some(), memory != u64::MAX);
            assert_eq!(directory.path().read_dir().unwrap().count(), 0);
        }
    }
}
