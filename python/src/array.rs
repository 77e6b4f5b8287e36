//! NumPy arrays as hypso's views. The Python half makes them contiguous, aligned and native.

use hypso::{Result, Size, Value, View, ViewMut};
use numpy::{Element, PyReadonlyArrayDyn, PyReadwriteArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::call::to_exception;

macro_rules! define_array {
    ($name:ident, $Array:ident) => {
        #[derive(FromPyObject)]
        pub enum $name<'py> {
            U8($Array<'py, u8>),
            U16($Array<'py, u16>),
            I16($Array<'py, i16>),
            F32($Array<'py, f32>),
            F64($Array<'py, f64>),
        }
    };
}

define_array!(Input, PyReadonlyArrayDyn);
define_array!(Output, PyReadwriteArrayDyn);

/// Evaluates `$body` with `$array` as the typed array inside `$value`.
macro_rules! with_array {
    ($Enum:ident, $value:expr, $array:ident => $body:expr) => {
        match $value {
            $Enum::U8($array) => $body,
            $Enum::U16($array) => $body,
            $Enum::I16($array) => $body,
            $Enum::F32($array) => $body,
            $Enum::F64($array) => $body,
        }
    };
}
pub(crate) use with_array;

/// The first and last longitude, and the first and last latitude.
pub type Degrees = ([f64; 2], [f64; 2]);

fn create_view<'a, T: Value + Element>(array: &'a PyReadonlyArrayDyn<T>) -> PyResult<View<'a>> {
    let values = array.as_slice()?;
    let view: Result<View> = match *array.shape() {
        [height, width] if array.is_c_contiguous() => {
            Size::new(width, height).and_then(|size| View::new(values, size))
        }
        [height, width] => {
            Size::new(width, height).and_then(|size| View::column_major(values, size))
        }
        _ => View::from_values(values),
    };
    view.map_err(to_exception)
}

fn create_view_mut<'a, T: Value + Element>(
    array: &'a mut PyReadwriteArrayDyn<T>,
) -> PyResult<ViewMut<'a>> {
    let shape = array.shape().to_vec();
    let values = array.as_slice_mut()?;
    let view = match shape[..] {
        [height, width] => Size::new(width, height).and_then(|size| ViewMut::new(values, size)),
        _ => ViewMut::from_values(values),
    };
    view.map_err(to_exception)
}

impl Input<'_> {
    /// A 2-D array is a map, and any other is plain values.
    pub fn to_view(&self) -> PyResult<View<'_>> {
        with_array!(Self, self, array => create_view(array))
    }
}

impl Output<'_> {
    /// The array must be in row-major order.
    pub fn borrow_view_mut(&mut self, nodata: Option<f64>) -> PyResult<ViewMut<'_>> {
        let view = with_array!(Self, self, array => create_view_mut(array))?;
        Ok(match nodata {
            Some(value) => view.nodata(value),
            None => view,
        })
    }
}
