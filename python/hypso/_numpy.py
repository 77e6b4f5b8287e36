"""Reshapes arrays that are in memory."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from hypso import _native
from hypso._dtypes import Array, check_output_dtype, choose_native_dtype, is_masked, mask_nodata, to_native
from hypso._files import to_mask
from hypso._options import FitKeywords, create_options
from hypso._report import Report, create_report

Degrees: TypeAlias = tuple[tuple[float, float], tuple[float, float]]

GEOMETRY_KEYWORDS = frozenset({"crop", "resize", "engine"})
_SLICE_KEYWORDS = FitKeywords.__optional_keys__ | {"ties"}
# Longer arrays take a call that Ctrl-C can cancel.
MAX_SLICE_LENGTH = 1 << 17


@dataclass
class Call:
    """The arguments of `reshape` besides the array."""

    keywords: dict[str, Any]
    out: Any = None
    dtype: Any = None
    return_report: bool = False
    degrees: Degrees | None = None

    def choose_dtype(self, input_dtype: np.dtype[Any]) -> np.dtype[Any]:
        native = choose_native_dtype(input_dtype, "array")
        dtype = None if self.dtype is None else check_output_dtype(self.dtype, "dtype")
        if self.out is None:
            return native if dtype is None else dtype
        if not isinstance(self.out, np.ndarray):
            raise TypeError(f"out is a {type(self.out).__name__}; expected a NumPy array")
        out_dtype = check_output_dtype(self.out.dtype, "the dtype of out")
        if dtype is not None and dtype != out_dtype:
            raise ValueError(f"dtype is {dtype}, but out has dtype {out_dtype}")
        return out_dtype


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) not in (1, 2) or 0 in shape:
        raise ValueError(f"array has shape {shape}; expected a 2-D map or 1-D values, and not empty")


def compute_geometry(shape: tuple[int, ...], keywords: dict[str, Any]) -> list[int]:
    """The crop's x, y, width and height, and the output's width and height."""
    geometry = {name: keywords[name] for name in GEOMETRY_KEYWORDS.intersection(keywords)}
    return _native.compute_geometry(create_options(geometry), shape[1], shape[0])


def _choose_buffers(
    values: Array, out: Array | None, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> tuple[Array | None, Array]:
    """The engine's input and output. There is no input if it works in place."""
    if out is None:
        return values, np.empty(shape, dtype)
    if out.shape != shape or not out.flags.writeable:
        raise ValueError(f"out must be a writable array of shape {shape}; it has shape {out.shape}")
    output = np.asarray(out)
    if output.flags.c_contiguous and output.flags.aligned and output.dtype == dtype:
        if not np.may_share_memory(values, output):
            return values, output
        if values.__array_interface__ == output.__array_interface__:
            return None, output
    return values, np.empty(shape, dtype)


def reshape_in_memory(data: Any, call: Call) -> tuple[Array, Report | None]:
    array = np.asanyarray(data)
    check_shape(array.shape)
    keywords = dict(call.keywords)
    dtype = call.choose_dtype(array.dtype)
    nodata = keywords.get("nodata")
    values = to_native(array, "array", nodata)
    is_slice = values.ndim == 1 and values.size <= MAX_SLICE_LENGTH and keywords.keys() <= _SLICE_KEYWORDS
    if is_slice and values.dtype == dtype and call.out is None and not call.return_report and not is_masked(array):
        result = values.copy()
        _native.reshape_values(create_options(keywords), result)
        return result, None

    mask = None
    if "mask" in keywords:
        mask = to_mask(keywords.pop("mask"), keywords.pop("mask_nodata", None))
    elif "mask_nodata" in keywords:
        raise ValueError("mask_nodata needs mask")
    shape = values.shape
    if values.ndim == 2 and not GEOMETRY_KEYWORDS.isdisjoint(keywords):
        *_, width, height = compute_geometry(shape, keywords)
        shape = (height, width)
    if mask is not None and mask.shape not in (values.shape, shape):
        raise ValueError(f"mask has shape {mask.shape}; expected {values.shape}")
    source, result = _choose_buffers(values, call.out, shape, dtype)
    if mask is not None and np.may_share_memory(mask, result):
        mask = mask.copy()
    parts = _native.reshape_array(create_options(keywords), source, result, mask, call.degrees, call.return_report)
    returns_mask = is_masked(array if call.out is None else call.out)
    report = create_report(parts) if call.return_report or returns_mask else None
    if report is not None and returns_mask:
        result = mask_nodata(result, report["nodata_texels"] > 0, nodata)
    if call.out is not None:
        if returns_mask or not np.may_share_memory(result, call.out):
            call.out[...] = result
        result = call.out
    return result, report
