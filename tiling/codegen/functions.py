"""A plan as one C99 function: its program, with the tiling fixed and UB as an array for each core."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tiling.codegen.cube import matmul_routine
from tiling.codegen.entries import signature
from tiling.codegen.lines import braces, plain, render, words
from tiling.codegen.names import tag
from tiling.codegen.scalars import PREFIX, PRODUCT, Scalars, Text
from tiling.codegen.statements import Declaration, Lines, Statements, Variable, declarator, scalar_type
from tiling.codegen.vectors import Routine, routines
from tiling.core import dtypes
from tiling.core.dtypes import FLOAT64, DType
from tiling.core.errors import TilingError
from tiling.core.shapes import TensorSpec
from tiling.kernel import hardware
from tiling.kernel import program as ir
from tiling.kernel.arithmetic import rounded
from tiling.kernel.expr import Expr, Scalar, field
from tiling.ops.refusals import check_chip
from tiling.plans import Plan
from tiling.structs.layout import convert

HEADER = "kernels.h"
# How the caller holds an element, where C has no such type.
_HELD_AS = {"half": "uint16_t", "bfloat16_t": "uint16_t", "bool": "uint8_t"}
_HELD_AS |= {"complex32": "uint16_t", "complex64": "float", "complex128": "double"}


class Function(NamedTuple):
    """All of a function but its name."""

    about: str
    parameters: str
    constants: list[str]
    members: list[str]  # of the struct that a core keeps from phase to phase
    phases: list[list[str]]
    block_dim: int
    workspace_bytes: int
    routines: list[Routine]


def print_function(plan: Plan) -> Function:
    if errors := [finding for finding in plan.findings if finding.severity == "error"]:
        fault = f"{errors[0].code}: {errors[0].message.splitlines()[0]}"
        raise TilingError("target", f'"c" needs a sound plan, and this one has the error {fault}')
    check_chip(plan.variant.program, plan.platform, plan.op, padded=False)
    return _Printer(plan).function()


def c_unit(functions: Mapping[str, Function]) -> str:
    """With the helpers that these functions use, so that it needs only the header."""
    called = sorted({each for function in functions.values() for each in function.routines})
    lines = [line for function in functions.values() for phase in function.phases for line in phase]
    used = words([*lines, *(line for each in called for line in each.body)])
    plain_types = [
        (tag(d), d, scalar_type(d)) for d in dtypes.ALL if d.kind != "c" and d.ctype not in _HELD_AS
    ]
    return render("unit.c", header=HEADER, functions=functions, routines=called, used=used, types=plain_types)


def c_header(functions: Mapping[str, Function], stem: str) -> str:
    return render("kernels.h", functions=functions, guard=f"{stem.upper()}_KERNELS_H")


def _initializer(printer: Scalars, value: float | Sequence[float], ctype: object) -> str:
    """A field's value in braces, without the zeros at the end of an array."""
    if not isinstance(value, Sequence):
        number = float(value) if ctype in ("float", "double") else value
        return printer.literal(number, ctype == "double").code
    items = [_initializer(printer, item, ctype) for item in value]
    while len(items) > 1 and items[-1] == "0":
        items.pop()
    return braces(items)


