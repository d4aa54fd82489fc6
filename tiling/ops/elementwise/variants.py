"""Plans an expression: flat if no input is broadcast beyond a single element, else in boxes."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from tiling.checker.convention import Convention
from tiling.checker.extent import PADDING_NOTE
from tiling.core import limits
from tiling.core.dtypes import DType
from tiling.core.errors import TilingError, show
from tiling.core.findings import Finding
from tiling.core.frozen import freeze
from tiling.core.partition import INTS, Math, Number, Partition, ceil_div, owner, round_up, split
from tiling.core.shapes import Shape, TensorSpec
from tiling.kernel import hardware
from tiling.kernel.instructions import INSTRUCTIONS, REPEAT_BYTES
from tiling.kernel.program import Call, Copy, Program
from tiling.ops.elementwise import boxes as boxing
from tiling.ops.elementwise.boxes import LINE_BYTES, PITCH, Boxes, Pattern, Stream
from tiling.ops.elementwise.functions import CASTABLE
from tiling.ops.elementwise.graph import Nodes
from tiling.ops.elementwise.kernel import Layout, Mode, Writer, copy_program
from tiling.ops.flat import FlatVariant, choose_tile, largest_tile, same_bits, split_fields
from tiling.ops.operator import Tensors
from tiling.plans import Plan, Settings, Variant, Verdict

CORE_BYTES = 4096  # less work than this does not pay for starting one more core
GATHER_ELEMENTS = 255 * 64  # its count form has at most 255 repeats
KEYED_INPUTS = 5


class Formula(NamedTuple):
    """An expression for given input types. `axis` is that along which the 1-D later inputs lie, if any."""

    nodes: Nodes
    dtypes: tuple[DType, ...]
    axis: int | None = None

    @property
    def used(self) -> list[int]:
        return [node.value for node in self.nodes if node.op == "input"]

    def aligned(self, shapes: list[Shape]) -> list[Shape]:
        """The inputs' shapes as NumPy broadcasts them."""
        if self.axis is None:
            return shapes
        if all(math.prod(shape) == 1 for shape in shapes[1:]):
            return [shapes[0], *[()] * (len(shapes) - 1)]
        x, axis = shapes[0], self.axis
        if not -len(x) <= axis < len(x):
            raise TilingError("attrs.axis", f"{axis} is no axis of {list(x)}")
        for shape in shapes[1:]:
            if shape != (x[axis],):
                wanted = f"one element, or [{x[axis]}] for axis {axis} of {list(x)}"
                raise TilingError("inputs", f"a scale and its zero point have {wanted}, not {list(shape)}")
        return [x, *[(x[axis], *[1] * (len(x) - 1 - axis % len(x)))] * (len(shapes) - 1)]


