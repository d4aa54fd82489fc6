"""How fast a cube core and its memories are: the documented rates, and the fitted ones."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.dtypes import FLOAT32, DType

FILE = Path(__file__).with_name("calibration.json")  # written by `make fit`
GROUPS = {2201: "A2/A3", 3510: "950"}
USUAL_MHZ = 1800  # for a platform that states no clock
PARTS = 16  # a rate that is no whole number is kept in sixteenths
BURST_BYTES = 512  # the vendor's guide gives this as the size at which a transfer is at its best
L2_SHARE = 0.75  # assumed: the part of L2 that holds the tensors


class Constants(NamedTuple):
    """What is fitted. A transfer is a load from GM into L1, or a store from L0C."""

    launch_us: float
    hbm_gb_s: float
    hbm_exposed: float  # the part of the shorter of HBM's time and the core's that adds to the longer
    transfer_bytes_per_cycle: float
    burst_cycles: float  # for each row in GM, or each BURST_BYTES of a longer one
    transfer_cycles: float  # for each transfer
    mmad_cycles: float  # for each Mmad, beyond its fractals


class Calibration(NamedTuple):
    """The errors are cross-validated. `low` and `high` are percentiles 5 and 95 of measured / estimated."""

    constants: Constants
    dtypes: list[str]  # of the operands that were timed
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


class Rates(NamedTuple):
    """Whole numbers, as a host function needs them. Times are cycles, and rates bytes a cycle."""

    mhz: int
    launch: int
    hbm_rate: int
    hbm_exposed_parts: int
    l2_bytes: int
    transfer_rate: int
    burst_parts: int
    transfer: int
    mmad: int
    # From the vendor's summary of the cube instructions' performance.
    fractal: int  # to multiply two fractals
    l0a_fractal: int  # to move one from L1
    l0b_fractal: int

    @staticmethod
    def of(platform: Platform, dtype: DType, constants: Constants | None = None) -> "Rates":
        k = constants or calibrations()[GROUPS[platform.arch]].constants
        mhz, is_950 = platform.freq_mhz or USUAL_MHZ, platform.arch == 3510
        return Rates(
            mhz=mhz,
            launch=round(k.launch_us * mhz),
            hbm_rate=max(round(k.hbm_gb_s * 1000 / mhz), 1),
            hbm_exposed_parts=round(k.hbm_exposed * PARTS),
            l2_bytes=round((platform.l2_bytes or 0) * L2_SHARE),
            transfer_rate=round(k.transfer_bytes_per_cycle),
            burst_parts=round(k.burst_cycles * PARTS),
            transfer=round(k.transfer_cycles),
            mmad=round(k.mmad_cycles),
            fractal=(8 if is_950 else 2) if dtype == FLOAT32 else 1,
            l0a_fractal=2,
            l0b_fractal=2 if is_950 else 4,
        )
