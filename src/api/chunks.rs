//! Reshapes a map that is stored in chunks, of which no process holds all.

use crate::backend::cpu::{self, Counter};
use crate::error::{invalid, unfit};
use crate::exec::Scratch;
use crate::histogram::{AdaptiveHistogram, InputContext, OutlierPolicy};
use crate::mapping::{FitQuery, LookupTable, Quantizer};
use crate::raster::{NoDataSource, RasterInfo, RasterSink, Rect, SharedView, Strip};
use crate::sample::AlignedBuffer;
use crate::{
    CountRequest, Counts, Fitter, Mapping, NoData, Plan, Result, Sample, Size, Spikes, View,
    ViewMut, Weights,
};

/// The description of a map whose chunks are counted and remapped apart, such as on a cluster.
///
/// The result is that of [`ViewJob::run_into`](crate::ViewJob::run_into) for any chunking. A fit
/// that would have to split a level fails, since that needs each texel's surroundings.
///
/// ```
/// use hypso::{ChunkedMap, Sample, Size, Target, View, ViewMut};
///
/// let heights: Vec<f32> = (0..1000).map(|i| (i as f32).sin() * 900.0).collect();
/// let chunk_size = Size::new(40, 5)?;
/// let map = ChunkedMap::new(Size::new(40, 25)?, Sample::F32);
///
/// let mut fitter = map.create_fitter(Target::parse_bands("sea=70@0m,land=30")?)?;
/// while let Some(request) = fitter.next_request() {
///     let mut counts = request.count::<f32>(&[])?;
///     for (index, chunk) in heights.chunks(200).enumerate() {
///         counts.merge(&map.count(request, View::new(chunk, chunk_size)?, 5 * index)?)?;
///     }
///     fitter.update(counts)?;
/// }
/// let fit = map.finish(fitter)?;
///
/// let mut output = vec![0f32; 1000];
/// for (chunk, out) in heights.chunks(200).zip(output.chunks_mut(200)) {
///     map.remap(&fit, View::new(chunk, chunk_size)?, ViewMut::new(out, chunk_size)?)?;
/// }
/// assert_eq!(output.iter().filter(|height| **height < 0.0).count(), 700);
/// # Ok::<(), hypso::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ChunkedMap {
    info: RasterInfo,
    outliers: OutlierPolicy,
    weights: Weights,
}

/// All that the chunks of a [`ChunkedMap`] need of its fit.
#[derive(Clone, Debug)]
pub struct ChunkedFit {
    /// The fitted mapping.
    pub mapping: Mapping,
    /// Whether any chunk has no-data, for which an integer output then reserves a value.
    pub has_nodata: bool,
}

impl ChunkedMap {
    /// A 2-D map.
    pub fn new(size: Size, sample: Sample) -> Self {
        Self {
            info: RasterInfo::new(size, sample),
            outliers: OutlierPolicy {
                nodata_parameter: Some("nodata"),
                ..OutlierPolicy::default()
            },
            weights: Weights::Auto,
        }
    }

    /// Values that have no neighbours, as in [`View::from_values`].
    pub fn from_values(value_count: usize, sample: Sample) -> Self {
        Self {
            info: RasterInfo::for_values(value_count, sample),
            ..Self::new(
                Size {
                    width: 1,
                    height: 1,
                },
                sample,
            )
        }
    }

    /// As [`ViewJob::nodata`](crate::ViewJob::nodata).
    pub fn nodata(mut self, nodata: NoData) -> Self {
        self.outliers.nodata = nodata;
        self
    }

    /// As [`ViewJob::spikes`](crate::ViewJob::spikes), except that they cannot become no-data.
    pub fn spikes(mut self, spikes: Spikes) -> Self {
        self.outliers.spikes = Some(spikes);
        self
    }

    /// As [`View::geographic`].
    pub fn geographic(mut self, longitudes: [f64; 2], latitudes: [f64; 2]) -> Self {
        self.info.set_geographic(longitudes, latitudes);
        self
    }

    /// Whether shares are of texels or of area.
    pub fn weights(self, weights: Weights) -> Self {
        Self { weights, ..self }
    }

    fn create_context(&self) -> InputContext {
        let info = NoDataSource::wrap(
            View::from_packed(&[], self.info.clone()),
            self.outliers.nodata,
        );
        InputContext {
            encoding: info.info().encoding(),
            outliers: self.info.has_neighbors.then_some(self.outliers),
            ..InputContext::in_memory(self.info.sample)
        }
    }

