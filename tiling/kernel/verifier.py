"""States what a valid program is. The engines, the printers and the cost model take the rest for granted.

What depends on the tiling's values or on the chip is no matter for the verifier: see `findings.py`.
"""

from collections import Counter
from collections.abc import Iterable

from tiling.core.dtypes import UINT8, UINT32, DType
from tiling.core.findings import CODES
from tiling.kernel import program as ir
from tiling.kernel import repeats
from tiling.kernel.expr import CORE, CORES, OPERATORS, Expr, Scalar
from tiling.kernel.instructions import INSTRUCTIONS, Instruction
from tiling.structs.cube import CUBE_FIELDS
from tiling.structs.layout import SCALAR_BYTES

_ROUND_MODES = ("NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD")
_PIPES = ("MTE2", "V", "MTE3", "S")
_ARITY = dict.fromkeys(OPERATORS, 2) | {"select": 3}
_FIXED_TYPES = {"bits": UINT8, "offsets": UINT32}


class InvalidProgram(Exception):
    """A fault in the code that wrote the program, never in a user's request."""


def verify(program: ir.Program) -> None:
    try:
        _Verifier(program).run()
    except InvalidProgram as error:
        raise InvalidProgram(f"{program.name}: {error}") from None


def _require(holds: object, text: str) -> None:
    if not holds:
        raise InvalidProgram(text)


