//! The steps of a fit whose chunks are on other workers.

use hypso::{ChunkedFit, Size};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::array::{Degrees, Input, Output};
use crate::call::{parse_json, run_detached, to_exception, to_json};
use crate::objects::Mapping;
use crate::options::Options;

#[pyclass(frozen, module = "hypso._native")]
pub struct Request(hypso::CountRequest);

#[pymethods]
impl Request {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        serde_json::from_str(json)
            .map(Self)
            .map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn __getnewargs__(&self) -> (String,) {
        (to_json(&self.0),)
    }

    fn get_bin_count(&self) -> usize {
        self.0.bin_count()
    }
}

/// `None` once it is finished.
#[pyclass(module = "hypso._native")]
pub struct Fitter(Option<hypso::Fitter>);

#[pymethods]
impl Fitter {
    fn get_request(&self) -> Option<Request> {
        self.0.as_ref()?.next_request().cloned().map(Request)
    }

    fn update(&mut self, py: Python, counts: PyReadonlyArray1<u64>) -> PyResult<()> {
        let counts = counts.as_slice()?.to_vec();
        run_detached(py, |_| {
            self.0
                .as_mut()
                .map_or(Ok(()), |fitter| fitter.update(counts.into()))
        })
    }
}

#[pyclass(frozen, module = "hypso._native")]
pub struct ChunkedMap {
    map: hypso::ChunkedMap,
    nodata_value: Option<f64>,
}

#[pymethods]
impl ChunkedMap {
    #[new]
    fn new(
        options: &Options,
        shape: Vec<usize>,
        sample: &str,
        degrees: Option<Degrees>,
    ) -> PyResult<Self> {
        let recipe = &options.recipe;
        let sample = parse_json(&to_json(&sample))?;
        let mut map = match shape[..] {
            [height, width] => {
                hypso::ChunkedMap::new(Size::new(width, height).map_err(to_exception)?, sample)
            }
            _ => hypso::ChunkedMap::from_values(shape.iter().product(), sample),
        };
        map = map
            .nodata(recipe.nodata.unwrap_or_default())
            .weights(recipe.weights.unwrap_or_default());
        if let Some(spikes) = recipe.spikes {
            map = map.spikes(spikes);
        }
        if let Some((longitudes, latitudes)) = degrees {
            map = map.geographic(longitudes, latitudes);
        }
        Ok(Self {
            map,
            nodata_value: options.get_nodata_value(),
        })
    }

    fn create_fitter(&self, py: Python, options: &Options) -> PyResult<Fitter> {
        let fitter = run_detached(py, |on_progress| {
            self.map.create_fitter(options.to_plan(on_progress)?)
        })?;
        Ok(Fitter(Some(fitter)))
    }

    fn count<'py>(
        &self,
        py: Python<'py>,
        request: &Request,
        chunk: Input,
        first_row: usize,
    ) -> PyResult<Bound<'py, PyArray1<u64>>> {
        let chunk = chunk.to_view()?;
        let counts = run_detached(py, |_| self.map.count(&request.0, chunk, first_row))?;
        Ok(Vec::from(counts).into_pyarray(py))
    }

    /// The mapping, and whether any chunk has no-data.
    fn finish(&self, fitter: &mut Fitter) -> PyResult<(Mapping, bool)> {
        let fitter = fitter
            .0
            .take()
            .ok_or_else(|| PyValueError::new_err("the fitter is finished"))?;
        let fit = self.map.finish(fitter).map_err(to_exception)?;
        Ok((Mapping(fit.mapping), fit.has_nodata))
    }

    fn remap(
        &self,
        py: Python,
        mapping: &Mapping,
        has_nodata: bool,
        chunk: Input,
        mut output: Output,
    ) -> PyResult<()> {
        let fit = ChunkedFit {
            mapping: mapping.0.clone(),
            has_nodata,
        };
        let chunk = chunk.to_view()?;
        let output = output.borrow_view_mut(self.nodata_value)?;
        run_detached(py, |_| self.map.remap(&fit, chunk, output))
    }
}
