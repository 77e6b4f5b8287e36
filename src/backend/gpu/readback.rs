//! Reading results from the device, with or without blocking.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::Waker;

use wgpu::{Buffer, BufferUsages, BufferView, CommandEncoder, MapMode};

use super::buffers::PooledBuffer;
use super::{Gpu, to_device_error};
use crate::Result;
use crate::exec::lock;

type MapResult = Result<(), wgpu::BufferAsyncError>;

#[derive(Debug, Default)]
struct MapState {
    result: Option<MapResult>,
    waker: Option<Waker>,
}

/// The completion of a request to map a buffer.
#[derive(Clone, Debug, Default)]
pub(super) struct PendingMap(Arc<(Mutex<MapState>, Condvar)>);

/// Reports an error if it is dropped without being called, as with an encoder that is discarded.
struct MapCallback(PendingMap);

impl MapCallback {
    fn complete(&self, result: MapResult) {
        let (state, changed) = &*self.0.0;
        let mut state = lock(state);
        state.result.get_or_insert(result);
        let waker = state.waker.take();
        drop(state);
        changed.notify_all();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl Drop for MapCallback {
    fn drop(&mut self) {
        self.complete(Err(wgpu::BufferAsyncError));
    }
}

impl PendingMap {
    /// Maps `buffer` once `encoder` has been submitted and has run.
    pub fn record(encoder: &CommandEncoder, buffer: &Buffer, mode: MapMode) -> Self {
        let pending = Self::default();
        let callback = MapCallback(pending.clone());
        encoder.map_buffer_on_submit(buffer, mode, .., move |result| callback.complete(result));
        pending
    }

    /// `waker` is woken on completion, if that has not happened yet.
    pub fn is_complete(&self, waker: Option<&Waker>) -> bool {
        let mut state = lock(&self.0.0);
        state.waker = waker.cloned().or(state.waker.take());
        state.result.is_some()
    }

    /// The device must have been polled past the submission, though another thread's poll may
    /// still be running the callback.
    pub fn wait(&self) -> Result<()> {
        let (state, changed) = &*self.0;
        let state = changed.wait_while(lock(state), |state| state.result.is_none());
        let result = state.unwrap_or_else(PoisonError::into_inner).result.clone();
        result.expect("the wait ended").map_err(to_device_error)
    }
}

/// A copy of part of a buffer, on its way to the host.
#[derive(Debug)]
pub(super) struct Readback {
    buffer: PooledBuffer,
    pub mapping: PendingMap,
}

impl Readback {
    pub fn record(
        gpu: &Gpu,
        encoder: &mut CommandEncoder,
        source: &Buffer,
        offset: u64,
        byte_count: u64,
    ) -> Self {
        let byte_count = byte_count.next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT);
        let mut buffer =
            gpu.acquire_buffer(byte_count, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        buffer.detach();
        encoder.copy_buffer_to_buffer(source, offset, &buffer, 0, byte_count);
        gpu.update_statistics(|statistics| {
            statistics.readback_count += 1;
            statistics.downloaded_bytes += byte_count;
        });
        Self {
            mapping: PendingMap::record(encoder, &buffer, MapMode::Read),
            buffer,
        }
    }

    /// As [`PendingMap::wait`]. The view must be dropped first, and may be longer than the copy.
    pub fn wait_for_view(&self, gpu: &Gpu) -> Result<BufferView> {
        self.mapping.wait()?;
        gpu.with_error_scopes(|| self.buffer.get_mapped_range(..).map_err(to_device_error))
    }

    /// Returns the buffer to the pool. Dropping it does not, since it may still be mapped.
    pub fn recycle(mut self, gpu: &Gpu) -> Result<()> {
        gpu.with_error_scopes(|| {
            self.buffer.unmap();
            self.buffer.attach(gpu);
            Ok(())
        })
    }
}
