"""A program as the members and methods of an Ascend C kernel class."""

import hashlib
import re
from collections import ChainMap, Counter
from dataclasses import fields, replace
from struct import pack

from platform_profiles import Platform
from tiling.codegen import cube
from tiling.codegen.kernel_class import KernelClass, Method
from tiling.codegen.lines import indented, plain, words
from tiling.codegen.names import ASCENDC, pascal, tag, unused_name
from tiling.codegen.outlining import Outlined, outlined
from tiling.codegen.scalars import Text
from tiling.codegen.statements import Declaration, Lines, Statements, Variable, scalar_type
from tiling.core.dtypes import BFLOAT16, FLOAT16, FLOAT64, UINT16, DType
from tiling.core.errors import TilingError, Unsupported
from tiling.kernel import hardware, repeats
from tiling.kernel import program as ir
from tiling.kernel.arithmetic import rounded
from tiling.kernel.barriers import with_barriers
from tiling.kernel.expr import Expr, Scalar
from tiling.kernel.instructions import INSTRUCTIONS, REPEAT_BYTES, SORT_RUN, spelling
from tiling.ops.refusals import check_chip
from tiling.structs.layout import convert

LONG_OPERAND = 40  # characters
_HELPERS = (
    "MinOf",
    "MaxOf",
    "Bytes",
    "Blocks",
    "TensorAt",
    "Await",
    "ListTensorDesc",
    "MergeFours",
    "MergeTwo",
    "TransposeRows",
    "CopyCubeTiling",
)
_QUEUES = {
    "VECIN": "TQue<TPosition::VECIN, {depth}>",
    "VECOUT": "TQue<TPosition::VECOUT, {depth}>",
    "BIND": "TQueBind<TPosition::VECIN, TPosition::VECOUT, {depth}>",
    "VECCALC": "TBuf<TPosition::VECCALC>",
}
_ROUTES = {
    ("MTE2", "V"): "TPosition::GM, TPosition::VECIN",
    ("V", "MTE3"): "TPosition::VECOUT, TPosition::GM",
}


def entry_tensors(program: ir.Program) -> list[ir.Tensor]:
    """A kernel object lies on the stack, with a member for each tensor, so very many inputs are a list."""
    inputs = [each for each in program.tensors if each.role == "input"]
    if len(inputs) <= hardware.MAX_SEPARATE_INPUTS or len({each.dtype for each in inputs}) > 1:
        return list(program.tensors)
    return [ir.Tensor("x", "input", 0, inputs[0].dtype, len(inputs)), *program.tensors[len(inputs) :]]


def print_kernel(program: ir.Program, platform: Platform) -> KernelClass:
    check_chip(program, platform, "this kernel", padded=False)
    if len(program.phases) > 1 and platform.arch not in hardware.SPLIT_CORES:
        raise TilingError("platform", f"{platform.name} has no SyncAll in hardware, which this kernel needs")
    return _Printer(with_barriers(program, platform.arch), platform).kernel()


class _Operands(list[str]):
    """In a spelling, it stands for all its items, or with an index for one."""

    def __str__(self) -> str:
        return ", ".join(self)


def _as_moved(copy: ir.Copy, arch: int) -> ir.Copy:
    """Where DataCopyPad has no form for bfloat16, it moves the same bits as integers."""
    if not copy.padded or copy.src.dtype != BFLOAT16 or arch not in hardware.NO_PADDED_BFLOAT16:
        return copy
    if isinstance(copy.fill, Expr):
        raise Unsupported("platform", "this chip cannot pad bfloat16 with a value from the tiling data")
    bits = None if copy.fill is None else int.from_bytes(pack(">f", rounded(copy.fill, BFLOAT16))[:2], "big")
    return replace(copy, dst=copy.dst.view(UINT16), src=copy.src.view(UINT16), fill=bits)


def _refs(program: ir.Program, arch: int) -> list[ir.Ref]:
    printed = [_as_moved(each, arch) if isinstance(each, ir.Copy) else each for each in program.statements()]
    values = [getattr(each, field.name) for each in printed for field in fields(each)]
    values += [arg for each in program.statements() if isinstance(each, ir.Call) for arg in each.args]
    return [value for value in values if isinstance(value, ir.Ref)]


