//! The native half of the Python package. It converts arguments, and leaves all work to `hypso`.

mod array;
mod call;
mod chunks;
mod files;
mod maps;
mod objects;
mod options;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::chunks::{ChunkedMap, Fitter, Request};
    #[pymodule_export]
    use super::files::{inspect, read, reshape_file, write};
    #[pymodule_export]
    use super::maps::{compute_geometry, reshape_array, reshape_values};
    #[pymodule_export]
    use super::objects::{Histogram, Mapping, rolls, tiers};
    #[pymodule_export]
    use super::options::Options;
}
