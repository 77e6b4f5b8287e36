//! Runs shaders/remap.wgsl.

use wgpu::{CommandEncoder, TextureUsages};

use super::buffers::PooledBuffer;
use super::kernels::{Dispatch, Operation, Params};
use super::{Gpu, GpuMap};
use crate::error::invalid;
use crate::mapping::{Lookup, LookupTable, Mapping};
use crate::{Result, Sample};

/// A [`Mapping`] on the device, from one sample type to another.
#[derive(Debug)]
pub struct GpuMapping {
    input: Sample,
    output: Sample,
    /// Whether texels are copied as they are, without a table.
    is_copy: bool,
    /// As `table` and `segments` in remap.wgsl.
    buffers: [PooledBuffer; 2],
}

fn get_table_bytes(table: &LookupTable) -> Result<[&[u8]; 2]> {
    match &table.lookup {
        Lookup::Direct(texels) if table.output != Sample::F64 => Ok([texels.bytes(), &[]]),
        Lookup::Segments(segments) => Ok([
            bytemuck::cast_slice(segments.get_index()),
            bytemuck::cast_slice(&segments.segments),
        ]),
        _ => invalid!(
            "the types are {} and {}; shaders have no f64",
            table.input,
            table.output
        ),
    }
}

impl Gpu {
    /// The result must be held until the commands that use it are submitted.
    pub(crate) fn upload_table(&self, table: &LookupTable) -> Result<GpuMapping> {
        let bytes = get_table_bytes(table)?;
        let buffers = self.with_error_scopes(|| Ok(bytes.map(|bytes| self.upload_input(bytes))))?;
        Ok(GpuMapping {
            input: table.input,
            output: table.output,
            is_copy: false,
            buffers,
        })
    }

    /// Uploads `mapping` for [`Gpu::record_remap`] from `input` texels to `output` texels.
    ///
    /// # Errors
    /// If the mapping does not suit the types, or the device fails.
    pub fn upload_mapping(
        &self,
        mapping: &Mapping,
        input: Sample,
        output: Sample,
    ) -> Result<GpuMapping> {
        let mut uploaded = self.upload_table(&mapping.create_table(input, output, None)?)?;
        // The caller may drop it before submitting.
        for buffer in &mut uploaded.buffers {
            buffer.detach();
        }
        Ok(uploaded)
    }

    /// Replaces the contents of `uploaded`, in its own buffers if they are large enough. As with
    /// `Queue::write_buffer`, this takes effect before all commands of the next submission.
    ///
    /// # Errors
    /// As [`Gpu::upload_mapping`].
    pub fn update_mapping(&self, uploaded: &mut GpuMapping, mapping: &Mapping) -> Result<()> {
        let table = mapping.create_table(uploaded.input, uploaded.output, None)?;
        let contents = get_table_bytes(&table)?;
        self.with_error_scopes(|| {
            for (buffer, bytes) in uploaded.buffers.iter_mut().zip(contents) {
                if buffer.size() >= bytes.len() as u64 {
                    self.write_buffer(buffer, bytes);
                } else {
                    *buffer = self.upload_input(bytes);
                    buffer.detach();
                }
            }
            Ok(())
        })
    }

    /// Records a remap from `source` to `destination`, which may be the same map.
    ///
    /// # Errors
    /// If the sizes differ, the types are not those of `mapping`, the two are different parts of
    /// one buffer, a texture lacks a usage, or the device fails.
    pub fn record_remap(
        &self,
        encoder: &mut CommandEncoder,
        source: &GpuMap,
        destination: &GpuMap,
        mapping: &GpuMapping,
    ) -> Result<()> {
        let GpuMapping {
            input,
            output,
            is_copy,
            buffers: [table, segments],
        } = mapping;
        check_remap(source, destination)?;
        if (source.sample(), destination.sample()) != (*input, *output) {
            invalid!(
                "the maps are {} and {}; the mapping was uploaded for {input} and {output}",
                source.sample(),
                destination.sample()
            );
        }
        let is_in_place = source == destination;
        let ranges = self.divide_rows(&[source, destination])?;
        self.with_error_scopes(|| {
            let writer = self.access_map(destination, &ranges);
            let reader = (!is_in_place).then(|| self.access_map(source, &ranges));
            for rows in &ranges {
                reader
                    .as_ref()
                    .unwrap_or(&writer)
                    .record_load(encoder, rows);
                let dispatch = Dispatch {
                    operation: Operation::Remap {
                        output: *output,
                        is_in_place,
                        is_copy: *is_copy,
                    },
                    params: Params::default(),
                    input: reader.as_ref().map(|reader| reader.bind_rows(rows)),
                    output: Some(writer.bind_rows(rows)),
                    buffers: &[table, segments],
                };
                self.record_dispatch(encoder, dispatch)?;
                writer.record_store(encoder, rows);
            }
            Ok(())
        })
    }

    /// Copies between layouts, and between buffers that have only `STORAGE` usage.
    pub(super) fn record_copy(
        &self,
        encoder: &mut CommandEncoder,
        source: &GpuMap,
        destination: &GpuMap,
    ) -> Result<()> {
        let sample = source.sample();
        let buffers = [(); 2].map(|()| self.upload_input(&[]));
        self.record_remap(
            encoder,
            source,
            destination,
            &GpuMapping {
                input: sample,
                output: sample,
                is_copy: true,
                buffers,
            },
        )
    }
}

pub(crate) fn check_remap(source: &GpuMap, destination: &GpuMap) -> Result<()> {
    source.check_usage(TextureUsages::COPY_SRC)?;
    destination.check_usage(TextureUsages::COPY_DST)?;
    if source.size() != destination.size() {
        invalid!(
            "the destination is {}; expected the source's size, {}",
            destination.size(),
            source.size()
        );
    }
    if source != destination
        && source.get_buffer().is_some()
        && source.get_buffer() == destination.get_buffer()
    {
        invalid!("the source and the destination are different parts of one buffer; use two");
    }
    Ok(())
}
