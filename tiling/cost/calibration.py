"""The fitted constants and their measured error, for each group of chips that has published timings."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from platform_profiles import Platform
from tiling.cost.model import Constants

FILE = Path(__file__).with_name("calibration.json")  # written by `make fit`
GROUPS = {"Ascend910B": "A2/A3", "Ascend910_93": "A2/A3", "Ascend950": "950"}  # by family


class Calibration(NamedTuple):
    """The errors are cross-validated. `low` and `high` are percentiles 5 and 95 of measured / estimated."""

    constants: Constants
    rows: int
    median_error: float
    p90_error: float
    low: float
    high: float


@cache
def calibrations() -> dict[str, Calibration]:
    return {
        group: Calibration(**saved | {"constants": Constants(**saved["constants"])})
        for group, saved in json.loads(FILE.read_text(encoding="utf-8")).items()
    }


def group_for(platform: Platform) -> str:
    """A chip without timings borrows from the group of its architecture, or else from A2/A3."""
    return GROUPS.get(platform.family, "950" if platform.arch == 3510 else "A2/A3")
