//! The shaders on a wgpu device.

mod adapters;
mod backend;
mod buffers;
mod count;
mod kernels;
mod map;
mod readback;
mod remap;
mod transfer;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub use adapters::Adapter;
pub(crate) use backend::GpuBackend;
use buffers::BufferPool;
pub(crate) use buffers::{QUAD_BYTES, STORAGE_USAGE};
pub(crate) use count::CountPass;
pub use count::PendingCounts;
pub use kernels::KernelConstants;
use kernels::{Kernel, Params};
pub use map::GpuMap;
pub use remap::GpuMapping;
pub(crate) use remap::check_remap;
use serde::Serialize;
use wgpu::ErrorFilter;

use crate::error::catch_panic;
use crate::exec::lock;
use crate::{Error, GpuError, Result};

pub(crate) fn to_device_error(cause: impl std::fmt::Display) -> Error {
    let message = format!("the device failed ({cause}); retry, or use `backend=cpu`");
    GpuError::Device(message.into()).into()
}

/// `None` where there is no adapter, unless `HYPSO_REQUIRE_GPU` is set.
#[cfg(test)]
pub(crate) fn open_for_test() -> Option<Gpu> {
    let is_required = std::env::var_os("HYPSO_REQUIRE_GPU").is_some();
    Gpu::open(None)
        .inspect_err(|error| assert!(!is_required, "{error}"))
        .ok()
}

/// hypso's shaders on one wgpu device, for maps that already live there.
///
/// It keeps its pipelines and buffers, so a repeated call creates none. Clones share them.
///
/// | to | blocking | in your own command encoder |
/// |---|---|---|
/// | count | [`Gpu::count`] | [`Gpu::record_count`] |
/// | remap | [`Gpu::remap`] | [`Gpu::upload_mapping`], [`Gpu::record_remap`] |
/// | count, fit and remap | [`Gpu::reshape_map`], [`Gpu::reshape`] | |
///
/// ```no_run
/// # use hypso::wgpu::{Device, Queue, Texture};
/// # fn reshape(device: &Device, queue: &Queue, texture: &Texture) -> hypso::Result<()> {
/// let gpu = hypso::Gpu::new(device, queue);
/// let map = hypso::GpuMap::from_texture(texture)?;
/// let mapping = gpu.reshape_map(&map, &map, hypso::Target::quadratic())?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    constants: KernelConstants,
    shared: Arc<SharedState>,
}

#[derive(Debug, Default)]
struct SharedState {
    pipelines: Mutex<HashMap<Kernel, wgpu::ComputePipeline>>,
    /// These are never rewritten, so they stay valid in encoders that are not yet submitted.
    uniforms: Mutex<HashMap<Params, wgpu::Buffer>>,
    pool: Arc<BufferPool>,
    statistics: Mutex<GpuStatistics>,
}

/// What a [`Gpu`] has done since it was created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GpuStatistics {
    /// Buffers created.
    pub buffer_count: u64,
    /// Pipelines compiled.
    pub pipeline_count: u64,
    /// Command buffers submitted.
    pub submission_count: u64,
    /// Results read back, each of which is a round trip.
    pub readback_count: u64,
    /// Bytes sent to the device.
    pub uploaded_bytes: u64,
    /// Bytes read back.
    pub downloaded_bytes: u64,
}

impl Gpu {
    /// Uses the caller's device. Nothing is compiled until it is needed.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self {
            device: device.clone(),
            queue: queue.clone(),
            constants: KernelConstants::DEFAULT,
            shared: Arc::default(),
        }
    }

    /// The device, for creating resources on it.
    pub fn device(&self) -> &wgpu::Device {
        &self.device
    }

    /// The queue that the blocking calls submit to.
    pub fn queue(&self) -> &wgpu::Queue {
        &self.queue
    }

    /// The adapter that the device is on.
    pub fn adapter(&self) -> Adapter {
        Adapter::from_info(self.device.adapter_info())
    }

    /// The allocations and transfers so far.
    pub fn statistics(&self) -> GpuStatistics {
        *lock(&self.shared.statistics)
    }

    pub(crate) fn with_constants(&self, constants: KernelConstants) -> Self {
        Self {
            constants,
            ..Self::new(&self.device, &self.queue)
        }
    }

    fn update_statistics(&self, update: impl FnOnce(&mut GpuStatistics)) {
        update(&mut lock(&self.shared.statistics));
    }

    /// Runs `task`, and converts what wgpu reports by callback or by panic into an error.
    pub(crate) fn with_error_scopes<T>(&self, task: impl FnOnce() -> Result<T>) -> Result<T> {
        let filters = [
            ErrorFilter::Validation,
            ErrorFilter::Internal,
            ErrorFilter::OutOfMemory,
        ];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let result = catch_panic(task);
        let errors = Vec::from_iter(
            scopes
                .into_iter()
                .rev()
                .filter_map(|scope| pollster::block_on(scope.pop())),
        );
        match errors.first() {
            Some(error) => Err(to_device_error(error)),
            None => result.map_err(to_device_error)?,
        }
    }

    /// Submits what `record` puts in a new encoder.
    pub(crate) fn submit<T>(
        &self,
        record: impl FnOnce(&mut wgpu::CommandEncoder) -> Result<T>,
    ) -> Result<(T, Submission)> {
        self.with_error_scopes(|| {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            let result = record(&mut encoder)?;
            self.update_statistics(|statistics| statistics.submission_count += 1);
            Ok((result, self.queue.submit([encoder.finish()])))
        })
    }

    /// Waits for a submission, or for all if it is `None`.
    pub(crate) fn wait_for(&self, submission_index: Submission) -> Result<()> {
        self.poll(wgpu::PollType::Wait {
            submission_index,
            timeout: None,
        })
    }

    fn poll(&self, poll_type: wgpu::PollType) -> Result<()> {
        self.with_error_scopes(|| {
            self.device
                .poll(poll_type)
                .map(drop)
                .map_err(to_device_error)
        })
    }
}

type Submission = Option<wgpu::SubmissionIndex>;

#[cfg(test)]
mod tests;
