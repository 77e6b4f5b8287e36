//! A map that has been decoded and counted once, and can be fitted any number of times.

use std::sync::Mutex;

use super::{Budget, Preparation};
use crate::backend::{BackendDispatcher, ComputeBackend};
use crate::exec::{Executor, OnProgress, Seconds};
use crate::histogram::{
    AdaptiveHistogram, CountRequest, InputContext, InputStatistics, Levels, RobustRange,
};
use crate::mapping::{FitQuery, FitResult, Fitter, Plan};
use crate::raster::{EdgeMode, Mosaic, RowSource, Selection, Size, ValueTransform};
use crate::report::Inspection;
use crate::sample::AlignedBuffer;
use crate::{Result, Target};

/// A mask, and the first pass over the texels that it selects.
pub(super) struct Mask<'a> {
    pub map: Mosaic<'a>,
    pub histogram: AdaptiveHistogram,
    pub unmasked_statistics: InputStatistics,
}

/// Numbers of texels, whatever they weigh.
pub(super) struct TexelCounts {
    pub heights: u64,
    /// In the tiles.
    pub stored_nodata: u64,
    /// Including the texels of missing tiles.
    pub nodata: u64,
    pub spikes: u64,
}

pub(crate) struct Session<'a> {
    /// As it is after `preparation`.
    pub map: Mosaic<'a>,
    /// The first pass. Every query refines a copy, so that none depends on an earlier one.
    pub(super) histogram: AdaptiveHistogram,
    pub(super) mask: Option<Mask<'a>>,
    pub(super) input: InputContext,
    pub(super) row_weights: Vec<u32>,
    pub(super) preparation: Preparation,
    /// The size and the number of tiles before `preparation`.
    pub(super) input_size: Size,
    pub(super) input_count: usize,
    /// Set if `preparation` needed them.
    pub(super) edges: Option<[EdgeMode; 2]>,
    /// The spikes that were turned into no-data, or clamped for resizing.
    pub(super) removed_spike_count: u64,
    pub(super) filled_count: u64,
    pub(super) backend: BackendDispatcher,
    pub(super) budget: Budget,
    pub(super) seconds: Mutex<Seconds>,
}

