//! Opens a session: decodes a map and its mask, prepares them, and counts them.

use std::sync::Mutex;

use super::load::decode_sources;
use super::session::Mask;
use super::{Budget, CachePolicy, OutputSpec, Preparation, Session};
use crate::backend::{Backend, BackendDispatcher, ComputeBackend};
use crate::error::unfit;
use crate::exec::{Executor, OnProgress, Stage};
use crate::histogram::{AdaptiveHistogram, HeightEncoding, InputContext, OutlierPolicy, Spikes};
use crate::mapping::TERRACE_SHARE;
use crate::raster::pyramid::PlaneBuilder;
use crate::raster::{
    BoxedSource, EdgeMode, Mosaic, Rect, RowSource, Selection, Tile, ValueTransform, Weights,
    assemble_tiles, crop_map, estimate_resize_bytes, fill_map, resize_map,
};
use crate::{NoData, Options, Problem, Result, Target, Ties};

/// The windows of a strip that is filled.
const FILL_BYTES_PER_TEXEL: u64 = 32;

#[derive(Clone, Copy, Default)]
pub(crate) struct SessionOptions<'a> {
    pub backend: Backend,
    pub adapter: Option<&'a str>,
    pub cache_policy: CachePolicy,
    pub tiles_overlap: Option<bool>,
    pub outliers: Option<OutlierPolicy>,
    pub preparation: Preparation,
    /// Whether tiles become one map, as they do whenever the geometry changes.
    pub merges_tiles: bool,
    /// Whether terraces are resized as they are.
    pub keeps_ties: bool,
}

fn create_input_context(map: &Mosaic, outliers: Option<OutlierPolicy>) -> InputContext {
    InputContext {
        encoding: map.encoding,
        stored_sample: map.info().stored_sample,
        applied_scaling: map.info().applied_scaling,
        metres_per_unit: map.info().metres_per_unit(),
        path: map.info().path.clone(),
        outliers: outliers.filter(|_| map.info().has_neighbors),
    }
}

fn resolve_row_weights(map: &Mosaic, weights: Weights) -> Result<Vec<u32>> {
    if !map.is_placed && weights == Weights::Area {
        unfit!("`weights=area` needs tiles that are placed by name or by georeferencing");
    }
    weights.resolve(map.size, map.compute_georeference().as_ref())
}

/// Runs `task` with a store of its own, so that its planes free their memory when they are dropped.
fn build_planes<T>(
    budget: &Budget,
    bytes_per_thread: u64,
    executor: Executor,
    task: impl FnOnce(PlaneBuilder) -> Result<T>,
) -> Result<T> {
    task(PlaneBuilder {
        store: &budget.store.create_temporary(),
        executor: Executor {
            thread_count: budget.count_threads(bytes_per_thread),
            ..executor
        },
        stage: Stage::Prepare,
    })
}

