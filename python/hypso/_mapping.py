"""Count in shards, fit once, and apply to any number of chunks."""

from collections.abc import Callable
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from hypso import _native
from hypso._dtypes import Array, check_output_dtype, is_masked, to_flat
from hypso._options import FitKeywords, check_keywords, create_options


class Histogram:
    """Counts of values. Those of shards add up with `+`, and a histogram pickles.

    Integers of up to 16 bits are counted exactly, and other values as float32.
    """

    def __init__(self, values: ArrayLike) -> None:
        flat = to_flat(np.ma.compressed(values) if is_masked(values) else values, "values")
        self._native = _native.Histogram.count(flat.astype(np.float32) if flat.dtype == np.float64 else flat)

    @classmethod
    def _wrap(cls, native: _native.Histogram) -> Self:
        histogram = cls.__new__(cls)
        histogram._native = native
        return histogram

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Reads what `to_json` wrote."""
        return cls._wrap(_native.Histogram.from_json(text))

    def to_json(self) -> str:
        """Versioned JSON, which every later release reads."""
        return self._native.to_json()

    @property
    def texels(self) -> int:
        """How many of the values are heights."""
        return self._native.count_heights()

    def quantiles(self, shares: ArrayLike) -> Array:
        """The values that these shares, from 0 to 1, lie below."""
        array = np.asarray(shares, np.float64)
        return np.reshape(self._native.compute_quantiles(array.ravel().tolist()), array.shape)

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Histogram):
            return NotImplemented
        return self._wrap(self._native.merge(other._native))

    def __reduce__(self) -> tuple[Callable[[str], Self], tuple[str]]:
        return self.from_json, (self.to_json(),)


class Mapping:
    """A fitted function from input heights to output heights. It pickles.

    Get one from `Mapping.fit`, `Mapping.from_json` or a report. Equal heights come out equal
    wherever it is applied, so chunks meet without seams, and ties are never split.
    """

    def __init__(self, native: _native.Mapping) -> None:
        self._native = native

    @classmethod
    def fit(cls, counts: Histogram, /, **keywords: Unpack[FitKeywords]) -> Self:
        """Fits a target, given as for `reshape`, to counted values."""
        if not isinstance(counts, Histogram):
            raise TypeError(f"counts is a {type(counts).__name__}; expected a Histogram")
        options = create_options(check_keywords(keywords, FitKeywords.__optional_keys__))
        return cls(_native.Mapping.fit(counts._native, options))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Reads what `to_json` or `--save-mapping` wrote."""
        return cls(_native.Mapping.from_json(text))

    def to_json(self) -> str:
        """Versioned JSON, which every later release reads."""
        return self._native.to_json()

    @property
    def range(self) -> tuple[float, float]:
        """The span that output heights are laid over."""
        return self._native.get_range()

    @property
    def knots(self) -> Array:
        """The rows of input and output height that straight segments join."""
        return np.array(self._native.get_knots())

    @property
    def cuts(self) -> dict[str, float | None]:
        """For each band, the lowest input height that comes out above it, if any does."""
        return dict(self._native.get_cuts())

    def lookup_table(self, entry_count: int, dtype: DTypeLike = np.float32) -> Array:
        """The outputs for evenly spaced inputs: for uint16, entry i of 65,536 is that of code i."""
        table = np.empty(entry_count, check_output_dtype(dtype, "dtype"))
        self._native.fill_lookup_table(table)
        return table

    def apply(self, values: ArrayLike) -> Array:
        """A new array of the same shape. `reshape(array, mapping=...)` has more options."""
        if is_masked(values):
            masked: Any = values
            return np.ma.MaskedArray(self.apply(masked.data), masked.mask.copy())
        result = to_flat(values, "values").copy()
        _native.reshape_values(_native.Options("{}", None, self._native), result)
        return result.reshape(np.shape(values))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mapping) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(self.to_json())

    def __reduce__(self) -> tuple[Callable[[str], Self], tuple[str]]:
        return self.from_json, (self.to_json(),)
