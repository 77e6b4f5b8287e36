//! The counted costs of the shaders and of a session.

use std::sync::Mutex;

use bytemuck::cast_slice;

use super::*;
use crate::backend::ComputeBackend;
use crate::backend::cpu::{self, CpuBackend};
use crate::exec::{Executor, NO_PROGRESS, Scratch};
use crate::raster::{Mosaic, RowSource, Selection, Tile};
use crate::{CountRequest, Histogram, Mapping, Sample, Size, Target, View};

fn upload_codes(gpu: &Gpu, codes: &[u16], size: Size) -> GpuMap {
    let buffer = gpu.create_buffer(size_of_val(codes) as u64, STORAGE_USAGE);
    let map = GpuMap::from_buffer::<u16>(&buffer, size).unwrap();
    gpu.upload_map(&map, cast_slice(codes)).unwrap();
    map
}

#[cfg(feature = "generate")]
#[test]
fn large_smooth_terrain_is_read_at_most_one_and_a_half_times() {
    use crate::raster::RasterSource;
    let Some(gpu) = open_for_test() else { return };
    let generator = crate::api::TerrainGenerator::new(Size::new(16384, 16384).unwrap(), 1);
    let size = Size::new(16384, KernelConstants::DEFAULT.count_tile[1] as usize).unwrap();
    let mut codes = vec![0u16; size.texel_count() as usize];
    generator
        .read_rows(
            8192..8192 + size.height,
            &mut Scratch::default(),
            bytemuck::cast_slice_mut(&mut codes),
        )
        .unwrap();
    let gpu = gpu.with_constants(KernelConstants {
        window_bins: 8192,
        ..KernelConstants::DEFAULT
    });
    let maps = [upload_codes(&gpu, &codes, size)];
    let request = CountRequest::first_pass(Sample::U16);
    let (pending, submission) = gpu
        .submit(|encoder| gpu.record_count_pass(encoder, &maps, &request, true))
        .unwrap();
    let (counts, [_, load_count]) = pending.wait(submission).unwrap();
    assert!(counts == request.count(&codes).unwrap());
    assert!(f64::from(load_count) * QUAD_BYTES as f64 <= 1.5 * size_of_val(&codes[..]) as f64);
}

#[test]
fn counts_carry_past_32_bits() {
    let Some(gpu) = open_for_test() else { return };
    let map = upload_codes(&gpu, &[7; 1024], Size::new(1024, 1).unwrap());
    let weight = 1 << 21;
    let pass = CountPass::new(
        &gpu,
        &CountRequest::first_pass(Sample::U16),
        5 << 31,
        &[weight],
        false,
    )
    .unwrap();
    let (pending, submission) = gpu
        .submit(|encoder| {
            pass.record_clear(encoder);
            for _ in 0..5 {
                pass.record_map(encoder, &map, 0)?;
            }
            Ok(pass.record_readback(encoder))
        })
        .unwrap();
    assert_eq!(pending.wait(submission).unwrap().0.0[7], 5 << 31);
}

#[test]
fn session_uploads_once_unless_the_map_exceeds_the_device_budget() {
    let Some(shared) = open_for_test() else {
        return;
    };
    let size = Size::new(2500, 2000).unwrap();
    let codes = Vec::from_iter((0..size.texel_count()).map(|index| (index / 100) as u16));
    let view = View::new(&codes, size).unwrap();
    let map = Mosaic::new(
        vec![Tile::new(
            view.info.clone(),
            RowSource::Direct(Box::new(view)),
        )],
        true,
    );
    let executor = Executor {
        thread_count: 2,
        on_progress: NO_PROGRESS,
        seconds: &Mutex::default(),
    };
    let request = CountRequest::first_pass(Sample::U16);
    let expected_counts = CpuBackend
        .count(Selection::new(&map), &request, executor)
        .unwrap();
    let mapping = Mapping::fit(&Histogram::of(&codes), Target::quadratic()).unwrap();
    let table = mapping.get_table(Sample::U16).unwrap();

    for (budget_bytes, expected_upload_count) in [(u64::MAX, 1), (0, 2)] {
        let gpu = Gpu::new(shared.device(), shared.queue());
        let backend = GpuBackend::with_budget(gpu.clone(), budget_bytes);
        assert!(
            backend
                .count(Selection::new(&map), &request, executor)
                .unwrap()
                == expected_counts
        );
        let remapper = backend.prepare_remap(&map, table).unwrap();
        for strip in &map.strips {
            let input: &[u8] =
                cast_slice(&codes[strip.first_row * size.width..][..strip.rect.texel_count()]);
            let [mut actual, mut expected] = [(); 2].map(|()| vec![0u16; input.len() / 2]);
            remapper
                .remap(
                    strip,
                    input,
                    bytemuck::cast_slice_mut(&mut actual),
                    &mut Scratch::default(),
                )
                .unwrap();
            cpu::remap(
                table,
                input,
                bytemuck::cast_slice_mut(&mut expected),
                size.width,
            );
            assert!(actual == expected);
        }
        let statistics = gpu.statistics();
        assert_eq!(
            statistics.uploaded_bytes / size_of_val(&codes[..]) as u64,
            expected_upload_count
        );
        // Two blocks in each pass, and the counters' clear and readback.
        assert_eq!(statistics.submission_count, 6);
    }
}
