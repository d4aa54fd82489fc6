"""What a preprocessed source declares, read with tree-sitter: its entries, its structs and its buffers."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from tiling.simulator.cpp.compiler import INCLUDE_DIR
from tiling.simulator.cpp.entries import Entry

_DIRECTIVE = re.compile(rb'^#(?: (\d+) "((?:[^"\\\n]|\\.)*)"([ \d]*))?.*', re.MULTILINE)
_LAUNCH = re.compile(rb"<<<[^;{}]*?>>>")
_SPACES = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
# keywords.h spells __global__ and __vector__ as these attributes.
_GLOBAL, _VECTOR = rb"\bno_icf\b", b"no_reorder"


class Record(NamedTuple):
    """A struct. `required` has the fields that have no default."""

    name: str
    fields: tuple[str, ...]
    required: tuple[str, ...]


def blank(text: bytes) -> bytes:
    return text.translate(_SPACES)


@cache
def _language() -> Language:
    return Language(tree_sitter_cpp.language())


class Syntax:
    """`view` is the text with all but the user's own C++ blanked out, so offsets in the two agree."""

    def __init__(self, text: bytes) -> None:
        self.text, self._marks = text, list[tuple[int, str, int]]()
        parts, end, is_own = [], 0, True
        for match in _DIRECTIVE.finditer(text):
            between = text[end : match.start()]
            parts += [between if is_own else blank(between), blank(match[0])]
            end = match.end()
            if match[1]:
                path = re.sub(rb"\\(.)", rb"\1", match[2]).decode(errors="replace")
                is_own = b"3" not in match[3] and not path.startswith(str(INCLUDE_DIR))
                self._marks.append((end, path, int(match[1]) - 1))
        own = b"".join([*parts, text[end:]])
        self.launches = [match.start() for match in _LAUNCH.finditer(own)]
        self.view = _LAUNCH.sub(lambda match: blank(match[0]), own)
        self.root = Parser(_language()).parse(self.view).root_node

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(path for _, path, _ in self._marks))

    def of(self, node: Node | None) -> str:
        return "" if node is None else self.view[node.start_byte : node.end_byte].decode(errors="replace")

    def tokens(self, pattern: bytes) -> Iterator[Node]:
        """The token at the start of each match. Searching the text is far quicker than walking the tree."""
        for match in re.finditer(pattern, self.view):
            if node := self.root.descendant_for_byte_range(match.start(), match.start() + 1):
                yield node

    def place(self, offset: int) -> tuple[str, int]:
        start, path, line = next((mark for mark in reversed(self._marks) if mark[0] <= offset), (0, "", 1))
        return path, line + self.text.count(b"\n", start, offset)

    def lines(self, node: Node) -> range:
        return range(self.place(node.start_byte)[1], self.place(node.end_byte)[1] + 1)

    def declared_name(self, node: Node | None) -> str:
        """Of a declaration or a declarator."""
        while node and not node.type.endswith("identifier") and node.type != "operator_name":
            inner = node.child_by_field_name("declarator") or node.child_by_field_name("name")
            node = inner or (
                node.named_children[-1] if node.type.endswith("declarator") and node.named_children else None
            )
        return self.of(node)

    def _qualified(self, node: Node, name: str) -> str:
        scopes = ("namespace_definition", "class_specifier", "struct_specifier")
        names = [
            self.of(outer.child_by_field_name("name")) for outer in ancestors(node) if outer.type in scopes
        ]
        return "::".join(["", *filter(None, reversed(names)), name])

    def entries(self) -> list[Entry]:
        found = []
        for token in self.tokens(_GLOBAL):
            function = next(
                (n for n in ancestors(token) if n.type in ("function_definition", "declaration")), None
            )
            if function is None or function.type != "function_definition":
                continue
            declarator = function.child_by_field_name("declarator")
            if not declarator or not (listed := declarator.child_by_field_name("parameters")):
                continue
            parameters = [node for node in listed.named_children if self.of(node) != "void"]
            names = [self.declared_name(node) or f"parameter {i + 1}" for i, node in enumerate(parameters)]
            outer, name = function.parent, self.declared_name(declarator)
            template = (
                outer.child_by_field_name("parameters")
                if outer and outer.type == "template_declaration"
                else None
            )
            found.append(
                Entry(
                    name,
                    tuple(names),
                    tuple(
                        own for own, node in zip(names, parameters, strict=True) if "*" not in self.of(node)
                    ),
                    tuple("type" in node.type for node in template.named_children) if template else (),
                    self._qualified(function, name),
                    *self.place(declarator.start_byte),
                    _VECTOR in self.view[function.start_byte : declarator.start_byte],
                )
            )
        return found

    def records(self) -> Iterator[Record]:
        """The structs that are no templates."""
        for token in self.tokens(rb"\b(?:struct|class)\b"):
            node = token.parent
            if not node or not (body := node.child_by_field_name("body")):
                continue
            if any(outer.type in ("template_declaration", "compound_statement") for outer in ancestors(node)):
                continue
            is_typedef = node.parent and node.parent.type == "type_definition"
            name = (
                self.declared_name(node.parent) if is_typedef else self.of(node.child_by_field_name("name"))
            )
            fields: dict[str, bool] = {}
            for member in body.named_children:
                if member.type == "field_declaration" and not re.match(
                    r"(constexpr\s+)?static\b", self.of(member)
                ):
                    for declarator in member.children_by_field_name("declarator"):
                        if declarator.type in ("field_identifier", "array_declarator"):
                            is_bare = self.of(declarator.next_sibling) in (",", ";")
                            # The API's own tilings, such as SoftMaxTiling, have defaults.
                            is_tiling = self.of(member.child_by_field_name("type")).endswith("Tiling")
                            fields[self.declared_name(declarator)] = is_bare and not is_tiling
            if name:
                yield Record(self._qualified(node, name), tuple(fields), tuple(filter(fields.get, fields)))

    def buffer_names(self) -> dict[str, str]:
        """The variable that each InitBuffer call is given, by the file and line that the runtime reports."""
        names: dict[str, str] = {}
        for match in re.finditer(rb"\bInitBuffer\s*\(\s*(?:this\s*->\s*)?([\w.\[\]]+)", self.view):
            site = "{}:{}".format(*self.place(match.start()))
            names[site] = "" if site in names else match[1].decode()
        return names


def ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node


@lru_cache(maxsize=4)
def parsed(text: bytes) -> Syntax:
    return Syntax(text)
