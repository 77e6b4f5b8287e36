//! Keywords, as a recipe.

use hypso::{NoData, OnProgress, Plan, Recipe, Target};
use pyo3::prelude::*;

use crate::array::Input;
use crate::call::{parse_json, run_detached};
use crate::objects::Mapping;

/// A recipe, with its reference or mapping if that is in memory.
#[pyclass(frozen, module = "hypso._native")]
pub struct Options {
    pub recipe: Recipe,
    loaded_plan: Option<Plan>,
}

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (json, like = None, mapping = None))]
    fn new(
        py: Python,
        json: &str,
        like: Option<Input>,
        mapping: Option<PyRef<Mapping>>,
    ) -> PyResult<Self> {
        let mut recipe: Recipe = parse_json(json)?;
        let mut loaded_plan = None;
        // An empty path marks the key as set, so that the recipe checks it against the others.
        if let Some(like) = like {
            let view = like.to_view()?;
            let nodata = recipe.like_nodata.unwrap_or_default();
            loaded_plan = Some(run_detached(py, |_| Target::like_view(view, nodata))?.into());
            recipe.like = Some("".into());
        }
        if let Some(mapping) = mapping {
            loaded_plan = Some(mapping.0.clone().into());
            recipe.mapping = Some("".into());
        }
        Ok(Self {
            recipe,
            loaded_plan,
        })
    }
}

impl Options {
    pub fn to_plan(&self, on_progress: OnProgress) -> hypso::Result<Plan> {
        match &self.loaded_plan {
            Some(plan) => self.recipe.to_plan_with(|| Ok(plan.clone())),
            None => self.recipe.to_plan(on_progress),
        }
    }

    /// The value that no-data has in the input, and keeps in the output.
    pub fn get_nodata_value(&self) -> Option<f64> {
        match self.recipe.nodata {
            Some(NoData::Value(value)) => Some(value),
            _ => None,
        }
    }
}
