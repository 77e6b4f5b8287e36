"""The keywords, which are the command line's long flags with `_` for `-`."""

import difflib
import functools
import json
import math
import os
from collections.abc import Collection, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from hypso import _native
from hypso._dtypes import to_native

Path: TypeAlias = str | os.PathLike[str]
Span: TypeAlias = str | Sequence[float | str | None]
Size: TypeAlias = str | int | Sequence[int]
NoData: TypeAlias = float | Literal["none"] | None


class TargetKeywords(TypedDict, total=False):
    """Exactly one target, and the seed of what is random."""

    bands: str | Sequence[str] | None
    target: str | None
    histogram: Path | ArrayLike | None
    curve: Path | ArrayLike | Sequence[Sequence[float | str]] | None
    like: Path | ArrayLike | None
    like_nodata: NoData
    seed: int | None


class FitKeywords(TargetKeywords, total=False):
    method: Literal["stretch", "smooth", "rank"] | None
    range: Span | None
    source_range: Span | None
    strength: float | None
    only: Span | None


class ExecutionKeywords(TypedDict, total=False):
    backend: Literal["auto", "gpu", "cpu"] | None
    adapter: str | None
    threads: int | None


class OutlierKeywords(TypedDict, total=False):
    nodata: NoData
    spikes: Literal["clamp", "nodata", "keep"] | None


class ReshapeKeywords(FitKeywords, ExecutionKeywords, OutlierKeywords, total=False):
    mapping: Any
    ties: Literal["auto", "keep", "split"] | None
    mask: Path | ArrayLike | None
    mask_nodata: NoData
    tolerance: float | None
    crop: str | Sequence[int] | None
    fill_nodata: Literal["auto", "interpolate", "none"] | None
    resize: Size | None
    engine: Literal["unreal", "unity", "godot"] | None
    wrap: Literal["auto", "none", "x", "y", "xy"] | None
    weights: Literal["auto", "texel", "area"] | None


class FormatKeywords(TypedDict, total=False):
    channel: Literal["r", "g", "b", "a"] | None
    encoding: Literal["terrain-rgb", "terrarium"] | None
    size: Size | None
    sample: str | None
    endian: Literal["little", "big"] | None


class ReadKeywords(FormatKeywords, total=False):
    nodata: NoData


class StorageKeywords(FormatKeywords, total=False):
    tile_overlap: Literal[0, 1] | None
    memory: str | int | None
    temp_dir: Path | None
    preview: Path | None


class InspectKeywords(StorageKeywords, ExecutionKeywords, OutlierKeywords, total=False):
    pass


class EncodingKeywords(TypedDict, total=False):
    out_endian: Literal["little", "big"] | None
    compress: Literal["none", "deflate", "lzw", "zstd"] | None


class WriteKeywords(EncodingKeywords, total=False):
    nodata: float | None


class FileKeywords(ReshapeKeywords, StorageKeywords, EncodingKeywords, total=False):
    out_sample: str | None
    out_format: str | None
    in_place: bool
    dry_run: bool
    band_masks: Path | None
    save_mapping: Path | None


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def check_keywords(keywords: Any, known: Collection[str]) -> dict[str, Any]:
    """The keywords that are not None."""
    for name in keywords:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, 1)
            hint = f"; did you mean '{nearest[0]}'?" if nearest else ""
            raise TypeError(f"unexpected keyword argument '{name}'{hint}")
    return {name: value for name, value in keywords.items() if value is not None}


def _to_recipe_value(name: str, value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Sequence):
        # None is an open end, as in only=("0m", None).
        return ["" if item is None else _to_recipe_value(name, item) for item in value]
    raise TypeError(f"{name} is a {type(value).__name__}; expected text, a number or a sequence")


@functools.lru_cache(maxsize=32)
def _create_text_options(items: tuple[tuple[str, str], ...]) -> _native.Options:
    return _native.Options(json.dumps(dict(items)))


def create_options(keywords: dict[str, Any]) -> _native.Options:
    """`keywords` are checked already, and have no mask array."""
    # Parsing is much of a small call's time. Any file is read later, so none is cached.
    if {*map(type, keywords.values())} == {str}:
        return _create_text_options(tuple(keywords.items()))
    recipe = {}
    like = None
    mapping = None
    for name, value in keywords.items():
        if name == "like" and not is_path(value):
            like = to_native(value, "like", keywords.get("like_nodata"))
        elif name == "mapping" and isinstance(getattr(value, "_native", None), _native.Mapping):
            mapping = value._native
        else:
            recipe[name] = _to_recipe_value(name, value)
    return _native.Options(json.dumps(recipe), like, mapping)
