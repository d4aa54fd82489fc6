"""Reads a library's debug information with binutils: the layouts of structs, and the lines of addresses."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tiling.auditor.host.headers import INCLUDE_DIR
from tiling.core.errors import TilingError

Layout = np.dtype[Any]  # a struct is a NumPy record, with its C++ name in the metadata

_ENTRY = re.compile(r" <(\d+)><[0-9a-f]+>: Abbrev Number: \d+(?: \(DW_TAG_(\w+)\))?\n((?: +<\w+> .*\n)*)")
_ATTRIBUTE = re.compile(r"DW_AT_(\w+) *: (?:\(\w+\) )?(?:\([^)]*offset[^)]*\): )?(.*)")
_KINDS = {"2": "b", "4": "f", "5": "i", "6": "i"}  # by DWARF's encoding; the rest are unsigned


class _Entry(NamedTuple):
    depth: int
    tag: str
    attributes: dict[str, str]
    end: int  # where the next one starts in the dump

    def number(self, name: str) -> int:
        return int(self.attributes.get(name, "0").split()[0], 0)


def struct_name(layout: Layout) -> str:
    metadata: Any = layout.metadata
    return str(metadata["name"])


def _tool(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, env={**os.environ, "LC_ALL": "C"})
    except OSError:
        raise TilingError("engine", f"{command[0]} is not on the PATH; install binutils") from None
    return done.stdout.decode(errors="replace")


class DebugInfo:
    def __init__(self, library: Path) -> None:
        self._library = str(library)
        self._layouts: dict[int, Layout | None] = {}
        self._lines: dict[tuple[int, ...], tuple[str, int] | None] = {}

    def layout(self, address: int) -> Layout | None:
        """The struct that the pointer variable at this address points to."""
        if address not in self._layouts:
            self._layouts[address] = None
            if (at := self._dump.find(f"(DW_OP_addr: {address:x})")) >= 0:
                variable = self._at(self._dump.rfind("\n <", 0, at) + 1)
                if "specification" in variable.attributes:
                    variable = self._follow(variable, "specification")
                self._layouts[address] = self._dtype(self._follow(self._follow(variable)))
        return self._layouts[address]

    def source_line(self, frames: Sequence[int]) -> tuple[str, int] | None:
        """The innermost frame that is in the user's code."""
        key = tuple(frames)
        if key not in self._lines:
            text = _tool("addr2line", "-e", self._library, *map(hex, key)) if key else ""
            places = re.findall(r"^(/.*?):(\d+)", text, re.MULTILINE)
            own = (place for place in places if "/c++/" not in place[0] and str(INCLUDE_DIR) not in place[0])
            self._lines[key] = next(((file, int(line)) for file, line in own if Path(file).is_file()), None)
        return self._lines[key]

    @cached_property
    def _dump(self) -> str:
        return _tool("readelf", "--debug-dump=info", self._library)

    def _at(self, position: int) -> _Entry:
        if not (match := _ENTRY.match(self._dump, position)):
            return _Entry(0, "", {}, position)
        return _Entry(int(match[1]), match[2] or "", dict(_ATTRIBUTE.findall(match[3])), match.end())

    def _follow(self, entry: _Entry, attribute: str = "type") -> _Entry:
        offset = entry.attributes[attribute].split(">")[0].removeprefix("<0x")
        return self._at(self._dump.rfind("\n", 0, self._dump.find(f"><{offset}>: Abbrev")) + 1)

    def _children(self, parent: _Entry) -> Iterator[_Entry]:
        entry = parent
        while (entry := self._at(entry.end)).depth > parent.depth:
            if entry.depth == parent.depth + 1:
                yield entry

    def _dtype(self, entry: _Entry) -> Layout:
        if entry.tag in ("typedef", "const_type", "volatile_type"):
            return self._dtype(self._follow(entry))
        if entry.tag == "array_type":
            ranges = [child for child in self._children(entry) if child.tag == "subrange_type"]
            sizes = [each.number("upper_bound") + ("upper_bound" in each.attributes) for each in ranges]
            return np.dtype((self._dtype(self._follow(entry)), tuple(sizes)))
        size = entry.number("byte_size")
        if entry.tag not in ("structure_type", "class_type", "union_type"):
            kind = _KINDS.get(str(entry.number("encoding")), "u")
            return np.dtype(f"{kind}{size}" if size in (1, 2, 4, 8) else f"({size},)u1")
        members = dict(self._members(entry, 0))
        spec = {
            "names": list(members),
            "formats": [dtype for dtype, _ in members.values()],
            "offsets": [offset for _, offset in members.values()],
            "itemsize": size,
        }
        return np.dtype(spec, metadata={"name": entry.attributes.get("name", "")})  # type: ignore[call-overload,no-any-return]

    def _members(self, struct: _Entry, start: int) -> Iterator[tuple[str, tuple[Layout, int]]]:
        """Those of bases and of nameless members too. Bit fields are left out."""
        for child in self._children(struct):
            if child.tag in ("member", "inheritance") and not {"declaration", "bit_size"} & {
                *child.attributes
            }:
                offset, kind = start + child.number("data_member_location"), self._follow(child)
                if name := child.attributes.get("name"):
                    yield name.removeprefix("standin_"), (self._dtype(kind), offset)
                else:
                    yield from self._members(kind, offset)
