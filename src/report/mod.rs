//! What a job achieved, and the preview. Both read output strips and do not modify them.

mod import_settings;
mod inspection;
mod output_statistics;
#[cfg(feature = "preview")]
mod preview;
mod slopes;
mod thumbnail;

pub use import_settings::ImportSettings;
pub use inspection::{Flat, Inspection, Percentile};
use output_statistics::OutputStatistics;
pub(crate) use output_statistics::{OutputCounter, OutputCounterConfig, find_band_edges};
#[cfg(feature = "preview")]
pub(crate) use preview::{PlotPanel, render_plot};
use serde::Serialize;
pub(crate) use slopes::{SlopeSample, compute_gradients, list_sampled_texels};
pub(crate) use thumbnail::{Point, Thumbnail};

use crate::exec::Seconds;
use crate::mapping::{FitResult, Mapping, Quantizer, REPORTED_PERCENTS, TERRACE_SHARE};
use crate::math::Span;
use crate::raster::Mosaic;
use crate::{Error, Result, Sample, ToleranceError};

/// Percentage points of rounding error that a tolerance allows.
const TOLERANCE_EPSILON: f64 = 1e-9;

/// What a job did. It serialises as `--json` prints it, with shares as fractions.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// `cpu` or `gpu`: where the job finished.
    pub backend: &'static str,
    /// The GPU's name, if one was used.
    pub adapter: Option<String>,
    /// Of the whole map, in texels.
    pub width: usize,
    /// Of the whole map, in texels.
    pub height: usize,
    /// The width and height before the map was cropped or resized.
    pub input_size: [usize; 2],
    /// The file that was written, unless there were several or none.
    pub output: Option<String>,
    /// How many input files there were.
    pub tiles: usize,
    /// False if the files could not be placed, and only shared a distribution.
    pub placed: bool,
    /// The entries of input directories that were not read, other than sidecars.
    pub skipped: Vec<String>,
    /// How many texels hold a height.
    pub texels: u64,
    /// How many hold none, those of missing tiles included.
    pub nodata_texels: u64,
    /// How many of the input's no-data texels were interpolated.
    pub filled_texels: u64,
    /// `texel` or `area`: what shares are shares of.
    pub weights: &'static str,
    /// Whether x and y wrap, if splitting, filling or resizing needed to know.
    pub wraps: Option<[bool; 2]>,
    /// How many heights the shares are of: all but those that a mask or a window leaves out.
    pub counted_texels: u64,
    /// How many heights lie so far from the others that they set neither end of the map.
    pub spikes: u64,
    /// The span that output heights are laid over.
    pub range: Span,
    /// The unit of heights, if the input declares one.
    pub unit: Option<&'static str>,
    /// The output's sample type.
    pub sample: Sample,
    /// For an unsigned output, the heights that its lowest and highest codes stand for.
    pub codes: Option<Codes>,
    /// From the lowest band up; empty for other targets.
    pub bands: Vec<BandReport>,
    /// For a target without bands, the most by which the share below any height differs from the
    /// target's.
    pub largest_gap: Option<f64>,
    /// For a target without bands, some percentiles before and after.
    pub percentiles: Vec<PercentileChange>,
    /// For a planet.
    pub ocean: Option<Ocean>,
    /// For a job that is prepared for an engine.
    pub engine: Option<ImportSettings>,
    /// How many levels of equal heights were split.
    pub split_levels: usize,
    /// The split level that holds the most texels.
    pub largest_split: Option<Flat>,
    /// The share of the largest level that was kept, if it is over 0.1%.
    pub largest_terrace: Option<f64>,
    /// The time of each stage.
    pub seconds: Seconds,
    /// The mapping that was fitted or applied. It is not serialised.
    #[serde(skip)]
    pub mapping: Mapping,
    /// The preview, if one was requested. It is not serialised.
    #[serde(skip)]
    pub preview_png: Option<Vec<u8>>,
}

/// What the ends of an unsigned file stand for, which the file itself cannot say.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Codes {
    /// The height of code 0.
    pub lowest: f64,
    /// The height of the largest code.
    pub highest: f64,
    /// 255 or 65535.
    pub largest_code: u32,
    /// Whether code 0 is reserved for no-data, so that heights start at code 1.
    pub zero_is_nodata: bool,
}

/// One band of a [`Report`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BandReport {
    /// As given.
    pub name: String,
    /// As a fraction of the range.
    pub top: f64,
    /// In the range's units.
    pub top_height: f64,
    /// Its share of the unchanged map.
    pub before: f64,
    /// The share that the target gives it.
    pub asked: f64,
    /// Its share as written.
    pub achieved: f64,
    /// Its mean gradient after over before, from a sample. `None` if it is empty or was flat.
    pub slope: Option<f64>,
}

