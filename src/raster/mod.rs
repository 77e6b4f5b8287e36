//! Maps as rows of samples, independent of any file format.

mod convert;
mod geo;
mod geometry;
mod info;
mod mosaic;
mod nodata;
mod orientation;
mod selection;
mod source;
mod spill_store;
mod tile_layout;
mod unit;
mod validity;
mod view;

pub(crate) use convert::{WIDENED_U8_NODATA, convert_to_floats, invert_codes, unify_encodings};
pub(crate) use geo::{GeoKeys, GeoTransform, Georeference, WGS84};
pub use geometry::Size;
pub(crate) use geometry::{Rect, Strip};
pub(crate) use info::RasterInfo;
pub(crate) use mosaic::{Mosaic, RowSource, Tile, ValueTransform};
pub use nodata::NoData;
pub(crate) use nodata::NoDataSource;
pub(crate) use orientation::apply_orientation;
pub(crate) use selection::{Selection, StripBuffers, select_texels};
pub(crate) use source::{BoxedSource, DecodeRequirements, RasterSink, RasterSource, StripWriter};
pub(crate) use spill_store::{Plane, SpillStore};
pub(crate) use tile_layout::{assemble_tiles, parse_tree_index};
pub(crate) use unit::Unit;
pub(crate) use validity::apply_validity_mask;
pub(crate) use view::SharedView;
pub use view::{View, ViewMut};