class _Printer(Statements):
    infinity, nan = "INFINITY", "NAN"
    core, tiling = "core", "tiling."

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan.variant.program)
        self.plan, self.cores = plan, f"INT64_C({plan.block_dim})"
        self.routines: set[Routine] = set()
        names = [each.name for each in self.program.tensors] + [each.name for each in self.program.buffers]
        self.reserved = frozenset(("core", "cores", "self", "status", "tiling", "workspace", *names))
        self.places = dict.fromkeys(self.program.buffers, (0, 0))
        self.ub_bytes = 0
        for buffer, size in hardware.allocations(self.program, plan.values, plan.platform.block_bytes):
            self.places[buffer] = self.ub_bytes, size
            self.ub_bytes += buffer.count * size

    def cast(self, ctype: str, text: Text) -> Text:
        return text if text.ctype == ctype else Text(f"({ctype}){text.at(PREFIX)}", ctype, PREFIX)

    def _specs(self, tensor: ir.Tensor) -> list[TensorSpec]:
        specs = self.plan.inputs if tensor.role == "input" else self.plan.outputs
        return specs[tensor.index : tensor.index + (tensor.parts or 1)]

    def function(self) -> Function:
        plan, phases = self.plan, self.settled(self._phases)
        used = words(line for phase in phases for line in phase)

        parameters, constants = [], []
        if "tiling" in used:
            fields = self.program.struct.fields
            constants += ["static const struct {"]
            constants += [f"    {f.type} {f.name}{''.join(f'[{n}]' for n in f.dims)};" for f in fields]
            constants += ["} tiling = {"]
            constants += [
                f"    .{f.name} = {_initializer(self, plan.values[f.name], f.type)}," for f in fields
            ]
            constants += ["};"]
        for tensor in (tensor for tensor in self.program.tensors if tensor.role != "workspace"):
            specs, name = self._specs(tensor), tensor.name
            ctype = "const " * (tensor.role == "input") + _HELD_AS.get(
                specs[0].dtype.ctype, specs[0].dtype.ctype
            )
            parameters.append(
                f"{ctype} *const {name}[{tensor.parts}]" if tensor.parts else f"{ctype} *{name}"
            )
            if name not in used:
                constants.append(f"(void){name};")
            elif tensor.parts:
                sizes = _initializer(self, [spec.nbytes for spec in specs], "int64_t")
                constants.append(f"static const int64_t {name}Bytes[{tensor.parts}] = {sizes};")
        members = [f"struct Queue {buffer.name};" for buffer in self.places if buffer.position != "VECCALC"]
        members += [f"{declarator(each.ctype, name + '_')};" for name, each in self.hoisted.items()]
        members.append(f"unsigned char ub[{max(self.ub_bytes, 1)}];")
        workspace = max(plan.variant.workspace_size(plan), 1) if "workspace" in used else 0
        about, called = signature(plan, shapes=True), sorted(self.routines)
        return Function(
            about, ", ".join(parameters), constants, members, phases, plan.block_dim, workspace, called
        )

    def _phases(self) -> list[list[str]]:
        self.scope = ChainMap(
            {name: Variable(f"self->{name}_", each.ctype) for name, each in self.hoisted.items()}
        )
        pointers: Lines = [Declaration(Variable("self", "struct Core *"), "&cores[core]")]
        queues: Lines = []
        for buffer, (at, size) in self.places.items():
            start = f"self->ub + {at}" if at else "self->ub"
            if buffer.position == "VECCALC":
                pointers.append(Declaration(Variable(buffer.name, "unsigned char *"), start))
            else:
                queues.append(f"self->{buffer.name} = InitQueue({start}, {size});")
        phases = enumerate(map(self.block, self.program.phases))
        return [self.finished([*pointers, *queues * (number == 0), *lines]) for number, lines in phases]

    def instruction(self, statement: ir.Statement) -> Lines:
        match statement:
            case ir.Stage(name, body):
                return [f"// {name}", *self.statements(body)]
            case ir.QueueOp("AllocTensor" | "DeQue" as op, local):
                return self.declare(local.name, "unsigned char *", f"{op}(&self->{local.buffer.name})")
            case ir.QueueOp(op, local):
                return [f"{op}(&self->{local.buffer.name}, {self.variable(local.name).name});"]
            case ir.Require(condition, _, text):
                return [
                    f"if (!({self.condition(condition).code})) {{",
                    f"    // {plain(text)}",
                    "    status |= 2;",
                    "}",
                ]
            case ir.GetValue(name, src):
                value = f"Load_{tag(src.dtype)}({self._local(src)}, {self.code(src.offset)})"
                return self.declare(name, scalar_type(src.dtype), value)
            case ir.SetValue(dst, element):
                operands = self._local(dst), self.code(dst.offset), self._element(element, dst.dtype)
                return [f"Store_{tag(dst.dtype)}({', '.join(operands)});"]
            case ir.MatMul(c, a, b, bias, rows, columns):
                self.routines.add(routine := matmul_routine(statement))
                starts = [f"{ref.base.name} + {self.code(ref.offset)}" for ref in (c, a, b, bias) if ref]
                casts = ["(unsigned char *)", *["(const unsigned char *)"] * 3]
                pointers = [f"{cast}({start})" for cast, start in zip(casts, starts, strict=False)]
                sizes = map(self.code, (rows, columns, *map(field, ("M", "N", "Ka"))))
                return [f"{routine.name}({', '.join([*pointers, *sizes])});"]
            case ir.Copy():
                return self._copy(statement)
            case ir.Call(_, dst, args, count):
                called, *helpers = routines(statement, self.plan.platform.arch)
                self.routines.update((called, *helpers))
                dtype = dtypes.INT64 if statement.name == "MrgSort" else statement.dtype  # of a run's length
                given = [
                    self._address(arg) if isinstance(arg, ir.Ref) else self._element(arg, dtype)
                    for arg in (dst, *args)
                ]
                given.append(self.code(count))
                if repeat := statement.repeat:
                    given.append(self.code(repeat.times))
                    for strides in (repeat.strides, repeat.block_strides):
                        given.append(f"(const int64_t[]){{{', '.join(map(self.code, strides))}}}")
                return [f"{called.name}({', '.join(given)});"]
        return []  # a Sync, since C runs in order

    def _local(self, ref: ir.Ref) -> str:
        assert isinstance(ref.base, ir.Local)
        buffer = ref.base.buffer
        return buffer.name if buffer.position == "VECCALC" else self.variable(ref.base.name).name

    def _address(self, ref: ir.Ref) -> str:
        offset = self.text(ref.offset * ref.dtype.itemsize)
        return self._local(ref) + (f" + {offset.at(PRODUCT)}" if ref.offset != 0 else "")

    def _element(self, value: Scalar, dtype: DType) -> str:
        if isinstance(value, Expr):
            text = self.text(value)
            return self.cast("int64_t", text).code if text.is_float and not dtype.is_float else text.code
        if dtype.is_float:
            return self.literal(
                float(value) if dtype == FLOAT64 else rounded(value, dtype), dtype == FLOAT64
            ).code
        return self.literal(convert(dtype.ctype, value)).code

    def _copy(self, copy: ir.Copy) -> Lines:
        gm, ub = (copy.src, copy.dst) if copy.loads else (copy.dst, copy.src)
        assert isinstance(gm.base, ir.Tensor)
        name, size, block = gm.base.name, gm.dtype.itemsize, self.plan.platform.block_bytes
        if gm.base.role == "workspace":
            tensor = f"workspace, {self.plan.variant.workspace_size(self.plan)}"
        elif gm.base.parts:
            tensor = f"{name}[{self.code(gm.part)}], {name}Bytes[{self.code(gm.part)}]"
        else:
            tensor = f"{name}, {self._specs(gm.base)[0].nbytes}"
        length = copy.count * size if copy.padded else copy.count * size // block * block
        gaps = (0, 0) if copy.rows == 1 else (copy.gm_gap * size, copy.ub_gap * block)
        extent = ", ".join(map(self.code, (gm.offset * size, length, copy.rows, *gaps)))
        operands = f"{self._address(ub)}, {tensor}, {extent}"
        if not copy.loads:
            return [f"CopyOut({operands});"]
        sides = f"{size}, {self.code(copy.left * size)}, {self.code(copy.right * size)}"
        if copy.fill is None:
            return [f"CopyIn({operands}, {sides}, NULL);"]
        fill = f"Store_{tag(gm.dtype)}(fill_, 0, {self._element(copy.fill, gm.dtype)});"
        return [
            "{",
            f"    unsigned char fill_[{size}];",
            f"    {fill}",
            f"    CopyIn({operands}, {sides}, fill_);",
            "}",
        ]
