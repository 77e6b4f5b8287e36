//! The last pass: remaps, splits, blends, measures and writes each strip.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::Session;
use crate::backend::{ComputeBackend, Remapper, cpu};
use crate::exec::{Executor, OnProgress, Scratch, Stage, lock, vectorized};
use crate::mapping::{FitResult, LookupTable, Quantizer};
use crate::raster::pyramid::PlaneBuilder;
use crate::raster::{EdgeMode, RasterSink, Selection, Strip, StripBuffers, create_grid};
use crate::report::{
    ImportSettings, OutputCounter, OutputCounterConfig, Point, Report, SlopeSample, Thumbnail,
    compute_gradients, find_band_edges, list_sampled_texels,
};
use crate::sample::{AlignedBuffer, Key, Value, get_key, with_value};
use crate::ties::{ShuffleSplitter, SplitOutputs, TieRanker, TieSplitter};
use crate::{Result, Sample};

/// Mask weights that are tested together for being all 0 or all 1.
const BLEND_BLOCK: usize = 64;

/// What to make of a fit.
pub(crate) struct OutputSpec<'a> {
    pub sample: Sample,
    /// `None` leaves floats NaN, and integers all of their codes.
    pub nodata_value: Option<f64>,

    pub sink: Option<&'a dyn RasterSink>,
    /// One u8 sink for each band, or none.
    pub band_mask_sinks: Vec<&'a dyn RasterSink>,
    pub thumbnail: Option<&'a Thumbnail>,
}

impl<'a> OutputSpec<'a> {
    pub fn new(sample: Sample, sink: Option<&'a dyn RasterSink>) -> Self {
        Self {
            sample,
            nodata_value: None,

            sink,
            band_mask_sinks: Vec::new(),
            thumbnail: None,
        }
    }
}

impl Session<'_> {
    /// The value of no-data in an output of type `sample`. `preferred` is used if it is storable.
    pub fn choose_nodata_value(
        &self,
        fit: &FitResult,
        sample: Sample,
        preferred: Option<f64>,
    ) -> Option<f64> {
        sample.choose_nodata(preferred, self.has_nodata(&fit.statistics))
    }

    /// Writes the outputs, and reports what they hold.
    pub fn apply(
        &self,
        fit: &FitResult,
        output: &OutputSpec,
        on_progress: OnProgress,
    ) -> Result<Report> {
        let quantizer = Quantizer::new(&fit.function, output.sample, output.nodata_value)?;
        let config = OutputCounterConfig::new(fit, &quantizer);
        let edges = self.resolve_tie_edges(fit)?;
        let counters =
            self.run_output_pass(fit, output, (&quantizer, edges), Some(&config), on_progress)?;
        let counts = self.count_texels(&fit.statistics, on_progress)?;
        let mut report = Report::new(&self.map, fit, &quantizer, config.sum(counters.into_iter()));
        report.tiles = self.input_count;
        report.input_size = self.input_size.sides();
        report.texels = counts.heights;
        report.nodata_texels = counts.nodata;
        report.filled_texels = self.filled_count;
        report.spikes = counts.spikes + self.removed_spike_count;
        report.weights = if self.row_weights.is_empty() {
            "texel"
        } else {
            "area"
        };
        report.wraps = edges
            .or(self.edges)
            .map(|edges| edges.map(|edge| edge != EdgeMode::Clamp));
        report.engine = self
            .preparation
            .engine
            .map(|engine| ImportSettings::new(engine, &self.map, &report));
        report.adapter = self.backend.adapter_name();
        report.backend = if report.adapter.is_some() {
            "gpu"
        } else {
            "cpu"
        };
        report.seconds = *lock(&self.seconds);
        Ok(report)
    }

    /// As [`Session::apply`], without the cost of measuring the output.
    pub fn apply_unmeasured(
        &self,
        fit: &FitResult,
        output: &OutputSpec,
        on_progress: OnProgress,
    ) -> Result<()> {
        let quantizer = Quantizer::new(&fit.function, output.sample, output.nodata_value)?;
        let edges = self.resolve_tie_edges(fit)?;
        self.run_output_pass(fit, output, (&quantizer, edges), None, on_progress)?;
        Ok(())
    }

    /// `None` unless ties are ordered by the terrain.
    fn resolve_tie_edges(&self, fit: &FitResult) -> Result<Option<[EdgeMode; 2]>> {
        let uses_terrain = self.map.info().has_neighbors && !fit.splits.is_empty();
        uses_terrain
            .then(|| self.resolve_edges(fit.statistics.robust_range))
            .transpose()
    }

    fn create_splitter<'s>(
        &'s self,
        outputs: SplitOutputs<'s>,
        edges: Option<[EdgeMode; 2]>,
        executor: Executor,
    ) -> Result<Box<dyn TieSplitter + 's>> {
        let Some(edges) = edges else {
            return with_value!(outputs.quantizer.sample, T => {
                Ok(Box::new(ShuffleSplitter::<T>::new(outputs)))
            });
        };
        let builder = PlaneBuilder {
            store: &self.budget.store.create_temporary(),
            executor,
            stage: Stage::Ties,
        };
        let grid = create_grid(self.map.size, edges);
        Ok(TieRanker::new(self.selection(), outputs.fit, grid, builder)?.into_splitter(outputs))
    }

    fn run_output_pass<'c>(
        &self,
        fit: &FitResult,
        output: &OutputSpec,
        (quantizer, edges): (&Quantizer, Option<[EdgeMode; 2]>),
        counter_config: Option<&'c OutputCounterConfig>,
        on_progress: OnProgress,
    ) -> Result<Vec<OutputCounter<'c>>> {
        let executor = self.create_executor(on_progress);
        let selection = self.selection();
        let encoding = self.map.encoding;
        let function = &fit.function;
        let table = executor.measure(
            |seconds| &mut seconds.fit,
            || LookupTable::new(function, encoding, quantizer),
        );
        let mut splitter = None;
        if !fit.splits.is_empty() {
            let outputs = SplitOutputs {
                fit,
                encoding,
                quantizer,
                table: &table,
            };
            let create = || self.create_splitter(outputs, edges, executor);
            splitter = Some(executor.measure(|seconds| &mut seconds.ties, create)?);
        }
        let (low, high) = function.input_window();
        let has_window = low.is_finite() || high.is_finite();
        let pass = OutputPass {
            selection,
            fit,
            output,
            quantizer,
            remapper: self.backend.prepare_remap(&self.map, &table)?,
            splitter,
            unchanged_table: selection
                .mask
                .map(|_| LookupTable::new(&function.to_unchanged(), encoding, quantizer)),
            window_keys: has_window
                .then(|| encoding.first_key_from(low.next_up())..encoding.first_key_from(high)),
            band_edges: find_band_edges(fit, quantizer),
        };
        let workers = executor.run_pass(
            Stage::Write,
            self.map.strips.len(),
            || {
                Ok((
                    counter_config.map(OutputCounterConfig::create_counter),
                    WorkerBuffers::default(),
                ))
            },
            |(counter, buffers), index| {
                pass.process_strip(&self.map.strips[index], counter.as_mut(), buffers)
            },
        )?;
        Ok(workers
            .into_iter()
            .filter_map(|(counter, _)| counter)
            .collect())
    }
}