impl<'a> Session<'a> {
    /// Decodes the tiles of one map, which have one encoding, and locates, prepares and counts
    /// them.
    pub fn open(
        sources: Vec<BoxedSource<'a>>,
        options: SessionOptions,
        budget: Budget,
        on_progress: OnProgress,
    ) -> Result<Self> {
        let seconds = Mutex::default();
        let executor = Executor {
            thread_count: budget.thread_count,
            on_progress,
            seconds: &seconds,
        };
        let preparation = options.preparation;
        let first = sources[0].info().clone();
        let mut histogram = AdaptiveHistogram::new(first.sample);
        let texel_count = sources
            .iter()
            .map(|source| source.info().size.texel_count())
            .sum();
        // The weights of tiles are known only once they are located.
        let mut decode_weights = Vec::new();
        if sources.len() == 1 {
            preparation.compute_rect(first.size)?;
            decode_weights = preparation
                .weights
                .resolve(first.size, first.geo.as_ref())?;
        }

        let mut backend = BackendDispatcher::default();
        let (tiles, mut counts) = if options.backend.may_use_gpu(texel_count) {
            // The device starts while the sources decode.
            std::thread::scope(|scope| {
                let startup =
                    scope.spawn(|| BackendDispatcher::start(options.backend, options.adapter));
                let cache_policy = options.cache_policy.max(CachePolicy::Sequential);
                let decoded = decode_sources(sources, cache_policy, None, &budget, executor)?;
                backend = startup
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
                Ok::<_, crate::Error>(decoded)
            })?
        } else {
            let request = histogram
                .pending_request()
                .filter(|_| preparation.crop.is_none());
            let request = request.map(|request| (request, &decode_weights[..]));
            decode_sources(sources, options.cache_policy, request, &budget, executor)?
        };
        let mut map = assemble_tiles(tiles, options.tiles_overlap)?;
        let input_size = map.size;
        let input_count = map.tiles.len();
        let rect = preparation.compute_rect(input_size)?;
        let merges_tiles =
            input_count > 1 && (options.merges_tiles || preparation.changes_geometry());
        if merges_tiles && !map.is_placed {
            unfit!(
                "the inputs cannot be placed by name or by georeferencing, so they are not one map; \
                 set `each` to treat each alone"
            );
        }
        let mut budget = budget;
        if merges_tiles || rect.size() != input_size {
            budget.fit_strips(rect.size());
            map = build_planes(&budget, 0, executor, |builder| {
                crop_map(&map, &rect, builder)
            })?;
            histogram = AdaptiveHistogram::new(map.encoding.sample);
            counts = None;
        }
        let row_weights = resolve_row_weights(&map, preparation.weights)?;
        histogram.count_pending(|request| match counts {
            Some(counts) if !map.has_duplicates() && row_weights == decode_weights => Ok(counts),
            _ => {
                let selection = Selection {
                    row_weights: &row_weights,
                    ..Selection::new(&map)
                };
                backend.count(selection, request, executor)
            }
        })?;
        let mut session = Self {
            input: create_input_context(&map, options.outliers),
            map,
            histogram,
            mask: None,
            row_weights,
            preparation,
            input_size,
            input_count,
            edges: None,
            removed_spike_count: 0,
            filled_count: 0,
            backend,
            budget,
            seconds,
        };
        session.prepare(options.keeps_ties, on_progress)?;
        Ok(session)
    }

    /// Counts the map again after its texels have changed.
    fn recount(&mut self, on_progress: OnProgress) -> Result<()> {
        self.input = create_input_context(&self.map, self.input.outliers);
        self.backend.invalidate();
        self.histogram = self.count_first_pass(self.select_all(), on_progress)?;
        Ok(())
    }

    /// Turns an integer map's terraces into slopes, since resampling would give them blocky edges.
    fn dequantize(&mut self, on_progress: OnProgress) -> Result<()> {
        let options = Options::new(Target::unchanged()).ties(Ties::Split);
        let fit = self.fit(&options.into(), false, on_progress)?;
        let min_count = TERRACE_SHARE * fit.counted_texels as f64;
        if fit
            .splits
            .iter()
            .any(|split| split.count as f64 > min_count)
        {
            let info = self.map.info().to_float_heights();
            let plane = self
                .budget
                .store
                .create_temporary()
                .allocate_plane(info.row_bytes(), info.size.height);
            self.apply_unmeasured(
                &fit,
                &OutputSpec::new(info.sample, Some(&vec![plane.clone()])),
                on_progress,
            )?;
            self.map = Mosaic::new(vec![Tile::new(info, RowSource::Cached(plane))], true);
        }
        Ok(())
    }

    fn prepare(&mut self, keeps_ties: bool, on_progress: OnProgress) -> Result<()> {
        if self
            .input
            .outliers
            .is_some_and(|policy| policy.spikes == Some(Spikes::NoData))
        {
            let statistics = self.compute_statistics(on_progress)?;
            let range = statistics.robust_range;
            if range.spike_count > 0 {
                self.removed_spike_count = self.count_texels(&statistics, on_progress)?.spikes;
                self.map.discard_outside(range.low, range.high);
                self.recount(on_progress)?;
            }
        }
        let size = self.preparation.compute_output_size(self.input_size)?;
        if !self.preparation.fills_nodata() && size == self.map.size {
            return Ok(());
        }
        let statistics = self.compute_statistics(on_progress)?;
        let counts = self.count_texels(&statistics, on_progress)?;
        let mut has_nodata = counts.stored_nodata > 0;
        let fills = has_nodata && self.preparation.fills_nodata();
        if !fills && size == self.map.size {
            return Ok(());
        }

        let range = statistics.robust_range;
        let edges = self.resolve_edges(range)?;
        self.edges = Some(edges);
        if size != self.map.size && !keeps_ties && !self.map.encoding.sample.is_float() {
            self.dequantize(on_progress)?;
        }
        let transform = ValueTransform::clamp_to(self.map.encoding, range.low, range.high);
        let executor = Executor {
            thread_count: self.budget.thread_count,
            on_progress,
            seconds: &self.seconds,
        };
        if fills {
            let bytes =
                FILL_BYTES_PER_TEXEL * (self.map.size.strip_rows() * self.map.size.width) as u64;
            build_planes(&self.budget, bytes, executor, |builder| {
                fill_map(&mut self.map, edges, transform, builder)
            })?;
            self.filled_count = counts.stored_nodata;
            has_nodata = false;
        }
        if size != self.map.size {
            let bytes = estimate_resize_bytes(self.map.size, size);
            self.map = build_planes(&self.budget, bytes, executor, |builder| {
                resize_map(&self.map, size, edges, transform, has_nodata, builder)
            })?;
            self.budget.fit_strips(size);
            self.removed_spike_count += counts.spikes;
            self.row_weights = resolve_row_weights(&self.map, self.preparation.weights)?;
        }
        // The input passed the checks for ambiguity, which computed heights need not.
        if let Some(policy) = &mut self.input.outliers {
            policy.nodata = NoData::None;
            policy.nodata_parameter = None;
        }
        self.recount(on_progress)
    }