    /// Starts a fit, whose requests [`ChunkedMap::count`] answers.
    ///
    /// # Errors
    /// If the plan is invalid, or spikes are to become no-data.
    pub fn create_fitter(&self, plan: impl Into<Plan>) -> Result<Fitter> {
        let plan = plan.into();
        plan.validate()?;
        if self.outliers.spikes == Some(Spikes::NoData) {
            invalid!("`spikes=nodata` does not apply to a map in chunks; use `spikes=clamp`");
        }
        let query = FitQuery {
            measures_input: true,
            ..FitQuery::new(plan, self.create_context())
        };
        Ok(Fitter::resume(
            AdaptiveHistogram::new(self.info.sample),
            query,
        ))
    }

    /// Visits each strip of a chunk, with its no-data as the map's.
    fn visit_strips(
        &self,
        chunk: View,
        mut visit: impl FnMut(&Strip, &[u8]) -> Result<()>,
    ) -> Result<()> {
        if chunk.sample() != self.info.sample {
            invalid!(
                "the chunk is {}; expected {}",
                chunk.sample(),
                self.info.sample
            );
        }
        let source = NoDataSource::wrap(chunk, self.outliers.nodata);
        let mut texels = AlignedBuffer::default();
        for strip in source.info().size.list_strips() {
            let texels = texels.resize(strip.rect.rows.len() * source.info().row_bytes());
            source.read_rows(strip.rect.rows.clone(), &mut Scratch::default(), texels)?;
            visit(&strip, texels)?;
        }
        Ok(())
    }

    /// Counts a chunk that starts at `first_row` of the map, on the calling thread.
    ///
    /// # Errors
    /// If the chunk or the request has another type than the map, or the chunk ends below it.
    pub fn count(&self, request: &CountRequest, chunk: View, first_row: usize) -> Result<Counts> {
        if request.sample != self.info.sample
            || first_row.saturating_add(chunk.size().height) > self.info.size.height
        {
            invalid!("the request or the chunk at row {first_row} is not of this map");
        }
        let row_weights = self
            .weights
            .resolve(self.info.size, self.info.geo.as_ref())?;
        let mut counter = Counter::new(request);
        self.visit_strips(chunk, |strip, texels| {
            let rect = Rect::new(0, first_row + strip.first_row, strip.rect.size());
            counter.add_rect(texels, &rect, &row_weights);
            Ok(())
        })?;
        Ok(Counts(Counter::sum([counter])))
    }

    /// The result of a fitter that has no request left.
    ///
    /// # Errors
    /// As [`Fitter::finish`], or if the plan needs a level to be split.
    pub fn finish(&self, fitter: Fitter) -> Result<ChunkedFit> {
        let total = fitter.count_all();
        let fit = fitter.into_result()?;
        if let Some(split) = fit.splits.iter().max_by_key(|split| split.count) {
            unfit!(
                "{:.2}% of the heights are {}, and would have to be split, which needs the whole \
                 map; set `ties=keep` to leave equal heights equal",
                100.0 * split.count as f64 / fit.counted_texels as f64,
                self.info
                    .sample
                    .format_value(self.create_context().to_stored_value(split.height))
            );
        }
        Ok(ChunkedFit {
            mapping: fit.to_mapping(),
            has_nodata: total > fit.statistics.texel_count,
        })
    }

    /// Remaps a chunk into `output`, which may have another type, on the calling thread.
    ///
    /// # Errors
    /// If the sizes differ, the chunk has another type than the map, or the output's type cannot
    /// hold a band.
    pub fn remap(&self, fit: &ChunkedFit, chunk: View, output: ViewMut) -> Result<()> {
        if output.info.size != chunk.size() {
            invalid!(
                "the output is {}; expected {}",
                output.info.size,
                chunk.size()
            );
        }
        let sample = output.info.sample;
        let nodata_value = sample.choose_nodata(output.info.declared_nodata, fit.has_nodata);
        let function = &fit.mapping.function;
        let quantizer = Quantizer::new(function, sample, nodata_value)?;
        let table = LookupTable::new(function, self.create_context().encoding, &quantizer);
        let sink = SharedView::from(output);
        let mut buffer = AlignedBuffer::default();
        self.visit_strips(chunk, |strip, texels| {
            let output = buffer.resize(strip.rect.texel_count() * sample.bytes());
            cpu::remap(&table, texels, output, strip.rect.columns.len());
            sink.begin_strip(strip)(output, &mut Scratch::default())
        })
    }
}
