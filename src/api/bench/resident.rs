//! Times a map that is already in each back end's memory.

use bytemuck::{cast_slice, cast_slice_mut};
use serde::Serialize;
use wgpu::CommandEncoder;

use super::maps::{FLOAT_KIND, TestMaps};
use super::{BANDS, compute_medians, measure_seconds};
use crate::api::slices::{count_slice, remap_slice};
use crate::backend::gpu::{CountPass, QUAD_BYTES, STORAGE_USAGE};
use crate::{
    CountRequest, Fitter, Gpu, GpuMap, Mapping, Options, Result, Sample, Size, Target, Texel, Ties,
};

const CPU_RUN_COUNT: usize = 3;
/// Runs that a median is taken of, and times that a kernel is repeated in each, on hardware.
const HARDWARE_RUN_COUNT: usize = 9;

/// One map and target. Ties are kept, so that the whole job runs on the back end.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Case {
    /// `smooth`, `mostly-sea`, `terraced`, `random` or `flat`; or `metres`, which is f32.
    pub kind: &'static str,
    /// The type of the texels.
    pub sample: Sample,
    /// `bands`, or `rank` for the quadratic target.
    pub target: &'static str,
    /// In texels.
    pub width: usize,
    /// In texels.
    pub height: usize,
    /// The CPU back end.
    pub cpu: Steps,
    /// The GPU back end.
    pub gpu: Option<GpuSteps>,
}

/// Wall-clock times of the steps that both back ends have.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Steps {
    /// All counting passes, until their counts are on the host.
    pub count: f64,
    /// Fitting and building the table, which is the CPU's work on both.
    pub fit: f64,
    /// Until every texel is remapped.
    pub remap: f64,
    /// All three.
    pub total: f64,
}

/// The GPU's times.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct GpuSteps {
    /// Sending the map to the device, once.
    pub upload: f64,
    /// With the map there.
    #[serde(flatten)]
    pub steps: Steps,
    /// Reading the map back, once.
    pub readback: f64,
    /// A copy of the map on the device. The count's limit is half of this, and the remap's all.
    pub copy: f64,
    /// The first pass of the count shader alone.
    pub count_kernel: Option<f64>,
    /// The remap shader alone.
    pub remap_kernel: Option<f64>,
    /// The first pass's global atomic operations for each texel.
    pub atomics_per_texel: f64,
    /// How many times the first pass reads each texel.
    pub reads_per_texel: f64,
    /// Whether the mapping and the remapped texels equal the CPU's.
    pub same_as_cpu: bool,
}

/// Returns the mapping, and the times in the order of the fields of [`Steps`].
fn time_steps(
    sample: Sample,
    options: &Options,
    mut count: impl FnMut(&CountRequest) -> Result<Vec<u64>>,
    remap: impl FnOnce(&Mapping) -> Result<()>,
) -> Result<(Mapping, [f64; 4])> {
    let mut count_seconds = 0.0;
    let (mapping, seconds) = measure_seconds(|| {
        let fit = Fitter::new(sample, options).run(|request| {
            let (counts, seconds) = measure_seconds(|| count(request))?;
            count_seconds += seconds;
            Ok(counts)
        })?;
        let mapping = fit.to_mapping();
        mapping.get_table(sample)?;
        Ok(mapping)
    })?;
    let remap_seconds = measure_seconds(|| remap(&mapping))?.1;
    Ok((
        mapping,
        [
            count_seconds,
            seconds - count_seconds,
            remap_seconds,
            seconds + remap_seconds,
        ],
    ))
}

impl From<[f64; 4]> for Steps {
    fn from([count, fit, remap, total]: [f64; 4]) -> Self {
        Self {
            count,
            fit,
            remap,
            total,
        }
    }
}

pub(super) fn create_device_map<T: Texel>(gpu: &Gpu, values: &[T], size: Size) -> Result<GpuMap> {
    let buffer =
        gpu.with_error_scopes(|| Ok(gpu.create_buffer(size_of_val(values) as u64, STORAGE_USAGE)))?;
    let map = GpuMap::from_buffer::<T>(&buffer, size)?;
    gpu.upload_map(&map, cast_slice(values))?;
    gpu.wait_for(None)?;
    Ok(map)
}

fn get_run_count(gpu: &Gpu) -> usize {
    if gpu.adapter().is_hardware() {
        HARDWARE_RUN_COUNT
    } else {
        1
    }
}

/// The time of some commands, which are repeated so that the submission's latency is negligible.
fn time_commands(gpu: &Gpu, record: impl Fn(&mut CommandEncoder) -> Result<()>) -> Result<f64> {
    let run_count = get_run_count(gpu);
    let repeat_count = 2 * run_count - 1;
    let [seconds] = compute_medians(run_count, || {
        let mut encoder = gpu.device().create_command_encoder(&Default::default());
        let commands = gpu.with_error_scopes(|| {
            for _ in 0..repeat_count {
                record(&mut encoder)?;
            }
            Ok(encoder.finish())
        })?;
        Ok([measure_seconds(|| gpu.wait_for(gpu.queue().submit([commands])))?.1])
    })?;
    Ok(seconds / repeat_count as f64)
}

