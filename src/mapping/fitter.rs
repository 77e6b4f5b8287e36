//! The one loop that every interface runs: request counts, take them, and fit.

use super::fit::FitScope;
use super::{FitResult, Mapping, Options, Plan, Ties};
use crate::error::{invalid, unfit};
use crate::histogram::{
    AdaptiveHistogram, CountRequest, Counts, InputContext, InputStatistics, Levels,
};
use crate::{Result, Sample};

/// All that a fit needs besides the levels.
#[derive(Debug)]
pub(crate) struct FitQuery {
    pub plan: Plan,
    pub input: InputContext,
    /// Set if the levels are only those under a mask. The range comes from the whole map.
    pub unmasked_statistics: Option<InputStatistics>,
    /// Whether to measure the bands' shares of the input, for a report.
    pub measures_input: bool,
}

impl FitQuery {
    pub fn new(plan: Plan, input: InputContext) -> Self {
        Self {
            plan,
            input,
            unmasked_statistics: None,
            measures_input: false,
        }
    }

    pub fn evaluate(&self, levels: &Levels) -> Result<FitResult> {
        let (ranks, statistics) = match (self.unmasked_statistics, levels.order_statistics()) {
            (None, _) => self.input.analyze(levels)?,
            (Some(statistics), Some(ranks)) => (ranks, statistics),
            (Some(_), None) => unfit!("`mask`: no valid texel has weight >= 0.5"),
        };
        let mut fit = match &self.plan {
            Plan::Fit(options) => {
                let scope = FitScope {
                    is_map: self.input.outliers.is_some(),
                    is_masked: self.unmasked_statistics.is_some(),
                };
                FitResult::fit(ranks, statistics, options, scope)?
            }
            Plan::Apply(Mapping { function, .. }) => {
                function.check_input(&statistics, &self.input)?;
                FitResult::from_saved(ranks, statistics, function)
            }
        };
        if self.measures_input {
            fit.measure_input_shares(ranks);
        }
        Ok(fit)
    }
}

/// Fits a target to values that it never sees, by requesting counts of them.
///
/// Integers take one round, and floats a few. Any thread or process can count a shard: requests and
/// counts serialise, and counts add up. The result is exact, and does not depend on the sharding.
///
/// ```
/// use hypso::{Fitter, Sample, Target};
///
/// let values: Vec<f32> = (0..1000).map(|i| (i as f32).sin() * 900.0).collect();
/// let (east, west) = values.split_at(300);
///
/// let mut fitter = Fitter::new(Sample::F32, Target::parse_bands("sea=70@0m,land=30")?);
/// while let Some(request) = fitter.next_request() {
///     let mut counts = request.count(east)?;
///     counts.merge(&request.count(west)?)?;
///     fitter.update(counts)?;
/// }
/// let mapping = fitter.finish()?;
/// assert_eq!(values.iter().filter(|value| mapping.value(**value).unwrap() < 0.0).count(), 700);
/// # Ok::<(), hypso::Error>(())
/// ```
#[derive(Debug)]
pub struct Fitter {
    histogram: AdaptiveHistogram,
    query: FitQuery,
    result: Option<Result<FitResult>>,
}

impl Fitter {
    /// A fit to values of type `sample`. Ties are kept, since a mapping cannot split them.
    pub fn new(sample: Sample, options: impl Into<Options>) -> Self {
        let plan = options.into().ties(Ties::Keep).into();
        let query = FitQuery::new(plan, InputContext::in_memory(sample));
        Self::resume(AdaptiveHistogram::new(sample), query)
    }

    /// Starts from a histogram whose first pass may be complete.
    pub(crate) fn resume(histogram: AdaptiveHistogram, query: FitQuery) -> Self {
        let mut fitter = Self {
            histogram,
            query,
            result: None,
        };
        fitter.try_fit();
        fitter
    }

    fn try_fit(&mut self) {
        if self.histogram.pending_request().is_none() {
            let query = &self.query;
            self.result = self
                .histogram
                .try_query(query.input.encoding, |levels| query.evaluate(levels));
        }
    }

    /// The bins to count next, or `None` once the fit is complete.
    pub fn next_request(&self) -> Option<&CountRequest> {
        self.histogram.pending_request()
    }

    /// Takes the sum of all shards' counts for [`Fitter::next_request`].
    ///
    /// # Errors
    /// If the counts answer another request, or are of other values than those of earlier rounds.
    pub fn update(&mut self, counts: Counts) -> Result<()> {
        self.histogram.record_counts(counts.0)?;
        self.try_fit();
        Ok(())
    }

    /// Starts another fit to the same values. The first round is not counted again, so for integers
    /// the fit is complete at once.
    pub fn refit(&mut self, options: impl Into<Options>) {
        self.query.plan = options.into().ties(Ties::Keep).into();
        self.histogram.discard_refinements();
        self.result = None;
        self.try_fit();
    }

    /// The mapping, once the fit is complete and unless it failed. [`Fitter::finish`] has the
    /// error.
    pub fn mapping(&self) -> Option<Mapping> {
        Some(self.result.as_ref()?.as_ref().ok()?.to_mapping())
    }

    /// Each band's share under [`Fitter::mapping`] at full strength; empty until there is one.
    ///
    /// A mapping keeps ties, so a large flat can make these differ from the target's.
    pub fn achieved_shares(&self) -> Vec<f64> {
        let Some(Ok(fit)) = &self.result else {
            return Vec::new();
        };
        let ranks = [&[0], &fit.cuts[..], &[fit.counted_texels]].concat();
        let shares = ranks
            .array_windows()
            .map(|[start, end]| (end - start) as f64 / fit.counted_texels as f64);
        shares.take(fit.function.bands.len()).collect()
    }

    /// The share of the most common value, of which a fit by rank can miss its target by half.
    pub fn largest_tie_share(&self) -> Option<f64> {
        let fit = self.result.as_ref()?.as_ref().ok()?;
        Some(fit.largest_kept_count as f64 / fit.counted_texels as f64)
    }

    /// The fitted mapping.
    ///
    /// # Errors
    /// If a request is pending, there are no heights, or the options cannot be met with them.
    pub fn finish(self) -> Result<Mapping> {
        Ok(self.into_result()?.to_mapping())
    }

    /// Every value counted, including no-data; 0 before the first round.
    pub(crate) fn count_all(&self) -> u64 {
        self.histogram.total()
    }

    pub(crate) fn into_result(self) -> Result<FitResult> {
        let Some(result) = self.result else {
            invalid!("the fit has a pending count request")
        };
        result
    }

    /// Answers every request with `count`.
    pub(crate) fn run(
        mut self,
        mut count: impl FnMut(&CountRequest) -> Result<Vec<u64>>,
    ) -> Result<FitResult> {
        while let Some(request) = self.next_request() {
            self.update(Counts(count(request)?))?;
        }
        self.into_result()
    }
}
