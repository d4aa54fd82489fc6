"""The figures and rules by which the families size their work."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from platform_profiles import Platform
from tiling.kernel import hardware
from tiling.kernel.instructions import REPEAT_BYTES
from tiling.plans import Settings

# Less work than this does not pay for starting one more core: bytes moved, or elements sorted or drawn.
CORE_BYTES, CORE_ELEMENTS = 4096, 1024
# A copy, or a contiguous piece of one, that is shorter than this spends most of its time on starting.
SHORT_COPY_BYTES, SHORT_BURST_BYTES = 2048, 128


def cores_for(settings: Settings, work: int, least: int = CORE_BYTES) -> int:
    """As many cores as get `least` work each, and at least one."""
    return max(min(settings.core_limit, work // least), 1)


def most_gathered(itemsize: int = 4) -> int:
    """The elements of 255 repeats, the limit of Gather's count form. It moves a byte as 16 bits."""
    return 255 * REPEAT_BYTES // max(itemsize, 2)


def most_rows(platform: Platform, pitch_bytes: int) -> int:
    """How many rows one copy can take, if they lie this far apart in GM."""
    reach = hardware.copy_limits(platform, padded=True).gm_gap_bytes
    return hardware.MAX_ROWS if pitch_bytes <= reach else 1


def last(sizes: Sequence[int], holds: Callable[[int], object]) -> int:
    """The last of `sizes` for which something holds that fails for large ones; 0 if there is none."""
    count = bisect_left(sizes, True, key=lambda size: not holds(size))
    return sizes[count - 1] if count else 0
