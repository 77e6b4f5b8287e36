//! Falling back to the CPU.

use std::sync::Mutex;

use bytemuck::{cast_slice, cast_slice_mut};

use super::*;
use crate::exec::NO_PROGRESS;
use crate::histogram::InputContext;
use crate::mapping::FitQuery;
use crate::raster::{RowSource, Tile};
use crate::{Fitter, Size, Target, View};

const INPUT: [f32; 4] = [0.1, 0.2, 0.3, 0.4];

/// Counts and remaps [`INPUT`], and calls `between_passes` before the remap.
fn reshape(
    gpu: Box<dyn ComputeBackend>,
    may_fall_back: bool,
    between_passes: impl Fn(),
) -> Result<[f32; 4]> {
    let dispatcher = BackendDispatcher {
        gpu: Some(gpu),
        may_fall_back,
        ..Default::default()
    };
    let view = View::new(&INPUT, Size::new(2, 2)?)?;
    let map = Mosaic::new(
        vec![Tile::new(
            view.info.clone(),
            RowSource::Direct(Box::new(view)),
        )],
        true,
    );
    let executor = Executor {
        thread_count: 1,
        on_progress: NO_PROGRESS,
        seconds: &Mutex::default(),
    };
    let query = FitQuery::new(
        Target::linear().into(),
        InputContext::in_memory(Sample::F32),
    );
    let fitter = Fitter::resume(crate::histogram::AdaptiveHistogram::new(Sample::F32), query);
    let selection = Selection::new(&map);
    let mapping = fitter
        .run(|request| dispatcher.count(selection, request, executor))?
        .to_mapping();
    between_passes();
    let mut output = [0.0; 4];
    let remapper = dispatcher.prepare_remap(&map, mapping.get_table(Sample::F32)?)?;
    remapper.remap(
        &map.strips[0],
        cast_slice(&INPUT),
        cast_slice_mut(&mut output),
        &mut Scratch::default(),
    )?;
    assert_eq!(
        dispatcher.adapter_name(),
        None,
        "the report must name the CPU"
    );
    Ok(output)
}

/// Loses one texel in every refinement pass.
struct MiscountingBackend;

impl ComputeBackend for MiscountingBackend {
    fn adapter_name(&self) -> Option<String> {
        Some("miscounting".into())
    }

    fn count(
        &self,
        texels: Selection,
        request: &CountRequest,
        executor: Executor,
    ) -> Result<Vec<u64>> {
        let mut counts = CpuBackend.count(texels, request, executor)?;
        if !request.is_first_pass() {
            *counts.iter_mut().find(|count| **count > 0).unwrap() -= 1;
        }
        Ok(counts)
    }

    fn prepare_remap<'a>(
        &'a self,
        map: &'a Mosaic,
        table: &'a LookupTable,
    ) -> Result<Box<dyn Remapper + 'a>> {
        CpuBackend.prepare_remap(map, table)
    }
}

#[test]
fn refinement_miscount_fails_under_gpu_and_falls_back_under_auto() {
    let run = |may_fall_back| reshape(Box::new(MiscountingBackend), may_fall_back, || {});
    std::assert_matches!(run(false), Err(Error::Gpu(GpuError::Miscount { .. })));
    assert_eq!(run(true).unwrap(), [0.125, 0.375, 0.625, 0.875]);
}

#[cfg(feature = "gpu")]
#[test]
fn lost_device_fails_under_gpu_and_falls_back_under_auto() {
    for (may_fall_back, is_lost_at_start) in
        [(false, false), (false, true), (true, false), (true, true)]
    {
        let Some(gpu) = gpu::open_for_test() else {
            return;
        };
        let device = gpu.device().clone();
        if is_lost_at_start {
            device.destroy();
        }
        let result = reshape(Box::new(gpu::GpuBackend::new(gpu)), may_fall_back, || {
            device.destroy()
        });
        if may_fall_back {
            assert_eq!(result.unwrap(), [0.125, 0.375, 0.625, 0.875]);
        } else {
            std::assert_matches!(result, Err(Error::Gpu(_)));
        }
    }
}
