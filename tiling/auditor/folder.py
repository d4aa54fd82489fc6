"""Finds an operator's sources and build settings, in msopgen's layout and in that of ops-math and ops-nn."""

import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import platform_profiles
from platform_profiles import Platform
from platform_profiles.chips import DEFAULT
from tiling.auditor.build_files import Command, macros, read_commands, text_of
from tiling.core.errors import TilingError, show

# The chips that a definition can name, in the order in which one is taken by default.
_CHIPS = ("ascend910b", "ascend910_93", "ascend950", "ascend910_95", "ascend310p", "ascend310b", "ascend910")
# The subfolders that hold code for one generation alone, best first.
_GENERATIONS = {
    3510: ("arch35", "arch22", "arch32"),
    2201: ("arch22", "arch32"),
    2002: ("arch20", "arch22", "arch32"),
}
_NOT_SOURCES = {"op_api", "config", "tests", "build", "build_out"}
_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")
_ACLNN_INCLUDE = re.compile(r'#\s*include\s*["<](?:opdev/|aclnn)')
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_SIBLING_INCLUDE = re.compile(r'#\s*include\s*"(?:\.\./)+(\w+)/')


def code_of(path: Path) -> str:
    """A C++ file without its comments."""
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or " ", text_of(path))


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def same_name(a: str, b: str) -> bool:
    return a.replace("_", "").lower() == b.replace("_", "").lower()


def chip_names(platform: Platform) -> tuple[str, ...]:
    """What definitions and build files call this chip."""
    family = platform.family.lower()
    return (family, "ascend950", "ascend910_95") if platform.arch == 3510 else (family,)


