"""Finds where a source narrows a value that goes on to be a repeat count, a stride or a length.

Values are followed back from the API's calls by name alone, whatever their scope. That finds too many
places, but the runtime reports one only if a value wraps there and a call that it may reach then gets the
wrapped value.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tree_sitter import Node

from tiling.graph.graph import ordered
from tiling.kernel.handwritten import HANDWRITTEN
from tiling.kernel.instructions import INSTRUCTIONS
from tiling.simulator.cpp.syntax import Syntax, ancestors

# The tables of instructions leave out the copies, and have one name for an instruction that goes by two.
_API_CALLS = {
    *INSTRUCTIONS,
    *HANDWRITTEN,
    *("DataCopy", "DataCopyPad", "CompareScalar"),
    *("RepeatReduceSum", "ReduceRepeat", "ReduceDataBlock", "ReducePairElem"),
}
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
_FIELD = re.compile(
    r"blockCount|blockLen|repeatTimes|(?:src|dst)[01]?(?:Gap|RepeatSize|(?:Rep|Repeat|Blk)?Stride)"
)

# The first fields of a copy's parameters. All others that the runtime watches are strides.
_COPY_FIELDS = {"blockCount": "as_block_count", "blockLen": "as_block_len"}

_NEVER_NARROWED = ("initializer_list", "number_literal")
_NARROW = ("uint8_t", "uint16_t")
_CAST = re.compile(r"(?:static_cast\s*<\s*)?(uint(?:8|16|32)_t)\s*>?")


# An expression, or a name that stands for every variable, member, parameter and function called so.
Source = Node | str


class Flow(NamedTuple):
    """A value, and the narrow type that it is converted to, if any."""

    ctype: str | None
    value: Source | None


class Reach(NamedTuple):
    """The kinds of parameter that a value may become, as calls.h names them, and the lines of those calls.

    One that is put in a struct of parameters outside any call may reach every call that takes a struct.
    """

    parameters: frozenset[str]
    lines: frozenset[int]
    structs: bool


class Narrowing(NamedTuple):
    ctype: str
    value: Node
    reach: Reach


def narrowings(syntax: Syntax) -> list[Narrowing]:
    """In the order of the source."""
    return sorted(_Tracer(syntax).narrowings(), key=lambda each: (each.value.byte_range, each.ctype))


class _Tracer:
    def __init__(self, syntax: Syntax) -> None:
        self._syntax, self._text = syntax, syntax.of
        self._offsets: dict[str, list[int]] = defaultdict(list)  # where a name may get a value, or be called
        for match in re.finditer(rb"\b[A-Za-z_]\w*(?=\s*(?:=(?!=)|[(,)]|<[^;(){}]*>\s*\())", syntax.view):
            self._offsets[match[0].decode()].append(match.start())
        declared = re.findall(rb"\buint(?:8|16)_t\s+(\w+(?:\s*,\s*\w+\b(?=\s*[,;=]))*)", syntax.view)
        self._narrow_names = set(re.findall(r"\w+", b" ".join(declared).decode()))
        # Whether each call may be to the source's own function of that name, which may pass a struct on.
        self._api_arguments: dict[Node, bool] = {}
        for name in _API_CALLS:
            self._api_arguments |= dict.fromkeys(self._calls(name), self._is_declared(name))

    def narrowings(self) -> Iterator[Narrowing]:
        parameters = list(self._parameters())
        narrowed: set[tuple[str, Node]] = set()
        passed_to: dict[Source, list[Source]] = {}
        pending: list[tuple[Flow, list[Source]]] = [(flow, []) for flow in parameters]
        while pending:
            (ctype, value), users = pending.pop()
            if value is None or (isinstance(value, Node) and value.type in _NEVER_NARROWED):
                continue
            if ctype and isinstance(value, Node):
                narrowed.add((ctype, value))
            if value not in passed_to:
                pending += ((origin, [value]) for origin in self._origins(value))
            passed_to.setdefault(value, []).extend(users)
        ends = {flow.value for flow in parameters}
        own_reach = cache(self._own_reach)

        @cache
        def reach_from(starts: frozenset[Source]) -> Reach:
            reaches = [own_reach(each) for each in ordered(starts, passed_to.__getitem__) if each in ends]
            return Reach(
                frozenset(kind for each in reaches for kind in each.parameters),
                frozenset(line for each in reaches for line in each.lines),
                any(each.structs for each in reaches),
            )

        for narrow_type, node in narrowed:
            starts = [node] if node in ends else passed_to[node]
            yield Narrowing(narrow_type, node, reach_from(frozenset(starts)))

    def _own_reach(self, parameter: Source) -> Reach:
        outers = ancestors(parameter) if isinstance(parameter, Node) else ()
        given = next((outer for outer in outers if outer in self._api_arguments), None)
        kinds = frozenset(self._kinds(parameter))
        if given is None or given.parent is None:
            return Reach(kinds, frozenset(), True)
        return Reach(kinds, frozenset(self._syntax.lines(given.parent)), self._api_arguments[given])

    def _kinds(self, parameter: Source) -> list[str]:
        if isinstance(parameter, str):
            return [_COPY_FIELDS.get(parameter, "as_stride")]
        if parameter.parent is None or parameter.parent in self._api_arguments:
            return ["as_count", "as_stride"]
        position = parameter.parent.named_children.index(parameter)
        return [*_COPY_FIELDS.values()][position : position + 1] or ["as_stride"]

    def _is_declared(self, name: str) -> bool:
        return any(_around_name(token).type == "function_declarator" for token in self._tokens(name))

    def _tokens(self, name: str) -> Iterator[Node]:
        for at in self._offsets.get(name, ()):
            if token := self._syntax.root.descendant_for_byte_range(at, at + 1):
                yield token

    def _calls(self, name: str) -> Iterator[Node]:
        """The list of arguments of each call."""
        around = ("qualified_identifier", "template_function", "template_method", "field_expression")
        for token in self._tokens(name):
            call = next((outer for outer in ancestors(token) if outer.type not in around), None)
            if call and call.type == "call_expression" and (given := call.child_by_field_name("arguments")):
                yield given

    def _parameters(self) -> Iterator[Flow]:
        """All that may stand for a repeat count, a stride or a length."""
        yield from (Flow(None, value) for given in self._api_arguments for value in given.named_children[2:])
        yield from (Flow(None, name) for name in self._offsets if _FIELD.fullmatch(name))
        # Braces refuse to narrow, but parentheses do not.
        for token in self._syntax.tokens(rb"\{(?:[^;{},]*,){3}"):
            if (
                token.parent
                and token.parent.type == "initializer_list"
                and token.parent.named_child_count <= 6
            ):
                yield from (Flow(None, value) for value in token.parent.named_children)
        for match in re.finditer(
            rf"\b({'|'.join(_CONSTRUCTORS)})(?:\s+\w+)?\s*\(".encode(), self._syntax.view
        ):
            widths = _CONSTRUCTORS[match[1].decode()]
            opening = self._syntax.root.descendant_for_byte_range(match.end() - 1, match.end())
            values = opening.parent.named_children if opening and opening.parent else []
            declares = any(re.search(r"\w[\s&]+\w", self._text(value)) for value in values)
            if len(values) == len(widths):
                for bits, value in zip(widths, values, strict=True):
                    yield Flow(None if declares else f"uint{bits}_t", value)

    def _origins(self, value: Source) -> Iterator[Flow]:
        """The values that this one passes on unchanged, or narrowed."""
        if isinstance(value, str):
            yield from self._values_of(value)
            return
        part = value.child_by_field_name
        if value.type in ("parenthesized_expression", "parameter_declaration"):
            # T p(a, b, c, d) reads as a function's declaration.
            yield Flow(None, value.named_child(0))
        elif value.type == "conditional_expression":
            yield from (Flow(None, part("consequence")), Flow(None, part("alternative")))
        elif value.type == "cast_expression":
            cast = _CAST.fullmatch(self._text(part("type")))
            yield Flow(cast[1] if cast else None, part("value"))
        elif value.type == "call_expression":
            cast, given = _CAST.fullmatch(self._text(part("function"))), part("arguments")
            if cast or self._text(value).startswith("static_cast"):
                yield Flow(cast[1] if cast else None, _only_child(given))
            else:
                yield Flow(None, part("function"))
        elif value.type in (
            "field_expression",
            "qualified_identifier",
            "template_function",
            "template_method",
        ):
            yield Flow(None, part("field") or part("name"))
        elif value.type.endswith("identifier"):
            yield Flow(None, self._text(value))

    def _values_of(self, name: str) -> Iterator[Flow]:
        """What any variable, member or parameter of this name is given, or any such function returns."""
        is_narrow = name in self._narrow_names
        for token in self._tokens(name):
            is_member = token.parent is not None and token.parent.type == "field_expression"
            is_reference = token.parent is not None and token.parent.type == "reference_declarator"
            target = token.parent if (is_member or is_reference) and token.parent else token
            if not (outer := target.parent):
                continue
            own_type = f"decltype({' '.join(self._text(target).split())})"
            if outer.type == "assignment_expression" and target == outer.child_by_field_name("left"):
                narrows = is_narrow or (is_member and _FIELD.fullmatch(name))
                yield Flow(own_type if narrows else None, outer.child_by_field_name("right"))
            elif outer.type == "field_initializer":
                yield Flow(own_type if is_narrow else None, _only_child(outer.named_children[-1]))
            elif outer.type == "init_declarator" and target == outer.child_by_field_name("declarator"):
                value = outer.child_by_field_name("value")
                in_parentheses = value is not None and value.type == "argument_list"
                ctype = None if is_reference else self._narrow_type(outer.parent)
                yield Flow(ctype, _only_child(value) if in_parentheses else value)
            elif outer.type == "function_declarator":
                yield from self._returned(outer.parent)
            elif outer.type.endswith("parameter_declaration") and outer.named_child_count > 1:
                yield from self._passed(outer)

    def _narrow_type(self, declaration: Node | None) -> str | None:
        ctype = self._text(declaration.child_by_field_name("type") if declaration else None)
        return ctype if ctype in _NARROW else None

    def _returned(self, function: Node | None) -> Iterator[Flow]:
        if function is None or function.type != "function_definition" or not self._narrow_type(function):
            return
        for match in re.finditer(rb"\breturn\b", function.text or b""):
            at = function.start_byte + match.start()
            word = self._syntax.root.descendant_for_byte_range(at, at + 1)
            if word and not any(outer.type == "lambda_expression" for outer in ancestors(word)):
                yield Flow(self._narrow_type(function), _only_child(word.parent))

    def _passed(self, parameter: Node) -> Iterator[Flow]:
        listed = parameter.parent
        if not listed or not listed.parent or listed.parent.type != "function_declarator":
            return
        name = self._syntax.declared_name(listed.parent).rpartition("::")[2]
        index, ctype = listed.named_children.index(parameter), self._narrow_type(parameter)
        # Another function of this name may take something else there, such as a reference.
        for token in self._tokens(name):
            others = _around_name(token).child_by_field_name("parameters")
            for other in others.named_children[index : index + 1] if others else ():
                if self._narrow_type(other) != ctype or re.search(r"[&*\[]", self._text(other)):
                    ctype = None
        for given in self._calls(name):
            yield from (Flow(ctype, value) for value in given.named_children[index : index + 1])


def _around_name(token: Node) -> Node:
    return next((each for each in ancestors(token) if each.type != "qualified_identifier"), token)


def _only_child(node: Node | None) -> Node | None:
    return node.named_child(0) if node and node.named_child_count == 1 else None
