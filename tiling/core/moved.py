"""Keeps the import paths of earlier releases working, for programs and for pickles that name them."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "tiling.alike": "tiling.ops.compiled",
    "tiling.checker.advice": "tiling.flat.advice",
    "tiling.checker.chart": "tiling.flat.chart",
    "tiling.checker.convention": "tiling.flat.convention",
    "tiling.checker.coverage": "tiling.flat.coverage",
    "tiling.checker.extent": "tiling.flat.extent",
    "tiling.checker.faults": "tiling.flat.faults",
    "tiling.checker.reading": "tiling.structs.reading",
    "tiling.checker.repair": "tiling.flat.repair",
    "tiling.checker.rules": "tiling.flat.rules",
    "tiling.checker.vocabulary": "tiling.structs.user_fields",
    "tiling.checking": "tiling.checker.checking",
    "tiling.clusters": "tiling.checker.mismatches",
    "tiling.codegen.front": "tiling.codegen.generating",
    "tiling.core.cscope": "tiling.structs.cscope",
    "tiling.core.cstatements": "tiling.structs.cstatements",
    "tiling.core.ctokens": "tiling.structs.ctokens",
    "tiling.core.dumps": "tiling.structs.dumps",
    "tiling.core.header": "tiling.structs.header",
    "tiling.core.layout": "tiling.structs.layout",
    "tiling.core.partition": "tiling.flat.partition",
    "tiling.cost.front": "tiling.cost.estimating",
    "tiling.locator": "tiling.checker.locating",
    "tiling.many": "tiling.planner",
    "tiling.respell": "tiling.ops.user_struct",
    "tiling.simulator.front": "tiling.simulator.simulating",
    "tiling.sweeper": "tiling.checker.sweeping",
}


class _Finder:
    """Imports an old path as the module that now holds its names."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])


def install() -> None:
    sys.meta_path.append(_Finder())
    # `import tiling` alone made these reachable as attributes, such as `tiling.checking.Report`.
    for old, new in MOVED.items():
        if new in sys.modules:
            import_module(old)
