"""Reshapes Dask arrays. Each round of the fit is one tree reduction, and the remap is lazy."""

from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed

from hypso import _native
from hypso._dtypes import SAMPLE_NAMES, Array, is_masked, mask_nodata, to_native
from hypso._mapping import Mapping
from hypso._numpy import GEOMETRY_KEYWORDS, MAX_SLICE_LENGTH, Call, Degrees, check_shape, reshape_in_memory
from hypso._options import create_options

# Counts that one task adds up.
_FAN_IN = 8
_LAYOUT_KEYWORDS = ("nodata", "spikes", "weights")
_IN_MEMORY_KEYWORDS = GEOMETRY_KEYWORDS | {"mask", "mask_nodata", "tolerance", "fill_nodata", "adapter", "threads"}


@dataclass(frozen=True)
class _Layout:
    """What a worker needs to know of the whole map."""

    keywords: dict[str, Any]
    shape: tuple[int, ...]
    sample: str
    degrees: Degrees | None

    def create_map(self) -> _native.ChunkedMap:
        return _native.ChunkedMap(create_options(self.keywords), self.shape, self.sample, self.degrees)

    def convert(self, chunk: Array, is_masked_map: bool) -> Array:
        array = np.ma.asarray(chunk) if is_masked_map else chunk
        return to_native(array, "array", self.keywords.get("nodata"))


def _count_chunk(
    chunk: Array, first_row: Array, layout: _Layout, is_masked_map: bool, request: _native.Request
) -> Array:
    if chunk.size == 0:
        counts = np.zeros(request.get_bin_count(), np.uint64)
    else:
        counts = layout.create_map().count(request, layout.convert(chunk, is_masked_map), int(first_row[0]))
    return counts.reshape((1,) * chunk.ndim + (-1,))


def _remap_chunk(
    chunk: Array, layout: _Layout, is_masked_map: bool, fit: tuple[Mapping, bool], output_dtype: np.dtype[Any]
) -> Array:
    mapping, has_nodata = fit
    result = np.empty(chunk.shape, output_dtype)
    if chunk.size > 0:
        layout.create_map().remap(mapping._native, has_nodata, layout.convert(chunk, is_masked_map), result)
    return mask_nodata(result, has_nodata, layout.keywords.get("nodata")) if is_masked_map else result


def _count_map(array: Any, layout: _Layout, request: _native.Request) -> Array:
    first_rows = da.from_array(np.cumsum((0, *array.chunks[0][:-1])), chunks=1)
    axes = "ij"[: array.ndim]
    counts = da.blockwise(
        _count_chunk,
        axes + "k",
        array,
        axes,
        first_rows,
        "i",
        layout=layout,
        is_masked_map=is_masked(array._meta),
        request=delayed(request, traverse=False),
        new_axes={"k": request.get_bin_count()},
        adjust_chunks=dict.fromkeys(axes, 1),
        align_arrays=False,
        meta=np.empty((0,) * (array.ndim + 1), np.uint64),
    )
    total = counts.sum(axis=tuple(range(array.ndim)), split_every=_FAN_IN).compute()
    # An array that came over the network may be misaligned.
    return np.require(total, np.uint64, ["C", "A"])


def _check_call(array: Any, call: Call) -> None:
    unsupported = sorted(_IN_MEMORY_KEYWORDS.intersection(call.keywords))
    unsupported += ["out"] * (call.out is not None) + ["return_report"] * call.return_report
    unsupported += ['backend="gpu"'] * (call.keywords.get("backend") == "gpu")
    if unsupported:
        raise ValueError(f"{unsupported[0]} does not apply to a Dask array; compute it first")
    if np.isnan(array.shape).any():
        raise ValueError("array has unknown chunk sizes; call its compute_chunk_sizes()")
    check_shape(array.shape)


def reshape_chunks(array: Any, call: Call) -> Any:
    _check_call(array, call)
    dtype = call.choose_dtype(array.dtype)
    if array.ndim == 1 and array.size <= MAX_SLICE_LENGTH:
        # So few values are sorted, which only one block can do.
        return da.from_array(reshape_in_memory(array.compute(), call)[0], chunks=array.chunks, asarray=False)
    if array.ndim == 1 and {"weights", "wrap"} & call.keywords.keys():
        raise ValueError("weights and wrap need a 2-D map")

    keywords = {name: call.keywords[name] for name in _LAYOUT_KEYWORDS if name in call.keywords}
    sample = SAMPLE_NAMES[to_native(array._meta, "array").dtype]
    layout = _Layout(keywords, array.shape, sample, call.degrees)
    chunked_map = layout.create_map()
    fitter = chunked_map.create_fitter(create_options(call.keywords))
    while (request := fitter.get_request()) is not None:
        fitter.update(_count_map(array, layout, request))
    native_mapping, has_nodata = chunked_map.finish(fitter)

    fit = (Mapping(native_mapping), has_nodata)
    is_masked_map = is_masked(array._meta)
    # An output type that cannot hold the target fails here, and not in a worker later.
    _remap_chunk(np.zeros((1,) * array.ndim, array.dtype), layout, is_masked_map, fit, dtype)
    return array.map_blocks(
        _remap_chunk,
        layout=layout,
        is_masked_map=is_masked_map,
        fit=delayed(fit, traverse=False),
        output_dtype=dtype,
        meta=array._meta.astype(dtype),
    )
