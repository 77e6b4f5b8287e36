//! Reshapes arrays.

use hypso::{Plan, Report, Size, View, ViewJob};
use pyo3::prelude::*;

use crate::array::{Degrees, Input, Output, with_array};
use crate::call::{run_detached, to_exception, to_json};
use crate::objects::Mapping;
use crate::options::Options;

/// A report's JSON, mapping and preview.
pub type ReportParts = (String, Mapping, Option<Vec<u8>>);

pub fn split_report(report: Report) -> ReportParts {
    (
        to_json(&report),
        Mapping(report.mapping),
        report.preview_png,
    )
}

/// The crop's x, y, width and height, and the output's width and height.
#[pyfunction]
pub fn compute_geometry(options: &Options, width: usize, height: usize) -> PyResult<[usize; 6]> {
    let preparation = options.recipe.to_preparation();
    let compute = || {
        let size = Size::new(width, height)?;
        let crop = preparation.compute_crop(size)?;
        let output = preparation.compute_output_size(size)?;
        Ok([
            crop.x,
            crop.y,
            crop.size.width(),
            crop.size.height(),
            output.width(),
            output.height(),
        ])
    };
    compute().map_err(to_exception)
}

/// Reshapes plain values in place, without the cost of a report.
#[pyfunction]
pub fn reshape_values(py: Python, options: &Options, mut values: Output) -> PyResult<()> {
    with_array!(Output, &mut values, array => {
        let values = array.as_slice_mut()?;
        run_detached(py, |on_progress| match options.to_plan(on_progress)? {
            Plan::Fit(options) => hypso::reshape(values, options).map(drop),
            Plan::Apply(mapping) => mapping.apply(values),
        })
    })
}

/// Without an `input`, `output` is reshaped in place.
#[pyfunction]
pub fn reshape_array(
    py: Python,
    options: &Options,
    input: Option<Input>,
    mut output: Output,
    mask: Option<Input>,
    degrees: Option<Degrees>,
    draws_preview: bool,
) -> PyResult<ReportParts> {
    let recipe = &options.recipe;
    let mut input = input.as_ref().map(Input::to_view).transpose()?;
    let mut output = output.borrow_view_mut(options.get_nodata_value())?;
    let mask: Option<View> = mask.as_ref().map(Input::to_view).transpose()?;
    if let Some((longitudes, latitudes)) = degrees {
        input = input.map(|view| view.geographic(longitudes, latitudes));
        output = output.geographic(longitudes, latitudes);
    }
    let report = run_detached(py, |on_progress| {
        let resources = recipe.to_inspect()?.resources;
        let mut job = ViewJob::new(options.to_plan(on_progress)?)
            .preparation(recipe.to_preparation())
            .nodata(recipe.nodata.unwrap_or_default())
            .backend(resources.backend)
            .threads(resources.threads)
            .on_progress(on_progress);
        if let Some(mask) = mask {
            job = job.mask(mask);
        }
        if let Some(spikes) = recipe.spikes {
            job = job.spikes(spikes);
        }
        if let Some(adapter) = &recipe.adapter {
            job = job.adapter(adapter);
        }
        if let Some(points) = recipe.tolerance {
            job = job.tolerance(points);
        }
        if draws_preview {
            job = job.preview();
        }
        match input {
            Some(input) => job.run_into(input, output),
            None => job.run(output),
        }
    })?;
    Ok(split_report(report))
}
