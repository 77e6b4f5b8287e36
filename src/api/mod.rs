//! The entry points, each of which adapts its inputs and outputs to the engine.

#[cfg(all(feature = "gpu", feature = "generate"))]
pub mod bench;
mod chunks;
mod discrete;
#[cfg(feature = "generate")]
mod generate;
#[cfg(feature = "gpu")]
mod gpu;
#[cfg(feature = "formats")]
mod inspect;
#[cfg(feature = "formats")]
mod job;
#[cfg(feature = "formats")]
mod job_outputs;
#[cfg(feature = "formats")]
mod opened_map;
#[cfg(feature = "formats")]
mod path_conflicts;
#[cfg(feature = "generate")]
mod perlin;
#[cfg(feature = "formats")]
mod raster_file;
#[cfg(feature = "formats")]
mod recipe;
#[cfg(feature = "formats")]
mod recipe_value;
mod slices;
mod views;

pub use chunks::{ChunkedFit, ChunkedMap};
pub use discrete::{rolls, tiers};
#[cfg(all(test, feature = "generate", feature = "gpu"))]
pub(crate) use generate::TerrainGenerator;
#[cfg(feature = "generate")]
pub use generate::generate;
pub use slices::reshape;
#[cfg(feature = "image")]
pub use views::reshape_image;
pub use views::{ViewJob, reshape_view};
#[cfg(feature = "formats")]
pub use {
    inspect::Inspect,
    job::{Job, reshape_file},
    raster_file::{Raster, read, write},
    recipe::Recipe,
    recipe_value::{ByteCount, TypedSpan},
};
#[cfg(feature = "editor")]
pub(crate) use {
    job_outputs::{get_engine_formats, is_directory_path},
    opened_map::OpenedMap,
};
