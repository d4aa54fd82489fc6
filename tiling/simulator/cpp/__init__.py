"""The C++ engine: g++ builds Ascend C against a stand-in kernel_operator.h, and a child process runs it."""

from typing import Any

from tiling.simulator.cpp.building import build, build_for
from tiling.simulator.cpp.compiler import INCLUDE_DIR
from tiling.simulator.cpp.process import Kernel
from tiling.simulator.launch import Launch, Outcome

__all__ = ["INCLUDE_DIR", "Kernel", "build", "run"]


def run(
    launch: Launch, source: Any, entry: Any = None, defines: Any = None, include_dirs: Any = None
) -> Outcome:
    """`source` is a path, a kernel's text, or a mapping of relative paths to texts."""
    return build_for(launch, source, entry, defines, include_dirs).run(launch)
