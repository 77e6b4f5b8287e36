//! Compiles and dispatches the shaders.

use bytemuck::{Pod, Zeroable};
use serde::Serialize;
use wgpu::{BindGroupEntry, BindingResource, BufferUsages, CommandEncoder, ComputePipeline};

use super::Gpu;
use super::buffers::QUAD_BYTES;
use super::map::BoundRows;
use crate::exec::lock;
use crate::{Result, Sample};

const COMMON_SOURCE: &str = include_str!("../../../shaders/common.wgsl");
const WIDE_SOURCE: &str = include_str!("../../../shaders/wide_access.wgsl");
const NARROW_SOURCE: &str = include_str!("../../../shaders/narrow_access.wgsl");
const COUNT_SOURCE: &str = include_str!("../../../shaders/count.wgsl");
const REMAP_SOURCE: &str = include_str!("../../../shaders/remap.wgsl");
const MAX_CACHED_UNIFORMS: usize = 1 << 12;

/// The sizes that the shaders are compiled with. A device's limits reduce them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KernelConstants {
    /// Threads in a workgroup.
    pub workgroup_size: u32,
    /// The bins that the count shader holds in workgroup memory.
    pub window_bins: u32,
    /// The width in 16-byte loads and the height in rows of a workgroup's tile, when counting.
    pub count_tile: [u32; 2],
    /// The same when remapping.
    pub remap_tile: [u32; 2],
}

impl KernelConstants {
    pub(crate) const DEFAULT: Self = Self {
        workgroup_size: 256,
        window_bins: 8192,
        count_tile: [32, 256],
        remap_tile: [32, 32],
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    Count {
        is_refinement: bool,
        has_weights: bool,
        has_carry: bool,
        is_instrumented: bool,
    },
    Remap {
        output: Sample,
        is_in_place: bool,
        is_copy: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Kernel {
    operation: Operation,
    input: Sample,
    is_narrow: bool,
}

/// As in common.wgsl.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Params {
    pub width: u32,
    pub height: u32,
    pub input_offset: u32,
    pub input_pitch: u32,
    pub output_offset: u32,
    pub output_pitch: u32,
    pub first_row: u32,
    pub first_uncounted_bin: u32,
    pub bin_count: u32,
}

/// One dispatch. A count has only an input, and a remap in place only an output.
pub(super) struct Dispatch<'a> {
    pub operation: Operation,
    /// The fields that do not describe the rows.
    pub params: Params,
    pub input: Option<BoundRows>,
    pub output: Option<BoundRows>,
    /// From binding 3 on.
    pub buffers: &'a [&'a wgpu::Buffer],
}

impl Gpu {
    fn get_tile_size(&self, operation: Operation) -> [u32; 2] {
        match operation {
            Operation::Count { .. } => self.constants.count_tile,
            Operation::Remap { .. } => self.constants.remap_tile,
        }
    }

    fn list_constants(
        &self,
        Kernel {
            operation, input, ..
        }: Kernel,
    ) -> Vec<(&'static str, f64)> {
        let limits = self.device.limits();
        let max_workgroup_size = limits
            .max_compute_invocations_per_workgroup
            .min(limits.max_compute_workgroup_size_x);
        let [tile_quads, tile_rows] = self.get_tile_size(operation);
        let mut constants = vec![
            ("INPUT", input as u32),
            (
                "WORKGROUP_SIZE",
                self.constants
                    .workgroup_size
                    .min(1 << max_workgroup_size.ilog2()),
            ),
            ("TILE_QUADS", tile_quads),
            ("TILE_ROWS", tile_rows),
        ];
        match operation {
            Operation::Count {
                is_refinement,
                has_weights,
                has_carry,
                is_instrumented,
            } => {
                let max_slot_count = limits.max_compute_workgroup_storage_size / 8 * 2;
                let bin_count = crate::histogram::count_roots(input) as u32;
                constants.extend([
                    (
                        "SLOT_COUNT",
                        self.constants
                            .window_bins
                            .min(max_slot_count)
                            .min(bin_count),
                    ),
                    ("IS_REFINEMENT", is_refinement.into()),
                    ("HAS_WEIGHTS", has_weights.into()),
                    ("HAS_CARRY", has_carry.into()),
                    ("IS_INSTRUMENTED", is_instrumented.into()),
                ]);
            }
            Operation::Remap {
                output, is_copy, ..
            } => constants.extend([("OUTPUT", output as u32), ("IS_COPY", is_copy.into())]),
        }
        constants
            .into_iter()
            .map(|(name, value)| (name, value.into()))
            .collect()
    }