struct OutputPass<'a> {
    selection: Selection<'a>,
    fit: &'a FitResult,
    output: &'a OutputSpec<'a>,
    quantizer: &'a Quantizer,
    remapper: Box<dyn Remapper + 'a>,
    splitter: Option<Box<dyn TieSplitter + 'a>>,
    /// Set if there is a mask.
    unchanged_table: Option<LookupTable>,
    /// The input keys that are counted, if there is a window.
    window_keys: Option<Range<u64>>,
    band_edges: Vec<u64>,
}

#[derive(Default)]
struct WorkerBuffers {
    input: StripBuffers,
    output: AlignedBuffer,
    temporary: AlignedBuffer,
    scratch: Scratch,
}

impl OutputPass<'_> {
    fn process_strip(
        &self,
        strip: &Strip,
        counter: Option<&mut OutputCounter>,
        buffers: &mut WorkerBuffers,
    ) -> Result<()> {
        let split_ties = self
            .splitter
            .as_ref()
            .map(|splitter| splitter.begin_strip(strip));
        let write_map = self.output.sink.map(|sink| sink.begin_strip(strip));
        let band_mask_writers = Vec::from_iter(
            self.output
                .band_mask_sinks
                .iter()
                .map(|sink| sink.begin_strip(strip)),
        );

        let WorkerBuffers {
            input,
            output,
            temporary,
            scratch,
        } = buffers;
        let sample = self.quantizer.sample;
        let width = strip.rect.columns.len();
        let texel_count = strip.rect.texel_count();
        let borrowed = self
            .selection
            .borrow_strip(strip)
            .filter(|_| self.window_keys.is_none());
        if borrowed.is_none() {
            self.selection.load_strip(strip, input)?;
        }
        let texels = borrowed.unwrap_or(input.texels.bytes());
        let output = output.resize(texel_count * sample.bytes());
        self.remapper.remap(strip, texels, output, scratch)?;
        if let Some(split_ties) = split_ties {
            split_ties(texels, output, scratch)?;
        }
        if let Some(table) = &self.unchanged_table {
            cpu::remap(table, texels, temporary.resize(output.len()), width);
            with_value!(sample, T => {
                blend::<T>(
                    cast_slice_mut(output),
                    temporary.texels(),
                    &input.mask_weights,
                    self.quantizer,
                );
            });
        }

        if let Some(keys) = &self.window_keys {
            input.is_counted.resize(texel_count, true);
            with_value!(self.selection.map.encoding.sample, T => {
                restrict_to_keys::<T>(keys, cast_slice(texels), &mut input.is_counted);
            });
        }
        if let Some(counter) = counter {
            let add = |texels: &[u8], weight: u32| counter.add(texels, width, weight);
            self.selection.visit_counted(
                &strip.rect,
                (sample, output),
                &input.is_counted,
                temporary,
                add,
            );
            if !self.fit.function.bands.is_empty() && self.selection.map.info().has_neighbors {
                self.sample_slopes(
                    strip,
                    [texels, output],
                    &input.is_counted,
                    &mut counter.slopes,
                );
            }
        }
        if let Some(thumbnail) = self.output.thumbnail {
            thumbnail.sample_strip(&strip.rect, |index| {
                self.create_point(texels, output, &input.is_counted, index)
            });
        }

        if let Some(write_map) = write_map {
            write_map(output, scratch)?;
        }
        for (band, write_band_mask) in band_mask_writers.into_iter().enumerate() {
            let first = band
                .checked_sub(1)
                .map_or(0, |lower| self.band_edges[lower]);
            let end = self.band_edges.get(band).copied().unwrap_or(u64::MAX);
            let band_mask = temporary.resize(texel_count);
            with_value!(sample, T => {
                fill_band_mask::<T>(
                    first..end,
                    self.quantizer.nodata_key,
                    cast_slice(output),
                    band_mask,
                );
            });
            write_band_mask(band_mask, scratch)?;
        }
        Ok(())
    }

    /// A texel before and after, as fractions of the range; NaN for no-data.
    fn get_fractions(&self, [input, output]: [&[u8]; 2], index: usize) -> [f64; 2] {
        let encoding = self.selection.map.encoding;
        let key = get_key(encoding.sample, input, index);
        if encoding.is_nodata(key) {
            return [f64::NAN; 2];
        }
        let input_range = self.fit.function.input_range;
        let output_key = get_key(self.quantizer.sample, output, index);
        [
            input_range.normalize(encoding.key_to_height(key)),
            self.quantizer.key_to_fraction(output_key),
        ]
    }

    fn sample_slopes(
        &self,
        strip: &Strip,
        texels: [&[u8]; 2],
        is_counted: &[bool],
        out: &mut Vec<SlopeSample>,
    ) {
        let indices = list_sampled_texels(self.selection.map.size, strip);
        for index in indices.filter(|index| is_counted.get(*index) != Some(&false)) {
            let key = get_key(self.quantizer.sample, texels[1], index);
            if Some(key) != self.quantizer.nodata_key {
                out.push(SlopeSample {
                    strip_index: strip.index,
                    band: self.band_edges.partition_point(|edge| *edge <= key),
                    gradients: compute_gradients(strip.rect.size(), index, |index| {
                        self.get_fractions(texels, index)
                    }),
                });
            }
        }
    }

    /// One texel of a strip, as the preview draws it.
    fn create_point(
        &self,
        input: &[u8],
        output: &[u8],
        is_counted: &[bool],
        index: usize,
    ) -> Point {
        let [before, after] = self.get_fractions([input, output], index);
        Point {
            before: before as f32,
            after: after as f32,
            is_counted: is_counted.get(index) != Some(&false),
        }
    }
}

