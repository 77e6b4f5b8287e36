"""Gives a heightmap, or any other array, the distribution that you ask for.

>>> import hypso, numpy as np
>>> heights = np.random.default_rng(1).random((100, 100))
>>> world = hypso.reshape(heights, bands="water=40@0.3,land=50@0.8,snow=10")
>>> int((world < 0.3).sum())
4000
"""

from hypso._discrete import rolls, tiers
from hypso._files import inspect, read, reshape_file, write
from hypso._mapping import Histogram, Mapping
from hypso._report import Report
from hypso._reshape import reshape

__all__ = ["Histogram", "Mapping", "Report", "inspect", "read", "reshape", "reshape_file", "rolls", "tiers", "write"]
