"""Reshapes the data of an xarray DataArray, and keeps its coordinates and attributes."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from hypso._dtypes import Array
from hypso._numpy import GEOMETRY_KEYWORDS, Call, compute_geometry
from hypso._report import Report

_LATITUDE_NAMES = {"lat", "latitude", "degrees_north", "degree_north"}
_LONGITUDE_NAMES = {"lon", "long", "longitude", "degrees_east", "degree_east"}
_NODATA_ATTRIBUTES = ("_FillValue", "missing_value", "nodata")
# These describe how the input's values were packed into a file, and would corrupt the result's.
_PACKING_KEYS = ("dtype", "scale_factor", "add_offset", "_FillValue", "missing_value")


def _find_axis(array: Any, names: set[str]) -> tuple[str, Array] | None:
    """The dimension and values of the 1-D coordinate that has one of these names or units."""
    for name, coordinate in array.coords.items():
        labels = (name, coordinate.attrs.get("standard_name"), coordinate.attrs.get("units"))
        if coordinate.ndim == 1 and any(str(label).lower() in names for label in labels):
            return coordinate.dims[0], np.asarray(coordinate, np.float64)
    return None


def _check_spacing(latitudes: Array) -> None:
    step = abs(latitudes[-1] - latitudes[0]) / max(latitudes.size - 1, 1)
    regular = np.linspace(latitudes[0], latitudes[-1], latitudes.size)
    if np.abs(latitudes - regular).max() > step / 2:
        raise ValueError('the latitudes are not evenly spaced; set weights="texel"')


def _resample_axis(array: Any, dimension: str, start: int, length: int, count: int) -> Any:
    """A template with the coordinates of `count` texels that cover `length` from `start`."""
    positions = start + (np.arange(count) + 0.5) * length / count - 0.5
    template = array.isel({dimension: np.rint(positions).astype(int).clip(start, start + length - 1)})
    for name, coordinate in array.coords.items():
        if (
            count != length
            and coordinate.dims == (dimension,)
            and coordinate.dtype.kind in "iuf"
            and coordinate.size > 1
        ):
            values = np.asarray(coordinate, np.float64)
            # Extended by one step, since enlarged texels lie outside the outer centres.
            extended = np.pad(values, 1, "reflect", reflect_type="odd")
            resampled = np.interp(positions, np.arange(-1, values.size + 1), extended)
            template = template.assign_coords({name: (dimension, resampled, coordinate.attrs)})
    return template


def reshape_labelled(
    array: Any, call: Call, reshape_data: Callable[[Any, Call], tuple[Any, Report | None]]
) -> tuple[Any, Report | None]:
    call = dataclasses.replace(call, keywords=dict(call.keywords))
    dimensions = array.dims
    declared = [array.attrs[name] for name in _NODATA_ATTRIBUTES if array.attrs.get(name) is not None]
    if declared:
        call.keywords.setdefault("nodata", declared[0])
    # A map that was read from a file often has a band or a time of length 1.
    template = array.squeeze() if array.ndim > 2 else array
    latitude = _find_axis(template, _LATITUDE_NAMES) if template.ndim == 2 else None
    if latitude is not None:
        row_dimension, latitudes = latitude
        if call.keywords.get("weights") != "texel":
            _check_spacing(latitudes)
        _, longitudes = _find_axis(template, _LONGITUDE_NAMES) or ("", np.zeros(1))
        call.degrees = ((longitudes[0], longitudes[-1]), (latitudes[0], latitudes[-1]))
        if template.dims[0] != row_dimension:
            template = template.transpose()
            call.out = None if call.out is None else call.out.T
            if hasattr(call.keywords.get("mask"), "T"):
                call.keywords["mask"] = call.keywords["mask"].T

    data, report = reshape_data(template.data, call)
    if template.ndim == 2 and not GEOMETRY_KEYWORDS.isdisjoint(call.keywords):
        x, y, width, height, output_width, output_height = compute_geometry(template.shape, call.keywords)
        template = _resample_axis(template, template.dims[0], y, height, output_height)
        template = _resample_axis(template, template.dims[1], x, width, output_width)
    result = template.copy(data=data)
    result.encoding = {key: value for key, value in result.encoding.items() if key not in _PACKING_KEYS}
    squeezed = [dimension for dimension in dimensions if dimension not in result.dims]
    return result.expand_dims(squeezed).transpose(*dimensions), report
