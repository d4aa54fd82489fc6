"""The refusals that the families share: a dtype that an operator lacks, an instruction that a chip lacks."""

from collections.abc import Sequence

from platform_profiles import Platform
from tiling.core.dtypes import ALL, DType
from tiling.core.errors import Unsupported
from tiling.kernel import hardware
from tiling.kernel.program import Program

MOVABLE = tuple(dtype for dtype in ALL if dtype.itemsize <= 8)


def check_movable(op: str, dtype: DType, argument: str) -> None:
    if dtype not in MOVABLE:
        raise Unsupported(argument, f"{op} takes dtypes of 1, 2, 4 or 8 bytes; {dtype} has {dtype.itemsize}")


def check_dtype(op: str, dtype: DType, accepted: Sequence[DType], argument: str = "dtype") -> None:
    if dtype not in accepted:
        raise Unsupported(argument, f"{op} takes {', '.join(accepted)}, not {dtype}")


def check_chip(program: Program, platform: Platform, what: str, padded: bool = True) -> None:
    """`padded` says that the program is right only with DataCopyPad, not with the copies that stand in."""
    unpadded = padded and not platform.has_datacopypad
    if lacking := ["DataCopyPad"] if unpadded else hardware.missing(program, platform):
        reason = f"{platform.name} has no {', no '.join(lacking[:4])}, which {what} needs"
        raise Unsupported("platform", reason)
