"""Builds source into kernels that can be run: one for a launch, or all those of a bundle at once."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from platform_profiles import Platform
from platform_profiles.files import read_text
from tiling.core import limits
from tiling.core.errors import TilingError
from tiling.core.findings import Finding
from tiling.kernel.instructions import ARCHS
from tiling.simulator.arguments import Binding, spell
from tiling.simulator.cpp import compiler, diagnostics, keys, sources, structs
from tiling.simulator.cpp.entries import Entry, default_macros
from tiling.simulator.cpp.process import Kernel, Settings
from tiling.simulator.cpp.rewriting import rewritten
from tiling.simulator.cpp.syntax import Syntax, parsed
from tiling.simulator.cpp.tables import render
from tiling.simulator.launch import Outcome
from tiling.structs.layout import Struct

# The vendor splits kernel_operator.h into hundreds of headers, which the stand-in's has in one.
_KERNEL_HEADER = re.compile(
    r"(adv_api|basic_api|lib|impl|utils|simt_api|kernel_tiling|toolchain)/.*|kernel_\w+\.h"
)
_HOST_HEADER = re.compile(
    r"(acl|aclnn|torch\w*|ATen|c10|pybind11|tiling|graph|register|exe_graph)/.*|(aclrtlaunch_\w+|cpu_debug_launch|tikicpulib|securec)\.h"
)
_ABSENT = "absent"  # a folder of empty headers, in place of those above
_KEY = "TILING_KEY_VAR"


class _Unit(NamedTuple):
    """A translation unit after a first pass of the preprocessor, which shows what it declares and needs."""

    path: str
    code: str
    entries: list[Entry]
    files: list[str]
    uses_key: bool  # as a macro, so that each key needs a build of its own
    error: TilingError | None


class Source:
    """A user's source. `struct` is the tiling struct, if the caller knows it."""

    def __init__(
        self,
        source: Any,
        platform: Platform,
        defines: Any,
        include_dirs: Any,
        prelude: str = "",
        struct: Struct | None = None,
    ) -> None:
        if platform.arch not in ARCHS:
            raise TilingError(
                "platform", f"{platform.name} (arch {platform.arch}) has no Ascend C vector API"
            )
        self._source = (
            os.path.abspath(source) if sources.is_path(source) and os.path.isfile(source) else source
        )
        self._arch, self._prelude, self._struct = platform.arch, prelude, struct
        self._includes, self._macros = sources.include_flags(include_dirs), sources.checked_defines(defines)
        self._absent: set[str] = set()
        self._kernels: dict[object, tuple[Kernel, list[Finding]]] = {}
        self.keys: set[int] = set()
        with self._placed() as (folder, paths):
            self._units = [self._scan(path, folder) for path in paths]
            self.entries = [entry for unit in self._units for entry in unit.entries]
            self.keys.update(*(keys.selected_keys(unit.code) for unit in self._units))
            for unit in () if self.entries else self._units:
                read_text(folder / unit.path, "source", 64 * limits.HEADER_BYTES)  # names a wrong encoding
                if unit.error:
                    raise unit.error
        if not self.entries:
            raise TilingError("source", "defines no entry, which is a function marked __global__")

    @contextmanager
    def _placed(self) -> Iterator[tuple[Path, list[str]]]:
        with sources.scratch() as folder:
            yield folder, sources.place(self._source, folder)

    def _preprocess(
        self, path: str, macros: Mapping[str, str], prelude: str, folder: Path
    ) -> tuple[Syntax, str, TilingError | None]:
        """The code, the preprocessor's warnings and its error."""
        # The macros follow the stand-in's header, so that one named T or N leaves it alone.
        defined = "".join(
            f"#undef {name}\n#define {name} {value}\n" for name, value in {**macros, **self._macros}.items()
        )
        (folder / "standin_prelude.h").write_text(f"{defined}{self._prelude}\n{prelude}", encoding="utf-8")
        arguments = [*self._includes, f"-I{_ABSENT}", "-include", "standin_prelude.h", "-x", "c++", path]
        while True:
            for name in self._absent:
                (folder / _ABSENT / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / _ABSENT / name).touch()
            text, messages, succeeded = compiler.preprocess(self._arch, arguments, folder)
            name = diagnostics.missing_header(messages) or ""
            if (
                not name
                or name in self._absent
                or ".." in name
                or not (_KERNEL_HEADER.fullmatch(name) or _HOST_HEADER.fullmatch(name))
            ):
                return parsed(text), messages, None if succeeded else diagnostics.compile_error(messages)
            self._absent.add(name)

    def _scan(self, path: str, folder: Path) -> _Unit:
        syntax, messages, error = self._preprocess(path, {}, "", folder)
        code = syntax.view.decode(errors="replace")
        return _Unit(path, code, syntax.entries(), syntax.files, _KEY in code or _KEY in messages, error)

    def _text(self, syntax: Syntax, spellings: Sequence[str], packs: Sequence[object] = ()) -> bytes:
        has_host = (
            syntax.launches
            or re.search(rb"\bmain\s*\(", syntax.view)
            or any(map(_HOST_HEADER.fullmatch, self._absent))
        )
        stub = render("entries.cpp", entries=spellings, packs=packs)
        return rewritten(syntax, re.findall(r"\w+", stub) if has_host else None) + stub.encode()

    def _checked(self, unit: _Unit, macros: Mapping[str, str], prelude: str, folder: Path) -> Syntax:
        syntax, messages, error = self._preprocess(unit.path, macros, prelude, folder)
        if error := diagnostics.undefined_dtype(messages) or error:
            raise error
        self.keys |= keys.tested_keys(syntax.view.decode(errors="replace"))
        return syntax

    def _headers(self, unit: _Unit, folder: Path) -> Iterator[str]:
        """The files that may define the tiling struct with macros: those included, and the host's."""
        host = (folder / unit.path).parent.parent / "op_host"
        included = [
            folder / name
            for name in unit.files
            if not name.startswith(("/usr/", "<", str(compiler.INCLUDE_DIR)))
        ]
        for path in [*included, *sorted(host.glob("*.h")), *sorted(host.glob("*.cpp"))]:
            if path.is_file():
                yield path.read_bytes().decode("utf-8-sig", errors="replace")

    def _default_struct(self, unit: _Unit, binding: Binding, folder: Path) -> tuple[str, list[Finding]]:
        """What declares the struct that the vendor's build would generate, and a warning if it is a guess."""
        if self._struct or "standin_tiling_type" in self._prelude:
            return structs.declarations([self._struct] if self._struct else [], unit.code), []
        needed = structs.needs_default(unit.code)
        if not needed and "tiling_at<" not in unit.code and "tilingdata_base.h" not in "".join(unit.files):
            return "", []
        if (found := structs.macro_structs(self._headers(unit, folder), unit.code)) or not needed:
            return structs.declarations(found, unit.code), []
        mapping = next((argument for argument in binding.arguments if argument.fields is not None), None)
        with self._placed() as (other, _):
            syntax = self._preprocess(unit.path, {}, "", other)[0]
        named = [record for record in syntax.records() if "tiling" in record.name.lower()]
        record = structs.record_for(mapping, syntax, "") if mapping else named[0] if len(named) == 1 else None
        if record:
            *scopes, name = record.name.split("::")[1:]
            declared = f"namespace {'::'.join(scopes)} {{ struct {name}; }}" if scopes else f"struct {name};"
            return f"{declared}\nusing standin_tiling_type = {record.name};\n", []
        if mapping is None:
            reason = "calls GET_TILING_DATA, but defines no tiling struct"
            raise TilingError("source", f"{reason}; include its header, or give the tiling data as a mapping")
        text = "the source defines no tiling struct, so its fields are taken as uint32_t, int64_t or float"
        return structs.declarations([structs.guessed_struct(mapping)], unit.code), [
            Finding("ambiguous", "warning", text)
        ]

    def _build(
        self, unit: _Unit, entry: Entry, spelling: str, macros: Mapping[str, str], binding: Binding
    ) -> tuple[Kernel, list[Finding]]:
        with self._placed() as (folder, _), ThreadPoolExecutor(1) as pool:
            runner = pool.submit(compiler.runner, folder)
            prelude, warnings = self._default_struct(unit, binding, folder)
            syntax, packs = self._checked(unit, macros, prelude, folder), []
            for index, argument in enumerate(binding.arguments):
                if argument.fields is None or spelling == keys.NO_INSTANCE:
                    continue
                hint = re.findall(rf"(\w+)[\s&*]+{re.escape(argument.name)}\s*[,)]", unit.code)
                record = structs.record_for(argument, syntax, " ".join(hint))
                if argument.name in entry.by_value:
                    ctype = f"decltype(::standin::parameter<{index}>({spelling}))"
                elif record:
                    ctype = record.name
                else:
                    reason = (
                        f"{argument.name} is given a mapping, but no struct of the source has such fields"
                    )
                    raise TilingError("args", f"{reason}; give the tiling data as bytes")
                packs.append((index, ctype, [(path, spell(path)) for path in argument.fields]))
            text = self._text(syntax, [spelling], packs)
            library = compiler.shared_library(text, folder)
            runner.result()
        entry = next((each for each in syntax.entries() if each.qualified == entry.qualified), entry)
        kernel = Kernel(entry, library, "standin_entry_0", syntax.buffer_names(), text)
        return kernel, [entry.placed(warning) for warning in warnings]

    def run(self, entry: Entry, spelling: str | None, binding: Binding, settings: Settings) -> Outcome:
        """Without a `spelling`, the key gives the entry's template arguments."""
        unit = next(unit for unit in self._units if entry in unit.entries)
        macros = default_macros(binding, unit.code) | (
            {_KEY: f"{settings.tiling_key}UL"} if unit.uses_key else {}
        )
        spelling = spelling or keys.instance(entry, unit.code, settings.tiling_key)
        identity = spelling, tuple(macros.items()), tuple(argument.fields for argument in binding.arguments)
        if identity not in self._kernels:
            self._kernels[identity] = self._build(unit, entry, spelling, macros, binding)
        kernel, warnings = self._kernels[identity]
        outcome = kernel.launch(binding, settings, sorted(self.keys))
        return replace(outcome, findings=outcome.findings + warnings)

    def build_all(self) -> dict[str, Kernel]:
        with self._placed() as (folder, _), ThreadPoolExecutor(os.cpu_count()) as pool:
            jobs = []
            for unit in self._units:
                syntax = self._checked(unit, {}, "", folder)
                plain = [entry for entry in unit.entries if not entry.is_template]
                text = self._text(syntax, [entry.qualified for entry in plain])
                jobs.append(
                    (plain, syntax.buffer_names(), text, pool.submit(compiler.shared_library, text, folder))
                )
            return {
                entry.name: Kernel(entry, job.result(), f"standin_entry_{index}", names, text)
                for plain, names, text, job in jobs
                for index, entry in enumerate(plain)
            }


def build(
    source: Any, platform: Platform, defines: Any = None, include_dirs: Any = None
) -> dict[str, Kernel]:
    """Every entry that is no template, by name, with one compiler run for each translation unit.

    No launch is known yet, so the source must define its own tiling structs and needs `defines` for DTYPE_X.
    """
    return Source(source, platform, defines, include_dirs).build_all()
