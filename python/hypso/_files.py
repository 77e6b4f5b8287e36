"""Maps on disk."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterable
from typing import Any, Literal, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from hypso import _native
from hypso._dtypes import Array, choose_native_dtype, is_masked, to_native
from hypso._options import (
    FileKeywords,
    InspectKeywords,
    Path,
    ReadKeywords,
    WriteKeywords,
    check_keywords,
    create_options,
    is_path,
)
from hypso._report import Report, create_report


def _list_paths(paths: Path | Iterable[Path]) -> list[Path]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


@overload
def reshape_file(
    input: Path | Iterable[Path],
    output: Path | None = None,
    *,
    each: Literal[False] = False,
    **keywords: Unpack[FileKeywords],
) -> Report: ...
@overload
def reshape_file(
    input: Path | Iterable[Path], output: Path | None = None, *, each: Literal[True], **keywords: Unpack[FileKeywords]
) -> list[Report]: ...
def reshape_file(
    input: Path | Iterable[Path], output: Path | None = None, *, each: bool = False, **keywords: Unpack[FileKeywords]
) -> Report | list[Report]:
    """Does what `hypso reshape` does, with the same bytes, and returns its report.

    `input` is one map, or its tiles as files or a directory. With `each`, every input is reshaped
    alone. `target="unchanged"` converts. The output appears whole or not at all.

    Raises OSError for a file that cannot be read or written, and ValueError for a bad option.
    """
    options = check_keywords(keywords, FileKeywords.__optional_keys__) | {"each": each}
    with contextlib.ExitStack() as stack:
        if "mask" in options and not is_path(options["mask"]):
            path = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "mask.npy")
            np.save(path, to_mask(options["mask"], None))
            options["mask"] = path
        parts = _native.reshape_file(create_options(options), _list_paths(input), output)
    reports = [create_report(part) for part in parts]
    return reports if each else reports[0]


def to_mask(mask: Any, nodata: Any) -> Array:
    """The weights in an array or a file. True is 1."""
    array = np.asanyarray(read(mask, nodata=nodata) if is_path(mask) else mask)
    if array.dtype == bool:
        array = array * np.uint8(255)
    if nodata not in (None, "none") and not is_path(mask):
        array = np.ma.masked_equal(array, nodata)
    return to_native(array, "mask")


def inspect(input: Path | Iterable[Path], **keywords: Unpack[InspectKeywords]) -> dict[str, Any]:
    """What a map holds, as `hypso inspect --json` prints it."""
    options = create_options(check_keywords(keywords, InspectKeywords.__optional_keys__))
    inspection: dict[str, Any] = json.loads(_native.inspect(options, _list_paths(input)))
    return inspection


def read(path: Path, **keywords: Unpack[ReadKeywords]) -> Array:
    """The heights in a file, without its georeferencing.

    No-data is NaN among floats. Integers that declare it come as a masked array.
    """
    array, nodata = _native.read(create_options(check_keywords(keywords, ReadKeywords.__optional_keys__)), path)
    return array if nodata is None else np.ma.masked_equal(array, int(nodata), copy=False)


def write(path: Path, array: ArrayLike, **keywords: Unpack[WriteKeywords]) -> None:
    """Writes a 2-D array as it is, in the format of the extension, which must hold its dtype.

    The masked values of integers are written as `nodata`, or else as the dtype's lowest value.
    """
    options = check_keywords(keywords, WriteKeywords.__optional_keys__)
    values: Any = np.asanyarray(array)
    if values.ndim != 2:
        raise ValueError(f"array has shape {values.shape}; expected 2 dimensions")
    dtype = choose_native_dtype(values.dtype, "array")
    if is_masked(values) and dtype.kind != "f":
        if np.ma.is_masked(values):
            nodata = options.setdefault("nodata", np.iinfo(dtype).min)
            if (values == nodata).any():
                raise ValueError(f"array has unmasked values of {nodata}; set nodata to another")
        values = values.astype(dtype).filled(options.get("nodata", 0))
    _native.write(create_options(options), path, to_native(values, "array"))
