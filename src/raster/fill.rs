//! Fills no-data from its surroundings, as a membrane that is fixed to the rim of each void.

use bytemuck::cast_slice_mut;

use super::pyramid::{HeightPyramid, PlaneBuilder};
use super::{EdgeMode, Mosaic, RowSource, ValueTransform, create_grid};
use crate::Result;
use crate::exec::{Scratch, vectorized};
use crate::sample::{AlignedBuffer, Keyed, with_value};
use crate::string_enum::string_enum;

/// Enough for each level of the pyramid to remove the error that its coarser level leaves.
const RELAXATION_STEPS: usize = 8;

string_enum! {
    /// Whether no-data is replaced with heights before the map is counted.
    #[derive(Default)]
    FillNoData, "a fill mode" {
        /// Only for an engine, or for an output file that cannot mark no-data.
        #[default]
        Auto = "auto",
        /// Each void is interpolated from its surroundings.
        Interpolate = "interpolate",
        /// It stays no-data.
        None = "none",
    }
}

/// Every other texel keeps its value. `transform` gives the values that are interpolated.
pub(crate) fn fill_map(
    map: &mut Mosaic,
    edges: [EdgeMode; 2],
    transform: ValueTransform,
    builder: PlaneBuilder,
) -> Result<()> {
    let temporary_store = builder.store.create_temporary();
    let temporary_builder = PlaneBuilder {
        store: &temporary_store,
        ..builder
    };
    let grid = create_grid(map.size, edges);
    let pyramid = HeightPyramid::new(map, grid, transform, RELAXATION_STEPS, temporary_builder)?;
    let allocate = |tile: &super::Tile| {
        builder
            .store
            .allocate_plane(tile.info.row_bytes(), tile.info.size.height)
    };
    let planes = Vec::from_iter(map.tiles.iter().map(allocate));
    let encoding = map.encoding;
    builder.executor.run_pass(
        builder.stage,
        map.strips.len(),
        || Ok((AlignedBuffer::default(), Vec::new(), Scratch::default())),
        |(texels, filled, scratch), index| {
            let strip = &map.strips[index];
            map.tiles[strip.tile_index].read(&strip.rect, texels)?;
            with_value!(encoding.sample, T => {
                let texels: &mut [T] = cast_slice_mut(texels.bytes_mut());
                let is_nodata = |texel: &T| encoding.is_nodata(texel.wide_key());
                if vectorized!(texels.iter().fold(false, |any, texel| any | is_nodata(texel))) {
                    filled.resize(texels.len(), 0.0);
                    pyramid.read_filled(0, &strip.rect, scratch.get(), filled)?;
                    for (texel, value) in texels.iter_mut().zip(&*filled) {
                        if is_nodata(texel) {
                            *texel = T::nearest(transform.invert(*value));
                        }
                    }
                }
            });
            planes[strip.tile_index].write(strip.first_row, texels.bytes())
        },
    )?;
    for (tile, plane) in map.tiles.iter_mut().zip(planes) {
        tile.replace_rows(RowSource::Cached(plane));
        tile.info.declared_nodata = None;
        tile.info.strip_nodata = None;
    }
    map.encoding.nodata_key = None;
    Ok(())
}
