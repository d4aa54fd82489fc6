"""Prints kernel programs as Ascend C or as C."""

from tiling.codegen.front import generate

__all__ = ["generate"]
