//! The first pass: decodes each source once, and counts it while it is in the cache.

use super::Budget;
use crate::Result;
use crate::backend::cpu::Counter;
use crate::exec::{Executor, Scratch, Stage};
use crate::histogram::CountRequest;
use crate::raster::{BoxedSource, Rect, RowSource, Tile};
use crate::sample::AlignedBuffer;

/// Which sources are copied into the store.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CachePolicy {
    /// The map is not read again.
    None,
    /// Those that can be decoded only once.
    #[default]
    Sequential,
    /// Random-access ones too, so that parts of rows can be read cheaply.
    All,
}

impl CachePolicy {
    fn applies_to(self, source: &BoxedSource) -> bool {
        self == Self::All || self == Self::Sequential && source.requirements().block_rows.is_some()
    }
}

/// Returns the tiles, and the counts if there is a `request`, which comes with its row weights.
pub(super) fn decode_sources<'a>(
    sources: Vec<BoxedSource<'a>>,
    cache_policy: CachePolicy,
    request: Option<(&CountRequest, &[u32])>,
    budget: &Budget,
    executor: Executor,
) -> Result<(Vec<Tile<'a>>, Option<Vec<u64>>)> {
    // The cache frees its memory if the map is replaced with a prepared one.
    let store = budget.store.create_temporary();
    let mut planes = Vec::new();
    let mut blocks = Vec::new();
    for (source_index, source) in sources.iter().enumerate() {
        let info = source.info();
        let is_cached = cache_policy.applies_to(source);
        planes.push(is_cached.then(|| store.allocate_plane(info.row_bytes(), info.size.height)));
        if is_cached || request.is_some() {
            // A source may decode one block at a time, so one source for each thread is
            // interleaved.
            let group = source_index / budget.decode_thread_count;
            let first_rows = (0..info.size.height).step_by(source.block_rows());
            blocks.extend(
                first_rows
                    .enumerate()
                    .map(|(block, row)| (group, block, source_index, row)),
            );
        }
    }
    blocks.sort_unstable();

    let workers = Executor {
        thread_count: budget.decode_thread_count,
        ..executor
    }
    .run_pass(
        Stage::Read,
        blocks.len(),
        || {
            Ok((
                request.map(|(request, _)| Counter::new(request)),
                Scratch::default(),
                AlignedBuffer::default(),
            ))
        },
        |(counter, scratch, texels), index| {
            let (.., source_index, first_row) = blocks[index];
            let source = &sources[source_index];
            let info = source.info();
            let rows = first_row..info.size.height.min(first_row + source.block_rows());
            let borrowed = source.borrow_rows(rows.clone());
            if borrowed.is_none() {
                source.read_rows(
                    rows.clone(),
                    scratch,
                    texels.resize(rows.len() * info.row_bytes()),
                )?;
            }
            let texels = borrowed.unwrap_or(texels.bytes());
            if let Some(plane) = &planes[source_index] {
                plane.write(first_row, texels)?;
            }
            if let Some((counter, (_, row_weights))) = counter.as_mut().zip(request) {
                let rect = Rect {
                    columns: 0..info.size.width,
                    rows,
                };
                counter.add_rect(texels, &rect, row_weights);
            }
            Ok(())
        },
    )?;
    let counts =
        request.map(|_| Counter::sum(workers.into_iter().filter_map(|(counter, ..)| counter)));
    let mut tiles = Vec::new();
    for (source, plane) in sources.into_iter().zip(planes) {
        let info = source.info().clone();
        tiles.push(Tile::new(
            info,
            plane.map_or(RowSource::Direct(source), RowSource::Cached),
        ));
    }
    Ok((tiles, counts))
}
