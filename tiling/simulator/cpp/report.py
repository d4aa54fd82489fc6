"""Reads back what a run did: its outputs, its faults and its work, each with the line of the source."""

import os
import re
import signal
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tiling.core.arrays import array_shape, numpy_dtype
from tiling.core.errors import TilingError, Unsupported
from tiling.core.findings import Finding
from tiling.cost.estimating import Estimate, estimate_launch
from tiling.cost.model import Launched
from tiling.cost.work import Tally, Work
from tiling.simulator import traffic
from tiling.simulator.arguments import RESULTS, Binding
from tiling.simulator.cpp import compiler, sources
from tiling.simulator.cpp.entries import Entry
from tiling.simulator.faults import place
from tiling.simulator.launch import KernelStopped, Outcome

if TYPE_CHECKING:
    from tiling.simulator.cpp.process import Settings

# As `Count` in standin/runtime/report.h has them.
_COUNTS = ("loads", "stores", "bursts_in", "bursts_out", "bytes_in", "bytes_out", "waits")
_COUNTS_OF_WORK = (*_COUNTS, "vector_instructions", "vector_cycles", "scalar_accesses")
_CAUSES: dict[int, str] = {
    signal.SIGSEGV: "an access through a bad pointer, or a stack overflow",
    signal.SIGFPE: "an integer division by zero",
    signal.SIGABRT: "abort or a failed assert",
}


