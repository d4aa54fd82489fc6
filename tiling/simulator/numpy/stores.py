"""The log of a run's accesses to GM, and the check that no unwritten byte stays in an output.

A chip without DataCopyPad stores whole blocks, so a kernel rounds each row up and lets the next row overwrite
the excess. That is sound if the same core's next store to the tensor covers the excess and is ordered after
it. Such bytes count as traffic, but neither as written twice nor as unwritten.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tiling.simulator import traffic
from tiling.simulator.numpy.machine import MTE3, Core
from tiling.simulator.traffic import Region


class Global(NamedTuple):
    """A tensor's bytes. Only a workspace has `unset`: the other tensors are read whole or written whole."""

    number: int
    region: Region
    data: Any
    unset: Any = None


class Rounded(NamedTuple):
    """A store of one piece of whole blocks, whose end may yet be overwritten."""

    gm: Global
    entry: int  # of the log
    time: int
    unset: Any  # of its bytes within the tensor
    loop: int | None


class Log:
    def __init__(self) -> None:
        self.phase = 0
        self._accesses: list[tuple[int, ...]] = []
        self._overwritten: dict[int, int] = {}  # the bytes at the end of an entry
        self._open: dict[int, Rounded] = {}  # the running core's last store to each tensor

    def record(
        self,
        core: Core,
        gm: Global,
        writes: bool,
        start: int,
        length: int,
        rows: int,
        pitch: int,
        instruction: int,
    ) -> None:
        loop = -1 if core.loop is None else core.loop
        self._accesses.append(
            (gm.number, writes, start, length, rows, pitch, core.index, loop, self.phase, instruction)
        )

    def stored(self, core: Core, gm: Global, name: str, unsets: Sequence[Any], rounded: bool) -> None:
        """Follows `record` for a store to an output, with the unwritten bits of what it moved."""
        _, _, start, length, rows, *_ = self._accesses[-1]
        if earlier := self._open.pop(gm.number, None):
            _, _, its_start, its_length, *_ = self._accesses[earlier.entry]
            excess = its_start + its_length - start
            if (
                0 < excess < core.platform.block_bytes
                and excess <= length
                and core.knows[MTE3][MTE3] >= earlier.time
            ):
                self._overwritten[earlier.entry] = excess
                earlier = earlier._replace(unset=earlier.unset[:, : its_length - excess])
            _check_written(core, gm, name, earlier.unset, earlier.loop)
        if rounded and rows == 1 and start >= 0 and unsets:
            self._open[gm.number] = Rounded(
                gm, len(self._accesses) - 1, core.time[MTE3], unsets[0].copy(), core.loop
            )
        else:
            for unset in unsets:
                _check_written(core, gm, name, unset, core.loop)

    def end_phase(self, core: Core) -> None:
        for last in self._open.values():
            _check_written(core, last.gm, "DataCopy", last.unset, last.loop)
        self._open.clear()

    def moved(self) -> Any:
        return traffic.as_log(self._accesses)

    def lasting(self) -> Any:
        """The log without the bytes that were overwritten on purpose."""
        rows = np.array(self._accesses, np.int64).reshape(-1, traffic.ACCESS.itemsize // 8)
        rows[list(self._overwritten), 3] -= np.fromiter(self._overwritten.values(), np.int64)
        return traffic.as_log(rows)


def _check_written(core: Core, gm: Global, name: str, unset: Any, loop: int | None) -> None:
    if bad := int(np.count_nonzero(unset)):
        region = gm.region
        text = f"bytes of UB that were never written reach {region.name}"
        core.faults.add(
            "uninitialized", name, region.name, text, core.index, loop, elements=-(-bad // region.itemsize)
        )