/// Clears the flags of the texels outside `keys`.
fn restrict_to_keys<T: Value>(keys: &Range<u64>, texels: &[T], flags: &mut [bool]) {
    let [start, end] = [keys.start, keys.end].map(T::Key::truncate);
    vectorized!(for (flag, texel) in flags.iter_mut().zip(texels) {
        *flag &= (start <= texel.key()) & (texel.key() < end);
    });
}

fn fill_band_mask<T: Value>(
    keys: Range<u64>,
    nodata_key: Option<u64>,
    texels: &[T],
    out: &mut [u8],
) {
    let [start, end, nodata] =
        [keys.start, keys.end, nodata_key.unwrap_or(u64::MAX)].map(T::Key::truncate);
    vectorized!(for (out, texel) in out.iter_mut().zip(texels) {
        let key = texel.key();
        *out = u8::MAX * u8::from((start <= key) & (key < end) & (key != nodata));
    });
}

/// `reshaped = lerp(unchanged, reshaped, weight)`.
fn blend<T: Value>(reshaped: &mut [T], unchanged: &[T], weights: &[f32], quantizer: &Quantizer) {
    let avoid_nodata = quantizer.create_nodata_guard();
    let blocks = unchanged
        .chunks(BLEND_BLOCK)
        .zip(weights.chunks(BLEND_BLOCK));
    vectorized!(
        for (reshaped, (unchanged, weights)) in reshaped.chunks_mut(BLEND_BLOCK).zip(blocks) {
            // Most blocks of a mask are entirely 0 or 1.
            let are_all = |value: f32| {
                weights
                    .iter()
                    .fold(true, |all, weight| all & (*weight == value))
            };
            if are_all(0.0) {
                reshaped.copy_from_slice(unchanged);
            } else if !are_all(1.0) {
                for ((reshaped, unchanged), weight) in
                    reshaped.iter_mut().zip(unchanged).zip(weights)
                {
                    let weight = f64::from(*weight);
                    let blended = (1.0 - weight) * unchanged.to_f64() + weight * reshaped.to_f64();
                    let blended = T::from_key(avoid_nodata(T::nearest(blended).key()));
                    *reshaped = if reshaped.key() == unchanged.key() {
                        *reshaped
                    } else {
                        blended
                    };
                }
            }
        }
    );
}
