//! From a histogram and a target to a lookup table. Every decision about heights is made here.

mod file;
mod fit;
mod fitter;
mod input_warp;
mod knots;
mod lookup_table;
mod options;
mod pieces;
mod quantizer;
mod ranges;
mod segments;
mod split_level;
mod transfer_function;

use std::sync::{Arc, OnceLock};

pub(crate) use fit::{FitResult, RANK_TOLERANCE, REPORTED_PERCENTS, TERRACE_SHARE};
pub(crate) use fitter::FitQuery;
pub use fitter::Fitter;
pub(crate) use lookup_table::{Lookup, LookupTable};
pub use options::{Method, Options, Plan, Ties};
pub(crate) use pieces::PieceTable;
pub(crate) use quantizer::Quantizer;
#[cfg(all(test, feature = "gpu"))]
pub(crate) use segments::Segment;
pub(crate) use segments::SegmentIndex;
pub(crate) use split_level::SplitLevel;
pub(crate) use transfer_function::{MappedHeight, TransferFunction};

use crate::error::invalid;
use crate::histogram::{HeightEncoding, Histogram, InputContext};
use crate::math::{SearchCursor, Span};
use crate::sample::SampleEncoding;
use crate::{Result, Sample, Value};

const MAX_TABLE_ENTRIES: usize = 1 << 24;

/// A fitted function from input heights to output heights, for any sample type.
///
/// Fit once and apply it to any number of chunks: equal heights come out equal in all of them, so
/// they meet without seams. For the same reason a mapping cannot split ties.
///
/// ```
/// use hypso::{Histogram, Mapping, Target};
///
/// let sample: Vec<f32> = (0..1000).map(|i| (i as f32 / 999.0).powi(3)).collect();
/// let mapping = Mapping::fit(&Histogram::of(&sample), Target::linear())?;
/// assert!((mapping.value(0.125f32)? - 0.5).abs() < 0.01);
///
/// let mut chunk = [0.001f32, 0.125, 0.9];
/// Mapping::from_json(&mapping.to_json())?.apply(&mut chunk)?;
/// assert_eq!(chunk[1], mapping.value(0.125f32)?);
/// # Ok::<(), hypso::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Mapping {
    pub(crate) function: Arc<TransferFunction>,
    /// From each sample type to itself, built on first use.
    tables: [OnceLock<Arc<LookupTable>>; Sample::COUNT],
}

impl PartialEq for Mapping {
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function
    }
}

impl Mapping {
    pub(crate) fn new(function: impl Into<Arc<TransferFunction>>) -> Self {
        Self {
            function: function.into(),
            tables: Default::default(),
        }
    }

    /// Fits a target to counted values, keeping ties.
    ///
    /// # Errors
    /// If the histogram holds no heights, or the options cannot be met with them.
    pub fn fit(histogram: &Histogram, options: impl Into<Options>) -> Result<Self> {
        let options = options.into().ties(Ties::Keep);
        let query = FitQuery::new(options.into(), InputContext::in_memory(histogram.sample()));
        Ok(query.evaluate(&histogram.compute_levels())?.to_mapping())
    }

    /// The span that output heights are laid over.
    pub fn range(&self) -> Span {
        self.function.range
    }

    /// The default range of the input that it was fitted to.
    pub fn input_range(&self) -> Span {
        self.function.input_range
    }

    /// The `[input, output]` heights that straight segments join, at full strength and inside the
    /// window. [`Mapping::lookup_table`] also includes strength, window and rounding.
    pub fn knots(&self) -> &[[f64; 2]] {
        &self.function.knots.0
    }

    /// Each band's name and cut: the lowest input height that comes out above it, if any does.
    pub fn cuts(&self) -> Vec<(&str, Option<f64>)> {
        self.function
            .bands
            .iter()
            .map(|band| (band.name.as_str(), band.cut))
            .collect()
    }

    /// The outputs for `entry_count` evenly spaced inputs, from the low to the high end of
    /// [`Mapping::input_range`]. For a 16-bit picture, entry i of 65,536 is the output of code i.
    ///
    /// ```
    /// let mapping = hypso::reshape(&mut [10u8, 20, 30, 40], hypso::Target::linear())?;
    /// let table: Vec<u8> = mapping.lookup_table(256)?;
    /// assert_eq!(table[20], mapping.value(20u8)?);
    /// # Ok::<(), hypso::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless `entry_count` is from 2 to 16,777,216, or if a band holds no value of type `T`.
    pub fn lookup_table<T: Value>(&self, entry_count: usize) -> Result<Vec<T>> {
        if !(2..=MAX_TABLE_ENTRIES).contains(&entry_count) {
            invalid!("entry_count is {entry_count}; expected 2 to {MAX_TABLE_ENTRIES}");
        }
        let quantizer = Quantizer::new(&self.function, T::SAMPLE, None)?;
        let mut cursor = SearchCursor::default();
        let compute_entry = |index: usize| {
            let input = self
                .input_range()
                .lerp(index as f64 / (entry_count - 1) as f64);
            quantizer.quantize_to(self.function.evaluate(input, &mut cursor))
        };
        Ok((0..entry_count).map(compute_entry).collect())
    }

    /// The same mapping, blended further with the unchanged map.
    ///
    /// # Errors
    /// Unless `strength` is from 0 to 1.
    pub fn weakened(self, strength: f64) -> Result<Self> {
        options::check_strength(strength)?;
        let mut function = Arc::unwrap_or_clone(self.function);
        function.strength *= strength;
        Ok(Self::new(function))
    }

    /// The table from values in memory to their own type.
    pub(crate) fn get_table(&self, sample: Sample) -> Result<&LookupTable> {
        let slot = &self.tables[sample as usize];
        if let Some(table) = slot.get() {
            return Ok(table);
        }
        let table = self.create_table(sample, sample, None)?;
        Ok(slot.get_or_init(|| table.into()))
    }

    /// A table for values in memory. `nodata_value` is as in [`Quantizer::new`].
    pub(crate) fn create_table(
        &self,
        input: Sample,
        output: Sample,
        nodata_value: Option<f64>,
    ) -> Result<LookupTable> {
        let is_absolute = self.function.input == HeightEncoding::Absolute;
        match input {
            Sample::U8 | Sample::U16 if is_absolute => {
                Err(self.function.to_mismatch_error(HeightEncoding::Normalized))
            }
            Sample::I16 if !is_absolute => {
                Err(self.function.to_mismatch_error(HeightEncoding::Absolute))
            }
            _ => {
                let quantizer = Quantizer::new(&self.function, output, nodata_value)?;
                Ok(LookupTable::new(
                    &self.function,
                    SampleEncoding::new(input),
                    &quantizer,
                ))
            }
        }
    }
}
