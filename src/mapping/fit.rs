//! From order statistics and a target to a transfer function.

use std::sync::Arc;

use super::input_warp::InputWarp;
use super::knots::{compute_rank_knots, compute_stretch_knots};
use super::ranges::{check_source_range, resolve_ranges};
use super::split_level::{LevelSelector, find_nearest_level_boundary, find_shift, find_split};
use super::transfer_function::{FittedBand, MappedHeight, Threshold, TransferFunction};
use super::{Mapping, Method, Options, SplitLevel, Ties};
use crate::Result;
use crate::distribution::{Height, QuantileFunction, TargetRange};
use crate::error::unfit;
use crate::histogram::{InputStatistics, OrderStatistics, RobustRange};
use crate::math::{PiecewiseLinear, SearchCursor, Span, accumulate_shares, compute_cut};

/// A level with more than this share is a terrace, which `auto` splits for a rank target.
pub(crate) const TERRACE_SHARE: f64 = 0.001;
/// The largest share of a bin of several floats. With simplified knots, ranks are within 1e-4.
pub(crate) const RANK_TOLERANCE: f64 = 0.85e-4;
/// With more levels than this, which only floats have, exact levels are simplified too.
const MAX_EXACT_KNOTS: usize = 1 << 17;
/// The percentiles that a report gives for a target without bands.
pub(crate) const REPORTED_PERCENTS: [u32; 5] = [5, 25, 50, 75, 95];

const QUANTILE_STEPS: u32 = 1000;

/// What kind of values a fit is for.
#[derive(Clone, Copy)]
pub(crate) struct FitScope {
    pub is_map: bool,
    pub is_masked: bool,
}

/// A transfer function, and what is known only for the map that it was fitted to.
#[derive(Debug)]
pub(crate) struct FitResult {
    pub function: Arc<TransferFunction>,
    /// Of the whole map, whatever the mask and the window select.
    pub statistics: InputStatistics,
    pub splits: Vec<SplitLevel>,
    /// From the spread heights of split levels to output heights, unless they are met by rank.
    spread_knots: Option<PiecewiseLinear>,
    /// The rank at which each band but the first starts.
    pub cuts: Vec<u64>,
    pub counted_texels: u64,

    /// `None` for a saved mapping, or if the heights are kept.
    pub target: Option<Arc<QuantileFunction>>,
    pub is_by_rank: bool,
    /// The texel count of the largest level that is not split.
    pub largest_kept_count: u64,
    /// Each band's share of the unchanged map, once it is measured.
    pub input_shares: Vec<f64>,
    /// The input heights at `QUANTILE_STEPS + 1` evenly spaced ranks, once they are measured.
    pub input_quantiles: Vec<f64>,
    /// For a planet.
    pub sea_level: Option<Threshold>,
    pub seed: u64,
}

/// The counted heights, and where bands and split levels divide them.
struct Partition<'a> {
    ranks: OrderStatistics<'a>,
    robust_range: RobustRange,
    /// The share below each band but the first, and the rank at which it starts.
    shares: Vec<f64>,
    cuts: Vec<u64>,
    splits: Vec<SplitLevel>,
}

impl<'a> Partition<'a> {
    fn new(
        ranks: OrderStatistics<'a>,
        statistics: &InputStatistics,
        options: &Options,
        is_map: bool,
    ) -> Self {
        let robust_range = statistics.find_robust_range(ranks);
        if options.is_by_rank() || options.ties == Ties::Split {
            ranks.request_max_bin_share(RANK_TOLERANCE);
        }
        let mut shares =
            accumulate_shares(options.target.band_list().iter().map(|band| band.weight));
        shares.pop();
        let mut cuts = Vec::from_iter(
            shares
                .iter()
                .map(|share| compute_cut(ranks.texel_count(), *share)),
        );
        let splits = LevelSelector {
            ranks,
            cuts: &cuts,
            options,
            is_map,
        }
        .select(robust_range);
        for cut in cuts
            .iter_mut()
            .filter(|cut| find_split(&splits, **cut).is_none())
        {
            *cut = find_nearest_level_boundary(ranks, *cut);
        }
        Self {
            ranks,
            robust_range,
            shares,
            cuts,
            splits,
        }
    }

