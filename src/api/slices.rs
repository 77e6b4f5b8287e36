//! Values in memory that have no neighbours: reshaping, counting, and applying a mapping.

use std::sync::Mutex;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::Result;
use crate::backend::{Backend, cpu};
use crate::engine::{Budget, OutputSpec, Session, SessionOptions};
use crate::error::invalid;
use crate::exec::{NO_PROGRESS, lock, resolve_thread_count, run_tasks};
use crate::histogram::{CountRequest, Counts, Histogram, InputContext, Levels};
use crate::mapping::{FitQuery, LookupTable, Mapping, Options, Quantizer};
use crate::math::SearchCursor;
use crate::raster::{SharedView, ViewMut};
use crate::sample::{AlignedBuffer, Sample, SampleEncoding, Texel, Value, is_height, sort_indices};
use crate::ties::ShuffledLevels;

/// Up to these lengths, a sort is faster than clearing and scanning bins. Ranked floats need the
/// most.
const MAX_SORTED_VALUES: usize = 1 << 15;
const MAX_SORTED_RANKED_FLOATS: usize = 1 << 17;
/// Up to this length, scalar lookups are faster than building an index and copying the values.
const MAX_SCALAR_LOOKUPS: usize = 1 << 13;
/// Values that a worker takes at a time. Starting a thread costs about as much as one chunk.
const CHUNK_VALUES: usize = 1 << 17;

/// Gives `values` the target's distribution in place, and returns the mapping that was fitted.
///
/// Unsigned values are fractions of their largest code, in and out. NaN, infinity and magnitudes
/// from 3e38 up are not counted and come out as NaN. Ties that must be split are ordered by a
/// seeded shuffle, which would speckle a flat sea: for a heightmap use
/// [`reshape_view`](crate::reshape_view).
///
/// ```
/// use hypso::Target;
///
/// let mut scores = [0.52, 0.5, 0.9, 0.51, 0.1];
/// hypso::reshape(&mut scores, Target::linear())?;
/// assert_eq!(scores.map(|score: f64| (score * 10.0).round()), [7.0, 3.0, 9.0, 5.0, 1.0]);
/// # Ok::<(), hypso::Error>(())
/// ```
///
/// # Errors
/// If there are no heights, or the options cannot be met with them. `values` is then unchanged.
pub fn reshape<T: Value>(values: &mut [T], options: impl Into<Options>) -> Result<Mapping> {
    let options = options.into();
    let max_sorted_length = match T::SAMPLE {
        Sample::F32 | Sample::F64 if options.is_by_rank() => MAX_SORTED_RANKED_FLOATS,
        _ => MAX_SORTED_VALUES,
    };
    if values.len() <= max_sorted_length {
        return reshape_sorted(values, options);
    }
    let budget = Budget::unlimited(fit_thread_count(values.len() as u64, 0));
    let view = SharedView::from(ViewMut::from_values(values)?);
    let session_options = SessionOptions {
        backend: Backend::Cpu,
        ..SessionOptions::default()
    };
    let session = Session::open(vec![Box::new(&view)], session_options, budget, NO_PROGRESS)?;
    let fit = session.fit(&options.into(), false, NO_PROGRESS)?;
    let output = OutputSpec::new(T::SAMPLE, Some(&view));
    session.apply_unmeasured(&fit, &output, NO_PROGRESS)?;
    Ok(fit.to_mapping())
}

/// The same fit from exact levels. Values are visited in ascending order, so no table is needed.
fn reshape_sorted<T: Value>(values: &mut [T], options: Options) -> Result<Mapping> {
    let encoding = SampleEncoding::new(T::SAMPLE);
    let sorted_indices = sort_indices(values);
    let heights = sorted_indices
        .iter()
        .map(|index| encoding.value_to_height(values[*index].to_f64()));
    let levels = Levels::from_sorted(heights);
    let fit =
        &FitQuery::new(options.into(), InputContext::in_memory(T::SAMPLE)).evaluate(&levels)?;
    let quantizer = &Quantizer::new(&fit.function, T::SAMPLE, None)?;
    let mut split_levels = ShuffledLevels::new(fit, |split| {
        let mut cursor = SearchCursor::default();
        move |rank_in_level| {
            quantizer.quantize_to(fit.evaluate_split(split, rank_in_level, &mut cursor))
        }
    });

    for value in values.iter_mut().filter(|value| !is_height(value.to_f64())) {
        *value = T::nearest(f64::NAN);
    }
    let mut cursor = SearchCursor::default();
    for level in levels
        .order_statistics()
        .iter()
        .flat_map(|ranks| ranks.iter())
    {
        let kept_output = quantizer.quantize_to(fit.function.evaluate(level.low, &mut cursor));
        for index in &sorted_indices[level.start as usize..level.end as usize] {
            let split_output = if level.count() > 1 {
                split_levels.next_output(level.low)
            } else {
                None
            };
            values[*index] = split_output.unwrap_or(kept_output);
        }
    }
    Ok(fit.to_mapping())
}

