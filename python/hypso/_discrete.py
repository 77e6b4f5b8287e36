"""Scores as discrete outcomes, with exact counts."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from hypso import _native
from hypso._dtypes import Array, to_flat
from hypso._options import TargetKeywords, check_keywords, create_options


def tiers(scores: ArrayLike, weights: ArrayLike, *, seed: int = 0) -> Array:
    """Each score's tier, from 0 for the lowest scores up, in the proportions of `weights`.

    >>> tiers([0.9, 0.1, 0.5, 0.7], [3, 1]).tolist()
    [1, 0, 0, 0]
    """
    shares = to_flat(weights, "weights").tolist()
    return _native.tiers(to_flat(scores, "scores"), shares, seed).astype(np.intp).reshape(np.shape(scores))


def rolls(scores: ArrayLike, low: int, high: int, **keywords: Unpack[TargetKeywords]) -> Array:
    """Integers from `low` to `high` inclusive, in the order of the scores, that follow a target.

    >>> rolls([0.9, 0.1, 0.5], 1, 3, target="linear").tolist()
    [3, 1, 2]
    """
    options = create_options(check_keywords(keywords, TargetKeywords.__optional_keys__))
    return _native.rolls(options, to_flat(scores, "scores"), low, high).reshape(np.shape(scores))
