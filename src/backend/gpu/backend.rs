//! A GPU as the back end of a session. Strips travel in blocks, which stay on the device.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use wgpu::{BufferView, BufferViewMut, CommandEncoder};

use super::buffers::STORAGE_USAGE;
use super::readback::Readback;
use super::transfer::{BLOCK_BYTES, Uploader};
use super::{CountPass, Gpu, GpuMap, GpuMapping, Submission};
use crate::Result;
use crate::backend::{ComputeBackend, Remapper};
use crate::exec::{Executor, Scratch, Stage, lock};
use crate::histogram::{CountRequest, split_key};
use crate::mapping::LookupTable;
use crate::raster::{Mosaic, Rect, Selection, Strip, StripBuffers};
use crate::sample::{Keyed, Sample, with_texel};

/// wgpu cannot report a device's memory, so these are a fraction of what small ones have.
const DISCRETE_BUDGET_BYTES: u64 = 2 << 30;
const SHARED_BUDGET_BYTES: u64 = 512 << 20;

/// Consecutive strips of one tile.
struct Block {
    strips: Range<usize>,
    rect: Rect,
}

fn list_blocks(map: &Mosaic) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for strip in &map.strips {
        let fits = |block: &&mut Block| {
            (block.rect.texel_count() + strip.rect.texel_count()) * map.encoding.sample.bytes()
                <= BLOCK_BYTES
        };
        match blocks
            .last_mut()
            .filter(|block| strip.first_row > 0 && fits(block))
        {
            Some(block) => {
                block.strips.end += 1;
                block.rect.rows.end = strip.rect.rows.end;
            }
            None => blocks.push(Block {
                strips: strip.index..strip.index + 1,
                rect: strip.rect.clone(),
            }),
        }
    }
    blocks
}

/// Which of a block's texels are replaced by a filler, since they are not counted.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Exclusion {
    None,
    Duplicates,
    Mask,
}

#[derive(Clone)]
struct DeviceBlock {
    map: GpuMap,
    filler_weight: u64,
}

/// A key that no refinement pass counts.
fn get_filler_key(sample: Sample) -> u64 {
    if sample.is_float() {
        sample.nearest_key(f64::NAN)
    } else {
        0
    }
}

#[derive(Default)]
struct ResidentBlocks {
    /// By the index of the first strip.
    blocks: HashMap<(usize, Exclusion), DeviceBlock>,
    byte_count: u64,
}

#[derive(Default)]
struct UploadBuffers {
    uploader: Uploader,
    strip: StripBuffers,
}

pub(crate) struct GpuBackend {
    gpu: Gpu,
    budget_bytes: u64,
    resident: Mutex<ResidentBlocks>,
}

impl GpuBackend {
    pub fn new(gpu: Gpu) -> Self {
        let is_discrete = gpu.device().adapter_info().device_type == wgpu::DeviceType::DiscreteGpu;
        Self::with_budget(
            gpu,
            if is_discrete {
                DISCRETE_BUDGET_BYTES
            } else {
                SHARED_BUDGET_BYTES
            },
        )
    }

    pub fn with_budget(gpu: Gpu, budget_bytes: u64) -> Self {
        Self {
            gpu,
            budget_bytes,
            resident: Mutex::default(),
        }
    }

    /// Writes the block's texels to `view`, and returns the weight of those that it replaced.
    fn fill_block(
        selection: Selection,
        block: &Block,
        exclusion: Exclusion,
        buffers: &mut StripBuffers,
        view: &mut BufferViewMut,
    ) -> Result<u64> {
        let sample = selection.map.encoding.sample;
        let mut filler_weight = 0;
        let mut offset = 0;
        for strip in &selection.map.strips[block.strips.clone()] {
            selection.load_strip(strip, buffers)?;
            if exclusion != Exclusion::None {
                let width = strip.rect.columns.len();
                with_texel!(sample, T => {
                    let texels: &mut [T] = bytemuck::cast_slice_mut(buffers.texels.bytes_mut());
                    let flags = buffers.is_counted.iter().enumerate();
                    for (index, _) in flags.filter(|(_, flag)| !**flag) {
                        texels[index] = T::from_wide_key(get_filler_key(sample));
                        filler_weight +=
                            u64::from(selection.get_weight(strip.rect.rows.start + index / width));
                    }
                });
            }
            let bytes = buffers.texels.bytes();
            view.slice(offset..offset + bytes.len())
                .copy_from_slice(bytes);
            offset += bytes.len();
        }
        Ok(filler_weight)
    }