/// One row of the comparison that a [`Report`] has for a target without bands.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct PercentileChange {
    /// From 1 to 99.
    pub percent: u32,
    /// The input's height.
    pub before: f64,
    /// The written height, to a 65,535th of the range.
    pub after: f64,
}

/// The part of a planet that lies below height 0.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Ocean {
    /// Its share as written.
    pub share: f64,
    /// Sea level, in the range's units.
    pub level: f64,
    /// For an unsigned output, the lowest code of land.
    pub code: Option<u32>,
}

fn create_band_reports(fit: &FitResult, output: &OutputStatistics) -> Vec<BandReport> {
    let mut start_rank = 0;
    let mut reports = Vec::new();
    for (index, band) in fit.function.bands.iter().enumerate() {
        let end_rank = fit.cuts.get(index).copied().unwrap_or(fit.counted_texels);
        let was_flat = fit
            .splits
            .iter()
            .any(|split| split.start <= start_rank && end_rank <= split.start + split.count);
        reports.push(BandReport {
            name: band.name.clone(),
            top: band.top.fraction,
            top_height: band.top.height,
            before: fit.input_shares[index],
            asked: band.share,
            achieved: output.band_shares[index],
            slope: output.slopes[index].filter(|_| !was_flat),
        });
        start_rank = end_rank;
    }
    reports
}

fn list_percentile_changes(fit: &FitResult, output: &OutputStatistics) -> Vec<PercentileChange> {
    let to_change = |(percent, fraction): (u32, &f64)| {
        Some(PercentileChange {
            percent,
            before: fit.get_input_percentile(percent)?,
            after: fit.function.range.lerp(*fraction),
        })
    };
    REPORTED_PERCENTS
        .into_iter()
        .zip(&output.percentiles)
        .filter_map(to_change)
        .collect()
}

impl Report {
    /// The session sets the fields that describe the input and the execution.
    pub(crate) fn new(
        map: &Mosaic,
        fit: &FitResult,
        quantizer: &Quantizer,
        output: OutputStatistics,
    ) -> Self {
        let range = fit.function.range;
        let sample = quantizer.sample;
        let largest_split = fit.splits.iter().max_by_key(|split| split.count);
        let largest_kept_share = fit.largest_kept_count as f64 / fit.counted_texels as f64;
        let has_terrace = largest_kept_share > TERRACE_SHARE && fit.largest_kept_count > 1;
        Self {
            backend: "cpu",
            adapter: None,
            width: map.size.width,
            height: map.size.height,
            tiles: map.tiles.len(),
            placed: map.is_placed,
            input_size: map.size.sides(),
            output: None,
            filled_texels: 0,
            weights: "texel",
            wraps: None,
            engine: None,
            texels: 0,
            nodata_texels: 0,
            counted_texels: output.texel_count,
            spikes: 0,
            range,
            unit: map.info().unit.map(|unit| unit.name),
            skipped: Vec::new(),
            sample,
            codes: sample.largest_code().map(|largest_code| Codes {
                lowest: range.low,
                highest: range.high,
                largest_code: largest_code as u32,
                zero_is_nodata: quantizer.nodata_key == Some(0),
            }),
            bands: create_band_reports(fit, &output),
            percentiles: list_percentile_changes(fit, &output),
            ocean: fit.sea_level.map(|level| Ocean {
                share: output.band_shares[0],
                level: level.height,
                code: sample
                    .largest_code()
                    .map(|_| quantizer.first_key_from(level) as u32),
            }),
            largest_gap: output.largest_gap,
            split_levels: fit.splits.len(),
            largest_split: largest_split.map(|split| {
                Flat::new(map.encoding, split.height, split.count, fit.counted_texels)
            }),
            largest_terrace: has_terrace.then_some(largest_kept_share),
            seconds: Seconds::default(),
            mapping: fit.to_mapping(),
            preview_png: None,
        }
    }

    /// Fails if any share is off by more than `tolerance` percentage points.
    pub(crate) fn check_tolerance(&self, tolerance: f64) -> Result<()> {
        let is_exceeded = |gap: f64| 100.0 * gap.abs() > tolerance + TOLERANCE_EPSILON;
        let missed_bands = self
            .bands
            .iter()
            .filter(|band| is_exceeded(band.achieved - band.asked));
        let error = ToleranceError {
            tolerance,
            bands: missed_bands
                .map(|band| (band.name.clone(), band.asked, band.achieved))
                .collect(),
            largest_gap: self.largest_gap.filter(|gap| is_exceeded(*gap)),
            has_kept_ties: self.largest_terrace.is_some(),
        };
        if error.bands.is_empty() && error.largest_gap.is_none() {
            Ok(())
        } else {
            Err(Error::Tolerance(error))
        }
    }
}
