//! What a live view needs of a session: fits without a pass over the map, and sampled texels.

use super::{OutputSpec, Session};
use crate::exec::OnProgress;
use crate::histogram::AdaptiveHistogram;
use crate::mapping::{FitResult, Plan, TERRACE_SHARE};
use crate::raster::{Mosaic, RasterInfo, RowSource, Tile};
use crate::{Report, Result};

/// A histogram that is fine enough to draw any fit from.
pub(crate) struct Estimator(AdaptiveHistogram);

impl Session<'_> {
    pub fn create_estimator(&self, on_progress: OnProgress) -> Result<Estimator> {
        let mut histogram = self.get_counted_histogram().clone();
        let executor = self.create_executor(on_progress);
        loop {
            histogram.count_pending(|request| self.count_selection(request, executor))?;
            let result = histogram.try_query(self.map.encoding, |levels| {
                if let Some(ranks) = levels.order_statistics() {
                    ranks.request_max_bin_share(TERRACE_SHARE);
                }
                self.mask
                    .as_ref()
                    .map_or_else(|| self.input.analyze(levels).map(drop), |_| Ok(()))
            });
            if let Some(result) = result {
                return result.map(|()| Estimator(histogram));
            }
        }
    }

    /// As [`Session::fit`], at once. For floats, cuts are interpolated inside their bins.
    pub fn estimate_fit(&self, Estimator(histogram): &Estimator, plan: &Plan) -> Result<FitResult> {
        self.create_query(plan, true)
            .evaluate(&histogram.compute_levels(self.map.encoding))
    }

    /// Whether the lookup table of `fit` falls short of giving every output texel.
    pub fn needs_output_pass(&self, fit: &FitResult) -> bool {
        self.mask.is_some() || !fit.splits.is_empty()
    }

    /// As [`Session::apply`], into a map with the same tiles.
    pub fn apply_to_store(
        &self,
        fit: &FitResult,
        output: OutputSpec,
        on_progress: OnProgress,
    ) -> Result<(Report, Mosaic<'static>)> {
        let store = self.budget.store.create_temporary();
        let mut planes = Vec::new();
        let mut tiles = Vec::new();
        for tile in &self.map.tiles {
            let info = RasterInfo {
                strip_nodata: output.nodata_value.filter(|_| !output.sample.is_float()),
                ..RasterInfo::new(tile.info.size, output.sample)
            };
            let plane = store.allocate_plane(info.row_bytes(), info.size.height);
            planes.push(plane.clone());
            let mut output_tile = Tile::new(info, RowSource::Cached(plane));
            output_tile.bounds = tile.bounds.clone();
            tiles.push(output_tile);
        }
        let report = self.apply(
            fit,
            &OutputSpec {
                sink: Some(&planes),
                ..output
            },
            on_progress,
        )?;
        Ok((report, Mosaic::new(tiles, self.map.is_placed)))
    }
}
