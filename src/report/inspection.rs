//! What a map holds.

use serde::Serialize;

use crate::Sample;
use crate::histogram::{InputContext, InputStatistics, OrderStatistics};
use crate::mapping::TERRACE_SHARE;
use crate::math::{Span, compute_cut};
use crate::raster::Mosaic;
use crate::sample::{SampleEncoding, Scaling};

const PERCENTS: [u32; 9] = [1, 5, 10, 25, 50, 75, 90, 95, 99];
const HISTOGRAM_BIN_COUNT: u32 = 64;

/// What a map holds. It serialises as `inspect --json` prints it. Values are in stored units.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// Of the whole map, in texels.
    pub width: usize,
    /// Of the whole map, in texels.
    pub height: usize,
    /// How many files there are.
    pub tiles: usize,
    /// False if the files could not be placed, and only share a distribution.
    pub placed: bool,
    /// The type that heights are read as.
    pub sample: Sample,
    /// Whether the map says where on Earth it lies.
    pub georeferenced: bool,
    /// The entries of input directories that were not read, other than sidecars.
    pub skipped: Vec<String>,
    /// How many texels hold a height.
    pub texels: u64,
    /// How many hold none, those of missing tiles included.
    pub nodata_texels: u64,
    /// The lowest value, even if it is a spike.
    pub min: f64,
    /// The highest value, even if it is a spike.
    pub max: f64,
    /// How many values lie so far from the others that they set neither end of the map.
    pub spikes: u64,
    /// A value that looks like undeclared no-data. `reshape` then needs `nodata`.
    pub suspected_nodata: Option<Flat>,
    /// How many values may be spikes, but are too many to assume it. `reshape` then needs `spikes`.
    pub suspected_spikes: u64,
    /// A height is the stored value × `scale` + `offset`, unless the map is a picture.
    pub scale: f64,
    /// See `scale`.
    pub offset: f64,
    /// The unit of heights, if the file declares one.
    pub unit: Option<&'static str>,
    /// The range that `reshape` would take.
    pub range: Span,
    /// How many different values there are. `None` for floats.
    pub levels: Option<usize>,
    /// The commonest value. For floats, `None` if none holds over 0.1% of the texels.
    pub largest_flat: Option<Flat>,
    /// The main percentiles, exact to the texel.
    pub percentiles: Vec<Percentile>,
    /// The lowest and highest values that are not spikes, which `histogram` spans.
    pub histogram_span: [f64; 2],
    /// The share of texels in each of 64 equal steps.
    pub histogram: Vec<f64>,
}

/// A value that many texels have.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Flat {
    /// In the input's stored units.
    pub value: f64,
    /// Of the counted texels.
    pub share: f64,
}

/// The value that some percent of the texels lie below.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Percentile {
    /// From 1 to 99.
    pub percent: u32,
    /// In stored units.
    pub value: f64,
}

impl Flat {
    pub(crate) fn new(encoding: SampleEncoding, height: f64, count: u64, total: u64) -> Self {
        Self {
            value: encoding.height_to_value(height),
            share: count as f64 / total as f64,
        }
    }
}

/// The shares of equal steps over `span`, with each level spread `margin` beyond its ends.
fn compute_histogram(ranks: OrderStatistics, span: Span, margin: f64) -> Vec<f64> {
    let total = ranks.texel_count() as f64;
    let count_below_edge = |edge: u32| match edge {
        0 => 0.0,
        HISTOGRAM_BIN_COUNT => total,
        _ => ranks.estimate_count_below(
            span.lerp(f64::from(edge) / f64::from(HISTOGRAM_BIN_COUNT)),
            margin,
        ),
    };
    (0..HISTOGRAM_BIN_COUNT)
        .map(|bin| (count_below_edge(bin + 1) - count_below_edge(bin)) / total)
        .collect()
}

impl Inspection {
    pub(crate) fn new(
        map: &Mosaic,
        input: &InputContext,
        ranks: OrderStatistics,
        statistics: &InputStatistics,
        nodata_texels: u64,
    ) -> Self {
        let info = map.info();
        let encoding = map.encoding;
        let InputStatistics {
            texel_count,
            robust_range,
            default_range,
            ..
        } = *statistics;
        let is_integer = !info.stored_sample.is_float();
        ranks.request_max_bin_share(if is_integer { 0.0 } else { TERRACE_SHARE });
        let (min, max) = ranks.find_extremes();
        let min_flat_count = if is_integer {
            0.0
        } else {
            (TERRACE_SHARE * texel_count as f64).max(1.0)
        };
        let flats = ranks
            .iter()
            .filter(|level| level.is_exact() && level.count() as f64 > min_flat_count);
        let compute_percentile = |percent: u32| {
            let rank = compute_cut(texel_count, f64::from(percent) / 100.0).min(texel_count - 1);
            Percentile {
                percent,
                value: input.to_stored_value(ranks.height_at(rank)),
            }
        };
        // Each integer level is spread over its step, or bins would alias with the levels.
        let scaling = info
            .scaling
            .or(info.applied_scaling)
            .unwrap_or(Scaling::IDENTITY);
        let half_step = if is_integer {
            0.5 * scaling.scale.abs() / encoding.largest_code.unwrap_or(1.0)
        } else {
            0.0
        };
        let [min, max] = [min, max].map(|height| input.to_stored_value(height));
        let create_flat = |height: f64, count: u64| Flat {
            value: input.to_stored_value(height),
            share: count as f64 / texel_count as f64,
        };
        let span = Span {
            low: robust_range.low - half_step,
            high: robust_range.high + half_step,
        };
        Self {
            width: map.size.width,
            height: map.size.height,
            tiles: map.tiles.len(),
            placed: map.is_placed,
            sample: info.stored_sample,
            georeferenced: info.geo.is_some(),
            texels: texel_count,
            nodata_texels,
            min: min.min(max),
            max: max.max(min),
            skipped: Vec::new(),
            suspected_nodata: statistics
                .suspected_nodata
                .map(|(height, count)| create_flat(height, count)),
            suspected_spikes: statistics.suspected_spike_count,
            scale: scaling.scale,
            offset: scaling.offset,
            unit: info.unit.map(|unit| unit.name),
            spikes: robust_range.spike_count,
            range: default_range,
            levels: is_integer.then(|| ranks.level_count()),
            largest_flat: flats
                .max_by_key(|level| level.count())
                .map(|level| create_flat(level.low, level.count())),
            percentiles: PERCENTS.map(compute_percentile).into(),
            histogram_span: [robust_range.low, robust_range.high]
                .map(|end| input.to_stored_value(end)),
            histogram: compute_histogram(ranks, span, half_step),
        }
    }
}
