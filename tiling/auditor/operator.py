"""`load_operator`: an operator folder whose own tiling and kernel can be called from Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import platform_profiles
from platform_profiles.chips import PlatformLike
from tiling.auditor import calls
from tiling.auditor.definition import AttrValue
from tiling.auditor.folder import Folder
from tiling.auditor.host.tilings import Crash, Host, HostTiling, Refusal
from tiling.auditor.kernel import Kernel
from tiling.core.errors import TilingError, known_keywords, show
from tiling.core.output import FilePath
from tiling.core.shapes import TensorSpec
from tiling.simulator import Simulation
from tiling.simulator.cpp.sources import checked_defines, include_folders


class Operator:
    """`inputs` and `outputs` are names. `attrs` has each attribute's default, or None if it is required."""

    def __init__(
        self,
        folder: Folder,
        platform: PlatformLike | None,
        name: str | None,
        includes: list[Path],
        defines: Mapping[str, Any] | None,
    ) -> None:
        self.folder = folder.path
        self.platform = folder.default_platform() if platform is None else platform_profiles.get(platform)
        self.host = Host(folder, self.platform, name, includes, checked_defines(defines))
        self.kernel = Kernel(folder, self.host, self.platform, includes, defines or {})
        self.definition = self.host.definition
        self.name = self.definition.name
        self.inputs = [parameter.name for parameter in self.definition.inputs]
        self.outputs = [parameter.name for parameter in self.definition.outputs]
        self.attrs: dict[str, AttrValue | None] = {attr.name: attr.default for attr in self.definition.attrs}
        self.has_own_interface = folder.has_own_interface()
        self.auto_sync = folder.auto_sync(self.name, self.platform)

    def __repr__(self) -> str:
        return (
            f"<{self.name}({', '.join(self.inputs)}) -> {', '.join(self.outputs)}, on {self.platform.name}>"
        )

    @known_keywords
    def tile(
        self,
        inputs: Sequence[Any],
        attrs: Mapping[str, Any] | None = None,
        outputs: Sequence[Any] | None = None,
    ) -> HostTiling:
        """Call the folder's shape inference and tiling function. `outputs` replaces the inference."""
        definition = self.definition
        given = calls.tensors(calls.grouped(inputs, definition.inputs, "inputs"), "inputs")
        wanted = None
        if outputs is not None:
            wanted = calls.tensors(calls.grouped(outputs, definition.outputs, "outputs"), "outputs")
        [answer] = self.host.answers([self.host.call(given, definition.attr_values(attrs), wanted)])
        if isinstance(answer, Refusal):
            raise TilingError("inputs", f"{self.name} refuses them: {answer.reason}")
        if isinstance(answer, Crash):
            found = answer.finding
            place = f", at {found.file}:{found.line}" if found.file else ""
            raise TilingError("inputs", f"{self.name} crashes on them{place}: {found.message}")
        return answer

    @known_keywords
    def run(
        self,
        arrays: Sequence[Any],
        attrs: Mapping[str, Any] | None = None,
        expected: Sequence[Any] | None = None,
        auto_sync: bool | None = None,
        outputs: Sequence[Any] | None = None,
        time_limit: float = 60,
    ) -> Simulation:
        """Run the kernel on the tiling that the host gives for these arrays.

        With a `TensorSpec` in place of each array, it runs on addresses alone, which also gives the estimate.
        """
        groups = calls.grouped(arrays, self.definition.inputs, "arrays")
        for i, group in enumerate(groups):
            if not all(hasattr(value, "__array__") or isinstance(value, TensorSpec) for value in group):
                raise TilingError(f"arrays[{i}]", f"must be an array or a TensorSpec, not {show(group[0])}")
        tiling = self.tile(arrays, attrs, outputs)
        values = [
            [
                tensor.spec if isinstance(value, TensorSpec) else value
                for value, tensor in zip(*pair, strict=True)
            ]
            for pair in zip(groups, tiling.call.inputs, strict=True)
        ]
        return self.kernel.launch(tiling, values, self.sync_setting(auto_sync), time_limit, expected)

    def sync_setting(self, auto_sync: bool | None) -> bool:
        if not isinstance(auto_sync, bool | None):
            raise TilingError("auto_sync", f"must be True, False or None, not {show(auto_sync)}")
        return self.auto_sync if auto_sync is None else auto_sync


@known_keywords
def load_operator(
    folder: FilePath,
    platform: PlatformLike | None = None,
    include_dirs: Sequence[FilePath] | None = None,
    defines: Mapping[str, Any] | None = None,
    name: str | None = None,
) -> Operator:
    """Build the host code of an operator's folder. Its kernel is built when it is first run.

    Without `platform`, the chip is the default one, unless the operator is defined only for others.
    `name` picks an operator where the folder has several. The folder's code runs with your rights.
    """
    return Operator(Folder.at(folder), platform, name, include_folders(include_dirs), defines)
