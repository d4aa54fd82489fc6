"""Builds source into kernels that can be run: one for a launch, or all those of a bundle at once."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from platform_profiles import Platform
from platform_profiles.files import read_text
from tiling.core import limits
from tiling.core.errors import TilingError
from tiling.kernel.instructions import ARCHS
from tiling.simulator.cpp import compiler, sources
from tiling.simulator.cpp.entries import Entry, choose, default_macros, entries_in
from tiling.simulator.cpp.process import Kernel
from tiling.simulator.cpp.tables import render
from tiling.simulator.launch import Launch
from tiling.structs.layout import Struct

_LINE_MARKER = re.compile(r'^# (\d+) "(.*)".*\n', re.MULTILINE)
_BUFFER = re.compile(r"\bInitBuffer\s*\(\s*(?:this\s*->\s*)?([\w.\[\]]+)")


class _Unit(NamedTuple):
    """A translation unit after a first pass of the preprocessor, which shows what it declares and needs."""

    path: str
    code: str
    entries: list[Entry]
    error: TilingError | None


class _Build:
    def __init__(
        self, folder: Path, source: Any, platform: Platform, defines: Any, include_dirs: Any
    ) -> None:
        if platform.arch not in ARCHS:
            raise TilingError(
                "platform", f"{platform.name} (arch {platform.arch}) has no Ascend C vector API"
            )
        self.folder, self.includes = folder, sources.include_flags(include_dirs)
        self.macros = {"__NPU_ARCH__": str(platform.arch), **sources.checked_defines(defines)}
        self.units = [self._scan(path) for path in sources.place(source, folder)]
        self.entries = [entry for unit in self.units for entry in unit.entries]
        if not self.entries:
            for unit in self.units:
                read_text(folder / unit.path, "source", 64 * limits.HEADER_BYTES)  # names a wrong encoding
                if unit.error:
                    raise unit.error
            raise TilingError("source", "defines no entry, which is a function marked __global__")

    def _flags(self, macros: Mapping[str, str]) -> list[str]:
        return [*self.includes, *(f"-D{name}={value}" for name, value in {**macros, **self.macros}.items())]

    def _scan(self, path: str) -> _Unit:
        arguments = [*self._flags({}), "-P", "-include", "kernel_operator.h", "-x", "c++", path]
        text, error = compiler.preprocess(arguments, self.folder)
        code = text.decode(errors="replace")
        return _Unit(path, code, entries_in(code), error)

    def preprocess(
        self, unit: _Unit, spellings: Sequence[str], macros: Mapping[str, str], struct: Struct | None
    ) -> bytes:
        relies = (
            "tiling_at<standin_tiling_type>" in unit.code and "using standin_tiling_type" not in unit.code
        )
        needed = struct and (relies or re.search(rf"\b{re.escape(struct.name)}\b", unit.code))
        structs = dict.fromkeys(_undefined(struct, unit.code)) if struct and needed else {}
        prelude = render("prelude.h", structs=structs, default_struct=struct and relies and struct.name)
        (self.folder / "standin_prelude.h").write_text(prelude, encoding="utf-8")
        (self.folder / "standin_entries.cpp").write_text(
            render("entries.cpp", entries=spellings), encoding="utf-8"
        )
        files = ["-include", "standin_prelude.h", "-include", unit.path, "standin_entries.cpp"]
        text, error = compiler.preprocess([*self._flags(macros), *files], self.folder)
        if error:
            raise error
        return text

    def kernels(self, entries: Sequence[Entry], text: bytes) -> list[Kernel]:
        library, names = (
            compiler.shared_library(text, self.folder),
            _buffer_names(text.decode(errors="replace")),
        )
        return [Kernel(entry, library, f"standin_entry_{i}", names) for i, entry in enumerate(entries)]


def _undefined(struct: Struct, code: str) -> Iterator[Struct]:
    """The structs that the vendor's build would generate, inner ones first."""
    name = re.escape(struct.name)
    if not re.search(rf"\b(struct|class|using)\b[^;{{}}=]*\b{name}\s*[:{{=]|\}}\s*{name}\s*;", code):
        for field in struct.fields:
            if isinstance(field.type, Struct):
                yield from _undefined(field.type, code)
        yield struct


def _buffer_names(text: str) -> dict[str, str]:
    """The variable that each InitBuffer call is given, by the file and line that the runtime reports."""
    names, parts = {}, _LINE_MARKER.split(text)[1:]
    for first, path, lines in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        for match in () if "/standin/" in path else _BUFFER.finditer(lines):
            site = f"{os.path.basename(path)}:{int(first) + lines.count(chr(10), 0, match.start())}"
            names[site] = match[1] if site not in names else f"a buffer of {site}"
    return names


def build_for(launch: Launch, source: Any, entry: Any, defines: Any, include_dirs: Any) -> Kernel:
    """One entry, with the macros and the tiling struct that this launch implies."""
    with sources.scratch() as folder:
        build = _Build(folder, source, launch.platform, defines, include_dirs)
        chosen, spelling = choose(build.entries, entry)
        unit = next(unit for unit in build.units if chosen in unit.entries)
        macros = default_macros(chosen, launch, unit.code)
        return build.kernels([chosen], build.preprocess(unit, [spelling], macros, launch.struct))[0]


def build(
    source: Any, platform: Platform, defines: Any = None, include_dirs: Any = None
) -> dict[str, Kernel]:
    """Every entry that is no template, by name, with one compiler run for each translation unit.

    No launch is known yet, so the source must define its own tiling structs and needs `defines` for DTYPE_X.
    """
    with sources.scratch() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        whole, jobs = _Build(folder, source, platform, defines, include_dirs), []
        for unit in whole.units:
            plain = [entry for entry in unit.entries if not entry.is_template]
            text = whole.preprocess(unit, [entry.name for entry in plain], {}, None)
            jobs.append(pool.submit(whole.kernels, plain, text))
        return {kernel.entry.name: kernel for job in jobs for kernel in job.result()}
