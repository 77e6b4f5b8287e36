//! The blocking calls for maps that are on the caller's device.

use std::slice;

use bytemuck::cast_slice_mut;
use wgpu::Buffer;

use super::ViewJob;
use crate::backend::gpu::check_remap;
use crate::histogram::{AdaptiveHistogram, InputContext, OutlierPolicy};
use crate::mapping::{FitQuery, FitResult, LookupTable};
use crate::raster::RasterInfo;
use crate::sample::AlignedBuffer;
use crate::{
    Backend, Fitter, Gpu, GpuMap, Histogram, Mapping, Options, Result, Texel, View, ViewMut,
};

fn count_bytes(map: &GpuMap) -> usize {
    map.size().texel_count() as usize * map.sample().bytes()
}

impl Gpu {
    fn fit_maps(&self, maps: &[GpuMap], query: FitQuery) -> Result<FitResult> {
        let histogram = AdaptiveHistogram::new(query.input.encoding.sample);
        Fitter::resume(histogram, query).run(|request| self.count_maps(maps, request))
    }

    pub(super) fn remap_maps(
        &self,
        sources: &[GpuMap],
        destinations: &[GpuMap],
        table: &LookupTable,
    ) -> Result<()> {
        let mapping = self.upload_table(table)?;
        self.submit(|encoder| {
            for (source, destination) in sources.iter().zip(destinations) {
                self.record_remap(encoder, source, destination, &mapping)?;
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Reshapes `source` into `destination`, which may be the same map or have another type.
    ///
    /// The result is that of [`ViewJob::run_into`]. Only counts cross the bus, unless a level must
    /// be split: the map is then read back and reshaped on the CPU. This waits for the counts, but
    /// only submits the remap.
    ///
    /// # Errors
    /// As [`Gpu::record_remap`], or if there are no heights or the options cannot be met with them.
    pub fn reshape_map(
        &self,
        source: &GpuMap,
        destination: &GpuMap,
        options: impl Into<Options>,
    ) -> Result<Mapping> {
        check_remap(source, destination)?;
        let options = options.into();
        let input = InputContext {
            outliers: Some(OutlierPolicy::default()),
            ..InputContext::in_memory(source.sample())
        };
        let query = FitQuery {
            measures_input: true,
            ..FitQuery::new(options.clone().into(), input)
        };
        let fit = self.fit_maps(slice::from_ref(source), query)?;
        if !fit.splits.is_empty() {
            return self.reshape_on_host(source, destination, options);
        }
        let output = destination.sample();
        let has_nodata = fit.statistics.texel_count < source.size().texel_count();
        let mapping = fit.to_mapping();
        let table = mapping.create_table(
            source.sample(),
            output,
            has_nodata.then(|| output.default_nodata()),
        )?;
        self.remap_maps(
            slice::from_ref(source),
            slice::from_ref(destination),
            &table,
        )?;
        Ok(mapping)
    }

    fn reshape_on_host(
        &self,
        source: &GpuMap,
        destination: &GpuMap,
        options: Options,
    ) -> Result<Mapping> {
        let mut input = AlignedBuffer::try_new(count_bytes(source) as u64)?;
        let mut output = AlignedBuffer::try_new(count_bytes(destination) as u64)?;
        self.download_map(source, input.bytes_mut())?;
        let [input_info, output_info] =
            [source, destination].map(|map| RasterInfo::new(map.size(), map.sample()));
        let report = ViewJob::new(options)
            .backend(Backend::Cpu)
            .accept_outliers()
            .run_into(
                View::from_packed(input.bytes(), input_info),
                ViewMut::from_packed(output.bytes_mut(), output_info),
            )?;
        self.upload_map(destination, output.bytes())?;
        Ok(report.mapping)
    }

    /// Counts the first `texels` values of `buffer`, and waits for the counts.
    ///
    /// # Errors
    /// As [`GpuMap::from_buffer_layout`], or if the device fails.
    pub fn count<T: Texel>(&self, buffer: &Buffer, texels: usize) -> Result<Histogram> {
        let maps = GpuMap::from_run(buffer, T::SAMPLE, texels)?;
        Histogram::count_with(T::SAMPLE, |request| self.count_maps(&maps, request))
    }

    /// Applies `mapping` to the first `texels` values of `buffer` in place, without waiting.
    ///
    /// # Errors
    /// As [`Gpu::count`], or if the mapping does not suit `T`.
    pub fn remap<T: Texel>(&self, buffer: &Buffer, texels: usize, mapping: &Mapping) -> Result<()> {
        let maps = GpuMap::from_run(buffer, T::SAMPLE, texels)?;
        self.remap_maps(&maps, &maps, mapping.get_table(T::SAMPLE)?)
    }

    /// As [`reshape`](crate::reshape), for the first `texels` values of `buffer`.
    ///
    /// A level that must be split is shuffled on the CPU, which would speckle a flat sea: for a
    /// heightmap use [`Gpu::reshape_map`].
    ///
    /// # Errors
    /// As [`Gpu::count`] and [`reshape`](crate::reshape).
    pub fn reshape<T: Texel>(
        &self,
        buffer: &Buffer,
        texels: usize,
        options: impl Into<Options>,
    ) -> Result<Mapping> {
        let maps = GpuMap::from_run(buffer, T::SAMPLE, texels)?;
        let options = options.into();
        let fit = self.fit_maps(
            &maps,
            FitQuery::new(options.clone().into(), InputContext::in_memory(T::SAMPLE)),
        )?;
        if fit.splits.is_empty() {
            let mapping = fit.to_mapping();
            self.remap_maps(&maps, &maps, mapping.get_table(T::SAMPLE)?)?;
            return Ok(mapping);
        }
        let mut values = vec![T::zeroed(); texels];
        let first_bytes = count_bytes(&maps[0]);
        let ranges = [0..first_bytes, first_bytes..texels * size_of::<T>()];
        for (map, range) in maps.iter().zip(ranges.clone()) {
            self.download_map(map, &mut cast_slice_mut(&mut values)[range])?;
        }
        let mapping = super::reshape(&mut values, options)?;
        for (map, range) in maps.iter().zip(ranges) {
            self.upload_map(map, &bytemuck::cast_slice(&values)[range])?;
        }
        Ok(mapping)
    }
}
