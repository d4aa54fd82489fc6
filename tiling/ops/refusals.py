"""The refusals that the families share: a dtype that an operator lacks, an instruction that a chip lacks."""

from collections.abc import Sequence

from platform_profiles import Platform
from tiling.core.dtypes import DType
from tiling.core.errors import Unsupported
from tiling.kernel import hardware
from tiling.kernel.program import Program


def check_dtype(op: str, dtype: DType, accepted: Sequence[DType], argument: str = "dtype") -> None:
    if dtype not in accepted:
        raise Unsupported(argument, f"{op} takes {', '.join(accepted)}, not {dtype}")


def check_chip(program: Program, platform: Platform, what: str, padded: bool = True) -> None:
    """`padded` says that the program is right only with DataCopyPad, not with the copies that stand in."""
    unpadded = padded and not platform.has_datacopypad
    if lacking := ["DataCopyPad"] if unpadded else hardware.missing(program, platform):
        reason = f"{platform.name} has no {', no '.join(lacking[:4])}, which {what} needs"
        raise Unsupported("platform", reason)
