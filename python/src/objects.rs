//! Histograms, mappings and discrete outcomes.

use hypso::Plan;
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::array::{Input, with_array};
use crate::call::{parse_json, run_detached, to_exception, to_json};
use crate::options::Options;

#[pyclass(frozen, module = "hypso._native")]
pub struct Histogram(hypso::Histogram);

#[pymethods]
impl Histogram {
    #[staticmethod]
    fn count(py: Python, values: Input) -> PyResult<Self> {
        fn count<T: hypso::Texel>(py: Python, values: &[T]) -> Histogram {
            Histogram(py.detach(|| hypso::Histogram::of(values)))
        }
        Ok(match values {
            Input::U8(array) => count(py, array.as_slice()?),
            Input::U16(array) => count(py, array.as_slice()?),
            Input::I16(array) => count(py, array.as_slice()?),
            Input::F32(array) => count(py, array.as_slice()?),
            Input::F64(_) => return Err(PyTypeError::new_err("a histogram cannot hold float64")),
        })
    }

    #[staticmethod]
    fn from_json(json: &str) -> PyResult<Self> {
        parse_json(json).map(Self)
    }

    fn to_json(&self) -> String {
        to_json(&self.0)
    }

    fn count_heights(&self) -> u64 {
        self.0.texels()
    }

    fn compute_quantiles(&self, shares: Vec<f64>) -> PyResult<Vec<f64>> {
        self.0.quantiles(&shares).map_err(to_exception)
    }

    fn merge(&self, other: &Self) -> PyResult<Self> {
        let mut merged = self.0.clone();
        merged.merge(&other.0).map_err(to_exception)?;
        Ok(Self(merged))
    }
}

#[pyclass(frozen, module = "hypso._native")]
pub struct Mapping(pub hypso::Mapping);

#[pymethods]
impl Mapping {
    #[staticmethod]
    fn fit(py: Python, histogram: &Histogram, options: &Options) -> PyResult<Self> {
        run_detached(py, |on_progress| match options.to_plan(on_progress)? {
            Plan::Fit(options) => hypso::Mapping::fit(&histogram.0, options),
            Plan::Apply(mapping) => Ok(mapping),
        })
        .map(Self)
    }

    #[staticmethod]
    fn from_json(json: &str) -> PyResult<Self> {
        hypso::Mapping::from_json(json)
            .map(Self)
            .map_err(to_exception)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn get_range(&self) -> (f64, f64) {
        (self.0.range().low(), self.0.range().high())
    }

    fn get_knots(&self) -> Vec<[f64; 2]> {
        self.0.knots().into()
    }

    fn get_cuts(&self) -> Vec<(&str, Option<f64>)> {
        self.0.cuts()
    }

    /// Fills `table`, whose type and length select the entries.
    fn fill_lookup_table(&self, mut table: crate::array::Output) -> PyResult<()> {
        use crate::array::Output;
        with_array!(Output, &mut table, array => {
            let entries = array.as_slice_mut()?;
            entries.copy_from_slice(&self.0.lookup_table(entries.len()).map_err(to_exception)?);
        });
        Ok(())
    }
}

#[pyfunction]
pub fn tiers<'py>(
    py: Python<'py>,
    scores: Input,
    weights: Vec<f64>,
    seed: u64,
) -> PyResult<Bound<'py, PyArray1<usize>>> {
    with_array!(Input, scores, array => {
        let scores = array.as_slice()?;
        Ok(run_detached(py, |_| hypso::tiers(scores, &weights, seed))?.into_pyarray(py))
    })
}

#[pyfunction]
pub fn rolls<'py>(
    py: Python<'py>,
    options: &Options,
    scores: Input,
    lowest: i32,
    highest: i32,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let Plan::Fit(fit) = run_detached(py, |on_progress| options.to_plan(on_progress))? else {
        return Err(PyValueError::new_err("rolls needs a target, not a mapping"));
    };
    with_array!(Input, scores, array => {
        let scores = array.as_slice()?;
        let compute = || hypso::rolls(scores, lowest..=highest, fit.get_target(), fit.get_seed());
        Ok(run_detached(py, |_| compute())?.into_pyarray(py))
    })
}
