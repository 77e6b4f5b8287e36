//! Buffers that are reused from call to call.

use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};

use wgpu::{Buffer, BufferUsages};

use super::Gpu;
use crate::exec::lock;

/// The shaders load and store this many bytes at a time.
pub(crate) const QUAD_BYTES: u64 = 16;
const MIN_POOLED_BYTES: u64 = 1 << 12;
const MAX_FREE_BUFFERS: usize = 64;

pub(crate) const STORAGE_USAGE: BufferUsages = BufferUsages::STORAGE
    .union(BufferUsages::COPY_SRC)
    .union(BufferUsages::COPY_DST);

pub(super) type BufferPool = Mutex<Vec<Buffer>>;

/// Returns to its pool when it is dropped.
///
/// Commands run in order, so one that only commands access may be dropped before they are
/// submitted. One that the host writes or maps must be held until then.
#[derive(Debug)]
pub(super) struct PooledBuffer {
    buffer: Buffer,
    pool: Weak<BufferPool>,
}

impl PooledBuffer {
    /// Keeps it out of the pool, for when its state is unknown.
    pub fn detach(&mut self) {
        self.pool = Weak::new();
    }

    pub fn attach(&mut self, gpu: &Gpu) {
        self.pool = Arc::downgrade(&gpu.shared.pool);
    }
}

impl Deref for PooledBuffer {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        &self.buffer
    }
}

impl Drop for PooledBuffer {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            let mut buffers = lock(&pool);
            if buffers.len() == MAX_FREE_BUFFERS {
                buffers.remove(0);
            }
            buffers.push(self.buffer.clone());
        }
    }
}

impl Gpu {
    pub(crate) fn create_buffer(&self, byte_count: u64, usage: BufferUsages) -> Buffer {
        self.update_statistics(|statistics| statistics.buffer_count += 1);
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("hypso"),
            size: byte_count.next_multiple_of(QUAD_BYTES),
            usage,
            mapped_at_creation: usage.contains(BufferUsages::MAP_WRITE),
        })
    }

    /// A buffer of at least `byte_count` bytes, with arbitrary contents.
    pub(super) fn acquire_buffer(&self, byte_count: u64, usage: BufferUsages) -> PooledBuffer {
        // Sizes are rounded up, so that a table whose length varies finds its buffer again.
        let size = byte_count.max(MIN_POOLED_BYTES).next_power_of_two();
        let mut buffers = lock(&self.shared.pool);
        let index = buffers
            .iter()
            .position(|buffer| buffer.size() == size && buffer.usage() == usage);
        let buffer = index.map_or_else(
            || self.create_buffer(size, usage),
            |index| buffers.remove(index),
        );
        PooledBuffer {
            buffer,
            pool: Arc::downgrade(&self.shared.pool),
        }
    }

    /// The write takes effect at the next submission.
    pub(super) fn write_buffer(&self, buffer: &Buffer, bytes: &[u8]) {
        self.update_statistics(|statistics| statistics.uploaded_bytes += bytes.len() as u64);
        if !bytes.is_empty() {
            self.queue.write_buffer(buffer, 0, bytes);
        }
    }

    /// A read-only input of a shader. Its usage differs from that of scratch buffers, which may
    /// be in the pool while an encoder still refers to them.
    pub(super) fn upload_input(&self, bytes: &[u8]) -> PooledBuffer {
        let buffer = self.acquire_buffer(
            bytes.len() as u64,
            BufferUsages::STORAGE | BufferUsages::COPY_DST,
        );
        self.write_buffer(&buffer, bytes);
        buffer
    }
}
