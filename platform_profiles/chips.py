"""The packaged chip table, and the spellings that select a chip."""

import csv
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from platform_profiles.errors import TilingError, nearest, show
from platform_profiles.profile import CUBE_FIGURES, Platform

PlatformLike = str | Platform | Mapping[str, Any]

DEFAULT = "Ascend910B2"

# A family stands for the chip that the vendor's build takes for it (asc-devkit, const_var.py).
# That table has no entry for the 950DT alone, so it gets the largest part, as the 950PR does.
FAMILIES = {
    "Ascend910A": ("ascend910", "dav-1001"),
    "Ascend310P3": ("ascend310p", "dav-2002"),
    "Ascend910B1": ("ascend910b", "A2", "dav-2201"),
    "Ascend910_9391": ("ascend910_93", "A3", "910C"),
    "Ascend310B1": ("ascend310b", "dav-3002", "Atlas 200I/500 A2", "Atlas 200I A2", "Atlas 500 A2"),
    "Ascend950PR_9599": ("ascend950", "Ascend950PR", "A5", "dav-3510", "Ascend910_95"),
    "Ascend950DT_9591": ("Ascend950DT",),
    "Ascend350_354f": ("ascend350",),
}


@cache
def table() -> dict[str, Platform]:
    lines = files(__package__).joinpath("chips.csv").read_text("utf-8").splitlines()
    flags = {"true": True, "false": False, "": None}
    chips = {}
    for row in csv.DictReader(line for line in lines if not line.startswith("#")):
        name, family = row.pop("name"), row.pop("family")
        figures: dict[str, Any] = {k: flags[v] if v in flags else int(v) for k, v in row.items()}
        chips[name] = Platform(name, family, **figures)
    return chips


def names() -> list[str]:
    """The full name of every packaged chip."""
    return list(table())


def _fold(name: str) -> str:
    return re.sub(r"^(aicore|vectorcore|huawei)?(ascend|atlas)?", "", re.sub(r"[\s_*/-]", "", name.lower()))


@cache
def _spellings() -> dict[str, str]:
    families = {alias: chip for chip, aliases in FAMILIES.items() for alias in aliases}
    return {**{name: name for name in table()}, **families}


@lru_cache(maxsize=256)
def _named(name: str) -> Platform:
    folded = _fold(name)
    for spelling, chip in _spellings().items():
        if _fold(spelling) == folded:
            return table()[chip]
    if name.lower().endswith(".ini"):
        reason = "a file is read by platform_profiles.from_ini, or by --platform on the command line"
        raise TilingError("platform", f"{show(name)} is not a chip name; {reason}")
    raise TilingError("platform", f"unknown chip {show(name)}; {nearest('ascend' + folded, _spellings())}")


def get(
    platform: PlatformLike = DEFAULT, *, cores: int | None = None, ub_bytes: int | None = None
) -> Platform:
    """The chip for a name, a family or `{"cores", "ub_bytes", "base"}`, with any figures overridden."""
    if isinstance(platform, str):
        chip = _named(platform if len(platform) < 4096 else platform[:200] + "...")
    elif isinstance(platform, Platform):
        chip = platform
    elif isinstance(platform, Mapping):
        chip = _described(platform)
    else:
        accepted = 'a chip name, a Platform or {"cores", "ub_bytes", "base"}'
        raise TilingError("platform", f"must be {accepted}, not {show(platform)}")
    if cores is not None:
        chip = replace(chip, cores=cores)
    if ub_bytes is not None:
        chip = replace(chip, ub_bytes=ub_bytes)
    return chip


def _described(figures: Mapping[str, Any]) -> Platform:
    keys = ("cores", "ub_bytes", "base", "name", *CUBE_FIGURES)
    for key in figures:
        if key not in keys:
            raise TilingError("platform", f"unknown key {show(key)}; {nearest(key, keys)}")
    base = next((figures[key] for key in ("base", "name") if figures.get(key) is not None), DEFAULT)
    if not isinstance(base, str | Platform):
        raise TilingError("platform.base", f"must be a chip name, not {show(base)}")
    chip = get(base, cores=figures.get("cores"), ub_bytes=figures.get("ub_bytes"))
    cube = {key: figures[key] for key in CUBE_FIGURES if figures.get(key) is not None}
    return replace(chip, **cube) if cube else chip
