//! Jobs on files.

use std::path::PathBuf;

use hypso::{Raster, Sample, Value, WriteOptions};
use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::prelude::*;

use crate::array::Input;
use crate::call::{run_detached, to_exception, to_json};
use crate::maps::{ReportParts, split_report};
use crate::options::Options;

/// One report, or with `each` one for each map.
#[pyfunction]
pub fn reshape_file(
    py: Python,
    options: &Options,
    inputs: Vec<PathBuf>,
    output: Option<PathBuf>,
) -> PyResult<Vec<ReportParts>> {
    let mut recipe = options.recipe.clone();
    recipe.input = inputs;
    recipe.output = output;
    let reports = run_detached(py, |on_progress| {
        let job = recipe.to_job_with(options.to_plan(on_progress)?)?;
        if recipe.each {
            job.run_each(on_progress)
        } else {
            Ok(vec![job.run_with(on_progress)?])
        }
    })?;
    Ok(reports.into_iter().map(split_report).collect())
}

#[pyfunction]
pub fn inspect(py: Python, options: &Options, inputs: Vec<PathBuf>) -> PyResult<String> {
    let mut inspect = options.recipe.to_inspect().map_err(to_exception)?;
    inspect.inputs = inputs;
    Ok(to_json(&run_detached(py, |on_progress| {
        inspect.run_with(on_progress)
    })?))
}

fn to_array<'py, T: Value + Element>(
    py: Python<'py>,
    raster: &Raster,
) -> PyResult<Bound<'py, PyAny>> {
    let values = PyArray1::from_slice(py, raster.values::<T>().map_err(to_exception)?);
    Ok(values
        .reshape([raster.size().height(), raster.size().width()])?
        .into_any())
}

/// The heights, and the value of no-data if they are integers.
#[pyfunction]
pub fn read<'py>(
    py: Python<'py>,
    options: &Options,
    path: PathBuf,
) -> PyResult<(Bound<'py, PyAny>, Option<f64>)> {
    let raster = run_detached(py, |_| {
        hypso::read(path, &options.recipe.to_inspect()?.read)
    })?;
    let array = match raster.sample() {
        Sample::U8 => to_array::<u8>(py, &raster),
        Sample::U16 => to_array::<u16>(py, &raster),
        Sample::I16 => to_array::<i16>(py, &raster),
        Sample::F32 => to_array::<f32>(py, &raster),
        Sample::F64 => to_array::<f64>(py, &raster),
    };
    Ok((array?, raster.nodata()))
}

#[pyfunction]
pub fn write(py: Python, options: &Options, path: PathBuf, array: Input) -> PyResult<()> {
    let mut view = array.to_view()?;
    if let Some(value) = options.get_nodata_value() {
        view = view.nodata(value);
    }
    let mut write_options = WriteOptions::default();
    write_options.endian = options.recipe.out_endian;
    write_options.compression = options.recipe.compress.unwrap_or_default();
    run_detached(py, |_| hypso::write(path, view, &write_options))
}
