"""Kernel time from a program's own copies and instructions, and the search for the fastest plan."""

from tiling.cost.estimating import Estimate, estimate

__all__ = ["Estimate", "estimate"]