/// As many threads as `value_count` values repay, up to `limit` (0 for one on each core).
pub(super) fn fit_thread_count(value_count: u64, limit: usize) -> usize {
    match (value_count / (2 * CHUNK_VALUES as u64)) as usize {
        0 | 1 => 1,
        useful_count => useful_count.min(resolve_thread_count(limit)),
    }
}

pub(super) fn count_slice<T: Value>(
    values: &[T],
    request: &CountRequest,
    thread_count: usize,
) -> Result<Vec<u64>> {
    let chunks = Vec::from_iter(values.chunks(CHUNK_VALUES));
    let count_chunk = |counter: &mut cpu::Counter, index: usize| {
        counter.add(cast_slice(chunks[index]), cpu::NO_ROWS, 1);
        Ok(())
    };
    let counters = run_tasks(
        chunks.len(),
        thread_count,
        || Ok(cpu::Counter::new(request)),
        count_chunk,
    )?;
    Ok(cpu::Counter::sum(counters))
}

pub(super) fn remap_slice<T: Value>(
    values: &mut [T],
    table: &LookupTable,
    thread_count: usize,
) -> Result<()> {
    let chunks = Vec::from_iter(values.chunks_mut(CHUNK_VALUES).map(Mutex::new));
    let remap_chunk = |input: &mut AlignedBuffer, index: usize| {
        let mut chunk = lock(&chunks[index]);
        input.resize_as(chunk.len()).copy_from_slice(&chunk);
        cpu::remap(
            table,
            input.bytes(),
            cast_slice_mut(&mut chunk),
            cpu::NO_ROWS,
        );
        Ok(())
    };
    run_tasks(
        chunks.len(),
        thread_count,
        || Ok(AlignedBuffer::default()),
        remap_chunk,
    )?;
    Ok(())
}

impl CountRequest {
    /// Counts one shard of the values, on several threads if they are many.
    ///
    /// # Errors
    /// If `T` is not the fitter's sample type.
    pub fn count<T: Value>(&self, values: &[T]) -> Result<Counts> {
        if T::SAMPLE != self.sample {
            invalid!(
                "the values are {}; the request expects {}",
                T::SAMPLE,
                self.sample
            );
        }
        count_slice(values, self, fit_thread_count(values.len() as u64, 0)).map(Counts)
    }
}

impl Histogram {
    /// Counts `values`, on several threads if they are many.
    pub fn of<T: Texel>(values: &[T]) -> Self {
        Self::count_with(T::SAMPLE, |request| Ok(request.count(values)?.0))
            .expect("counting a slice cannot fail")
    }
}

impl Mapping {
    /// Applies the mapping in place. Heights past its ends clamp, and no-data comes out as NaN.
    ///
    /// # Errors
    /// If it was fitted to another kind of heights, or one of its bands holds no value of type `T`.
    pub fn apply<T: Value>(&self, values: &mut [T]) -> Result<()> {
        let table = self.get_table(T::SAMPLE)?;
        if values.len() > MAX_SCALAR_LOOKUPS {
            return remap_slice(values, table, fit_thread_count(values.len() as u64, 0));
        }
        for value in values {
            *value = T::from_wide_key(table.look_up(value.wide_key()));
        }
        Ok(())
    }

    /// What [`Mapping::apply`] makes of one value.
    ///
    /// # Errors
    /// As [`Mapping::apply`].
    pub fn value<T: Value>(&self, value: T) -> Result<T> {
        let mut values = [value];
        self.apply(&mut values)?;
        Ok(values[0])
    }
}
