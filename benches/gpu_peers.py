"""The same jobs as hypso's shaders, in PyTorch and CuPy, with the map resident on the device."""

from collections.abc import Callable
from typing import Any

import numpy as np
from harness import SHARES, TOPS, Array

CODE_COUNT = 1 << 16

Job = Callable[[], object]


def get_ranks(texel_count: int) -> list[int]:
    return [0, *(round(share * texel_count) for share in SHARES), texel_count - 1]


def create_table(knots: Array) -> Array:
    table: Array = (np.interp(np.arange(CODE_COUNT), knots, TOPS) * (CODE_COUNT - 1)).astype(np.uint16)
    return table


def prepare_torch_codes(codes: Array, device: str) -> Job:
    """bincount, cumsum and a gather."""
    import torch

    # PyTorch cannot count or index by 16-bit codes, so they are widened before the timing starts.
    resident = torch.from_numpy(codes.ravel().astype(np.int32)).to(device)
    ranks = torch.tensor(get_ranks(codes.size), device=device)

    def reshape() -> object:
        counts_below = torch.bincount(resident, minlength=CODE_COUNT).cumsum(0)
        table = create_table(torch.searchsorted(counts_below, ranks, right=True).cpu().numpy())
        return torch.from_numpy(table.view(np.int16)).to(device).index_select(0, resident)[-1].item()

    return reshape


def prepare_cupy_codes(codes: Array) -> Job:
    """bincount, cumsum and take."""
    import cupy

    resident = cupy.asarray(codes.ravel())
    ranks = cupy.asarray(get_ranks(codes.size))

    def reshape() -> object:
        counts_below = cupy.bincount(resident, minlength=CODE_COUNT).cumsum()
        table = create_table(cupy.searchsorted(counts_below, ranks, side="right").get())
        return cupy.asarray(table).take(resident)[-1].item()

    return reshape


def prepare_cupy_floats(heights: Array) -> Job:
    """sort and interp."""
    import cupy

    resident: Any = cupy.asarray(heights.ravel())
    ranks = cupy.asarray(get_ranks(heights.size))
    tops = cupy.asarray(TOPS, dtype=cupy.float32)
    return lambda: cupy.interp(resident, cupy.sort(resident)[ranks], tops)[-1].item()
