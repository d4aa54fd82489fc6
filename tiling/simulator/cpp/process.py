"""Runs a built kernel in a child process, and reads back what it did."""

import re
import signal
import struct
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tiling.core.arrays import array_shape, numpy_dtype
from tiling.core.errors import TilingError
from tiling.core.findings import Finding
from tiling.simulator import traffic
from tiling.simulator.cpp import compiler, sources
from tiling.simulator.cpp.entries import Argument, Entry, arguments_of
from tiling.simulator.faults import place
from tiling.simulator.launch import Launch, Outcome
from tiling.simulator.traffic import Region

DEFAULT_SECONDS = 60.0
_LONGEST_SECONDS = 10**6
_GRACE_SECONDS = 120  # the child times its own run; this covers its reading of the tensors
_ROLES = ("input", "output", "workspace")
_ACCUMULATES = 2  # in the log's `writes` column: a store under SetAtomicAdd and its like
_CAUSES = {
    signal.SIGSEGV: "an access through a bad pointer, or a stack overflow",
    signal.SIGFPE: "an integer division by zero",
    signal.SIGABRT: "abort or a failed assert",
}


@dataclass(frozen=True)
class Kernel:
    entry: Entry
    library: Path
    symbol: str
    buffer_names: Mapping[str, str]

    def run(self, launch: Launch) -> Outcome:
        arguments = arguments_of(self.entry, launch)
        regions = _regions(launch, arguments)
        seconds = min(launch.time_limit or DEFAULT_SECONDS, _LONGEST_SECONDS)
        with sources.scratch() as folder:
            command = [str(compiler.runner(folder)), str(self.library), self.symbol]
            with open(folder / "launch", "wb") as file:
                file.writelines(_launch_file(launch, regions, arguments, seconds))
            _execute(command, folder, seconds)
            outputs = _outputs(folder / "outputs", launch)
            log = traffic.as_log(np.fromfile(folder / "accesses", np.int64))
            counts, *faults = self._lines(folder / "report")
            trace = self._lines(folder / "trace")
        findings = _traffic_findings(log, regions, launch) + list(map(_finding, faults))
        counted = zip(
            ("vector_instructions", "scalar_accesses"), map(_number, counts.split("\t")), strict=True
        )
        return Outcome(outputs, findings, traffic.statistics(log) | dict(counted), trace)

    def _lines(self, path: Path) -> list[str]:
        """The runtime knows a buffer by the line of its InitBuffer, in angle brackets."""
        text = path.read_text(encoding="utf-8", errors="replace")
        named = re.sub(
            r"<([^<>\n]+:\d+)>", lambda m: self.buffer_names.get(m[1], f"the buffer of {m[1]}"), text
        )
        return named.split("\n")[:-1]


def _regions(launch: Launch, arguments: list[Argument]) -> list[Region]:
    names = {
        first + i: name if size == 1 else f"{name}[{i}]"
        for name, first, size in arguments
        for i in range(size)
    }
    specs = [
        *(("input", spec) for spec in launch.input_specs),
        *(("output", spec) for spec in launch.output_specs),
    ]
    regions = [
        Region(names[i], role, spec.nbytes, spec.dtype.itemsize) for i, (role, spec) in enumerate(specs)
    ]
    return [*regions, Region("workspace", "workspace", launch.workspace_bytes, 1)]


def _launch_file(
    launch: Launch, regions: list[Region], arguments: list[Argument], seconds: float
) -> Iterator[Any]:
    """The bytes that read_launch in standin/runtime/launch.h takes."""

    def numbers(*values: int) -> bytes:
        return struct.pack(f"={len(values)}Q", *(value % 2**64 for value in values))

    def sized(data: bytes) -> bytes:
        return numbers(len(data)) + data

    chip, traced = launch.platform, -1 if launch.trace is None else launch.trace
    yield sized(" ".join(chip.name.split()).encode(errors="replace"))
    yield numbers(chip.arch, chip.cores, chip.ub_bytes, chip.has_datacopypad)
    yield numbers(launch.block_dim, launch.tiling_key, traced, max(round(seconds * 1000), 1))
    yield sized(launch.tiling_data) + numbers(len(regions))
    shapes = [*(spec.shape for spec in (*launch.input_specs, *launch.output_specs)), ()]
    for index, (region, shape) in enumerate(zip(regions, shapes, strict=True)):
        yield sized(region.name.encode())
        yield numbers(_ROLES.index(region.role), region.nbytes, region.itemsize, len(shape), *shape)
        if region.role == "input":
            yield launch.inputs[index].reshape(-1).view(np.uint8)
    yield numbers(len(arguments), *(number for _, first, size in arguments for number in (first, size)))


def _execute(command: list[str], folder: Path, seconds: float) -> None:
    try:
        # What a kernel prints goes to standard error, so that it cannot mix with a result.
        status = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=2, timeout=seconds + _GRACE_SECONDS
        ).returncode
    except subprocess.TimeoutExpired:
        status = -signal.SIGALRM
    notes = {
        name: (folder / name).read_text(encoding="utf-8", errors="replace")
        for name in ("refusal", "position")
        if (folder / name).exists()
    }
    position = notes.get("position", "")
    if "refusal" in notes:
        raise TilingError(*notes["refusal"].split("\t", 1))
    if status == -signal.SIGALRM:
        reason = f"the kernel was stopped after {seconds:g} s{position}"
        raise TilingError("time_limit", f"{reason}; look for an endless loop, or raise the limit")
    if status < 0:
        cause = next(
            (text for number, text in _CAUSES.items() if number == -status), signal.strsignal(-status)
        )
        raise TilingError("source", f"the kernel crashed{position}: {cause}")
    if status or not (folder / "report").exists():
        raise TilingError("source", f"the kernel ended the process, with exit status {status}")


def _outputs(path: Path, launch: Launch) -> list[Any]:
    outputs, offset = [], 0
    for spec in launch.output_specs:
        data = np.fromfile(path, np.uint8, spec.nbytes, offset=offset)
        outputs.append(data.view(numpy_dtype(spec.dtype)).reshape(array_shape(spec)))
        offset += spec.nbytes
    return outputs


def _traffic_findings(log: Any, regions: list[Region], launch: Launch) -> list[Finding]:
    """Atomic stores fill gaps and can overrun, but they are meant to meet."""
    atomic, clashes = log["writes"] == _ACCUMULATES, ("overlap", "race")
    log["writes"][atomic] = 1
    found = traffic.findings(log, regions, launch.platform)
    if not atomic.any():
        return found
    plain = traffic.findings(log[~atomic], regions, launch.platform)
    return [f for f in found if f.code not in clashes] + [f for f in plain if f.code in clashes]


def _number(text: str) -> int:
    return int(text.replace(",", ""))


def _finding(line: str) -> Finding:
    code, instruction, text, site, *numbers = line.split("\t")
    core, loop, size, elements, count = (None if text == "-1" else _number(text) for text in numbers)
    where = place(f"{instruction} ({site})" if site else instruction, core, loop)
    again = f", and {count - 1:,} more times" if count and count > 1 else ""
    amounts: dict[str, Any] = {"bytes": size, "elements": elements or None, "count": count}
    return Finding(
        code, "error", f"{text}\n{where}{again}", core=core, loop=loop, instruction=instruction, **amounts
    )