    fn get_spread_height(&self, rank: u64) -> f64 {
        match find_split(&self.splits, rank) {
            Some(split) => split.get_spread_height(rank - split.start),
            None => self.shift(self.ranks.height_at(rank)),
        }
    }

    fn shift(&self, height: f64) -> f64 {
        height + find_shift(&self.splits, height)
    }

    /// The rank at which the next band starts, if there is one with any texels.
    fn get_cut(&self, band: usize) -> Option<u64> {
        self.cuts
            .get(band)
            .copied()
            .filter(|cut| *cut < self.ranks.texel_count())
    }

    /// The spread heights that `Stretch` and `Smooth` take as lowest and highest.
    fn resolve_source_range(
        &self,
        statistics: &InputStatistics,
        options: &Options,
    ) -> Result<Span> {
        let Self {
            ranks,
            robust_range,
            ..
        } = *self;
        let Some(range) = options.resolve_source_range(statistics.metres_per_unit) else {
            return Ok(Span {
                low: self.get_spread_height(ranks.count_below(robust_range.low)),
                high: self
                    .get_spread_height(ranks.count_below(robust_range.high.next_up()).max(1) - 1),
            });
        };
        let bands = options.target.band_list().iter().zip(&self.cuts);
        let inner_cuts = bands.filter(|(_, cut)| (1..ranks.texel_count()).contains(cut));
        check_source_range(
            range,
            statistics,
            inner_cuts.map(|(band, cut)| (band.name(), ranks.height_at(*cut))),
        )?;
        Ok(Span {
            low: self.shift(range.low),
            high: range.high + find_shift(&self.splits, range.high.next_up()),
        })
    }

    fn count_largest_kept_level(&self) -> u64 {
        let mut splits = self.splits.iter().peekable();
        let mut largest_count = 0;
        for level in self.ranks.iter() {
            while splits
                .next_if(|split| split.start + split.count <= level.start)
                .is_some()
            {}
            if level.is_exact()
                && !splits
                    .peek()
                    .is_some_and(|split| split.contains_rank(level.start))
            {
                largest_count = largest_count.max(level.count());
            }
        }
        largest_count
    }
}