    /// Submits what `record` does with a block, which is uploaded unless it is resident.
    fn submit_block<T>(
        &self,
        selection: Selection,
        block: &Block,
        exclusion: Exclusion,
        buffers: &mut UploadBuffers,
        record: impl FnOnce(&mut CommandEncoder, &GpuMap) -> Result<T>,
    ) -> Result<(T, Submission, u64)> {
        let key = (block.strips.start, exclusion);
        let resident = lock(&self.resident).blocks.get(&key).cloned();
        if let Some(DeviceBlock { map, filler_weight }) = resident {
            let (result, submission) = self.gpu.submit(|encoder| record(encoder, &map))?;
            return Ok((result, submission, filler_weight));
        }
        let sample = selection.map.encoding.sample;
        let size = block.rect.size();
        let byte_count = block.rect.texel_count() * sample.bytes();
        let stays_resident = {
            let mut resident = lock(&self.resident);
            resident.byte_count += byte_count as u64;
            resident.byte_count <= self.budget_bytes
        };
        let mut pooled = None;
        let buffer = self.gpu.with_error_scopes(|| {
            Ok(if stays_resident {
                self.gpu.create_buffer(byte_count as u64, STORAGE_USAGE)
            } else {
                wgpu::Buffer::clone(
                    pooled.insert(self.gpu.acquire_buffer(byte_count as u64, STORAGE_USAGE)),
                )
            })
        })?;
        let map = GpuMap::from_layout(
            &buffer,
            sample,
            size,
            0,
            (size.width * sample.bytes()) as u64,
        )?;
        let mut filler_weight = 0;
        let fill = |view: &mut BufferViewMut| {
            filler_weight =
                Self::fill_block(selection, block, exclusion, &mut buffers.strip, view)?;
            Ok(())
        };
        let (result, submission) =
            buffers
                .uploader
                .upload(&self.gpu, &buffer, byte_count, fill, |encoder| {
                    record(encoder, &map)
                })?;
        if stays_resident {
            lock(&self.resident)
                .blocks
                .insert(key, DeviceBlock { map, filler_weight });
        }
        Ok((result, submission, filler_weight))
    }
}

impl ComputeBackend for GpuBackend {
    fn adapter_name(&self) -> Option<String> {
        Some(self.gpu.adapter().name)
    }

    fn invalidate(&self) {
        *lock(&self.resident) = ResidentBlocks::default();
    }

    fn count(
        &self,
        selection: Selection,
        request: &CountRequest,
        executor: Executor,
    ) -> Result<Vec<u64>> {
        let map = selection.map;
        let blocks = list_blocks(map);
        let total = blocks
            .iter()
            .map(|block| selection.sum_weights(&block.rect))
            .sum();
        let pass = CountPass::new(&self.gpu, request, total, selection.row_weights, false)?;
        self.gpu.submit(|encoder| {
            pass.record_clear(encoder);
            Ok(())
        })?;
        let workers = executor.run_pass(
            Stage::Count,
            blocks.len(),
            || Ok((UploadBuffers::default(), 0)),
            |(buffers, filler_weight), index| {
                let block = &blocks[index];
                let exclusion = match selection.mask {
                    Some(_) => Exclusion::Mask,
                    None if map.tiles[map.strips[block.strips.start].tile_index]
                        .duplicates
                        .is_empty() =>
                    {
                        Exclusion::None
                    }
                    None => Exclusion::Duplicates,
                };
                let record = |encoder: &mut CommandEncoder, map: &GpuMap| {
                    pass.record_map(encoder, map, block.rect.rows.start)
                };
                *filler_weight += self
                    .submit_block(selection, block, exclusion, buffers, record)?
                    .2;
                Ok(())
            },
        )?;
        let (pending, submission) = self
            .gpu
            .submit(|encoder| Ok(pass.record_readback(encoder)))?;
        let mut counts = pending.wait(submission)?.0.0;
        if request.is_first_pass() {
            let filler_weight: u64 = workers.iter().map(|(_, weight)| weight).sum();
            counts[split_key(request.sample, get_filler_key(request.sample)).0] -= filler_weight;
        }
        Ok(counts)
    }