class Site(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"


class Report:
    """The records that the runtime saved in `folder`. `lines` keeps those of the library's addresses."""

    def __init__(
        self,
        folder: Path,
        entry: Entry,
        library: Path,
        buffer_names: Mapping[str, str],
        lines: dict[int, Site],
    ) -> None:
        self._folder, self._entry, self._buffer_names = folder, entry, buffer_names
        self._records: dict[str, list[list[str]]] = defaultdict(list)
        for line in self._text("report").split("\n")[:-1]:
            kind, *fields = line.split("\t")
            self._records[kind].append(fields)
        places = [
            (Site(file, int(line)), [*filter(None, map(int, code))])
            for file, line, *code in self._records["place"]
        ]
        if unknown := sorted({address for _, code in places for address in code} - lines.keys()):
            lines.update(zip(unknown, map(Site._make, compiler.lines_of(library, unknown)), strict=True))
        self._places = [
            next(
                filter(_is_users, [site, *(lines[address] for address in code)]), Site(entry.file, entry.line)
            )
            for site, code in places
        ]
        self._sites = [Site(sources.users_path(file), line) for file, line in self._places]

    def _text(self, name: str) -> str:
        return (self._folder / name).read_text(encoding="utf-8", errors="replace")

    def _named(self, text: str) -> str:
        """The runtime marks a place by its number, and a buffer by the place of its InitBuffer."""

        def name(match: re.Match[str]) -> str:
            site = self._places[int(match[2])]
            known = self._buffer_names.get(f"{site.file}:{site.line}")
            return str(site) if match[1] == "at" else known or f"the buffer made at {site}"

        return re.sub(r"<(at|buffer) (\d+)>", name, text)

    def unset(self) -> dict[Site, int]:
        return {self._sites[int(number)]: int(size) for number, size in self._records["unset"]}

    def stop(self, seconds: float) -> KernelStopped | None:
        """Why the kernel did not finish. A launch that cannot be served raises."""
        for kind, argument, number, text in self._records["end"]:
            reason, site = self._named(text), self._sites[int(number)]
            if kind in ("refused", "unsupported"):
                raise (TilingError if kind == "refused" else Unsupported)(argument, reason)
            here = f" (in {site})" if int(number) else ""
            if kind == "signal" and int(argument) == signal.SIGPROF:
                argument, reason = "time_limit", f"the kernel was stopped after {seconds:g} s{reason}{here}"
                reason += "; look for an endless loop, or raise the limit"
            elif kind == "signal":
                cause = _CAUSES.get(int(argument)) or signal.strsignal(int(argument))
                argument, reason = "source", f"the kernel crashed{reason}: {cause}{here}"
            return KernelStopped(argument, reason, *site)
        return None

    def outcome(self, binding: Binding, settings: "Settings", keys: Sequence[int]) -> Outcome:
        cores, lacks_key, buffering = map(int, self._records["launch"][0])
        regions = [
            traffic.Region(name, role, int(size), spec.dtype.itemsize, *(flag == "1" for flag in flags))
            for (name, role, spec, _), (size, *flags) in zip(
                binding.tensors, self._records["tensor"], strict=True
            )
        ]
        log = traffic.as_log(np.fromfile(self._folder / "accesses", np.int64), traffic.PLACED_ACCESS)
        if lacks_key and not len(log):
            findings = [self._no_branch(settings, keys)]
        else:
            findings = traffic.findings(log, regions, settings.platform, self._sites)
            findings += () if settings.from_plan else traffic.written_inputs(log, regions, self._sites)
            findings += map(self._finding, self._records["fault"])
        work = [_work(counts) for _, *counts in self._records["line"]]
        stats = traffic.statistics(log)
        stats |= {
            name: sum(getattr(each, name) for each in work)
            for name in ("vector_instructions", "scalar_accesses")
        }
        read = sum(region.nbytes for region in regions if region.role in ("input", "inout"))
        results = [index for index, region in enumerate(regions) if region.role in RESULTS]

        def writer(output: int, element: int) -> dict[str, Any]:
            number = results[output]
            found = traffic.last_store(log, number, element * regions[number].itemsize, self._sites)
            return found or self._sites[0]._asdict()

        return Outcome(
            self._outputs(binding),
            [self._entry.placed(finding) for finding in findings],
            stats,
            self._named(self._text("trace")).split("\n")[:-1],
            self._estimate(Launched(settings.platform, cores, buffering, read), work),
            writer,
        )

    def _no_branch(self, settings: "Settings", keys: Sequence[int]) -> Finding:
        text = f"the kernel has no branch for key {settings.tiling_key}"
        known = f"; it has {', '.join(map(str, keys)):.200}" if keys else ""
        if settings.from_plan:
            raise TilingError("tiling_key", text + known)
        return Finding("tiling_key", "error", text + known)

    def _estimate(self, launched: Launched, work: list[Work]) -> Estimate | None:
        phases: dict[str, list[tuple[float, Work]]] = defaultdict(list)
        for phase, *counts in self._records["share"]:
            phases[phase].append((1, _work(counts)))
        counted: Tally = list(phases.values())
        return estimate_launch(launched, counted, zip(self._sites, work, strict=True)) if counted else None

    def _outputs(self, binding: Binding) -> list[Any]:
        outputs, offset = [], 0
        for tensor in binding.results if binding.has_values else ():
            data = np.fromfile(self._folder / "outputs", np.uint8, tensor.spec.nbytes, offset=offset)
            outputs.append(data.view(numpy_dtype(tensor.spec.dtype)).reshape(array_shape(tensor.spec)))
            offset += tensor.spec.nbytes
        return outputs

    def _finding(self, record: list[str]) -> Finding:
        code, instruction, text, is_error, number, *numbers = record
        core, loop, size, elements, count = (None if text == "-1" else int(text) for text in numbers)
        site = self._sites[int(number)]
        again = f", and {count - 1:,} more times" if count and count > 1 else ""
        message = f"{self._named(text)}\n{place(f'{instruction} ({site})', core, loop)}{again}"
        amounts: dict[str, Any] = {
            "bytes": size,
            "elements": elements or None,
            "count": count,
            **site._asdict(),
        }
        return Finding(
            code,
            "error" if int(is_error) else "warning",
            message,
            core=core,
            loop=loop,
            instruction=instruction,
            **amounts,
        )


def _is_users(site: Site) -> bool:
    return site.line > 0 and not site.file.startswith(
        (str(compiler.INCLUDE_DIR), "standin", "/usr/include/", "??")
    )


def _work(counts: Sequence[str]) -> Work:
    return Work(**dict(zip(_COUNTS_OF_WORK, map(int, counts), strict=True)))