/// Gives `function` its knots and bands, from spread heights.
fn fit_spread_heights(
    function: &mut TransferFunction,
    partition: &Partition,
    (statistics, options): (&InputStatistics, &Options),
    (target, is_masked): (&QuantileFunction, bool),
) -> Result<()> {
    let Partition { ranks, splits, .. } = partition;
    let bands = options.target.band_list();
    let window = function.output_window();
    let range = function.range;
    let get_cut = |band: usize| {
        partition
            .get_cut(band)
            .map(|cut| partition.get_spread_height(cut))
    };
    let to_threshold =
        |top: Height| Threshold::new(top.to_unit(statistics.metres_per_unit), window, range);
    function.knots = if options.target.keeps_heights() {
        let (low, high) = ranks.find_extremes();
        let high = high.max(partition.get_spread_height(ranks.texel_count() - 1));
        PiecewiseLinear(
            [low, high]
                .map(|end| [end, function.evaluate_unchanged(end)])
                .into(),
        )
    } else if options.is_by_rank() {
        // A split level takes exact ranks, which a simplified neighbour could overtake.
        let keeps_every_level = ranks.level_count() <= MAX_EXACT_KNOTS || !splits.is_empty();
        let bounded_levels = if is_masked { &splits[..] } else { &[] };
        compute_rank_knots(*ranks, target, window, keeps_every_level, bounded_levels)
    } else {
        let tops = bands.iter().enumerate();
        let tops =
            tops.filter_map(|(index, band)| Some((get_cut(index), to_threshold(band.top?).height)));
        let knots = compute_stretch_knots(
            tops,
            partition.resolve_source_range(statistics, options)?,
            window,
        );
        if options.method == Method::Smooth {
            knots.interpolate_monotone_cubic()
        } else {
            knots
        }
    };

    let total_weight: f64 = bands.iter().map(|band| band.weight).sum();
    let mut cursor = SearchCursor::default();
    for (index, band) in bands.iter().enumerate() {
        let cut = get_cut(index);
        let mut top = match (band.top, partition.shares.get(index), cut) {
            (Some(top), ..) => to_threshold(top),
            (None, Some(share), _) if options.is_by_rank() => {
                to_threshold(target.evaluate(*share, &mut cursor).into())
            }
            (None, _, Some(cut)) if options.target.keeps_heights() => Threshold::new(
                Height::Metres(function.evaluate_unchanged(cut)),
                window,
                range,
            ),
            (None, _, Some(cut)) => Threshold::new(
                Height::Metres(function.knots.evaluate(cut, &mut cursor)),
                window,
                range,
            ),
            (None, _, None) => to_threshold(Height::Fraction(1.0)),
        };
        // A derived top stays between the given ones, even where their cuts coincide.
        let next_given = bands[index..]
            .iter()
            .find_map(|band| band.top)
            .map(to_threshold);
        top = next_given
            .filter(|next| next.height <= top.height)
            .unwrap_or(top);
        let previous = function.bands.last().map(|band| band.top);
        top = previous
            .filter(|previous| previous.height >= top.height)
            .unwrap_or(top);
        function.bands.push(FittedBand {
            name: band.name.clone(),
            share: band.weight / total_weight,
            top,
            cut,
        });
    }
    Ok(())
}

impl FitResult {
    /// `ranks` are some or all of the heights that `statistics` describes.
    pub fn fit(
        ranks: OrderStatistics,
        statistics: InputStatistics,
        options: &Options,
        scope: FitScope,
    ) -> Result<Self> {
        let mut function = resolve_ranges(&statistics, options)?;
        let Some(ranks) = function.select_window(ranks) else {
            unfit!("no height lies inside `only={}`", options.only)
        };
        let window = function.output_window();
        let target = options.target.resolve_in_range(TargetRange {
            span: window.multiply(statistics.metres_per_unit),
            is_land_only: options.is_land_only(),
        })?;
        let partition = Partition::new(ranks, &statistics, options, scope.is_map);
        let splits = &partition.splits;
        fit_spread_heights(
            &mut function,
            &partition,
            (&statistics, options),
            (&target, scope.is_masked),
        )?;
        if options.target.keeps_heights() && splits.is_empty() {
            function.strength = 0.0;
        }

        let mut spread_knots = None;
        if splits
            .last()
            .is_some_and(|split| scope.is_masked || split.shifts[1] > 0.0)
        {
            let warp = InputWarp::new(splits, function.knots.domain());
            for (index, band) in function.bands.iter_mut().enumerate() {
                band.cut = partition
                    .get_cut(index)
                    .map(|cut| match find_split(splits, cut) {
                        Some(_) => warp.invert(partition.get_spread_height(cut)),
                        None => ranks.height_at(cut),
                    });
            }
            if !options.is_by_rank() {
                let knots = warp.compose(&function.knots);
                spread_knots = Some(std::mem::replace(&mut function.knots, knots));
            }
        }

        // The fraction of a planet's own range is not exact, so its 0 m is used where it applies.
        let is_planet_range = options
            .target
            .default_range()
            .is_some_and(|(range, _)| range.divide(statistics.metres_per_unit) == window);
        let sea_level = options.find_sea_level().map(|fraction| {
            let height = if is_planet_range {
                Height::Metres(0.0)
            } else {
                Height::Fraction(fraction)
            };
            Threshold::new(height, window, function.range)
        });
        Ok(Self {
            function: function.into(),
            statistics,
            largest_kept_count: partition.count_largest_kept_level(),
            spread_knots,
            counted_texels: ranks.texel_count(),

            splits: partition.splits,
            cuts: partition.cuts,
            target: (!options.target.keeps_heights()).then_some(target),
            is_by_rank: options.is_by_rank(),
            sea_level,
            input_shares: Vec::new(),
            input_quantiles: Vec::new(),
            seed: options.seed,
        })
    }