impl Session<'_> {
    pub(super) fn count_first_pass(
        &self,
        selection: Selection,
        on_progress: OnProgress,
    ) -> Result<AdaptiveHistogram> {
        AdaptiveHistogram::count_first_pass(self.map.encoding.sample, |request| {
            self.backend
                .count(selection, request, self.create_executor(on_progress))
        })
    }

    pub fn create_executor<'e>(&'e self, on_progress: OnProgress<'e>) -> Executor<'e> {
        Executor {
            thread_count: self.budget.thread_count,
            on_progress,
            seconds: &self.seconds,
        }
    }

    /// The whole map, whatever the mask selects.
    pub(super) fn select_all(&self) -> Selection<'_> {
        Selection {
            row_weights: &self.row_weights,
            ..Selection::new(&self.map)
        }
    }

    pub(super) fn selection(&self) -> Selection<'_> {
        Selection {
            mask: self.mask.as_ref().map(|mask| &mask.map),
            ..self.select_all()
        }
    }

    pub(super) fn resolve_edges(&self, range: RobustRange) -> Result<[EdgeMode; 2]> {
        let transform = ValueTransform::clamp_to(self.map.encoding, range.low, range.high);
        self.edges
            .map_or_else(|| self.preparation.wrap.resolve(&self.map, transform), Ok)
    }

    /// Whether the tiles hold any no-data.
    pub(super) fn has_nodata(&self, statistics: &InputStatistics) -> bool {
        self.histogram.total() > statistics.texel_count
    }

    pub(super) fn count_texels(
        &self,
        statistics: &InputStatistics,
        on_progress: OnProgress,
    ) -> Result<TexelCounts> {
        let range = statistics.robust_range;
        let mut stored_count = self.histogram.total();
        let mut heights = statistics.texel_count;
        let mut spikes = range.spike_count;
        if !self.row_weights.is_empty() {
            if self.has_nodata(statistics) || spikes > 0 || self.map.tiles.len() > 1 {
                let selection = Selection::new(&self.map);
                let histogram = self.count_first_pass(selection, on_progress)?;
                stored_count = histogram.total();
                (heights, spikes) = self.query(histogram, selection, on_progress, |levels| {
                    let (ranks, _) = self.input.analyze(levels)?;
                    let inside = ranks
                        .select_robust(range)
                        .map_or(0, |inside| inside.texel_count());
                    Ok((ranks.texel_count(), ranks.texel_count() - inside))
                })?;
            } else {
                stored_count = self.map.size.texel_count();
                heights = stored_count;
            }
        }
        let total = if self.map.is_placed {
            self.map.size.texel_count()
        } else {
            stored_count
        };
        Ok(TexelCounts {
            heights,
            stored_nodata: stored_count - heights,
            nodata: total - heights,
            spikes,
        })
    }

    fn query<T>(
        &self,
        histogram: AdaptiveHistogram,
        selection: Selection,
        on_progress: OnProgress,
        query: impl Fn(&Levels) -> Result<T>,
    ) -> Result<T> {
        let count = |request: &CountRequest| {
            self.backend
                .count(selection, request, self.create_executor(on_progress))
        };
        histogram.refine_until_resolved(self.map.encoding, count, query)
    }

    /// Evaluates a query about the whole map, whatever the mask selects.
    fn query_all<T>(
        &self,
        on_progress: OnProgress,
        query: impl Fn(&Levels) -> Result<T>,
    ) -> Result<T> {
        self.query(
            self.histogram.clone(),
            self.select_all(),
            on_progress,
            query,
        )
    }

    pub(super) fn compute_statistics(&self, on_progress: OnProgress) -> Result<InputStatistics> {
        self.query_all(on_progress, |levels| Ok(self.input.analyze(levels)?.1))
    }

    pub fn inspect(&self, on_progress: OnProgress) -> Result<Inspection> {
        self.query_all(on_progress, |levels| {
            let (ranks, statistics) = self.input.analyze(levels)?;
            let nodata_count = self.count_texels(&statistics, on_progress)?.nodata;
            Ok(Inspection::new(
                &self.map,
                &self.input,
                ranks,
                &statistics,
                nodata_count,
            ))
        })
    }

    /// The map's distribution, as a target for another map.
    pub fn to_target(&self, on_progress: OnProgress) -> Result<Target> {
        self.query_all(on_progress, |levels| {
            Target::from_reference(levels, &self.input)
        })
    }

    /// The first pass over the texels that the mask selects.
    pub(super) fn get_counted_histogram(&self) -> &AdaptiveHistogram {
        self.mask
            .as_ref()
            .map_or(&self.histogram, |mask| &mask.histogram)
    }

    pub(super) fn count_selection(
        &self,
        request: &CountRequest,
        executor: Executor,
    ) -> Result<Vec<u64>> {
        self.backend.count(self.selection(), request, executor)
    }

    pub(super) fn create_query(&self, plan: &Plan, measures_input: bool) -> FitQuery {
        FitQuery {
            plan: plan.clone(),
            input: self.input.clone(),
            unmasked_statistics: self.mask.as_ref().map(|mask| mask.unmasked_statistics),
            measures_input,
        }
    }

    /// `measures_input` must be set if the fit is for a report.
    pub fn fit(
        &self,
        plan: &Plan,
        measures_input: bool,
        on_progress: OnProgress,
    ) -> Result<FitResult> {
        let executor = self.create_executor(on_progress);
        let run_fitter = || {
            Fitter::resume(
                self.get_counted_histogram().clone(),
                self.create_query(plan, measures_input),
            )
            .run(|request| self.count_selection(request, executor))
        };
        executor.measure(|seconds| &mut seconds.fit, run_fitter)
    }

    /// Copies the map into the store, so that an output can overwrite its source in any order.
    pub fn detach_from_sources(&mut self) -> Result<()> {
        let mut texels = AlignedBuffer::default();
        for (tile_index, tile) in self.map.tiles.iter_mut().enumerate() {
            let plane = self
                .budget
                .store
                .allocate_plane(tile.info.row_bytes(), tile.info.size.height);
            for strip in self
                .map
                .strips
                .iter()
                .filter(|strip| strip.tile_index == tile_index)
            {
                tile.read(&strip.rect, &mut texels)?;
                plane.write(strip.first_row, texels.bytes())?;
            }
            tile.replace_rows(RowSource::Cached(plane));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::View;
    use crate::engine::SessionOptions;
    use crate::exec::NO_PROGRESS;

    #[test]
    fn repeated_fit_equals_fit_in_new_session() {
        let heights = Vec::from_iter((0..90_000).map(|index| (index as f32 * 0.37).sin() * 900.0));
        let open = || {
            let view = View::new(&heights, Size::new(300, 300).unwrap()).unwrap();
            Session::open(
                vec![Box::new(view)],
                SessionOptions::default(),
                Budget::unlimited(1),
                NO_PROGRESS,
            )
            .unwrap()
        };
        let fit = |session: &Session, target: Target| {
            session
                .fit(&target.into(), true, NO_PROGRESS)
                .unwrap()
                .to_mapping()
        };
        let session = open();
        for share in 1..10 {
            fit(
                &session,
                Target::parse_bands(&format!("low={share}@0.5,high=5")).unwrap(),
            );
        }
        assert_eq!(
            fit(&session, Target::linear()),
            fit(&open(), Target::linear())
        );
    }
}
