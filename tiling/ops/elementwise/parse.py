"""The text of a fused expression. It is read with `ast` against the forms below, and never evaluated."""

import ast
import math
import re
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any, NoReturn

from tiling.core import limits
from tiling.core.attrs import fold_name, resolve_attrs
from tiling.core.axes import integers_attr
from tiling.core.errors import TilingError, nearest, show
from tiling.ops.elementwise.functions import FUNCTIONS, Function
from tiling.ops.elementwise.graph import Graph, Mistake, Tensor, Term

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
_TRANSPOSE = Function(
    "transpose",
    "An input with its axes in another order",
    lambda g, terms, attrs: g.transpose(terms[0], attrs["perm"]),
    (),
    attrs=(integers_attr("perm", "the input axis behind each axis"),),
)
_SPELLINGS = {fold_name(name): f for f in (*FUNCTIONS.values(), _TRANSPOSE) for name in (*f.aliases, f.name)}
_FORMS = (
    "x0, x1, ..., numbers, + - * / **, comparisons, & | ^ ~, a if c else b, and the elementwise functions"
)


def expression_text(value: Any, argument: str) -> str:
    if not isinstance(value, str):
        raise TilingError(argument, f'must be text such as "relu(x0 + x1)", not {show(value)}')
    if len(value) > limits.EXPRESSION_CHARS:
        raise TilingError(
            argument, f"{len(value):,} characters are above the limit of {limits.EXPRESSION_CHARS:,}"
        )
    return value


class Expression:
    def __init__(self, text: str) -> None:
        # One line, so that a column is a position in the text as given.
        self.text = re.sub(r"\s", " ", text)
        self.indent = len(self.text) - len(self.text.lstrip())
        if odd := re.search(r"[^ -~]|#", self.text):
            self.fail(odd.start(), f"the character {show(odd[0])} has no meaning here")
        try:
            self.tree = ast.parse(self.text.strip(), mode="eval").body
        except SyntaxError as error:
            self.fail(self.indent + error.offset - 1 if error.offset else len(self.text.rstrip()), error.msg)
        except (RecursionError, MemoryError, ValueError):
            raise TilingError(
                ARGUMENT, "is nested too deeply; write a long chain as sum(a, b, ...)"
            ) from None
        names = (node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name))
        self.inputs = 1 + max((int(name[1:]) for name in names if re.fullmatch(r"x\d{1,4}", name)), default=0)

    def fail(self, where: ast.expr | ast.keyword | int, reason: str) -> NoReturn:
        column = where if isinstance(where, int) else self.indent + where.col_offset
        start = max(column - 50, 0)
        shown = re.sub(r"[^ -~]", "?", self.text[start : column + 30])
        raise TilingError(ARGUMENT, f"column {column + 1}: {reason}\n  {shown}\n  {' ' * (column - start)}^")

    def build(self, g: Graph) -> Term:
        """Operands before their users, with a stack of its own: a long sum is a very deep tree."""
        done: dict[ast.expr, Any] = {}
        stack = [self.tree]
        while stack:
            node = stack[-1]
            children = self._children(node)
            if waiting := [child for child in children if child not in done]:
                stack += reversed(waiting)
            else:
                done[stack.pop()] = self._term(g, node, [done[child] for child in children])
        return self._operand(self.tree, done[self.tree])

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
            case ast.Call(func=ast.Name(name)):
                if fold_name(name) not in _SPELLINGS:
                    self.fail(
                        node, f"unknown function {show(name)}; {nearest(name, (*FUNCTIONS, 'transpose'))}"
                    )
                return *node.args, *(keyword.value for keyword in node.keywords)
        return self.fail(node, f"this is not allowed; an expression has {_FORMS}")

    def _term(self, g: Graph, node: ast.expr, terms: list[Any]) -> Any:
        """A term, or the text, list or None that only an attribute can take."""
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
                if not re.fullmatch(r"x\d{1,4}", name):
                    return _CONSTANTS.get(name, name)
                if int(name[1:]) >= len(g.inputs):
                    self.fail(node, f"there is no {name}: the last input is x{len(g.inputs) - 1}")
                return g.inputs[int(name[1:])]
            case ast.Call(func=ast.Name(name)):
                count = len(node.args)
                keywords = {
                    keyword.arg or "**": term
                    for keyword, term in zip(node.keywords, terms[count:], strict=True)
                }
                return self._call(g, node, _SPELLINGS[fold_name(name)], node.args, terms[:count], keywords)

        def apply(op: ast.AST | str, *operands: Any) -> Term:
            name = op if isinstance(op, str) else _OPERATORS.get(type(op))
            if name is None:
                self.fail(node, f"this operator is not allowed; an expression has {_FORMS}")
            return self._call(g, node, FUNCTIONS[name], [node] * len(operands), operands, {})

        terms = list(map(self._operand, self._children(node), terms))
        if isinstance(node, ast.Compare):
            return reduce(lambda a, b: apply("and", a, b), map(apply, node.ops, terms, terms[1:]))
        if isinstance(node, ast.BoolOp):
            return reduce(lambda a, b: apply(node.op, a, b), terms)
        return apply(node.op if isinstance(node, ast.UnaryOp | ast.BinOp) else "where", *terms)

    def _operand(self, node: ast.expr, term: Any) -> Term:
        if not isinstance(term, Tensor | int | float):
            self.fail(node, f"{show(term)} is no input and no number; the inputs are x0, x1, ...")
        return term

    def _call(
        self,
        g: Graph,
        node: ast.expr,
        function: Function,
        places: Sequence[ast.expr],
        args: Sequence[Any],
        keywords: dict[str, Any],
    ) -> Term:
        """Arguments past the function's inputs are its attributes, in their order."""
        fewest, most = function.inputs
        if not fewest <= len(args) <= most + len(function.attrs):
            wanted = fewest if fewest == most else f"{fewest} to {most:,}"
            self.fail(node, f"{function.name} takes {wanted} operand{'s' * (most > 1)}, not {len(args)}")
        for attr, value in zip(function.attrs, args[most:], strict=False):
            if keywords.setdefault(attr.name, value) is not value:
                self.fail(node, f"{function.name} is given `{attr.name}` twice")
        for name, value in keywords.items():
            if isinstance(value, Tensor):
                self.fail(node, f"the {name} of {function.name} must be a constant")
        try:
            attrs = resolve_attrs(function.name, function.attrs, keywords)
        except TilingError as error:
            self.fail(
                node, f"{error.argument.removeprefix('attrs').lstrip('.') or function.name}: {error.reason}"
            )
        if attrs.get("axis", 1) != 1:
            self.fail(node, "has no axis inside an expression; give the scale a shape that broadcasts")
        try:
            return function.build(g, list(map(self._operand, places, args[:most])), attrs)
        except Mistake as mistake:
            self.fail(node, f"{function.name} {mistake}")


parse = lru_cache(maxsize=256)(Expression)
