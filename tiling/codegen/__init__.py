"""Prints kernel programs as Ascend C or as C."""

from tiling.codegen.generating import generate

__all__ = ["generate"]