def _is_scratch(base: ir.Tensor | ir.Local) -> bool:
    return isinstance(base, ir.Local) and base.buffer.position == "VECCALC"


def _subject(stage: ir.Stage) -> str:
    """The last tensor that a step copies, or else the last buffer that it writes."""
    inside = list(ir.walk(stage.body))
    names = [each.dst.base.name.removesuffix("Local") for each in inside if isinstance(each, ir.Call)]
    names += [each.gm.base.name for each in inside if isinstance(each, ir.Copy)]
    return pascal(re.sub(r"(?<=[a-z]{2})\d+$", "", names[-1])) if names else ""


class _Printer(Statements):
    core, cores, tiling = "core_", "cores_", "tiling_->"

    def __init__(self, program: ir.Program, platform: Platform) -> None:
        super().__init__(program)
        self.platform = platform
        self.methods: dict[str, Method] = {}
        self.shared: dict[str, Method] = {}
        self.phases = outlined(program.phases)
        self.tensors = entry_tensors(program)
        self.listed = set(program.tensors) - set(self.tensors)
        # A tensor or a TBuf has one C++ name for each type that it is seen as.
        self.views: dict[ir.Tensor | ir.Local, dict[DType, str]] = {}
        for ref in _refs(program, platform.arch):
            self.views.setdefault(ref.base, {})[ref.dtype] = ""
        for base, views in self.views.items():
            stem = base.name + "Gm" * isinstance(base, ir.Tensor)
            views |= {dtype: stem + tag(dtype).title() * (len(views) > 1) for dtype in views}
        self.reserved = frozenset(buffer.name for buffer in program.buffers) | frozenset(
            view for base, views in self.views.items() if _is_scratch(base) for view in views.values()
        )
        # Steps of one kind are told apart by what they work on.
        stages = {(each.name, _subject(each)) for each in program.statements() if isinstance(each, ir.Stage)}
        self.varied = {name for name, count in Counter(name for name, _ in stages).items() if count > 1}

    def kernel(self) -> KernelClass:
        program = self.program
        [process] = self.settled(self._process)
        init, members, used = [], [], []
        for tensor in self.tensors:
            if tensor not in self.views and tensor in program.tensors:
                continue
            used.append(name := "workspace" if tensor.role == "workspace" else tensor.name)
            if tensor.parts and self.platform.arch in hardware.NO_LIST_DESCRIPTOR:
                init.append(f"{name}List = {name};")
                members.append(f"GM_ADDR {name}List;")
                continue
            if tensor.parts:
                init.append(f"{name}List.Init(reinterpret_cast<__gm__ void*>({name}));")
                members.append(f"ListTensorDesc {name}List;")
                continue
            for dtype, view in self.views[tensor].items():
                init.append(f"{view}.SetGlobalBuffer(reinterpret_cast<__gm__ {dtype.ctype}*>({name}));")
                members.append(f"GlobalTensor<{dtype.ctype}> {view};")
        for buffer in program.buffers:
            init += self._init_buffer(buffer)
        members += self._buffer_members()
        if product := cube.matmul_of(program):
            init += cube.OBJECT_INIT
            members += cube.object_members(product)
        methods = list(self.methods.values())
        bodies = [line for method in (*methods, *self.shared.values()) for line in method.body]
        needed = words([*init, *process, *members, *bodies])
        for name, query in ((self.cores, "GetBlockNum"), (self.core, "GetBlockIdx")):
            if name in needed:
                init.insert(0, f"{name} = {query}();")
                members.insert(0, f"int64_t {name};")
        arguments = [tensor.name for tensor in self.tensors if tensor.role != "workspace"]
        helpers = [helper for helper in _HELPERS if helper in needed]
        task_type = "KERNEL_TYPE_MIX_AIV_1_0" if len(program.phases) > 1 else "KERNEL_TYPE_AIV_ONLY"
        task_type = cube.TASK_TYPE if product else task_type
        chosen = task_type if self.platform.arch in hardware.SPLIT_CORES else None
        has_macros = self.platform.arch not in hardware.NO_TILING_MACROS
        return KernelClass(
            replace(program.struct, name=""),
            arguments,
            used,
            used,
            init,
            process,
            methods,
            members,
            helpers,
            list(self.shared.values()),
            chosen,
            has_macros,
        )

    def _process(self) -> list[list[str]]:
        self.methods, self.scope = {}, ChainMap()
        lines: Lines = [
            Declaration(self.introduce(name, variable.ctype), "{}") for name, variable in self.hoisted.items()
        ]
        for number, phase in enumerate(self.phases):
            lines += ["SyncAll();"] * bool(number) + self.statements(phase)
        return [self.finished(lines)]

    def _init_buffer(self, buffer: ir.Buffer) -> list[str]:
        count = "" if buffer.position == "VECCALC" else f"{buffer.count}, "
        lines = [f"pipe->InitBuffer({buffer.name}, {count}{self.code(buffer.bytes)});"]
        lines += [
            f"{view} = {buffer.name}.Get<{dtype.ctype}>();" for view, dtype in self._scratch_views(buffer)
        ]
        if isinstance(buffer.when, Expr):
            return [f"if ({self.condition(buffer.when).code}) {{", *indented(lines), "}"]
        return lines * bool(buffer.when)

    def _scratch_views(self, buffer: ir.Buffer) -> list[tuple[str, DType]]:
        own = (views for base, views in self.views.items() if _is_scratch(base) and base.buffer == buffer)  # type: ignore[union-attr]
        return [(view, dtype) for views in own for dtype, view in views.items()]

    def _buffer_members(self) -> list[str]:
        by_type: dict[str, list[str]] = {}
        for buffer in self.program.buffers:
            by_type.setdefault(_QUEUES[buffer.position].format(depth=1), []).append(buffer.name)
        for view, dtype in (each for buffer in self.program.buffers for each in self._scratch_views(buffer)):
            by_type.setdefault(f"LocalTensor<{dtype.ctype}>", []).append(view)
        return [f"{ctype} {', '.join(names)};" for ctype, names in by_type.items()]

    def instruction(self, statement: ir.Statement) -> Lines:
        # An operand may add a declaration of its own, which must come first.
        before: Lines = []
        match statement:
            case ir.Stage():
                return [self._stage(statement)]
            case ir.QueueOp():
                return self._queue_op(statement)
            case ir.Sync(setter, waiter):
                if setter == waiter or self.platform.arch in hardware.NO_FLAG_PAIRS:
                    return [f"PipeBarrier<PIPE_{setter if setter == waiter else 'ALL'}>();"]
                return [f"Await<HardEvent::{setter}_{waiter}>();"]
            case ir.Require(condition, code, text):
                line = f'assert({self.condition(condition).code}, "[{code}] {plain(text)}\\n");'
                # Arch 1001 cannot assert on the device.
                return ["#ifdef ASCENDC_CPU_DEBUG", line, "#endif"] if self.platform.arch == 1001 else [line]
            case ir.GetValue(name, src):
                value = Text(f"{self._whole(src, before)}.GetValue({self.code(src.offset)})", src.dtype.ctype)
                if src.dtype in (FLOAT16, BFLOAT16):
                    widen = "ToFloat" if src.dtype == BFLOAT16 else "static_cast<float>"
                    value = Text(f"{widen}({value.code})", "float")
                return before + self.declare(name, scalar_type(src.dtype), value.code)
            case ir.SetValue(dst, element):
                operands = f"{self.code(dst.offset)}, {self._element(element, dst.dtype)}"
                line = f"{self._whole(dst, before)}.SetValue({operands});"
            case ir.MatMul(c, a, b, bias, rows, columns):
                addresses = [self._address(ref, before) for ref in (c, a, b, bias) if ref]
                return [*cube.object_calls(statement, f"{self.code(rows)}, {self.code(columns)}", addresses)]
            case ir.Copy():
                line = self._copy(_as_moved(statement, self.platform.arch), before)
            case _:
                assert isinstance(statement, ir.Call)
                line = self._call(statement, before)
        return [*before, line]

    def _loop(self, loop: ir.For) -> Lines:
        if not isinstance(loop, Outlined):
            return super()._loop(loop)
        before: Lines = []
        given = [Text(self._whole(ref, before), f"LocalTensor<{ref.dtype.ctype}>") for _, ref in loop.tensors]
        given += [self.text(value) for _, value in loop.scalars]
        outer, self.scope = self.scope, ChainMap()
        names = [name for name, _ in (*loop.tensors, *loop.scalars)]
        taken = [self.introduce(name, text.ctype) for name, text in zip(names, given, strict=True)]
        parameters = ", ".join(
            f"const {each.ctype}& {each.name}" if "<" in each.ctype else f"{each.ctype} {each.name}"
            for each in taken
        )
        body, self.scope = self.block(loop.function), outer
        name = f"{loop.stem}_{hashlib.sha256(repr((parameters, body)).encode()).hexdigest()[:12]}"
        self.shared[name] = Method(name, parameters, body)
        return [*before, f"{name}({', '.join(text.code for text in given)});"]

    def _stage(self, stage: ir.Stage) -> str:
        outer = self.scope
        # A method takes the variables that it uses, but declares its own helper variables.
        self.scope = ChainMap({name: variable for name, variable in outer.items() if name[0] != "#"})
        writes = [(variable, variable.writes) for variable in self.scope.values()]
        body = self.block(stage.body)
        self.scope, used = outer, words(body)
        taken = [
            (variable, variable.writes > earlier or variable.ctype.startswith("LocalTensor"))
            for variable, earlier in writes
            if variable.name in used
        ]
        parameters = ", ".join(f"{each.ctype}{'&' * changed} {each.name}" for each, changed in taken)
        others = [name for name, method in self.methods.items() if method[1:] != (parameters, body)]
        name = unused_name(
            stage.name + _subject(stage) * (stage.name in self.varied),
            others,
            ASCENDC,
            _HELPERS,
            ("Init", "Process"),
        )
        self.methods[name] = Method(name, parameters, body)
        return f"{name}({', '.join(variable.name for variable, _ in taken)});"

    def _queue_op(self, step: ir.QueueOp) -> Lines:
        queue, name = step.local.buffer.name, step.local.name
        route = [_ROUTES[step.route]] if step.route in _ROUTES else []
        if step.op in ("EnQue", "FreeTensor"):
            return [f"{queue}.{step.op}{''.join(f'<{each}>' for each in route)}({self.variable(name).name});"]
        value = f"{queue}.{step.op}<{', '.join([*route, step.dtype.ctype])}>()"
        lines = self.declare(name, f"LocalTensor<{step.dtype.ctype}>", value)
        self.scope[name].writes += 1  # FreeTensor takes no const tensor
        return lines

    def _helper_variable(self, name: str, ctype: str, value: str, before: Lines) -> Variable:
        """One that the program does not know. It is declared where it is first needed."""
        if (key := f"#{name}") not in self.scope:
            self._declare_helper(key, name, ctype, value, before)
        return self.scope[key]

    def _declare_helper(self, key: str, name: str, ctype: str, value: str, before: Lines) -> None:
        self.scope[key] = Variable(self.free_name(name), ctype)
        before.append(Declaration(self.scope[key], value))

    def _brief(self, name: str, value: Scalar, before: Lines) -> str:
        """A long operand gets a variable, which serves its own block until what it reads is written."""
        if len(code := self.code(value)) <= LONG_OPERAND:
            return code
        read = words([code])
        key = f"#{code} {[each.writes for each in self.scope.values() if each.name in read]}"
        if key not in self.scope.maps[0]:
            self._declare_helper(key, name, "int64_t", code, before)
        return self.scope[key].name

    def _whole(self, ref: ir.Ref, before: Lines) -> str:
        """The tensor that an address lies in, seen as the address's type."""
        base, ctype = ref.base, ref.dtype.ctype
        view, local_type = self.views.get(base, {}).get(ref.dtype, ""), f"LocalTensor<{ctype}>"
        if isinstance(base, ir.Tensor) and base in self.listed:
            return f"TensorAt<{ctype}>({self.tensors[0].name}List, {base.index})"
        if isinstance(base, ir.Tensor):
            return f"TensorAt<{ctype}>({base.name}List, {self.code(ref.part)})" if base.parts else view
        if base.buffer.position == "VECCALC":
            return view
        local = self.variable(base.name)
        return local.name if local.ctype == local_type else f"{local.name}.ReinterpretCast<{ctype}>()"

    def _address(self, ref: ir.Ref, before: Lines) -> str:
        return self._whole(ref, before) + (f"[{self.code(ref.offset)}]" if ref.offset != 0 else "")

    def _element(self, value: Scalar, dtype: DType) -> str:
        """A scalar operand. The API deduces one type from it and from the tensors, so they must agree."""
        if isinstance(value, Expr):
            text = self.text(value)
            if dtype.is_float and dtype != FLOAT64 and text.ctype != dtype.ctype:
                text = self.cast("float", self.cast("int64_t", text) if text.ctype[0] == "u" else text)
            return f"ToBfloat16({text.code})" if dtype == BFLOAT16 else self.cast(dtype.ctype, text).code
        if dtype.is_float:
            text = self.literal(float(value) if dtype == FLOAT64 else rounded(value, dtype), dtype == FLOAT64)
        else:
            text = self.literal(convert(dtype.ctype, value))
        # Which type a long literal has differs between compilers.
        return self.cast(dtype.ctype, text._replace(ctype="") if dtype.itemsize == 8 else text).code

    def _copy(self, copy: ir.Copy, before: Lines) -> str:
        dtype, block = copy.src.dtype, self.platform.block_bytes
        operands = [self._address(copy.dst, before), self._address(copy.src, before)]
        if not copy.padded and copy.rows == 1:
            return f"DataCopy({', '.join(operands)}, {self._brief('count', copy.count, before)});"

        def length(elements: Scalar) -> Scalar:
            return elements * dtype.itemsize if copy.padded else elements // (block // dtype.itemsize)

        gaps = [length(copy.gm_gap), copy.ub_gap][:: 1 if copy.loads else -1]
        extent = [length(copy.count)] if copy.rows == 1 else [length(copy.count), copy.rows, *gaps]
        named = zip(("length", "pieces", "srcGap", "dstGap"), extent, strict=False)
        given = ", ".join(self._brief(name, value, before) for name, value in named)
        operands.append(f"{'Bytes' if copy.padded else 'Blocks'}({given})")
        if copy.padded and copy.loads:
            padding = ""
            if (copy.left, copy.right) != (0, 0):
                sides = (self._narrow("uint8_t", side) for side in (copy.left, copy.right))
                fill = self._element(0 if copy.fill is None else copy.fill, dtype)
                padding = ", ".join((self.code(copy.fill is not None), *sides, fill))
            operands.append(f"DataCopyPadExtParams<{dtype.ctype}>{{{padding}}}")
        return f"{copy.name}({', '.join(operands)});"

    def _narrow(self, ctype: str, value: Scalar) -> str:
        """Braces take a wider value only if it is a constant."""
        return self.cast(ctype, self.text(value)).code if isinstance(value, Expr) else self.code(value)

    def _call(self, call: ir.Call, before: Lines) -> str:
        entry = INSTRUCTIONS[call.name]
        dst = self._address(call.dst, before)
        operands = [
            self._address(arg, before)
            if isinstance(arg, ir.Ref)
            else self.code(arg)
            if kind == "length"
            else self._element(arg, call.dtype)
            for arg, kind in zip(call.args, entry.operands, strict=False)
        ]
        values = {"name": call.name, "dst": dst, "operands": ", ".join(operands), "mode": call.mode}
        if call.repeat:
            mask, times = (
                self._brief("mask", call.count, before),
                self._brief("repeats", call.repeat.times, before),
            )
            strides, block_strides = (
                _Operands(self._brief("stride", stride, before) for stride in group)
                for group in (call.repeat.strides, call.repeat.block_strides)
            )
            form = f"{repeats.form_of(call).ascendc};"
            return form.format(
                **values, count=mask, times=times, strides=strides, block_strides=block_strides
            )
        form = spelling(entry.ascendc, call.mode, call.dtype)
        values["last"] = "TENSOR" if isinstance(call.args[-1], ir.Ref) else "SCALAR"
        step = 2 if "pairs" in entry.operands else 1
        values |= {"count": self._brief("lanes", call.count, before), "lanes": self.code(call.count * step)}
        values["repeats"] = self._narrow(
            "uint16_t", call.count // (REPEAT_BYTES // call.dtype.itemsize // step)
        )
        values["runs"] = self.code(call.count // SORT_RUN)
        if "{kept}" in form:
            kept = self._helper_variable("keptCount", "uint64_t", "0", before)
            kept.writes, values["kept"] = 1, kept.name
        return f"{form.format_map(values)};"
