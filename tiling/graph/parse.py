"""The text of a fused expression. It is read with `ast` against the forms below, and never evaluated."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any, NoReturn

from tiling.core.attrs import fold_name, resolve_attrs
from tiling.core.errors import TilingError, Unsupported, nearest, show
from tiling.core.findings import plural
from tiling.graph.functions import CALLABLE, FUNCTIONS
from tiling.graph.graph import Function, Graph, Mistake, Node, Term, is_tensor, ordered
from tiling.graph.views import sliced

ARGUMENT = "attrs.expr"
_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.Pow: "pow",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.And: "and",
    ast.Or: "or",
    ast.USub: "neg",
    ast.UAdd: "identity",
    ast.Not: "not",
    ast.Invert: "not",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_or_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_or_equal",
}
_CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf}
_SPELLINGS = {fold_name(name): f for f in CALLABLE.values() for name in (*f.aliases, f.name)}
_FORMS = "inputs, numbers, + - * / **, comparisons, & | ^ ~, a if c else b, slices and the functions"
_NUMBERED = re.compile(r"x\d{1,4}")


def _on_one_line(text: str) -> str:
    """Statements joined by `;`, with every character in its place, so that a column is one of the text.

    A line goes on in the next if a bracket is open, or if an operator stands at the break.
    """
    line, depth, last = list(re.sub(r"\s", " ", text)), 0, ";"
    for place, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if character == "\n" and not depth and last not in ";,=+-*/<>&|^~":
            if text[place:].lstrip()[:1] not in ";,=+*/<>&|^":
                line[place] = character = ";"
        elif character == last == ";":
            line[place] = " "
        last = last if character.isspace() else character
    return "".join(line)


class Expression:
    def __init__(self, text: str) -> None:
        self.text = re.sub(r"\s", " ", text)
        if odd := re.search(r"[^ -~]|#", self.text):
            self.fail(odd.start(), f"the character {show(odd[0])} has no meaning here")
        # A text that is one expression stays that, wherever its lines break.
        line = _on_one_line(text) if re.search(r"(?m)(^|;)[\w\s,()]+=(?!=)|;", text) else self.text
        self.indent = len(line) - len(line.lstrip())
        try:
            statements = ast.parse(line.strip()).body
        except SyntaxError as error:
            self.fail(self.indent + error.offset - 1 if error.offset else len(line.rstrip()), error.msg)
        except (RecursionError, MemoryError, ValueError):
            raise TilingError(
                ARGUMENT, "is nested too deeply; write a long chain as sum(a, b, ...)"
            ) from None
        if not statements:
            self.fail(0, 'is empty; write an expression such as "relu(x0 + x1)"')
        *self.assignments, last = statements
        if not isinstance(last, ast.Expr | ast.Assign):
            self.fail(last, f"this is not allowed; an expression has {_FORMS}")
        self.result = last.value
        names = [node for each in statements for node in ast.walk(each) if isinstance(node, ast.Name)]
        numbered = {name.id for name in names if _NUMBERED.fullmatch(name.id)}
        # Of the numbered inputs. One that is first assigned to, as in `x1, x2 = split(x0, 2)`, is none.
        self.inputs = 1 + max(
            (int(name[1:]) for name in numbered if self._is_read(name, statements)), default=0
        )

    @staticmethod
    def _is_read(name: str, statements: Sequence[ast.stmt]) -> bool:
        for statement in statements:
            uses = {type(n.ctx) for n in ast.walk(statement) if isinstance(n, ast.Name) and n.id == name}
            if uses:
                return ast.Load in uses
        return False

    def fail(
        self, where: ast.expr | ast.stmt | int, reason: str, kind: type[TilingError] = TilingError
    ) -> NoReturn:
        column = where if isinstance(where, int) else self.indent + where.col_offset
        start = max(column - 50, 0)
        shown = re.sub(r"[^ -~]", "?", self.text[start : column + 30])
        raise kind(ARGUMENT, f"column {column + 1}: {reason}\n  {shown}\n  {' ' * (column - start)}^")

    def build(self, g: Graph, names: Mapping[str, Term]) -> list[Node]:
        """The outputs. `names` are those of the inputs and the parameters."""
        reader = _Reader(self, g, names)
        for statement in self.assignments:
            reader.assign(statement)
        result = reader.value(self.result)
        outputs = result if isinstance(result, list) else [result]
        places = getattr(self.result, "elts", None) or [self.result] * len(outputs)
        for place, output in zip(places, outputs or [None], strict=False):
            term = reader.operand(place, output)
            if not isinstance(term, Node) or term.weak:
                self.fail(place, "the result is a constant; it must depend on an input, x0 or later")
        if not outputs:
            self.fail(self.result, "names no output")
        return outputs


class _Reader:
    """Turns the statements into nodes of one graph."""

    def __init__(self, expression: Expression, g: Graph, names: Mapping[str, Term]) -> None:
        self.expression, self.g = expression, g
        self.names: dict[str, Any] = dict(names)

    def fail(
        self, where: ast.expr | ast.stmt, reason: str, kind: type[TilingError] = TilingError
    ) -> NoReturn:
        self.expression.fail(where, reason, kind)

    def assign(self, statement: ast.stmt) -> None:
        if not isinstance(statement, ast.Assign):
            self.fail(
                statement, "every statement but the last must give its value a name, as in `h = x0 + x1`"
            )
        value = self.value(statement.value)
        for target in statement.targets:
            if not isinstance(target, ast.Tuple | ast.List):
                pairs = [(target, value)]
            elif isinstance(value, list) and len(value) == len(target.elts):
                pairs = list(zip(target.elts, value, strict=True))
            else:
                given = plural(len(value) if isinstance(value, list) else 1, "value")
                self.fail(target, f"{plural(len(target.elts), 'name')} cannot take {given}")
            for name, each in pairs:
                if not isinstance(name, ast.Name):
                    self.fail(name, "only a plain name can be assigned to")
                self.names[name.id] = each if isinstance(each, list) else self.operand(statement.value, each)

    def value(self, tree: ast.expr) -> Any:
        done: dict[ast.expr, Any] = {}
        for node in ordered([tree], self._children):
            done[node] = self._term(node, [done[child] for child in self._children(node)])
        return done[tree]

    def _children(self, node: ast.expr) -> Sequence[ast.expr]:
        match node:
            case ast.Name() | ast.Constant():
                return ()
            case ast.List() | ast.Tuple():
                return node.elts
            case ast.UnaryOp():
                return (node.operand,)
            case ast.BinOp():
                return node.left, node.right
            case ast.BoolOp():
                return node.values
            case ast.Compare():
                return node.left, *node.comparators
            case ast.IfExp():
                return node.test, node.body, node.orelse
            case ast.Subscript():
                return (node.value,)
            case ast.Call(func=ast.Name(name)):
                if fold_name(name) not in _SPELLINGS:
                    self.fail(node, f"unknown function {show(name)}; {nearest(name, CALLABLE)}")
                return *node.args, *(keyword.value for keyword in node.keywords)
        return self.fail(node, f"this is not allowed; an expression has {_FORMS}")

    def _term(self, node: ast.expr, terms: list[Any]) -> Any:
        """A term, a list, or the text or None that only an attribute can take."""
        match node:
            case ast.Constant(value):
                if not isinstance(value, int | float | str | None):
                    self.fail(node, f"{show(value)} is not a real number")
                if isinstance(value, int) and value.bit_length() > 1000:
                    self.fail(node, "this number is too large")
                return value
            case ast.List() | ast.Tuple():
                return terms
            case ast.Name(name):
                return self._named(node, name)
            case ast.Subscript():
                return self._subscript(node, self.operand(node.value, terms[0]))
            case ast.Call(func=ast.Name(name)):
                count = len(node.args)
                keywords = dict(zip((k.arg or "**" for k in node.keywords), terms[count:], strict=True))
                return self._call(node, _SPELLINGS[fold_name(name)], node.args, terms[:count], keywords)

        def apply(op: ast.AST | str, *operands: Any) -> Any:
            name = op if isinstance(op, str) else _OPERATORS.get(type(op))
            if name is None:
                self.fail(node, f"this operator is not allowed; an expression has {_FORMS}")
            return self._call(node, FUNCTIONS[name], [node] * len(operands), operands, {})

        terms = list(map(self.operand, self._children(node), terms))
        if isinstance(node, ast.Compare):
            return reduce(lambda a, b: apply("and", a, b), map(apply, node.ops, terms, terms[1:]))
        if isinstance(node, ast.BoolOp):
            return reduce(lambda a, b: apply(node.op, a, b), terms)
        return apply(node.op if isinstance(node, ast.UnaryOp | ast.BinOp) else "where", *terms)

    def _named(self, node: ast.expr, name: str) -> Any:
        if name in self.names:
            return self.names[name]
        if not _NUMBERED.fullmatch(name):
            return _CONSTANTS.get(name, name)
        if int(name[1:]) >= len(self.g.inputs):
            self.fail(node, f"there is no {name}: the last input is x{len(self.g.inputs) - 1}")
        return self.g.inputs[int(name[1:])]

    def operand(self, node: ast.expr, term: Any) -> Term:
        if isinstance(term, list):
            self.fail(node, f"this is a list of {len(term)}, where one value is needed")
        if not isinstance(term, Node | int | float):
            known = f"the names are {', '.join(self.names)}" if self.names else "the inputs are x0, x1, ..."
            self.fail(node, f"{show(term)} is no input and no number; {known}")
        return term

    def _subscript(self, node: ast.Subscript, x: Term) -> Node:
        if not isinstance(x, Node):
            self.fail(node, "only a tensor can be sliced")
        items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        dots = [i for i, item in enumerate(items) if isinstance(item, ast.Constant) and item.value is ...]
        if len(dots) > 1 or len(items) - len(dots) > len(x.shape):
            self.fail(node, f"has more slices than the shape {self.g.sizes.shape(x.shape)} has axes")
        rank = len(x.shape)
        for i, item in enumerate(items):
            if i in dots:
                continue
            if not isinstance(item, ast.Slice):
                self.fail(
                    item,
                    "only slices such as 3:4 or :64 are supported here, which keep the axis",
                    Unsupported,
                )
            bounds = [
                None if part is None else self.value(part) for part in (item.lower, item.upper, item.step)
            ]
            if not all(type(bound) in (int, type(None)) for bound in bounds) or bounds[2] == 0:
                self.fail(item, "a slice takes constant whole numbers, and a step other than 0")
            x = sliced(self.g, x, i - len(items) if dots and i > dots[0] else i - rank, slice(*bounds))
        return x

    def _call(
        self,
        node: ast.expr,
        function: Function,
        places: Sequence[ast.expr],
        args: Sequence[Any],
        keywords: dict[str, Any],
    ) -> Any:
        """Arguments past the function's inputs are its attributes, in their order."""
        fewest, most = function.inputs
        if function.name == "concat":
            if not args or not isinstance(args[0], list):
                self.fail(node, "concat takes a list and an axis, as in concat([a, b], -1)")
            most, places, args = len(args[0]), [places[0]] * len(args[0]), [*args[0], *args[1:]]
        if not fewest <= min(len(args), most) or len(args) > most + len(function.attrs):
            wanted = fewest if fewest >= most else f"{fewest} to {most:,}"
            self.fail(node, f"{function.name} takes {wanted} operand{'s' * (most > 1)}, not {len(args)}")
        for attr, value in zip(function.attrs, args[most:], strict=False):
            if keywords.setdefault(attr.name, value) is not value:
                self.fail(node, f"{function.name} is given `{attr.name}` twice")
        for name, value in keywords.items():
            if any(isinstance(each, Node) for each in (value if isinstance(value, list) else [value])):
                self.fail(node, f"the {name} of {function.name} must be a constant")
        try:
            attrs = resolve_attrs(function.name, function.attrs, keywords)
        except TilingError as error:
            name = error.argument.removeprefix("attrs").lstrip(".") or function.name
            self.fail(node, f"{name}: {error.reason}")
        if function.pointwise and attrs.get("axis", 1) != 1:
            self.fail(node, "has no axis inside an expression; give the scale a shape that broadcasts")
        terms = list(map(self.operand, places, args[:most]))
        self._warn_if_ambiguous(node, function.name, terms)
        try:
            return self.g.called(function, terms, attrs)
        except Mistake as mistake:
            self.fail(node, f"{function.name} {mistake}", mistake.kind)
        except TilingError as error:
            if error.argument == "inputs":
                raise
            self.fail(node, error.reason, type(error))

    def _warn_if_ambiguous(self, node: ast.expr, name: str, terms: Sequence[Term]) -> None:
        """In NumPy and PyTorch these calls reduce. Of the clamps, only max(x, -1) is more often an axis."""
        if name not in ("sum", "mean", "max", "min") or len(terms) > 2:
            return
        x, *rest = terms
        if isinstance(x, Node) and is_tensor(x):
            axes = range(-8, 8) if name in ("sum", "mean") else (-1,)
            if all(type(number) is int and number in axes for number in rest):
                column = self.expression.indent + node.col_offset + 1
                text = f"{name} at column {column} works element by element"
                text += f" across its operands\nto reduce along an axis, write reduce_{name}"
                self.g.warnings.append(
                    text + f"; to mean the number, write {rest[0]}.0" * len(rest) if rest else text
                )


parse = lru_cache(maxsize=256)(Expression)
