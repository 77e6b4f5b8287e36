//! Runs shaders/count.wgsl.

use std::pin::Pin;
use std::task::{Context, Poll};

use wgpu::{CommandEncoder, TextureUsages};

use super::buffers::{PooledBuffer, STORAGE_USAGE};
use super::kernels::{Dispatch, Operation, Params};
use super::readback::Readback;
use super::{Gpu, GpuMap};
use crate::Result;
use crate::backend::check_total;
use crate::error::invalid;
use crate::histogram::{CountRequest, Counts};

/// The bytes before the bins in count.wgsl's `Counters`.
const HEADER_BYTES: u64 = 256;
const WORD_BYTES: u64 = size_of::<u32>() as u64;

/// The device's side of one pass, to which any number of maps are added.
#[derive(Debug)]
pub(crate) struct CountPass {
    gpu: Gpu,
    operation: Operation,
    params: Params,
    counters: PooledBuffer,
    counter_bytes: u64,
    nodes: PooledBuffer,
    row_weights: PooledBuffer,
    expected_total: Option<u64>,
}

impl CountPass {
    /// `total` is the weight of all texels that will be added. Without `row_weights` each weighs 1.
    pub fn new(
        gpu: &Gpu,
        request: &CountRequest,
        total: u64,
        row_weights: &[u32],
        is_instrumented: bool,
    ) -> Result<Self> {
        let is_refinement = !request.is_first_pass();
        let has_carry = total > u32::MAX.into();
        let bins = request.bins.uncounted_range();
        let counter_bytes =
            HEADER_BYTES + (1 + u64::from(has_carry)) * WORD_BYTES * bins.len() as u64;
        let nodes = if is_refinement {
            request.bins.nodes()
        } else {
            &[]
        };
        gpu.with_error_scopes(|| {
            let mut pass = Self {
                gpu: gpu.clone(),
                operation: Operation::Count {
                    is_refinement,
                    has_weights: !row_weights.is_empty(),
                    has_carry,
                    is_instrumented,
                },
                params: Params {
                    first_uncounted_bin: bins.start as u32,
                    bin_count: if has_carry { bins.len() as u32 } else { 0 },
                    ..Params::default()
                },
                counters: gpu.acquire_buffer(counter_bytes, STORAGE_USAGE),
                counter_bytes,
                nodes: gpu.upload_input(bytemuck::cast_slice(nodes)),
                row_weights: gpu.upload_input(bytemuck::cast_slice(row_weights)),
                expected_total: if is_refinement {
                    request.expected_total
                } else {
                    Some(total)
                },
            };
            // If the pass is abandoned, an encoder may still need what they hold.
            pass.nodes.detach();
            pass.row_weights.detach();
            Ok(pass)
        })
    }

    pub fn record_clear(&self, encoder: &mut CommandEncoder) {
        encoder.clear_buffer(&self.counters, 0, Some(self.counter_bytes));
    }

    /// `first_row` is the index of the weight of the map's first row.
    pub fn record_map(
        &self,
        encoder: &mut CommandEncoder,
        map: &GpuMap,
        first_row: usize,
    ) -> Result<()> {
        map.check_usage(TextureUsages::COPY_SRC)?;
        let ranges = self.gpu.divide_rows(&[map])?;
        let access = self.gpu.access_map(map, &ranges);
        let has_weights = matches!(
            self.operation,
            Operation::Count {
                has_weights: true,
                ..
            }
        );
        for rows in &ranges {
            access.record_load(encoder, rows);
            let first_row = if has_weights {
                (first_row + rows.start) as u32
            } else {
                0
            };
            let dispatch = Dispatch {
                operation: self.operation,
                params: Params {
                    first_row,
                    ..self.params
                },
                input: Some(access.bind_rows(rows)),
                output: None,
                buffers: &[&self.counters, &self.nodes, &self.row_weights],
            };
            self.gpu.record_dispatch(encoder, dispatch)?;
        }
        Ok(())
    }

    pub fn record_readback(self, encoder: &mut CommandEncoder) -> PendingCounts {
        let readback = Readback::record(&self.gpu, encoder, &self.counters, 0, self.counter_bytes);
        PendingCounts {
            state: Some((self, readback)),
        }
    }

