"""The two edits that a preprocessed source gets before it is compiled. Neither moves a line."""

import re
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from tiling.kernel.handwritten import HANDWRITTEN
from tiling.kernel.instructions import INSTRUCTIONS
from tiling.simulator.cpp.syntax import Syntax, blank

Edit = tuple[int, int, bytes]  # the offsets of a stretch of text, and what takes its place

# The bits of each argument of the parameter structs' constructors.
_CONSTRUCTORS = {
    "DataCopyParams": (16, 16, 16, 16),
    "DataCopyExtParams": (16, 32, 32, 32, 32),
    "CopyRepeatParams": (16, 16, 16, 16),
    "UnaryRepeatParams": (16, 16, 8, 8),
    "BinaryRepeatParams": (8, 8, 8, 8, 8, 8),
    "GatherMaskParams": (8, 16, 16, 8),
    "TransDataTo5HDParams": (8, 8, 8, 16, 16),
}
_FIELD = r"blockCount|blockLen|repeatTimes|(?:src|dst)[01]?(?:Gap|RepeatSize|(?:Rep|Repeat|Blk)?Stride)"


def rewritten(syntax: Syntax, roots: Iterable[str] | None) -> bytes:
    """With `roots`, all that those names do not need is dropped as the host's code."""
    dropped = [] if roots is None else list(_host_code(syntax, roots))
    watched = [
        edit for edit in _narrowings(syntax) if not any(low <= edit[0] < high for low, high, _ in dropped)
    ]
    parts, end = [], 0
    for start, stop, text in sorted(dropped + watched, key=lambda edit: edit[:2]):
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


def _is_parameter(syntax: Syntax, node: Node) -> bool:
    """Whether an expression stands where a repeat count, a stride or a length goes."""
    if not (outer := node.parent):
        return False
    if outer.type == "assignment_expression":
        target = syntax.of(outer.child_by_field_name("left"))
        return node == outer.child_by_field_name("right") and bool(re.search(rf"\W({_FIELD})$", target))
    if outer.type == "initializer_list":
        return 4 <= outer.named_child_count <= 6
    if outer.type == "parameter_declaration":  # T p(a, b, c, d) reads as a function's declaration
        return outer.named_child_count == 1 and bool(outer.parent and outer.parent.named_child_count >= 4)
    if outer.type != "argument_list" or not outer.parent:
        return False
    owner = outer.parent.parent if outer.parent.type == "init_declarator" else outer.parent
    called = re.match(r"(?:\w*::)*(\w*)", syntax.of(owner).removeprefix("const "))
    name = called[1] if called else ""
    return name in _CONSTRUCTORS or (
        (name in INSTRUCTIONS or name in HANDWRITTEN) and node not in outer.named_children[:2]
    )


def _narrowings(syntax: Syntax) -> Iterator[Edit]:
    """C++ narrows a value before the API sees it, so each is shown to the runtime on its way there."""
    for ctype, value in {*_casts(syntax), *_constructors(syntax), *_assignments(syntax)}:
        if value and value.type not in ("initializer_list", "number_literal"):
            yield value.start_byte, value.start_byte, f" ::standin::entering<{ctype}>(".encode()
            yield value.end_byte, value.end_byte, b")"


def _casts(syntax: Syntax) -> Iterator[tuple[str, Node | None]]:
    for token in syntax.tokens(rb"\buint(?:8|16|32)_t\s*[>()]"):
        node = token.parent
        while node and node.type in ("type_descriptor", "template_argument_list", "template_function"):
            node = node.parent
        if not node or not _is_parameter(syntax, node):
            continue
        if node.type == "cast_expression":
            yield syntax.of(token), node.child_by_field_name("value")
        elif re.match(r"(static_cast\s*<\s*)?uint", syntax.of(node)) and (
            given := node.child_by_field_name("arguments")
        ):
            yield syntax.of(token), given.named_child(0) if given.named_child_count == 1 else None


def _constructors(syntax: Syntax) -> Iterator[tuple[str, Node | None]]:
    """Braces refuse to narrow, but parentheses do not."""
    for match in re.finditer(rf"\b({'|'.join(_CONSTRUCTORS)})(?:\s+\w+)?\s*\(".encode(), syntax.view):
        widths = _CONSTRUCTORS[match[1].decode()]
        token = syntax.root.descendant_for_byte_range(match.end() - 1, match.end())
        values = token.parent.named_children if token and token.parent else []
        if len(values) == len(widths) and not any(
            re.search(r"\w[\s&]+\w", syntax.of(value)) for value in values
        ):
            yield from ((f"uint{bits}_t", value) for bits, value in zip(widths, values, strict=True))


def _assignments(syntax: Syntax) -> Iterator[tuple[str, Node | None]]:
    """To a parameter struct's field, and to a narrow variable that is used as a parameter somewhere."""
    narrow = b"|".join(set(re.findall(rb"\buint(?:8|16)_t\s+(\w+)", syntax.view))) or b"(?!)"
    used = set()
    for token in syntax.tokens(rb"\b(?:%b)\s*[,)};]" % narrow):
        node = token.parent if token.type == "field_identifier" and token.parent else token
        if syntax.of(token) not in used and _is_parameter(syntax, node):
            used.add(syntax.of(token))
    for token in syntax.tokens(rf"\b(?:{'|'.join([_FIELD, *used])})\s*=(?!=)".encode()):
        node = token.parent if token.type == "field_identifier" and token.parent else token
        if not (outer := node.parent):
            continue
        if outer.type == "assignment_expression" and node.type in ("identifier", "field_expression"):
            if syntax.of(token) in used or node.type == "field_expression":
                yield f"decltype({' '.join(syntax.of(node).split())})", outer.child_by_field_name("right")
        elif outer.type == "init_declarator" and outer.parent and syntax.of(token) in used:
            ctype = syntax.of(outer.parent.child_by_field_name("type"))
            if ctype in ("uint8_t", "uint16_t"):
                yield ctype, outer.child_by_field_name("value")