class Elementwise(Variant):
    def __init__(self, settings: Settings, formula: Formula, layout: Layout) -> None:
        self.settings, self.formula, self.layout = settings, formula, layout
        self.output, self.buffering = formula.nodes[-1].dtype, settings.buffering or 2
        digits = [layout.inner // 10, layout.inner % 10, layout.loops // 10, layout.loops % 10]
        for dtype, mode in list(zip(formula.dtypes, layout.modes, strict=True))[:KEYED_INPUTS]:
            digits += [_digit(dtype), mode]
        self.key = int("".join(str(int(digit)) for digit in (*digits, _digit(self.output))))
        streamed = [formula.dtypes[i] for i in formula.used if layout.modes[i] == Mode.WHOLE]
        self.narrowest = min(dtype.itemsize for dtype in (self.output, *streamed))

    @cached_property
    def program(self) -> Program:
        settings, formula = self.settings, self.formula
        name = settings.op.title().replace("_", "")
        if len(formula.nodes) == 1:
            return copy_program(name, formula.dtypes, formula.used[0], settings.platform, self.buffering)
        return Writer(formula.nodes, formula.dtypes, self.layout, settings.platform, self.buffering).program(
            name
        )

    @cached_property
    def _unfit(self) -> tuple[str, str] | None:
        platform, what = (
            self.settings.platform,
            f"{self.settings.op} of {', '.join(dict.fromkeys(self.formula.dtypes))}",
        )
        if lacking := hardware.missing(self.program, platform):
            return "platform", f"{platform.name} has no {', no '.join(lacking[:4])}, which {what} needs"
        if (count := sum(buffer.count for buffer in self.program.buffers)) > hardware.MAX_BUFFERS:
            reason = (
                f"keeps too many values alive: {count} buffers, where a kernel has {hardware.MAX_BUFFERS}"
            )
            return "attrs.expr", f"{reason}; split it in two"
        return None

    def refuse_if_unfit(self) -> None:
        if self._unfit:
            raise TilingError(*self._unfit)

    @cached_property
    def _room(self) -> tuple[int, int, int]:
        """By the program's own buffers: the largest tile, its unit, and the bytes that one unit takes."""
        calls = [statement for statement in self.program.statements() if isinstance(statement, Call)]
        compared = [call.dtype.itemsize for call in calls if INSTRUCTIONS[call.name].result == "bits"]
        unit = max(
            PITCH if self.layout.loops else 32 // self.narrowest, REPEAT_BYTES // min(compared, default=256)
        )
        most = GATHER_ELEMENTS if Mode.SPREAD in self.layout.modes else limits.COPY_BYTES // 16
        largest, least_bytes = largest_tile(self.program, self.settings.platform, unit, most)
        return largest, unit, least_bytes

    @property
    def largest(self) -> int:
        return self._room[0]

    @cached_property
    def tile(self) -> int:
        """Whole 512 B lines where UB has the room."""
        line = max(LINE_BYTES // self.narrowest, self._room[1])
        return choose_tile(self.settings, self.largest // line * line or self.largest, *self._room)

    def cores_for(self, m: Math, elements: Number, cores: Number) -> Number:
        return m.maximum(m.minimum(cores, elements // (CORE_BYTES // self.narrowest)), 1)

    def padding(self, plan: Plan, last_runs: Sequence[int]) -> list[Finding]:
        """Without DataCopyPad each tensor's last copy is rounded up. The output comes first."""
        if plan.platform.has_datacopypad or not plan.outputs[0].elements:
            return []
        names = ["y", *(f"x{i}" for i in range(len(plan.inputs)))]
        loaded = {
            statement.src.base.name for statement in self.program.statements() if isinstance(statement, Copy)
        }
        for name, spec, run in zip(names, plan.outputs + plan.inputs, last_runs, strict=True):
            excess = -run * spec.dtype.itemsize % plan.platform.block_bytes
            if excess and (name == "y" or name in loaded):
                text = f"without DataCopyPad, {name} needs {excess} B of padding behind it"
                message = f"{text}\n{PADDING_NOTE}" if name == "y" else text
                return [
                    Finding(
                        "past_end", "warning", message, bytes=excess, elements=excess // spec.dtype.itemsize
                    )
                ]
        return []

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        from tiling.ops.elementwise.reference import verdict

        if len(self.formula.nodes) == 1:
            return same_bits(inputs[self.formula.used[0]], outputs[0])
        shapes = self.formula.aligned([spec.shape for spec in plan.inputs])
        return [
            verdict(
                self.formula.nodes, [x.reshape(s) for x, s in zip(inputs, shapes, strict=True)], outputs[0]
            )
        ]


def _digit(dtype: DType) -> int:
    return CASTABLE.index(dtype) + 1 if dtype in CASTABLE else 0


class Flat(Elementwise, FlatVariant):
    def solve(self, m: Math, elements: Number, cores: Number) -> Partition:
        line = LINE_BYTES // self.narrowest
        return split(
            m, elements, line, self.cores_for(m, elements, cores), self.tile, trim=True, fill_big=False
        )

    def convention(self, plan: Plan) -> Convention:
        elements = plan.outputs[0].elements
        return Convention(elements, self.output.itemsize, plan.platform, True, None, wide_offsets=True)

    def findings(self, plan: Plan) -> list[Finding]:
        return super().findings(plan) + self.padding(
            plan, [spec.elements for spec in plan.outputs + plan.inputs]
        )


class Boxed(Elementwise):
    unit = "box"

    def findings(self, plan: Plan) -> list[Finding]:
        values = plan.values
        runs = [
            1 if mode == Mode.SINGLE else values.get(f"x{i}RunTail", values["runTail"])
            for i, mode in enumerate(self.layout.modes)
        ]
        return self.padding(plan, [values["runTail"], *runs])

    def locate(self, plan: Plan, index: int) -> tuple[int, int, int] | None:
        _, dims, patterns = _merged(self.formula, tuple(plan.inputs))
        box, offset = _cut(self.settings, self.formula, dims, patterns)[0].box_of(index)
        core, loop = owner(plan.split, box)
        return core, loop, offset


@lru_cache(maxsize=256)
def flat_variant(settings: Settings, formula: Formula, modes: tuple[Mode, ...]) -> Flat:
    flat = Flat(settings, formula, Layout(modes))
    flat.refuse_if_unfit()
    return flat


_boxed = lru_cache(maxsize=256)(Boxed)


def _merged(formula: Formula, inputs: Tensors) -> tuple[Shape, Shape, tuple[Pattern, ...]]:
    """The output's shape, its merged axes, and each input's pattern. An unused input counts as whole."""
    shapes, used = formula.aligned([spec.shape for spec in inputs]), set(formula.used)
    output = boxing.broadcast([shapes[i] for i in used])
    if math.prod(output) > limits.ELEMENTS:
        raise TilingError(
            "inputs", f"they broadcast to {show(list(output))}, above the limit of 2^48 elements"
        )
    dims, patterns = boxing.merge([shape if i in used else output for i, shape in enumerate(shapes)], output)
    return output, dims, tuple(patterns)


def _mode(pattern: Pattern, boxes: Boxes | None = None) -> Mode:
    if all(pattern) or not any(pattern):
        return Mode.WHOLE if all(pattern) else Mode.SINGLE
    return Mode.SPREAD if boxes is None or boxes.spreads(pattern) else Mode.REPEATED


@lru_cache(maxsize=16)
def _cut(
    settings: Settings, formula: Formula, dims: Shape, patterns: tuple[Pattern, ...]
) -> tuple[Boxes, Boxed, int]:
    """The boxes, the variant that runs them, and its tile."""
    platform, elements = settings.platform, math.prod(dims)
    # The variant depends on the boxes, and they on its tile; so start from the hungriest variant.
    hungriest = _boxed(settings, formula, Layout(tuple(map(_mode, patterns)), loops=2, inner=2))
    resident, used = hungriest.layout.resident(), formula.used
    streams = [Stream((True,) * len(dims), hungriest.output.itemsize)]
    streams += [
        Stream(patterns[i], formula.dtypes[i].itemsize, i in resident) for i in used[:16] if any(patterns[i])
    ]
    cores = hungriest.cores_for(INTS, elements, settings.core_limit)
    step = None if platform.has_datacopypad else max(platform.block_bytes // hungriest.output.itemsize, 1)
    tile = hungriest.tile
    while True:
        capacity = min(tile, round_up(ceil_div(elements, cores), PITCH))
        boxes = boxing.choose(dims, streams, capacity, cores, step) or boxing.choose(
            dims, streams, tile, cores, step
        )
        if boxes is None:
            reason = f"rows of {dims[-1]:,} elements do not end on a {platform.block_bytes} B block"
            raise TilingError(
                "platform", f"{platform.name} has no DataCopyPad, and this broadcast's {reason}"
            )
        modes = tuple(_mode(pattern, boxes) for pattern in patterns)
        inner = len(dims) - boxes.split if Mode.SPREAD in modes else 0
        boxed = _boxed(settings, formula, Layout(modes, boxes.split + 1 + (boxes.row_axis is None), inner))
        boxed.refuse_if_unfit()
        if boxed.largest >= tile:
            return boxes, boxed, tile
        tile = boxed.tile


def _box_fields(
    boxes: Boxes, layout: Layout, patterns: Sequence[Pattern], tile: int, dealt: Partition
) -> dict[str, Any]:
    dims, row_axis = boxes.dims, boxes.row_axis
    axes = [boxes.split, row_axis, *(axis for axis in range(boxes.split) if axis != row_axis)]
    whole = (True,) * len(dims)
    values = {
        "smallCoreBoxNum": dealt.small.elements,
        "bigCoreBoxNum": dealt.big.elements,
        "tailBlockNum": dealt.big_cores,
        "tileDataNum": tile,
        "runLength": boxes.run(),
        "runTail": boxes.run(last=True),
        "rowNum": boxes.rows,
        "rowTail": 1 if row_axis is None else boxes.last_extent(row_axis),
        "boxCount": [1 if axis is None else boxes.count(axis) for axis in axes],
        "boxPeriod": [1 if axis is None else boxes.period(axis) for axis in axes],
        "innerPeriod": boxing.strides(dims, whole)[boxes.split :],
    }
    tensors = [(f"x{i}", p, mode) for i, (p, mode) in enumerate(zip(patterns, layout.modes, strict=True))]
    for name, pattern, mode in [("y", whole, Mode.REPEATED), *tensors]:
        if mode >= Mode.REPEATED:
            strides = boxing.strides(dims, pattern)
            alone = boxes.run() if mode == Mode.REPEATED else 0
            # An element's place is the sum of these weights times (its column in the box // innerPeriod).
            carried = [stride * size for stride, size in zip(strides[1:], dims[1:], strict=True)] + [0]
            values |= {
                f"{name}Stride": [0 if axis is None else strides[axis] * boxes.extent(axis) for axis in axes],
                f"{name}RowStride": alone if row_axis is None else strides[row_axis],
                f"{name}RunLength": boxes.run(pattern),
                f"{name}RunTail": boxes.run(pattern, last=True),
                f"{name}InnerWeight": [a - b for a, b in zip(strides, carried, strict=True)][boxes.split :],
            }
    return values


def plan(settings: Settings, formula: Formula, inputs: Tensors) -> Plan:
    shape, dims, patterns = _merged(formula, inputs)
    elements, outputs = math.prod(shape), (TensorSpec(shape, formula.nodes[-1].dtype),)
    if len(dims) < 2 or not elements:
        modes = tuple(_mode(pattern) if elements else Mode.WHOLE for pattern in patterns)
        flat = flat_variant(settings, formula, modes)
        partition = flat.solve(INTS, elements, settings.core_limit)
        return Plan(settings, inputs, outputs, flat, partition, split_fields(partition))
    boxes, boxed, tile = _cut(settings, formula, dims, patterns)
    cores = boxed.cores_for(INTS, elements, settings.core_limit)
    dealt = split(INTS, boxes.total, 1, cores, 1, trim=False, fill_big=False)
    values = _box_fields(boxes, boxed.layout, patterns, tile, dealt)
    fields = freeze({member.name: values[member.name] for member in boxed.program.struct.fields})
    return Plan(settings, inputs, outputs, boxed, dealt, fields)