    /// Reads a mask, whose weights are then heights from 0 to 1, with the geometry of the map.
    fn read_mask(&self, source: BoxedSource<'a>, on_progress: OnProgress) -> Result<Mosaic<'a>> {
        let info = source.info().clone();
        let reject = |message: String| Err(info.to_error(Problem::unsuited(message)));
        if !self.map.is_placed {
            return reject(
                "a mask needs tiles that are placed by name or by georeferencing".into(),
            );
        }
        if info.size != self.input_size && info.size != self.map.size {
            return reject(format!(
                "the mask is {}; expected the map's size, {}",
                info.size, self.input_size
            ));
        }
        let options = SessionOptions {
            backend: Backend::Cpu,
            cache_policy: if self.map.tiles.len() > 1 {
                CachePolicy::All
            } else {
                CachePolicy::Sequential
            },
            preparation: Preparation {
                weights: Weights::Texel,
                ..Preparation::default()
            },
            ..SessionOptions::default()
        };
        let mut weights = Session::open(vec![source], options, self.budget.clone(), on_progress)?;
        // A mask's codes are weights even if it is georeferenced.
        let tile = &mut weights.map.tiles[0].info;
        tile.geo = None;
        tile.unit = None;
        tile.largest_code = tile.largest_code.filter(|_| tile.applied_scaling.is_none());
        weights.map.encoding = tile.encoding();
        weights.input.encoding = weights.map.encoding;
        let statistics = weights.compute_statistics(on_progress)?;
        let range = statistics.robust_range;
        if statistics.height_encoding == HeightEncoding::Absolute
            && (range.low < 0.0 || range.high > 1.0)
        {
            return reject(format!(
                "the mask's values span {}; expected weights from 0 to 1, or the codes of an \
                 unsigned type",
                statistics.default_range
            ));
        }
        let mut mask = weights.map;
        if info.size != self.input_size {
            return Ok(mask);
        }

        let executor = self.create_executor(on_progress);
        let rect = self.preparation.compute_rect(info.size)?;
        if rect != Rect::new(0, 0, info.size) {
            mask = build_planes(&self.budget, 0, executor, |builder| {
                crop_map(&mask, &rect, builder)
            })?;
        }
        let size = self.map.size;
        if size != mask.size {
            let edges = self.edges.unwrap_or([EdgeMode::Clamp; 2]);
            let transform = ValueTransform::clamp_to(mask.encoding, 0.0, 1.0);
            mask = build_planes(
                &self.budget,
                estimate_resize_bytes(mask.size, size),
                executor,
                |builder| resize_map(&mask, size, edges, transform, true, builder),
            )?;
        }
        Ok(mask)
    }

    /// Blends by the weights in `source`, and counts only the texels that weigh 0.5 or more.
    pub fn set_mask(&mut self, source: BoxedSource<'a>, on_progress: OnProgress) -> Result<()> {
        let map = self.read_mask(source, on_progress)?;
        let unmasked_statistics = self.compute_statistics(on_progress)?;
        let selection = Selection {
            mask: Some(&map),
            ..self.select_all()
        };
        let histogram = self.count_first_pass(selection, on_progress)?;
        self.mask = Some(Mask {
            map,
            histogram,
            unmasked_statistics,
        });
        Ok(())
    }
}