    fn prepare_remap<'a>(
        &'a self,
        map: &'a Mosaic,
        table: &'a LookupTable,
    ) -> Result<Box<dyn Remapper + 'a>> {
        let blocks = list_blocks(map);
        Ok(Box::new(BlockRemapper {
            backend: self,
            map,
            mapping: self.gpu.upload_table(table)?,
            output: table.output,
            states: blocks
                .iter()
                .map(|block| {
                    Mutex::new(BlockState {
                        unread_strip_count: block.strips.len(),
                        readback: None,
                        view: None,
                    })
                })
                .collect(),
            blocks,
        }))
    }
}

/// Remaps a whole block when one of its strips is first requested, and the next block with it.
struct BlockRemapper<'a> {
    backend: &'a GpuBackend,
    map: &'a Mosaic<'a>,
    mapping: GpuMapping,
    output: Sample,
    blocks: Vec<Block>,
    states: Vec<Mutex<BlockState>>,
}

struct BlockState {
    unread_strip_count: usize,
    view: Option<Arc<BufferView>>,
    readback: Option<(Readback, Submission)>,
}

impl BlockRemapper<'_> {
    fn start_block(
        &self,
        block: &Block,
        state: &mut BlockState,
        buffers: &mut UploadBuffers,
    ) -> Result<()> {
        if state.readback.is_some() || state.unread_strip_count == 0 {
            return Ok(());
        }
        let gpu = &self.backend.gpu;
        let size = block.rect.size();
        let row_bytes = (size.width * self.output.bytes()) as u64;
        let byte_count = row_bytes * size.height as u64;
        let record = |encoder: &mut CommandEncoder, source: &GpuMap| {
            let buffer = gpu.acquire_buffer(byte_count, STORAGE_USAGE);
            gpu.record_remap(
                encoder,
                source,
                &GpuMap::from_layout(&buffer, self.output, size, 0, row_bytes)?,
                &self.mapping,
            )?;
            Ok(Readback::record(gpu, encoder, &buffer, 0, byte_count))
        };
        let (readback, submission, _) = self.backend.submit_block(
            Selection::new(self.map),
            block,
            Exclusion::None,
            buffers,
            record,
        )?;
        state.readback = Some((readback, submission));
        Ok(())
    }

    fn wait_for_block(&self, index: usize, buffers: &mut UploadBuffers) -> Result<Arc<BufferView>> {
        let state = &mut *lock(&self.states[index]);
        self.start_block(&self.blocks[index], state, buffers)?;
        if let (None, Some((readback, submission))) = (&state.view, &state.readback) {
            if let Some(next) = self.blocks.get(index + 1) {
                self.start_block(next, &mut lock(&self.states[index + 1]), buffers)?;
            }
            self.backend.gpu.wait_for(submission.clone())?;
            state.view = Some(readback.wait_for_view(&self.backend.gpu)?.into());
        }
        Ok(state.view.clone().expect("each strip is requested once"))
    }
}

impl Remapper for BlockRemapper<'_> {
    fn remap(
        &self,
        strip: &Strip,
        _: &[u8],
        output: &mut [u8],
        scratch: &mut Scratch,
    ) -> Result<()> {
        let index = self
            .blocks
            .partition_point(|block| block.strips.end <= strip.index);
        let first_row = strip.rect.rows.start - self.blocks[index].rect.rows.start;
        let offset = first_row * strip.rect.columns.len() * self.output.bytes();
        output.copy_from_slice(
            &self.wait_for_block(index, scratch.get())?[offset..offset + output.len()],
        );

        let mut state = lock(&self.states[index]);
        state.unread_strip_count -= 1;
        if state.unread_strip_count == 0
            && let Some((readback, _)) = state.readback.take()
        {
            state.view = None;
            readback.recycle(&self.backend.gpu)?;
        }
        Ok(())
    }
}