    pub fn from_saved(
        ranks: OrderStatistics,
        statistics: InputStatistics,
        function: &TransferFunction,
    ) -> Self {
        let function = Arc::new(function.to_unit(statistics.metres_per_unit));
        Self {
            function: Arc::clone(&function),
            statistics,
            splits: Vec::new(),
            spread_knots: None,
            cuts: Vec::new(),
            counted_texels: function
                .select_window(ranks)
                .map_or(0, |ranks| ranks.texel_count()),

            target: None,
            is_by_rank: false,
            largest_kept_count: 0,
            input_shares: Vec::new(),
            input_quantiles: Vec::new(),
            sea_level: None,
            seed: 0,
        }
    }

    pub fn to_mapping(&self) -> Mapping {
        Mapping::new(Arc::clone(&self.function))
    }

    fn list_quantile_ranks(&self) -> impl Iterator<Item = u64> + use<> {
        let last_rank = self.counted_texels.saturating_sub(1);
        (0..=QUANTILE_STEPS)
            .map(move |step| compute_cut(last_rank, f64::from(step) / f64::from(QUANTILE_STEPS)))
    }

    /// `None` unless the input is measured.
    pub fn get_input_percentile(&self, percent: u32) -> Option<f64> {
        self.input_quantiles
            .get((percent * QUANTILE_STEPS / 100) as usize)
            .copied()
    }

    /// The output heights of the texels of `input_quantiles`.
    pub fn compute_output_quantiles(&self) -> impl Iterator<Item = f64> {
        let mut cursors = [SearchCursor::default(); 2];
        self.list_quantile_ranks()
            .zip(&self.input_quantiles)
            .map(move |(rank, input)| match find_split(&self.splits, rank) {
                Some(split) => {
                    self.evaluate_split(split, rank - split.start, &mut cursors[0])
                        .height
                }
                None => self.function.evaluate(*input, &mut cursors[1]).height,
            })
    }

    pub fn measure_input_shares(&mut self, ranks: OrderStatistics) {
        let TransferFunction {
            bands,
            range,
            input_range,
            ..
        } = &*self.function;
        self.input_shares = vec![0.0; bands.len()];
        let Some(ranks) = self.function.select_window(ranks) else {
            return;
        };
        self.input_quantiles = self
            .list_quantile_ranks()
            .map(|rank| ranks.estimate_height_at(rank))
            .collect();
        let mut start = 0;
        for (index, band) in bands.iter().enumerate() {
            let end = if index + 1 < bands.len() {
                ranks
                    .count_below(range.rescale_to(band.top.height, *input_range))
                    .max(start)
            } else {
                ranks.texel_count()
            };
            self.input_shares[index] = (end - start) as f64 / ranks.texel_count() as f64;
            start = end;
        }
    }

    /// The output of the texel at `rank_in_level` in a split level's order.
    #[inline]
    pub fn evaluate_split(
        &self,
        split: &SplitLevel,
        rank_in_level: u64,
        cursor: &mut SearchCursor,
    ) -> MappedHeight {
        let rank = split.start + rank_in_level;
        let reshaped = match &self.target {
            Some(target) if self.is_by_rank => {
                let share = (rank as f64 + 0.5) / self.counted_texels as f64;
                self.function
                    .output_window()
                    .lerp(target.evaluate(share, cursor))
            }
            _ => {
                let knots = self.spread_knots.as_ref().unwrap_or(&self.function.knots);
                knots.evaluate(split.get_spread_height(rank_in_level), cursor)
            }
        };
        self.function.blend(
            split.height,
            reshaped,
            self.cuts.partition_point(|cut| *cut <= rank),
        )
    }
}
