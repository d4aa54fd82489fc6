"""`run`: any Ascend C vector kernel, on the arguments that its entry takes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import platform_profiles
from tiling.core import limits
from tiling.core.errors import TilingError, known_keywords, show, whole
from tiling.core.findings import Finding
from tiling.flat.rules import launch_findings
from tiling.simulator import data
from tiling.simulator.arguments import Binding, bind
from tiling.simulator.cpp.building import Source
from tiling.simulator.cpp.entries import choose
from tiling.simulator.cpp.process import DEFAULT_SECONDS, Settings
from tiling.simulator.launch import POISON, Outcome
from tiling.simulator.simulating import Simulation, checked_time_limit


class CompiledKernel:
    """One entry of a source, to be launched many times.

    It is built when a launch first needs it, and again only for other dtypes or a key that is compiled in.
    `prelude` is C++ that goes between kernel_operator.h and the source.
    """

    def __init__(
        self,
        source: Any,
        platform: Any = None,
        entry: str | None = None,
        defines: Mapping[str, Any] | None = None,
        include_dirs: Sequence[Any] | None = None,
        prelude: str = "",
    ) -> None:
        self.platform = platform_profiles.get(platform_profiles.DEFAULT if platform is None else platform)
        self._source = Source(source, self.platform, defines, include_dirs, prelude)
        self.entry, self._spelling = choose(self._source.entries, entry)

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.entry.parameters

    @property
    def keys(self) -> list[int]:
        """The keys that ASCENDC_TPL_SEL selects, and those that the builds so far test with TILING_KEY_IS."""
        return sorted(self._source.keys)

    def run(
        self,
        args: Sequence[Any],
        block_dim: int,
        tiling_key: int = 0,
        auto_sync: bool = True,
        expected: Sequence[Any] | None = None,
        time_limit: float | None = DEFAULT_SECONDS,
        trace: int | None = None,
    ) -> Simulation:
        binding = bind(args, self.entry.name, self.parameters, self.platform)
        blocks = whole(block_dim, "block_dim", 0, 2**32 - 1)
        if not isinstance(auto_sync, bool | np.bool_):
            raise TilingError("auto_sync", f"must be True or False, not {show(auto_sync)}")
        settings = Settings(
            self.platform,
            blocks if blocks <= limits.BLOCK_DIM else 0,
            whole(tiling_key, "tiling_key", 0, 2**64 - 1),
            bool(auto_sync),
            checked_time_limit(time_limit),
            None if trace is None else whole(trace, "trace", 0, max(blocks - 1, 0)),
        )
        total = sum(tensor.spec.nbytes for tensor in binding.tensors)
        if total > (limit := limits.SIMULATION_BYTES if binding.has_values else 2**40):
            reason = f"the tensors take {total:,} B, above the limit of {limit:,} B"
            raise TilingError(
                "args", reason + "; give TensorSpecs as inputs to run on addresses alone" * binding.has_values
            )
        if expected is not None and not binding.has_values:
            raise TilingError("expected", "a run on addresses alone has no values to compare")
        specs = [tensor.spec for tensor in binding.results]
        wanted = None if expected is None else data.given_arrays(expected, specs, "expected")

        outcome = self._source.run(self.entry, self._spelling, binding, settings)
        findings = [self.entry.placed(each) for each in launch_findings(blocks, self.platform)]
        findings += outcome.findings + ([] if wanted is None else self._mismatches(binding, outcome, wanted))
        findings.sort(key=lambda finding: finding.severity)
        inputs = [t.values for t in binding.tensors if t.role in ("input", "inout") and t.values is not None]
        return Simulation(
            inputs,
            outcome.outputs,
            findings,
            outcome.stats,
            "cpp",
            wanted is not None,
            outcome.trace,
            outcome.estimate,
        )

    def _mismatches(self, binding: Binding, outcome: Outcome, wanted: list[Any]) -> list[Finding]:
        found = []
        for index, (tensor, actual) in enumerate(zip(binding.results, outcome.outputs, strict=True)):
            verdict = data.close(wanted[index], actual)
            if tensor.role == "partial":
                words = actual.reshape(-1).view(np.uint8).reshape(*actual.shape, actual.itemsize)
                verdict = verdict._replace(wrong=verdict.wrong & (words != POISON).any(-1))
            if np.any(verdict.wrong):
                finding = data.mismatch(verdict, actual, index, None)
                found.append(replace(finding, **outcome.writer(index, finding.index or 0)))
        return found


@known_keywords
def run(
    source: Any,
    args: Sequence[Any],
    block_dim: int,
    platform: Any = None,
    entry: str | None = None,
    tiling_key: int = 0,
    defines: Mapping[str, Any] | None = None,
    include_dirs: Sequence[Any] | None = None,
    auto_sync: bool = True,
    expected: Sequence[Any] | None = None,
    time_limit: float | None = DEFAULT_SECONDS,
    *,
    trace: int | None = None,
) -> Simulation:
    """Run an Ascend C kernel on a CPU, and report what goes wrong and how long it would take.

    `source` is a path, the text itself, or a mapping of relative paths to texts. `args` has one item for each
    of the entry's parameters: an array, `Output`, `InOut`, `Workspace`, the tiling data as bytes or a
    mapping, a number, None, or a list of tensors. `expected` follows the `Output` and `InOut` arguments.
    """
    kernel = CompiledKernel(source, platform, entry, defines, include_dirs)
    return kernel.run(args, block_dim, tiling_key, auto_sync, expected, time_limit, trace)
