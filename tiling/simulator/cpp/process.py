"""Runs a built kernel in a child process."""

import signal
import struct
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from platform_profiles import Platform
from tiling.core.errors import TilingError
from tiling.core.findings import Finding
from tiling.simulator.arguments import Binding
from tiling.simulator.cpp import compiler, sources
from tiling.simulator.cpp.entries import Entry, bind_launch
from tiling.simulator.cpp.report import Report, Site
from tiling.simulator.launch import KernelStopped, Launch, Outcome

DEFAULT_SECONDS = 60.0
_LONGEST_SECONDS = 10**6
_GRACE_SECONDS = 120  # the child times its own run; this covers its reading of the tensors
# As the enums of standin/runtime/launch.h have them.
_ROLES = {"input": 0, "output": 1, "workspace": 2, "inout": 3, "tiling": 4, "partial": 5}
_KINDS = ("absent", "tensor", "list", "number")
_VECTOR_ONLY, _UNDECLARED = -2, -1  # task types


class Settings(NamedTuple):
    """A launch, but for its arguments. A plan's struct must be the very one that the kernel reads."""

    platform: Platform
    block_dim: int
    tiling_key: int
    auto_sync: bool = True
    time_limit: float | None = None
    trace: int | None = None
    from_plan: bool = False

    @staticmethod
    def of(launch: Launch) -> "Settings":
        return Settings(
            launch.platform,
            launch.block_dim,
            launch.tiling_key,
            launch.auto_sync,
            launch.time_limit,
            launch.trace,
            True,
        )

    @property
    def seconds(self) -> float:
        return min(self.time_limit or DEFAULT_SECONDS, _LONGEST_SECONDS)


@dataclass(frozen=True)
class Kernel:
    entry: Entry
    library: Path
    symbol: str
    buffer_names: Mapping[str, str]
    text: bytes = field(default=b"", repr=False)  # that the library is built from
    lines: dict[int, Site] = field(default_factory=dict, repr=False, compare=False)  # of addresses, so far

    def run(self, launch: Launch) -> Outcome:
        return self.launch(bind_launch(self.entry, launch), Settings.of(launch))

    def launch(self, binding: Binding, settings: Settings, keys: Sequence[int] = ()) -> Outcome:
        """If the kernel reads an unset variable, a second run with zeros shows whether that matters."""
        first, unset = self._attempt(binding, settings, keys)
        if unset:
            with sources.scratch() as folder:
                zeroed = replace(
                    self, library=compiler.shared_library(self.text, folder, zeroed=True), lines={}
                )
            first = _with_unset(first, zeroed._attempt(binding, settings, keys)[0], unset)
        if isinstance(first, KernelStopped):
            raise first
        return first

    def _attempt(
        self, binding: Binding, settings: Settings, keys: Sequence[int]
    ) -> tuple[Outcome | KernelStopped, dict[Site, int]]:
        """The result, and the sizes of the unset variables that were read at each line."""
        with sources.scratch() as folder:
            command = [str(compiler.runner(folder)), str(self.library), self.symbol]
            with open(folder / "launch", "wb") as file:
                file.writelines(_launch_file(binding, settings, self.entry))
            status = _execute(command, folder, settings.seconds)
            if not (folder / "report").exists():
                cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                return KernelStopped(
                    "source",
                    f"the kernel ended the process, with {cause}",
                    sources.users_path(self.entry.file),
                    self.entry.line,
                ), {}
            report = Report(folder, self.entry, self.library, self.buffer_names, self.lines)
            return report.stop(settings.seconds) or report.outcome(binding, settings, keys), report.unset()


def _behaviour(result: Outcome | KernelStopped) -> object:
    if isinstance(result, KernelStopped):
        return result.argument, result.finding.line
    return (
        [output.tobytes() for output in result.outputs],
        result.stats,
        [(f.code, f.line) for f in result.findings],
    )


def _with_unset(
    first: Outcome | KernelStopped, zeroed: Outcome | KernelStopped, unset: dict[Site, int]
) -> Outcome | KernelStopped:
    """A value of one or two bytes may be the pattern by chance, so it counts only if it matters."""
    matters = _behaviour(first) != _behaviour(zeroed)
    sites = [site for site, size in unset.items() if matters or size >= 4]
    result = first if isinstance(zeroed, KernelStopped) else zeroed
    if not sites:
        return result
    text = "a variable is read before it is set" + ", and its value changes what the kernel does" * matters
    text += f"\nat {', '.join(map(str, sites[:3]))}"
    if isinstance(result, KernelStopped):
        note = f"{result.reason}; before that, {text}".replace("\n", " ")
        return KernelStopped(result.argument, note, *sites[0])
    finding = Finding(
        "uninitialized", "error" if matters else "warning", text, file=sites[0].file, line=sites[0].line
    )
    # A bool that is read unset is reported as it happens, and only in the first run.
    known = [f for f in first.findings if f.instruction == "a bool"] if isinstance(first, Outcome) else []
    others = [f for f in result.findings if f not in known]
    return replace(result, findings=(known or [finding]) + others)


def _launch_file(binding: Binding, settings: Settings, entry: Entry) -> Iterator[Any]:
    """The bytes that read_launch in standin/runtime/launch.h takes."""

    def numbers(*values: int) -> bytes:
        return struct.pack(f"={len(values)}Q", *(value % 2**64 for value in values))

    def sized(text: str) -> bytes:
        data = text.encode(errors="replace")
        return numbers(len(data)) + data

    chip, has_values = settings.platform, binding.has_values
    yield sized(chip.name) + numbers(chip.arch, chip.cores, chip.ub_bytes, chip.has_datacopypad)
    yield numbers(settings.block_dim, settings.tiling_key, -1 if settings.trace is None else settings.trace)
    yield numbers(max(round(settings.seconds * 1000), 1), settings.auto_sync, has_values, settings.from_plan)
    yield numbers(
        binding.workspace, binding.user_workspace, _VECTOR_ONLY if entry.is_vector_only else _UNDECLARED
    )
    yield numbers(len(binding.tensors))
    for name, role, spec, values in binding.tensors:
        yield sized(name) + numbers(
            _ROLES[role], spec.nbytes, spec.dtype.itemsize, has_values or values is not None
        )
        yield numbers(len(spec.shape), *spec.shape)
        if values is not None:
            yield values.reshape(-1).view("u1")
    yield numbers(len(binding.arguments))
    for argument in binding.arguments:
        yield sized(argument.name) + numbers(
            _KINDS.index(argument.kind), len(argument.tensors), *argument.tensors
        )
        yield numbers(len(argument.numbers))
        for value in argument.numbers:
            yield struct.pack("=Qd", 2, value) if isinstance(value, float) else numbers(value < 0, value)


def _execute(command: list[str], folder: Path, seconds: float) -> int:
    try:
        # What a kernel prints goes to standard error, so that it cannot mix with a result.
        return subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=2, timeout=seconds + _GRACE_SECONDS
        ).returncode
    except subprocess.TimeoutExpired:
        raise TilingError(
            "time_limit", f"the kernel was stopped after {seconds + _GRACE_SECONDS:g} s"
        ) from None
