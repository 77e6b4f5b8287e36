"""From arrays of any numeric dtype and layout to those that the engine takes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]

SAMPLE_NAMES: dict[np.dtype[Any], str] = {
    np.dtype(np.uint8): "u8",
    np.dtype(np.uint16): "u16",
    np.dtype(np.int16): "i16",
    np.dtype(np.float32): "f32",
    np.dtype(np.float64): "f64",
}
_WIDER_DTYPES: dict[np.dtype[Any], np.dtype[Any]] = {
    np.dtype(np.int8): np.dtype(np.int16),
    np.dtype(np.float16): np.dtype(np.float32),
}


def choose_native_dtype(dtype: np.dtype[Any], keyword: str) -> np.dtype[Any]:
    """The engine's type that holds `dtype`. Wide integers become float64, as in a file."""
    if dtype in SAMPLE_NAMES:
        return dtype
    if dtype.kind not in "iuf":
        raise TypeError(f"{keyword} has dtype {dtype}; expected integers or floats")
    dtype = dtype.newbyteorder("=")
    return dtype if dtype in SAMPLE_NAMES else _WIDER_DTYPES.get(dtype, np.dtype(np.float64))


def check_output_dtype(dtype: DTypeLike, keyword: str) -> np.dtype[Any]:
    """`dtype` in native byte order, if the engine can write it."""
    try:
        native = np.dtype(dtype).newbyteorder("=")
    except TypeError as error:
        raise TypeError(f"{keyword}: {error}") from None
    if native not in SAMPLE_NAMES:
        raise TypeError(f"{keyword} is {native}; expected uint8, uint16, int16, float32 or float64")
    return native


def is_masked(array: object) -> bool:
    # A plain array is tested first, since np.ma is imported on its first use.
    return type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray)


def _fill_masked(array: Array, dtype: np.dtype[Any], nodata: object) -> Array:
    """Floats with NaN for no-data. Unsigned codes become the fractions that they stand for."""
    data = np.ma.getdata(array)
    heights: Array
    if dtype.kind == "u":
        heights = data / np.iinfo(dtype).max
    else:
        heights = data.astype(np.promote_types(dtype, np.float32))
    heights[np.ma.getmaskarray(array)] = np.nan
    if dtype.kind == "u" and isinstance(nodata, int | float | np.number):
        # The largest code is now 1, which must not be taken for a no-data code of 1.
        heights[heights == nodata] = np.nextafter(1, 0)
        heights[data == nodata] = np.nan
    return heights


def to_native(values: ArrayLike, keyword: str, nodata: object = None) -> Array:
    """An aligned, contiguous array of one of the engine's types, copied only if it must be."""
    array = np.asanyarray(values)
    dtype = choose_native_dtype(array.dtype, keyword)
    if is_masked(array):
        array = _fill_masked(array, dtype, nodata)
    flags = array.flags
    is_contiguous = flags.c_contiguous or (flags.f_contiguous and array.ndim == 2)
    if array.dtype in SAMPLE_NAMES and flags.aligned and is_contiguous:
        return np.asarray(array)
    return np.array(array, choose_native_dtype(array.dtype, keyword), order="C")


def to_flat(values: ArrayLike, keyword: str) -> Array:
    """As `to_native`, in one dimension and in row-major order."""
    return to_native(values, keyword).ravel()


def mask_nodata(result: Array, has_nodata: bool, nodata: object) -> Array:
    """A masked array of `result`, whose no-data is `nodata`, NaN or the lowest integer."""
    is_nodata: Any = np.zeros(result.shape, bool)
    if has_nodata:
        value = nodata if isinstance(nodata, int | float | np.number) else np.nan
        if result.dtype.kind == "f":
            is_nodata = np.isnan(result) | (result == value)
        else:
            limits = np.iinfo(result.dtype)
            is_storable = limits.min <= value <= limits.max and value == np.floor(value)
            is_nodata = result == (value if is_storable else limits.min)
    return np.ma.MaskedArray(result, is_nodata)
