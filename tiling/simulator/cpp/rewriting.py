"""The edits that a preprocessed source gets before it is compiled. None moves a line."""

import re
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from tiling.simulator.cpp.narrowing import narrowings
from tiling.simulator.cpp.syntax import Syntax, blank

Edit = tuple[int, int, bytes]  # the offsets of a stretch of text, and what takes its place


def rewritten(syntax: Syntax, roots: Iterable[str] | None) -> bytes:
    """With `roots`, all that those names do not need is dropped as the host's code."""
    dropped = [] if roots is None else list(_host_code(syntax, roots))
    watched = [
        edit
        for edit in (*_narrowings(syntax), *_unset_locals(syntax))
        if not any(low < edit[0] < high for low, high, _ in dropped)
    ]
    parts, end = [], 0
    for start, stop, text in sorted(dropped + watched):
        parts += [syntax.text[end:start], text]
        end = stop
    return b"".join([*parts, syntax.text[end:]])


def _declarations(node: Node) -> Iterator[Node]:
    for child in node.named_children:
        body = child.child_by_field_name("body")
        is_scope = child.type in ("namespace_definition", "linkage_specification")
        yield from _declarations(body) if is_scope and body and body.type == "declaration_list" else [child]


def _names(syntax: Syntax, node: Node) -> set[str]:
    """The names under which other code needs a declaration. A method goes with its class."""
    while node.type in ("template_declaration", "linkage_specification"):
        node = node.named_children[-1]
    own = node.child_by_field_name("type") if node.type in ("declaration", "type_definition") else node
    found = [syntax.declared_name(each) for each in node.children_by_field_name("declarator")]
    if own and (own is node or own.child_by_field_name("body")):
        found.append(syntax.of(own.child_by_field_name("name")))
        found += re.findall(r"\b[A-Za-z_]\w*", syntax.of(own)) if own.type == "enum_specifier" else []
    if node.type == "using_declaration":
        words = re.findall(r"\w+", syntax.of(node))
        found.append(
            "AscendC" if words[1] == "namespace" and _has_namespace(syntax, words[-1]) else words[-1]
        )
    return {re.split("::|<", name)[0].strip() for name in found} - {""}


def _has_namespace(syntax: Syntax, name: str) -> bool:
    return name in ("AscendC", "std") or bool(re.search(rf"\bnamespace\s+{name}\s*\{{".encode(), syntax.view))


def _host_code(syntax: Syntax, roots: Iterable[str]) -> Iterator[Edit]:
    """A host's functions use headers and syntax that only the vendor's compiler has."""
    unused = {node: _names(syntax, node) for node in _declarations(syntax.root)}
    needed, size = {*roots, "AscendC", *re.findall(r"\bstandin_\w+", syntax.view.decode(errors="replace"))}, 0
    while size < (size := len(needed)):
        for node, names in list(unused.items()):
            if names & needed and not any(node.start_byte <= at < node.end_byte for at in syntax.launches):
                needed |= set(re.findall(r"\w+", syntax.of(node)))
                del unused[node]
    for node in unused:
        lines = syntax.text[node.start_byte : node.end_byte].split(b"\n")
        yield (
            node.start_byte,
            node.end_byte,
            b"\n".join(line if line.startswith(b"#") else blank(line) for line in lines),
        )


def _narrowings(syntax: Syntax) -> Iterator[Edit]:
    """C++ narrows a value before the API sees it, so each is shown to the runtime on its way there."""
    names: dict[frozenset[int], str] = {}  # many values share their lines, so each list is written once
    top = syntax.root.start_byte
    for ctype, value, (parameters, lines, structs) in narrowings(syntax):
        if lines not in names:
            names[lines], listed = f"standin_lines_{len(names)}", " ".join(map(str, sorted(lines)))
            yield top, top, f'constexpr char {names[lines]}[] = " {listed} "; '.encode()
        kinds = " | ".join(f"::standin::{each}" for each in sorted(parameters))
        reach = f"::standin::Reach({kinds}, ::{names[lines]}, {int(structs)})"
        yield value.start_byte, value.start_byte, f" ::standin::entering<{ctype}>({reach}, ".encode()
        yield value.end_byte, value.end_byte, b")"


def _unset_locals(syntax: Syntax) -> Iterator[Edit]:
    """The runtime sees the reads of a variable only if its address is taken."""
    for token in syntax.tokens(rb"\b(?:u?int\d*(?:_t)?|size_t|long|float|bool|T)\s+\w+\s*[,;]"):
        node = token.parent
        if node and node.type == "declaration" and node.parent and node.parent.type == "compound_statement":
            for each in node.children_by_field_name("declarator"):
                if each.type == "identifier":
                    yield node.end_byte, node.end_byte, f" (void)&{syntax.of(each)};".encode()
