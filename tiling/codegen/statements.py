"""What both targets print alike: variables, loops and branches.

A program has one flat scope, while C has nested ones. So declaring a name again assigns to it, and a name
that is used outside the block that declares it is hoisted.
"""

from abc import abstractmethod
from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from tiling.codegen.lines import indented, words
from tiling.codegen.names import unused_name
from tiling.codegen.scalars import Scalars, Text
from tiling.core.dtypes import UINT64, DType
from tiling.kernel import program as ir
from tiling.kernel.expr import CORE, CORES, Expr, Scalar
from tiling.structs.keywords import KEYWORDS


@dataclass
class Variable:
    name: str
    ctype: str
    writes: int = 0


class Declaration(NamedTuple):
    """It is printed only if a later line uses its variable, and is const unless one writes to that."""

    variable: Variable
    value: str


Lines = list[str | Declaration]


def scalar_type(dtype: DType) -> str:
    """The type in which scalar code holds an element."""
    return (
        "int64_t"
        if not dtype.is_float and dtype != UINT64
        else "float"
        if dtype.itemsize < 8
        else dtype.ctype
    )


def declarator(ctype: str, name: str) -> str:
    return f"{ctype}{' ' * (ctype[-1] != '*')}{name}"


class Statements(Scalars):
    reserved: frozenset[str]  # the target's own names
    core: str
    cores: str
    tiling: str  # what comes before a field's name

    def __init__(self, program: ir.Program) -> None:
        self.program = program
        self.fields = {member.name: member.type for member in program.struct.fields}
        self.scope: ChainMap[str, Variable] = ChainMap()
        self.hoisted: dict[str, Variable] = {}
        self._latest: dict[str, Variable] = {}

    @abstractmethod
    def instruction(self, statement: ir.Statement) -> Lines:
        """Any statement but Let, For and If."""

    def settled(self, printer: Callable[[], list[list[str]]]) -> list[list[str]]:
        """Printing shows what must be hoisted, and is then done again."""
        lines = printer()
        return printer() if self.hoisted else lines

    def variable(self, name: str) -> Variable:
        return self.scope[name] if name in self.scope else self.hoisted.setdefault(name, self._latest[name])

    def leaf(self, value: Expr) -> Text:
        name, *index = value.args
        if value.op == "field":
            return Text(
                self.tiling + name + "".join(f"[{self.code(i)}]" for i in index), str(self.fields[name])
            )
        if value in (CORE, CORES):
            return Text(self.core if value == CORE else self.cores, "int64_t")
        variable = self.variable(name)
        return Text(variable.name, variable.ctype)

    def free_name(self, stem: str) -> str:
        taken = {variable.name for scope in self.scope.maps for variable in scope.values()}
        return unused_name(stem, taken, self.reserved, KEYWORDS)

    def introduce(self, name: str, ctype: str) -> Variable:
        variable = Variable(self.free_name(name), ctype)
        self.scope[name] = self._latest[name] = variable
        return variable

    def declare(self, name: str, ctype: str, value: str) -> Lines:
        if name in self.scope and self.scope[name].ctype == ctype:
            return self.assign(name, value)
        return [Declaration(self.introduce(name, ctype), value)]

    def assign(self, name: str, value: str) -> Lines:
        variable = self.variable(name)
        variable.writes += 1
        return [f"{variable.name} = {value};"]

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.scope = self.scope.new_child()
        yield
        self.scope = self.scope.parents

    def block(self, block: ir.Block) -> list[str]:
        with self.nested():
            return self.finished(self.statements(block))

    def statements(self, block: ir.Block) -> Lines:
        return [line for statement in block for line in self._statement(statement)]

    def finished(self, lines: Lines) -> list[str]:
        kept: list[str] = []
        used: set[str] = set()
        for line in reversed(lines):
            if isinstance(line, Declaration):
                variable, value = line
                if variable.name not in used:
                    continue
                const = "const " * (not variable.writes and variable.ctype[-1] != "*")
                line = f"{const}{declarator(variable.ctype, variable.name)} = {value};"
            kept.append(line)
            used |= words([line])
        return kept[::-1]

    def _statement(self, statement: ir.Statement) -> Lines:
        match statement:
            case ir.Let(name, value, ctype, declares):
                code = self._converted(value, ctype)
                return self.declare(name, ctype, code) if declares else self.assign(name, code)
            case ir.For():
                return self._loop(statement)
            case ir.If(condition, then, otherwise):
                if not isinstance(condition, Expr):
                    return self.statements(then if condition else otherwise)
                lines = [f"if ({self.condition(condition).code}) {{", *indented(self.block(then))]
                if other := self.block(otherwise):
                    lines += ["} else {", *indented(other)]
                return [*lines, "}"]
        return self.instruction(statement)

    def _converted(self, value: Scalar, ctype: str) -> str:
        text = self.text(value)
        is_implicit = not text.is_float and ctype == "int64_t"
        return text.code if is_implicit or not isinstance(value, Expr) else self.cast(ctype, text).code

    def _loop(self, loop: ir.For) -> Lines:
        count = self.text(loop.count)
        bounds = [variable for variable in self.scope.values() if variable.name in words([count.code])]
        writes = sum(variable.writes for variable in bounds)
        with self.nested():
            i = self.introduce(loop.name, "int64_t").name
            body = indented(self.block(loop.body))
        if writes == sum(variable.writes for variable in bounds):
            head = f"{i} = 0; {self._binary('<', Text(i, 'int64_t'), count).code}"
        else:  # a program reads the count once
            head = f"{i} = 0, {i}End = {count.code}; {i} < {i}End"
        return [f"for (int64_t {head}; ++{i}) {{", *body, "}"]