@dataclass(frozen=True)
class Folder:
    path: Path

    @classmethod
    def at(cls, path: object) -> "Folder":
        if not isinstance(path, str | os.PathLike) or not os.path.isdir(path):
            raise TilingError("folder", f"{show(str(path))} is no folder")
        found = Path(path).resolve()
        if not (found / "op_host").is_dir():
            inside = [str(each.parent.relative_to(found)) for each in sorted(found.glob("*/op_host"))]
            advice = f"; those inside it are {', '.join(inside):.200}" if inside else ""
            raise TilingError("folder", f"{path} has no op_host/, so it is no operator's folder{advice}")
        return cls(found)

    @cached_property
    def repository(self) -> Path | None:
        """The nearest folder above whose common/ holds headers."""
        return next((each for each in self.path.parents if any(each.glob("common/inc*"))), None)

    def default_platform(self) -> Platform:
        """The default chip, unless the folder names only others."""
        texts = (code_of(path) for path in (self.path / "op_host").rglob("*.cpp"))
        named = {chip for text in texts for chip in re.findall(r'AddConfig\s*\(\s*"(\w+)"', text)}
        chip = next((chip for chip in _CHIPS if chip in named), _CHIPS[0])
        return platform_profiles.get(DEFAULT if chip == _CHIPS[0] else chip)

    def host_sources(self, platform: Platform) -> list[Path]:
        """All but the aclnn interface, which runs before tiling and needs the rest of CANN."""
        texts = {path: code_of(path) for path in _sources(self.path / "op_host", platform)}
        return [
            path
            for path, text in texts.items()
            if "IMPL_OP_OPTILING" in text or not _ACLNN_INCLUDE.search(text)
        ]

    def has_own_interface(self) -> bool:
        """Whether its aclnn functions are written by hand, and so may check or rearrange the inputs."""
        return any(self.path.glob("op_api/aclnn_*.cpp")) or any(self.path.glob("op_host/**/aclnn_*.cpp"))

    def host_includes(self) -> list[Path]:
        folders = [self.path / "op_host", self.path, self.path / "op_kernel", self.path.parent]
        if root := self.repository:
            common = sorted(root.glob("common/inc*"))
            folders += [root, *(each / part for part in ("", "op_host", "op_api") for each in common)]
        return folders + [each.path / "op_host" for each in self.dependencies()]

    def dependencies(self) -> list["Folder"]:
        """The folders that the build files name, directly or not. They may hold this operator's tiling."""
        found = [self]
        for folder in found:
            for name in (name for each in folder._commands for name in each.values("DEPENDENCIES")):
                if (sibling := self._sibling(name)) and sibling not in found:
                    found.append(sibling)
        return found[1:]

    def kernel_source(self, operator: str, stem: str, platform: Platform) -> Path:
        """The file that the build files or the definition name, or the only one that has an entry."""
        kernels = self.path / "op_kernel"
        for command in self._kernel_commands(operator, platform):
            for name in command.values("KERNEL_SRC") + command.values("KERNEL_FILE"):
                if (path := kernels.joinpath(*command.values("KERNEL_DIR")[:1], name)).is_file():
                    return path
        sources = _sources(kernels, platform)
        named = [path for path in sources if same_name(path.stem, stem)]
        entries = named or [path for path in sources if "__global__" in code_of(path)]
        if not named and len(entries) != 1:
            raise TilingError("folder", f"{kernels} has no {stem}.cpp, the file of the kernel's entry")
        return entries[0]

    def kernel_macros(self, operator: str, platform: Platform) -> dict[str, str]:
        own = macros(self._kernel_commands(operator, platform))
        # The vendor's repositories build a kernel for each mode that they list, or else for speed.
        if (table := self._settings / "all_ops_impl_mode.ini").is_file():
            listed = re.search(rf"(?mi)^\s*{re.escape(operator)}\s*=[ \t'\"]*(high_\w+)", text_of(table))
            return {listed[1].upper() if listed else "HIGH_PERFORMANCE": "1"} | own
        return own

    def installed_kernels(self) -> dict[str, Path]:
        """The folders that kernels include as ../NAME/, since CANN installs every op_kernel/ side by side."""
        found = {self.path.name: self.path / "op_kernel"}
        if self.repository:
            found["inc"] = self.repository / "common/inc/op_kernel"
        pending = [self.path / "op_kernel"]
        for kernels in pending:
            files = (path for path in kernels.rglob("*.*") if path.is_file())
            for name in sorted({name for path in files for name in _SIBLING_INCLUDE.findall(text_of(path))}):
                if name not in found and (sibling := self._sibling(name)):
                    found[name] = sibling.path / "op_kernel"
                    pending.append(found[name])
        return found

    def auto_sync(self, operator: str, platform: Platform) -> bool:
        """Whether the compiler adds barriers. It does unless a build file says otherwise."""
        for command in self._kernel_commands(operator, platform):
            if setting := command.values("AUTO_SYNC"):
                return setting[0].lower() != "false"
            if {"--cce-auto-sync=off", "--cce-auto-sync=false"} & {*command.words}:
                return False
        table = self._settings / "ascendc_config.json"
        chips = chip_names(platform)
        try:
            for row in json.loads(text_of(table)) if table.is_file() else ():
                if row.get("name") == operator and set(chips) & set(row.get("compute_units", chips)):
                    value = row.get("auto_sync", True)
                    return bool(value.get(chips[0], True) if isinstance(value, dict) else value)
        except (ValueError, AttributeError, TypeError) as error:
            raise TilingError("folder", f"{table} is no list of operators' settings: {error}") from None
        return True

    @property
    def _settings(self) -> Path:
        return (self.repository or self.path) / "scripts/kernel/binary_config"

    def _sibling(self, name: str) -> "Folder | None":
        """The operator of that name nearest to this one."""
        places = [self.path.parent / name]
        if self.repository and re.fullmatch(r"\w+", name):
            places += [*self.path.parent.parent.glob(f"*/{name}"), *self.repository.glob(f"*/{name}")]
        return next((Folder(place) for place in places if any(place.glob("op_*/"))), None)

    @cached_property
    def _commands(self) -> list[Command]:
        return read_commands(self.path / part / "CMakeLists.txt" for part in ("", "op_host", "op_kernel"))

    def _kernel_commands(self, operator: str, platform: Platform) -> list[Command]:
        return [each for each in self._commands if each.builds_kernel(operator, chip_names(platform))]


def _sources(folder: Path, platform: Platform) -> list[Path]:
    """The translation units under a folder, without those that are for other chips."""
    units = sorted(path for path in folder.rglob("*") if path.suffix in _SUFFIXES and path.is_file())
    parts = {part for path in units for part in path.relative_to(folder).parent.parts}
    generations = [name for name in _GENERATIONS.get(platform.arch, _GENERATIONS[2002]) if name in parts]
    skipped = {part for part in parts if re.fullmatch(r"arch\d\d|ascend\d\w*", part)} | _NOT_SOURCES
    skipped -= {*generations[:1], *chip_names(platform)}
    return [path for path in units if not skipped & set(path.relative_to(folder).parent.parts)]
