//! Files of any format as a sink.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::atomic_write::{Destination, PendingFile};
use super::descriptor::find_descriptor;
use super::sidecars::{PAM_SUFFIX, format_pam, list_stale_sidecars};
use super::{Format, WriteOptions};
use crate::exec::{OrderedMutex, Scratch};
use crate::raster::{RasterInfo, RasterSink, Strip, StripWriter};
use crate::{Error, Problem, Result};

/// Per-thread buffers that any encoder may use.
#[derive(Default)]
pub(super) struct EncodeBuffers {
    pub rows: Vec<u8>,
    pub encoded: Vec<u8>,
    pub codec_state: Scratch,
}

pub(super) struct EncodedStrip<'a> {
    pub bytes: &'a [u8],
    pub checksum: u32,
}

impl<'a> From<&'a [u8]> for EncodedStrip<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self { bytes, checksum: 0 }
    }
}

/// What a trailer may need of a strip that has been written.
pub(super) struct StripRecord {
    pub byte_count: u64,
    pub checksum: u32,
}

/// Turns strips of `Size::strip_rows` rows into bytes, independently and on any thread.
pub(super) trait Encoder: Send + Sync {
    fn encode_header(&self) -> Vec<u8>;

    /// Whether the file holds each sample as it is, so that its size is known in advance.
    fn is_uncompressed(&self) -> bool {
        true
    }

    fn encode_strip<'a>(
        &self,
        first_row: usize,
        texels: &'a [u8],
        buffers: &'a mut EncodeBuffers,
    ) -> io::Result<EncodedStrip<'a>>;

    fn write_trailer(&self, _file: &mut File, _strips: &[StripRecord]) -> io::Result<()> {
        Ok(())
    }
}

/// A text file that describes an output.
pub(super) struct Sidecar {
    pub path: PathBuf,
    pub text: String,
}

/// GDAL's `.aux.xml`, if the map is georeferenced.
pub(super) fn create_pam_sidecar(path: &Path, info: &RasterInfo) -> Option<Sidecar> {
    info.geo.as_ref().map(|_| Sidecar {
        path: path.with_added_extension(PAM_SUFFIX),
        text: format_pam(info),
    })
}

/// A file to be written.
pub(crate) struct OutputFile {
    destination: Destination,
    format: Format,
    info: RasterInfo,
    encoder: Box<dyn Encoder>,
}

impl OutputFile {
    pub fn new(
        destination: Destination,
        format: Format,
        info: RasterInfo,
        options: &WriteOptions,
    ) -> Self {
        let encoder = (format.writer().create_encoder)(info.clone(), options);
        Self {
            destination,
            format,
            info,
            encoder,
        }
    }

    /// Writes the new sidecar, and removes those that describe the file that is replaced.
    fn update_sidecars(&self) -> Result<Vec<PendingFile>> {
        let path = self.destination.path();
        let sidecar = (self.format.writer().create_sidecar)(path, &self.info)?;
        let mut changes = Vec::new();
        if find_descriptor(path).is_some_and(|format| format.has_gdal_sidecars) {
            let mut stale_paths = list_stale_sidecars(path);
            if path.is_symlink() {
                stale_paths.extend(list_stale_sidecars(self.destination.resolved()));
            }
            stale_paths.retain(|path| sidecar.as_ref().is_none_or(|sidecar| sidecar.path != *path));
            changes = stale_paths
                .into_iter()
                .map(PendingFile::removal)
                .collect::<Result<_>>()?;
        }
        if let Some(Sidecar { path, text }) = sidecar {
            changes.push(Destination::new(&path)?.write_pending(text.as_bytes())?);
        }
        Ok(changes)
    }

    fn create(&self) -> Result<(File, PendingFile)> {
        let (file, pending) = self
            .destination
            .create_pending(&self.encoder.encode_header())?;
        // On ext4, writing into preallocated space takes a third less time. A failure is harmless.
        #[cfg(target_os = "linux")]
        if self.encoder.is_uncompressed() {
            let byte_count = self.info.size.texel_count() * self.info.sample.bytes() as u64;
            let _ =
                rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, byte_count);
        }
        Ok((file, pending))
    }

    fn to_error(&self, cause: io::Error) -> Error {
        Problem::Write(cause).at(self.destination.path())
    }
}

/// Writes the strips of one file for each tile, in order and with one file open at a time.
pub(crate) struct FileSink {
    files: Vec<OutputFile>,
    state: OrderedMutex<WriterState>,
}

#[derive(Default)]
struct WriterState {
    open_file: Option<(File, PendingFile)>,
    strips: Vec<StripRecord>,
    finished_files: Vec<PendingFile>,
}

impl FileSink {
    pub fn new(files: Vec<OutputFile>) -> Self {
        Self {
            files,
            state: OrderedMutex::new(WriterState::default()),
        }
    }

    /// The written files and the changes to their sidecars, which are yet to be committed.
    pub fn finish(self) -> Result<Vec<PendingFile>> {
        let mut changes = Vec::new();
        for file in &self.files {
            changes.extend(file.update_sidecars()?);
        }
        changes.extend(self.state.into_inner().finished_files);
        Ok(changes)
    }
}

impl WriterState {
    fn append(&mut self, output: &OutputFile, strip: &Strip, encoded: &EncodedStrip) -> Result<()> {
        let (mut file, pending) = self.open_file.take().map_or_else(|| output.create(), Ok)?;
        file.write_all(encoded.bytes)
            .map_err(|error| output.to_error(error))?;
        self.strips.push(StripRecord {
            byte_count: encoded.bytes.len() as u64,
            checksum: encoded.checksum,
        });
        if strip.first_row + strip.rect.rows.len() < output.info.size.height {
            self.open_file = Some((file, pending));
        } else {
            let strips = std::mem::take(&mut self.strips);
            output
                .encoder
                .write_trailer(&mut file, &strips)
                .map_err(|error| output.to_error(error))?;
            self.finished_files.push(pending.close(file)?);
        }
        Ok(())
    }
}

impl RasterSink for FileSink {
    fn begin_strip<'a>(&'a self, strip: &'a Strip) -> StripWriter<'a> {
        let ticket = self.state.ticket(strip.index..strip.index + 1);
        let output = &self.files[strip.tile_index];
        Box::new(move |texels, scratch| {
            let encoded = output
                .encoder
                .encode_strip(strip.first_row, texels, scratch.get());
            let encoded = encoded.map_err(|error| output.to_error(error))?;
            ticket.run(|state| state.append(output, strip, &encoded))
        })
    }
}
