"""The C++ engine: g++ builds Ascend C against a stand-in kernel_operator.h, and a child process runs it."""

from typing import Any

from tiling.simulator.cpp.building import Source, build
from tiling.simulator.cpp.compiler import INCLUDE_DIR
from tiling.simulator.cpp.entries import bind_launch, choose
from tiling.simulator.cpp.process import Kernel, Settings
from tiling.simulator.launch import Launch, Outcome

__all__ = ["INCLUDE_DIR", "Kernel", "build", "run"]


def run(
    launch: Launch, source: Any, entry: Any = None, defines: Any = None, include_dirs: Any = None
) -> Outcome:
    """`source` is a path, a kernel's text, or a mapping of relative paths to texts."""
    scanned = Source(source, launch.platform, defines, include_dirs, struct=launch.struct)
    chosen, spelling = choose(scanned.entries, entry)
    return scanned.run(chosen, spelling, bind_launch(chosen, launch), Settings.of(launch))