class _Verifier:
    """A program has one flat scope: a name is known from its first declaration on, a counter in its loop."""

    def __init__(self, program: ir.Program) -> None:
        self.program = program
        self.fields = {member.name: member for member in program.struct.fields}
        self.buffers = {buffer.name: buffer for buffer in program.buffers}
        self.tensors = {tensor.name: tensor for tensor in program.tensors}
        self.variables: set[str] = set()
        self.constants: set[str] = set()  # the counters of open loops, and the core's index and count
        self.taken: dict[str, str] = {}  # the queue that each local tensor last came from
        self.reads: dict[int, frozenset[str]] = {}  # by the id of an expression, which many statements share

    def run(self) -> None:
        program = self.program
        names = Counter([each.name for each in program.tensors] + [each.name for each in program.buffers])
        _require(not (twice := [name for name, n in names.items() if n > 1]), f"{twice} are declared twice")
        for buffer in program.buffers:
            _require(buffer.count >= 1, f"{buffer.name} has no buffers")
            self.scalars(f"InitBuffer of {buffer.name}", (buffer.bytes, buffer.when))
        self.constants = {CORE.args[0], CORES.args[0]}
        for phase in program.phases:
            self.block(phase)

    def variables_in(self, value: Scalar) -> frozenset[str]:
        if not isinstance(value, Expr):
            _require(isinstance(value, int | float), f"{value!r} is no number and no expression")
            return frozenset()
        if (found := self.reads.get(id(value))) is not None:
            return found
        if value.op == "var":
            found = frozenset(value.args)
        else:
            operands = list(value.args)
            if value.op == "field":
                name, *operands = value.args
                _require(name in self.fields, f"{self.program.struct.name} has no field {name}")
                rank = len(self.fields[name].dims)
                _require(len(operands) == rank, f"the field {name} takes {rank} indices, not {len(operands)}")
            else:
                _require(_ARITY.get(value.op) == len(operands), f"{value.op} is no operator")
            found = frozenset().union(*map(self.variables_in, operands))
        self.reads[id(value)] = found
        return found

    def scalars(self, user: str, values: Iterable[Scalar]) -> None:
        for value in values:
            if type(value) is not int:
                for name in self.variables_in(value):
                    if name not in self.variables and name not in self.constants:
                        raise InvalidProgram(f"{user} reads {name}, which is not declared there")

    def declare(self, name: str) -> None:
        _require(name not in self.constants, f"{name} cannot be assigned to")
        self.variables.add(name)

    def in_ub(self, user: str, ref: ir.Ref) -> None:
        base = ref.base
        if not isinstance(base, ir.Local):
            raise InvalidProgram(f"{user} takes {base.name}, which is in GM, where it needs a tensor in UB")
        buffer = self.buffer(user, base)
        if buffer.position != "VECCALC" and self.taken.get(base.name) != buffer.name:
            raise InvalidProgram(f"{user} takes {base.name} before it is taken from {buffer.name}")
        self.scalars(user, (ref.offset,))

    def buffer(self, user: str, local: ir.Local) -> ir.Buffer:
        buffer = local.buffer
        if (own := self.buffers.get(buffer.name)) is not buffer and own != buffer:
            raise InvalidProgram(f"{user} takes {buffer.name}, which is no buffer of this program")
        return buffer

    def block(self, block: ir.Block) -> None:
        for statement in block:
            match statement:
                case ir.Call():
                    self.call(statement)
                case ir.Copy():
                    self.copy(statement)
                case ir.MatMul():
                    self.matmul(statement)
                case ir.Let(name, value, ctype, declares):
                    self.scalars(f"the value of {name}", (value,))
                    _require(ctype in SCALAR_BYTES, f"{name} has the unknown type {ctype}")
                    _require(declares or name in self.variables, f"{name} is assigned to, but is no variable")
                    self.declare(name)
                case ir.For(name, count, body):
                    self.scalars(f"the count of {name}", (count,))
                    _require(name not in self.constants, f"two nested loops count with {name}")
                    self.constants.add(name)
                    self.block(body)
                    self.constants.remove(name)
                case ir.If(condition, then, otherwise):
                    self.scalars("a condition", (condition,))
                    self.branches(then, otherwise)
                case ir.Stage(_, body):
                    self.block(body)
                case ir.QueueOp(op, local, dtype):
                    queue = self.buffer(op, local)
                    _require(queue.position != "VECCALC", f"{queue.name} is a TBuf, which has no {op}")
                    if op in ("AllocTensor", "DeQue"):
                        self.taken[local.name] = queue.name
                    self.in_ub(op, ir.Ref(local, dtype))
                case ir.GetValue(name, src):
                    self.in_ub("GetValue", src)
                    self.declare(name)
                case ir.SetValue(dst, value):
                    self.in_ub("SetValue", dst)
                    self.scalars("SetValue", (value,))
                case ir.Sync(setter, waiter):
                    _require(setter in _PIPES and waiter in _PIPES, f"there is no event {setter}_{waiter}")
                case ir.Require(condition, code, _):
                    self.scalars("an assertion", (condition,))
                    _require(code in CODES, f"{code} is no code of a finding")
                case _:
                    raise InvalidProgram(f"{statement!r} is no statement")

    def branches(self, then: ir.Block, otherwise: ir.Block) -> None:
        """Neither sees what the other declares or takes from a queue; what follows them sees both."""
        variables, taken = set(self.variables), dict(self.taken)
        self.block(then)
        self.variables, variables = variables, self.variables
        self.taken, taken = taken, self.taken
        self.block(otherwise)
        self.variables |= variables
        self.taken = taken | self.taken

    def copy(self, copy: ir.Copy) -> None:
        name, gm, ub = copy.name, copy.gm, copy.ub
        if not isinstance(tensor := gm.base, ir.Tensor):
            raise InvalidProgram(f"{name} needs one side in GM")
        _require(self.tensors.get(tensor.name) == tensor, f"{tensor.name} is no tensor of this program")
        _require(copy.loads or tensor.role != "input", f"{name} writes to the input {tensor.name}")
        _require(tensor.parts or gm.part == 0, f"{tensor.name} is no list of tensors")
        _require(gm.dtype == ub.dtype, f"{name} joins {gm.dtype} and {ub.dtype}")
        pads = (copy.left, copy.right) != (0, 0)
        _require(not pads or (copy.loads and copy.padded), "only a load by DataCopyPad can pad")
        self.in_ub(name, ub)
        values = gm.offset, gm.part, copy.count, copy.rows, copy.gm_gap, copy.ub_gap, copy.left, copy.right
        self.scalars(name, values if copy.fill is None else (*values, copy.fill))

    def matmul(self, call: ir.MatMul) -> None:
        _require(
            tuple(self.fields)[: len(CUBE_FIELDS)] == CUBE_FIELDS, "the struct starts with no TCubeTiling"
        )
        _require(call.a.dtype == call.b.dtype, f"Matmul joins {call.a.dtype} and {call.b.dtype}")
        for ref in filter(None, (call.c, call.a, call.b, call.bias)):
            _require(self.tensors.get(ref.base.name) == ref.base, f"{ref.base.name} is no tensor in GM")
            self.scalars("Matmul", (ref.offset,))
        self.scalars("Matmul", (call.rows, call.columns))

    def call(self, call: ir.Call) -> None:
        name = call.name
        if (entry := INSTRUCTIONS.get(name)) is None:
            raise InvalidProgram(f"there is no instruction {name}")
        if call.mode not in (modes := _modes(entry)):
            raise InvalidProgram(f"{name} has the modes {list(modes)}, not {call.mode}")
        kinds = entry.operands[:-1] if call.mode == "fours" else entry.operands
        _require(len(call.args) == len(kinds), f"{name} takes {len(kinds)} operands, not {len(call.args)}")
        dtype = call.dtype
        for place, (arg, kind) in enumerate(zip((call.dst, *call.args), (entry.result, *kinds), strict=True)):
            is_scalar = kind in ("scalar", "length")
            if not isinstance(arg, ir.Ref):
                _require(
                    is_scalar or (name, place) == ("Select", 3), f"operand {place} of {name} is no tensor"
                )
                self.scalars(name, (arg,))
                continue
            _require(not is_scalar, f"operand {place} of {name} is a tensor, where it takes a scalar")
            self.in_ub(name, arg)
            if arg.dtype != (wanted := _operand_type(name, place, kind, dtype) or arg.dtype):
                raise InvalidProgram(f"operand {place} of {name} is {arg.dtype}, where it takes {wanted}")
        self.scalars(name, (call.count,))
        if call.repeat is None:
            _require(entry.ascendc, f"{name} has only the mask and repeat form")
        else:
            _require(entry.repeat, f"{name} has no mask and repeat form")
            self.repeat(call, call.repeat)

    def repeat(self, call: ir.Call, repeat: ir.Repeat) -> None:
        name = call.name
        strided = 1 if name == "Brcb" else 1 + sum(isinstance(arg, ir.Ref) for arg in call.args)
        counts = len(repeat.strides), len(repeat.block_strides)
        _require(counts == (strided, strided), f"{name} takes {strided} strides and as many block strides")
        mask = repeats.fixed_mask(call)
        _require(mask is None or call.count == mask, f"the mask of {name} is always {mask}")
        self.scalars(name, repeats.parameters(call))


def _modes(entry: Instruction) -> Iterable[str | None]:
    if entry.name == "Cast":
        return _ROUND_MODES
    return next((forms for forms in (entry.c, entry.ascendc) if isinstance(forms, dict)), (None,))


def _operand_type(name: str, place: int, kind: str, dtype: DType) -> DType | None:
    """None where the call is free to choose."""
    if (name, place) == ("Cast", 0):
        return None
    return UINT32 if (name, place) == ("Sort32", 2) else _FIXED_TYPES.get(kind, dtype)