/// The times of the first counting pass and of the remap.
pub(super) fn time_kernels(
    gpu: &Gpu,
    source: &GpuMap,
    destination: &GpuMap,
    mapping: &Mapping,
) -> Result<[f64; 2]> {
    let sample = source.sample();
    let pass = CountPass::new(
        gpu,
        &CountRequest::first_pass(sample),
        source.size().texel_count(),
        &[],
        false,
    )?;
    let uploaded = gpu.upload_mapping(mapping, sample, sample)?;
    Ok([
        time_commands(gpu, |encoder| pass.record_map(encoder, source, 0))?,
        time_commands(gpu, |encoder| {
            gpu.record_remap(encoder, source, destination, &uploaded)
        })?,
    ])
}

/// The global atomics and the reads of the first pass, for each texel.
pub(super) fn measure_count_costs(gpu: &Gpu, map: &GpuMap) -> Result<[f64; 2]> {
    let request = CountRequest::first_pass(map.sample());
    let (pending, submission) = gpu.submit(|encoder| {
        gpu.record_count_pass(encoder, std::slice::from_ref(map), &request, true)
    })?;
    let [atomic_count, load_count] = pending.wait(submission)?.1.map(f64::from);
    let texels_per_load = QUAD_BYTES as f64 / map.sample().bytes() as f64;
    Ok([atomic_count, load_count * texels_per_load]
        .map(|count| count / map.size().texel_count() as f64))
}

fn time_gpu<T: Texel>(
    gpu: &Gpu,
    values: &[T],
    size: Size,
    options: &Options,
    expected: (&Mapping, &[T]),
) -> Result<GpuSteps> {
    let destination = create_device_map(gpu, values, size)?;
    let (source, upload) = measure_seconds(|| create_device_map(gpu, values, size))?;
    let [source_buffer, destination_buffer] =
        [&source, &destination].map(|map| map.get_buffer().expect("it was created above"));
    let copy = time_commands(gpu, |encoder| {
        encoder.copy_buffer_to_buffer(source_buffer, 0, destination_buffer, 0, None);
        Ok(())
    })?;
    let [count_kernel, remap_kernel] = time_kernels(gpu, &source, &destination, expected.0)?;
    let [atomics_per_texel, reads_per_texel] = measure_count_costs(gpu, &source)?;

    let sources = std::slice::from_ref(&source);
    let mut has_same_mapping = true;
    let steps = compute_medians(2 * get_run_count(gpu) - 1, || {
        let remap = |mapping: &Mapping| {
            gpu.remap_maps(
                sources,
                std::slice::from_ref(&destination),
                mapping.get_table(T::SAMPLE)?,
            )?;
            gpu.wait_for(None)
        };
        let (mapping, seconds) = time_steps(
            T::SAMPLE,
            options,
            |request| gpu.count_maps(sources, request),
            remap,
        )?;
        has_same_mapping &= mapping == *expected.0;
        Ok(seconds)
    })?;
    let mut output = values.to_vec();
    let readback =
        measure_seconds(|| gpu.download_map(&destination, cast_slice_mut(&mut output)))?.1;
    Ok(GpuSteps {
        upload,
        steps: steps.into(),
        readback,
        copy,
        count_kernel: Some(count_kernel),
        remap_kernel: Some(remap_kernel),
        atomics_per_texel,
        reads_per_texel,
        same_as_cpu: has_same_mapping
            && cast_slice::<T, u8>(&output) == cast_slice::<T, u8>(expected.1),
    })
}

fn time_backends<T: Texel>(
    values: &[T],
    size: Size,
    options: &Options,
    gpu: Option<&Gpu>,
    thread_count: usize,
) -> Result<(Steps, Option<GpuSteps>)> {
    let mut output = values.to_vec();
    let mut last_mapping = None;
    let cpu = compute_medians(CPU_RUN_COUNT, || {
        output.copy_from_slice(values);
        let remap = |mapping: &Mapping| {
            remap_slice(&mut output, mapping.get_table(T::SAMPLE)?, thread_count)
        };
        let (mapping, seconds) = time_steps(
            T::SAMPLE,
            options,
            |request| count_slice(values, request, thread_count),
            remap,
        )?;
        last_mapping = Some(mapping);
        Ok(seconds)
    })?;
    let gpu = gpu
        .zip(last_mapping)
        .map(|(gpu, mapping)| time_gpu(gpu, values, size, options, (&mapping, &output)));
    Ok((cpu.into(), gpu.transpose()?))
}

pub(super) fn time_case(
    maps: &TestMaps,
    kind: &'static str,
    target: &'static str,
    gpu: Option<&Gpu>,
    thread_count: usize,
) -> Result<Case> {
    let options = Options::new(if target == "bands" {
        Target::parse_bands(BANDS)?
    } else {
        Target::quadratic()
    })
    .ties(Ties::Keep);
    let (sample, (cpu, gpu)) = if kind == FLOAT_KIND {
        (
            Sample::F32,
            time_backends(
                &maps.derive_metres(),
                maps.size,
                &options,
                gpu,
                thread_count,
            )?,
        )
    } else {
        (
            Sample::U16,
            time_backends(
                &maps.derive_codes(kind),
                maps.size,
                &options,
                gpu,
                thread_count,
            )?,
        )
    };
    Ok(Case {
        kind,
        sample,
        target,
        width: maps.size.width,
        height: maps.size.height,
        cpu,
        gpu,
    })
}
