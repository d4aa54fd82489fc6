"""The figures of every Ascend chip, by the names people type or from a CANN platform file."""

from platform_profiles.chips import DEFAULT, PlatformLike, get, names
from platform_profiles.errors import TilingError
from platform_profiles.ini import from_ini
from platform_profiles.profile import Platform

__all__ = ["DEFAULT", "Platform", "PlatformLike", "TilingError", "from_ini", "get", "names"]