    fn compile_pipeline(&self, kernel: Kernel) -> ComputePipeline {
        let (entry_point, source) = match kernel.operation {
            Operation::Count { .. } => ("count", COUNT_SOURCE),
            Operation::Remap {
                is_in_place: false, ..
            } => ("remap", REMAP_SOURCE),
            Operation::Remap {
                is_in_place: true, ..
            } => ("remap_in_place", REMAP_SOURCE),
        };
        let access_source = if kernel.is_narrow {
            NARROW_SOURCE
        } else {
            WIDE_SOURCE
        };
        let label = Some(entry_point);
        let source =
            wgpu::ShaderSource::Wgsl([COMMON_SOURCE, access_source, source].concat().into());
        self.update_statistics(|statistics| statistics.pipeline_count += 1);
        self.device
            .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: None,
                module: &self
                    .device
                    .create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
                entry_point: label,
                // The shader clears its memory with all threads, where wgpu may use one.
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &self.list_constants(kernel),
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            })
    }

    fn get_pipeline(&self, kernel: Kernel) -> Result<ComputePipeline> {
        let mut pipelines = lock(&self.shared.pipelines);
        if let Some(pipeline) = pipelines.get(&kernel) {
            return Ok(pipeline.clone());
        }
        let pipeline = self.with_error_scopes(|| Ok(self.compile_pipeline(kernel)))?;
        pipelines.insert(kernel, pipeline.clone());
        Ok(pipeline)
    }

    fn get_uniform(&self, params: Params) -> wgpu::Buffer {
        let mut uniforms = lock(&self.shared.uniforms);
        if uniforms.len() == MAX_CACHED_UNIFORMS {
            uniforms.clear();
        }
        let create = || {
            let buffer = self.create_buffer(
                size_of::<Params>() as u64,
                BufferUsages::UNIFORM | BufferUsages::COPY_DST,
            );
            self.write_buffer(&buffer, bytemuck::bytes_of(&params));
            buffer
        };
        uniforms.entry(params).or_insert_with(create).clone()
    }

    pub(super) fn record_dispatch(
        &self,
        encoder: &mut CommandEncoder,
        dispatch: Dispatch,
    ) -> Result<()> {
        let Dispatch {
            operation,
            params,
            input,
            output,
            buffers,
        } = dispatch;
        // The tiles cover the output if there is one.
        let (source, covered) = (input
            .as_ref()
            .or(output.as_ref())
            .zip(output.as_ref().or(input.as_ref())))
        .expect("a dispatch has an input or an output");
        let params = Params {
            width: covered.width,
            height: covered.height,
            input_offset: source.offset,
            input_pitch: source.pitch,
            output_offset: covered.offset,
            output_pitch: covered.pitch,
            ..params
        };
        let is_narrow = source.ends_inside_quad() || covered.ends_inside_quad();
        let pipeline = self.get_pipeline(Kernel {
            operation,
            input: source.sample,
            is_narrow,
        })?;
        let uniform = self.get_uniform(params);
        let rows = [&input, &output].map(|rows| {
            rows.as_ref()
                .map(|rows| BindingResource::Buffer(rows.binding()))
        });
        let resources = [Some(uniform.as_entire_binding())]
            .into_iter()
            .chain(rows)
            .chain(
                buffers
                    .iter()
                    .map(|buffer| Some(buffer.as_entire_binding())),
            );
        let entries = Vec::from_iter((0..).zip(resources).filter_map(|(binding, resource)| {
            Some(BindGroupEntry {
                binding,
                resource: resource?,
            })
        }));
        let layout = &pipeline.get_bind_group_layout(0);
        // An invalid bind group must not reach the caller's encoder, whose `finish` would panic.
        let bind_group = self.with_error_scopes(|| {
            Ok(self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout,
                entries: &entries,
            }))
        })?;

        let lane_count = (QUAD_BYTES as usize / covered.sample.bytes()) as u32;
        let is_aligned =
            covered.offset.is_multiple_of(lane_count) && covered.pitch.is_multiple_of(lane_count);
        let quads_per_row = covered.width.div_ceil(lane_count) + u32::from(!is_aligned);
        let [tile_quads, tile_rows] = self.get_tile_size(operation);
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: Some("hypso"),
            timestamp_writes: None,
        });
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bind_group, &[]);
        pass.dispatch_workgroups(
            quads_per_row.div_ceil(tile_quads),
            covered.height.div_ceil(tile_rows),
            1,
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use wgpu::naga;

    use super::*;
    use crate::mapping::Segment;

    /// The offsets of a struct's members in the shader, and its size.
    fn get_shader_layout(name: &str) -> (Vec<(String, usize)>, usize) {
        let source = [COMMON_SOURCE, WIDE_SOURCE, REMAP_SOURCE].concat();
        let module = naga::front::wgsl::parse_str(&source).unwrap();
        let mut types = module.types.iter().map(|(_, shader_type)| shader_type);
        let shader_type = types.find(|shader_type| shader_type.name.as_deref() == Some(name));
        let naga::TypeInner::Struct { members, span } = &shader_type.unwrap().inner else {
            panic!("{name} is not a struct")
        };
        let offsets = members
            .iter()
            .map(|member| (member.name.clone().unwrap(), member.offset as usize));
        (offsets.collect(), *span as usize)
    }

    macro_rules! assert_layout {
        ($name:ident: $($field:ident),*) => {
            let fields = vec![$((stringify!($field).to_owned(), offset_of!($name, $field))),*];
            assert_eq!(get_shader_layout(stringify!($name)), (fields, size_of::<$name>()));
        };
    }

    #[test]
    fn every_shader_is_valid() {
        for access in [WIDE_SOURCE, NARROW_SOURCE] {
            for kernel in [COUNT_SOURCE, REMAP_SOURCE] {
                let source = [COMMON_SOURCE, access, kernel].concat();
                let module = naga::front::wgsl::parse_str(&source)
                    .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
                let mut validator = naga::valid::Validator::new(
                    naga::valid::ValidationFlags::all(),
                    naga::valid::Capabilities::empty(),
                );
                assert_eq!(
                    validator
                        .validate(&module)
                        .err()
                        .map(|error| error.emit_to_string(&source)),
                    None
                );
            }
        }
    }

    #[test]
    fn struct_layouts_match_the_shaders() {
        assert_layout!(Params: width, height, input_offset, input_pitch, output_offset,
            output_pitch, first_row, first_uncounted_bin, bin_count);
        assert_layout!(Segment: first, last, intercept, slope);
    }
}
