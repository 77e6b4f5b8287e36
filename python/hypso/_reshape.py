"""The one entry point for every kind of array."""

import sys
from typing import Any, Literal, Unpack, overload

import numpy as np
from numpy.typing import DTypeLike

from hypso._dtypes import Array
from hypso._numpy import Call, reshape_in_memory
from hypso._options import ReshapeKeywords, check_keywords
from hypso._report import Report
from hypso._xarray import reshape_labelled


def _is_instance(value: object, module_name: str, class_name: str) -> bool:
    """An instance can exist only once its module is imported, so this never imports one."""
    module = sys.modules.get(module_name)
    return module is not None and isinstance(value, getattr(module, class_name))


def _reshape_data(array: Any, call: Call) -> tuple[Any, Report | None]:
    if _is_instance(array, "dask.array", "Array"):
        from hypso._dask import reshape_chunks

        return reshape_chunks(array, call), None
    return reshape_in_memory(array, call)


@overload
def reshape(
    array: Any,
    *,
    out: Array | None = None,
    dtype: DTypeLike | None = None,
    return_report: Literal[False] = False,
    **keywords: Unpack[ReshapeKeywords],
) -> Any: ...
@overload
def reshape(
    array: Any,
    *,
    out: Array | None = None,
    dtype: DTypeLike | None = None,
    return_report: Literal[True],
    **keywords: Unpack[ReshapeKeywords],
) -> tuple[Any, Report]: ...
def reshape(
    array: Any,
    *,
    out: Array | None = None,
    dtype: DTypeLike | None = None,
    return_report: bool = False,
    **keywords: Unpack[ReshapeKeywords],
) -> Any:
    """Gives an array the distribution of a target, and returns a new array of the same kind.

    A 2-D array is a map, and gets the heights that its file would get. A 1-D array is plain values.
    uint8 and uint16 values are fractions of their largest code, and others are heights as they are.
    NaN, infinity, masked values and `nodata` are not counted, and stay no-data.

    Args:
        array: A NumPy, masked, xarray or Dask array of integers or floats.
        out: The array to write to, which may be `array` itself.
        dtype: uint8, uint16, int16, float32 or float64. The default is the input's, except that
            int8 gives int16, float16 gives float32, and wider integers give float64.
        return_report: Whether to return the result and a `Report`.
        **keywords: The long flags of `hypso reshape`, with `_` for `-`. One is the target: `bands`,
            `target`, `histogram`, `curve`, `like` or `mapping`. `like` and `mask` take arrays or
            paths, and `mapping` a `Mapping` or a path.

    Raises:
        TypeError: For an unknown keyword, or a value of the wrong type.
        ValueError: For an invalid value, or a target that cannot be met. `array` is unchanged.
        OSError: For a file that cannot be read.
    """
    call = Call(check_keywords(keywords, ReshapeKeywords.__optional_keys__), out, dtype, return_report)
    if type(array) is np.ndarray:
        result, report = reshape_in_memory(array, call)
    elif _is_instance(array, "xarray", "DataArray"):
        result, report = reshape_labelled(array, call, _reshape_data)
    else:
        result, report = _reshape_data(array, call)
    return (result, report) if return_report else result