    fn decode_counts(&self, bytes: &[u8]) -> Result<Vec<u64>> {
        let words: &[u32] =
            bytemuck::cast_slice(&bytes[HEADER_BYTES as usize..self.counter_bytes as usize]);
        let (low_words, high_words) = words.split_at(words.len() - self.params.bin_count as usize);
        let mut counts = Vec::from_iter(low_words.iter().map(|word| u64::from(*word)));
        for (count, word) in counts.iter_mut().zip(high_words) {
            *count += u64::from(*word) << u32::BITS;
        }
        if let Some(expected) = self.expected_total {
            check_total(&counts, expected)?;
        }
        Ok(counts)
    }
}

/// Counts that arrive after their encoder has been submitted and has run.
///
/// Call [`PendingCounts::try_take`] once a frame, or await it. As with wgpu's own callbacks, a
/// future completes only while something submits to or polls the device.
#[derive(Debug)]
#[must_use]
pub struct PendingCounts {
    state: Option<(CountPass, Readback)>,
}

/// The counts, and the shader's global atomics and loads if it was instrumented.
type CountResult = (Counts, [u32; 2]);

impl PendingCounts {
    fn get_state(&self) -> Result<&(CountPass, Readback)> {
        let Some(state) = &self.state else {
            invalid!("the counts have already been taken")
        };
        Ok(state)
    }

    fn take(&mut self) -> Result<CountResult> {
        self.get_state()?;
        let (mut pass, readback) = self.state.take().expect("it was checked above");
        let view = readback.wait_for_view(&pass.gpu)?;
        let result = (
            Counts(pass.decode_counts(&view)?),
            bytemuck::pod_read_unaligned(&view[..2 * WORD_BYTES as usize]),
        );
        drop(view);
        readback.recycle(&pass.gpu)?;
        pass.nodes.attach(&pass.gpu);
        pass.row_weights.attach(&pass.gpu);
        Ok(result)
    }

    /// Polls the device without blocking, and returns the counts if they have arrived.
    ///
    /// # Errors
    /// If the device failed, the encoder was dropped, or the counts have already been taken.
    pub fn try_take(&mut self) -> Result<Option<Counts>> {
        let (pass, readback) = self.get_state()?;
        pass.gpu.poll(wgpu::PollType::Poll)?;
        if !readback.mapping.is_complete(None) {
            return Ok(None);
        }
        Ok(Some(self.take()?.0))
    }

    /// Its encoder must have been submitted as `submission`.
    pub(crate) fn wait(mut self, submission: super::Submission) -> Result<CountResult> {
        self.get_state()?.0.gpu.wait_for(submission)?;
        self.take()
    }
}

impl Future for PendingCounts {
    type Output = Result<Counts>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<Counts>> {
        self.get_state()?
            .1
            .mapping
            .is_complete(Some(context.waker()));
        self.try_take()
            .transpose()
            .map_or(Poll::Pending, Poll::Ready)
    }
}

impl Gpu {
    /// Records one count of `map` into `encoder`, without waiting. `request` comes from a
    /// [`Fitter`](crate::Fitter), which takes the result.
    ///
    /// # Errors
    /// If the map has another type than the fitter or cannot be read, or the device fails.
    pub fn record_count(
        &self,
        encoder: &mut CommandEncoder,
        map: &GpuMap,
        request: &CountRequest,
    ) -> Result<PendingCounts> {
        if map.sample() != request.sample {
            invalid!(
                "the map is {}; the request expects {}",
                map.sample(),
                request.sample
            );
        }
        // The fitter checks the sum, which may include other maps.
        let mut pending =
            self.record_count_pass(encoder, std::slice::from_ref(map), request, false)?;
        if let Some((pass, _)) = pending.state.as_mut().filter(|_| !request.is_first_pass()) {
            pass.expected_total = None;
        }
        Ok(pending)
    }

    pub(crate) fn record_count_pass(
        &self,
        encoder: &mut CommandEncoder,
        maps: &[GpuMap],
        request: &CountRequest,
        is_instrumented: bool,
    ) -> Result<PendingCounts> {
        let total = maps.iter().map(|map| map.size().texel_count()).sum();
        let pass = CountPass::new(self, request, total, &[], is_instrumented)?;
        self.with_error_scopes(|| {
            pass.record_clear(encoder);
            for map in maps {
                pass.record_map(encoder, map, 0)?;
            }
            Ok(pass.record_readback(encoder))
        })
    }

    /// One pass over `maps`, in one round trip.
    pub(crate) fn count_maps(&self, maps: &[GpuMap], request: &CountRequest) -> Result<Vec<u64>> {
        let (pending, submission) =
            self.submit(|encoder| self.record_count_pass(encoder, maps, request, false))?;
        Ok(pending.wait(submission)?.0.0)
    }
}
