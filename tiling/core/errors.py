"""The error for bad input, and the helpers that word it."""

from platform_profiles.errors import TilingError, nearest, show

__all__ = ["TilingError", "nearest", "show"]
