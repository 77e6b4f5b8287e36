//! Moves whole maps between the host and the device.

use std::collections::VecDeque;
use std::ops::Range;

use wgpu::{Buffer, BufferUsages, BufferViewMut, CommandEncoder, MapMode};

use super::buffers::STORAGE_USAGE;
use super::readback::{PendingMap, Readback};
use super::{Gpu, GpuMap, Submission, to_device_error};
use crate::Result;

/// One block is filled while the other is copied.
const RING_LENGTH: usize = 2;
/// Large enough to fill the bus, and small enough that transfers overlap with other work.
pub(super) const BLOCK_BYTES: usize = 8 << 20;

/// Uploads through mapped buffers, without waiting for the previous upload.
#[derive(Default)]
pub(super) struct Uploader {
    ring: VecDeque<(Buffer, PendingMap, Submission)>,
}

impl Uploader {
    /// Uploads the bytes that `fill` writes to `destination`, and submits that with `record`.
    pub fn upload<T>(
        &mut self,
        gpu: &Gpu,
        destination: &Buffer,
        byte_count: usize,
        fill: impl FnOnce(&mut BufferViewMut) -> Result<()>,
        record: impl FnOnce(&mut CommandEncoder) -> Result<T>,
    ) -> Result<(T, Submission)> {
        let byte_count = (byte_count as u64).next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT);
        let oldest = if self.ring.len() == RING_LENGTH {
            self.ring.pop_front()
        } else {
            None
        };
        let staging = match oldest.filter(|(buffer, ..)| buffer.size() >= byte_count) {
            Some((buffer, mapping, submission)) => {
                gpu.wait_for(submission)?;
                mapping.wait()?;
                buffer
            }
            None => gpu.with_error_scopes(|| {
                Ok(gpu.create_buffer(byte_count, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC))
            })?,
        };
        fill(
            &mut gpu
                .with_error_scopes(|| staging.get_mapped_range_mut(..).map_err(to_device_error))?,
        )?;
        gpu.update_statistics(|statistics| statistics.uploaded_bytes += byte_count);
        let ((result, mapping), submission) = gpu.submit(|encoder| {
            staging.unmap();
            encoder.copy_buffer_to_buffer(&staging, 0, destination, 0, byte_count);
            Ok((
                record(encoder)?,
                PendingMap::record(encoder, &staging, MapMode::Write),
            ))
        })?;
        self.ring.push_back((staging, mapping, submission.clone()));
        Ok((result, submission))
    }
}

impl Gpu {
    /// Visits blocks of rows: each as part of `map`, as a packed copy, and as a range of bytes.
    fn visit_blocks(
        &self,
        map: &GpuMap,
        mut visit: impl FnMut(&GpuMap, &GpuMap, &Buffer, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let size = map.size();
        let row_bytes = size.width * map.sample().bytes();
        let row_count = (BLOCK_BYTES / row_bytes).clamp(1, size.height);
        let scratch = self.with_error_scopes(|| {
            Ok(self.acquire_buffer((row_count * row_bytes) as u64, STORAGE_USAGE))
        })?;
        for top in (0..size.height).step_by(row_count) {
            let part = map.select_rows(top..size.height.min(top + row_count));
            let packed =
                GpuMap::from_layout(&scratch, map.sample(), part.size(), 0, row_bytes as u64)?;
            visit(
                &part,
                &packed,
                &scratch,
                top * row_bytes..(top + part.size().height) * row_bytes,
            )?;
        }
        Ok(())
    }

    /// Fills `out` with the packed rows of `map`.
    pub(crate) fn download_map(&self, map: &GpuMap, out: &mut [u8]) -> Result<()> {
        self.visit_blocks(map, |part, packed, scratch, range| {
            let (readback, submission) = self.submit(|encoder| {
                self.record_copy(encoder, part, packed)?;
                Ok(Readback::record(
                    self,
                    encoder,
                    scratch,
                    0,
                    range.len() as u64,
                ))
            })?;
            self.wait_for(submission)?;
            out[range.clone()].copy_from_slice(&readback.wait_for_view(self)?[..range.len()]);
            readback.recycle(self)
        })
    }

    /// Replaces the texels of `map` with packed rows.
    pub(crate) fn upload_map(&self, map: &GpuMap, bytes: &[u8]) -> Result<()> {
        let mut uploader = Uploader::default();
        self.visit_blocks(map, |part, packed, scratch, range| {
            let fill = |view: &mut BufferViewMut| {
                view.slice(..range.len())
                    .copy_from_slice(&bytes[range.clone()]);
                Ok(())
            };
            uploader
                .upload(self, scratch, range.len(), fill, |encoder| {
                    self.record_copy(encoder, packed, part)
                })
                .map(drop)
        })
    }
}
