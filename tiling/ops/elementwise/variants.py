"""An expression's kernel for one layout: its key, its tile, what the chip lacks for it, and its reference."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tiling.core import limits
from tiling.core.dtypes import COMPLEX32, DType
from tiling.core.errors import TilingError
from tiling.core.findings import Finding
from tiling.core.frozen import FrozenDict
from tiling.core.integers import Math, Number
from tiling.flat.convention import Convention
from tiling.flat.extent import PADDING_NOTE
from tiling.flat.partition import Partition, split
from tiling.kernel import hardware
from tiling.kernel.instructions import INSTRUCTIONS, REPEAT_BYTES
from tiling.kernel.program import Call, Copy, Program
from tiling.ops.elementwise.boxes import LINE_BYTES, PITCH
from tiling.ops.elementwise.formula import Formula
from tiling.ops.elementwise.functions import CASTABLE
from tiling.ops.elementwise.kernel import Writer, copy_program
from tiling.ops.elementwise.layout import Layout, Mode
from tiling.ops.elementwise.views import Operands
from tiling.ops.flat import FlatVariant, choose_tile, largest_tile, same_bits, split_fields
from tiling.ops.refusals import check_chip
from tiling.ops.sizing import CORE_BYTES, most_gathered
from tiling.plans import AnySize, Plan, Settings, Variant, Verdict

KEYED_OPERANDS = 4  # so that a key has at most 15 digits, and survives JSON


class Elementwise(Variant):
    def __init__(self, settings: Settings, formula: Formula, layout: Layout) -> None:
        self.settings, self.formula, self.layout = settings, formula, layout
        self.output, self.buffering = formula.nodes[-1].dtype, settings.buffering or 2
        dtypes = formula.operand_dtypes
        digits = f"{int(layout.reverses)}{min(layout.copy_loops, 9)}{layout.inner:02}{layout.loops:02}"
        for dtype, mode in list(zip(dtypes, layout.modes, strict=True))[:KEYED_OPERANDS]:
            digits += f"{_digit(dtype)}{mode.value}"
        self.key = int(f"{digits}{_digit(self.output)}")
        streamed = [dtypes[i] for i in formula.used if layout.modes[i] == Mode.WHOLE]
        self.narrowest = min(dtype.itemsize for dtype in (self.output, *streamed))

    @cached_property
    def program(self) -> Program:
        name, platform = self.settings.op.title().replace("_", ""), self.settings.platform
        if len(self.formula.nodes) == 1 and not self.layout.loops:
            return copy_program(name, self.formula, platform, self.buffering)
        return Writer(self.formula, self.layout, platform, self.buffering).program(name)

    def refuse_if_unfit(self) -> None:
        what = self.settings.op
        # Data that is only moved goes as words, whose type is not the user's.
        if len(self.formula.nodes) > 1:
            what += f" of {', '.join(dict.fromkeys(self.formula.dtypes))}"
        check_chip(self.program, self.settings.platform, what, padded=False)
        if (count := sum(buffer.count for buffer in self.program.buffers)) > hardware.MAX_BUFFERS:
            reason = f"{count} buffers, where a kernel has {hardware.MAX_BUFFERS}; split it in two"
            raise TilingError("attrs.expr", f"keeps too many values alive: {reason}")

    @cached_property
    def _room(self) -> tuple[int, int, int]:
        """By the program's own buffers: the largest tile, its unit, and the bytes that one unit takes."""
        calls = [statement for statement in self.program.statements() if isinstance(statement, Call)]
        compared = [call.dtype.itemsize for call in calls if INSTRUCTIONS[call.name].result == "bits"]
        unit = max(
            PITCH if self.layout.loops else 32 // self.narrowest, REPEAT_BYTES // min(compared, default=256)
        )
        most = most_gathered() if self.layout.inner else limits.COPY_BYTES // 16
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

    @abstractmethod
    def last_runs(self, plan: Plan) -> list[int]:
        """The elements in the last copy of the output, and then of each operand."""

    def findings(self, plan: Plan) -> list[Finding]:
        return super().findings(plan) + self._padding_findings(plan)

    def _padding_findings(self, plan: Plan) -> list[Finding]:
        """Without DataCopyPad the last copy of each tensor is rounded up."""
        if plan.platform.has_datacopypad or not plan.outputs[0].elements:
            return []
        names = ["y", *(f"x{source}" for source in self.formula.sources)]
        copies = [statement for statement in self.program.statements() if isinstance(statement, Copy)]
        moved = {ref.base.name for copy in copies for ref in (copy.src, copy.dst)}
        dtypes = [self.output, *self.formula.operand_dtypes]
        for name, dtype, run in zip(names, dtypes, self.last_runs(plan), strict=True):
            if name in moved and (excess := -run * dtype.itemsize % plan.platform.block_bytes):
                text = f"without DataCopyPad, {name} needs {excess} B of padding behind it"
                text += f"\n{PADDING_NOTE}" * (name == "y")
                return [Finding("past_end", "warning", text, bytes=excess, elements=excess // dtype.itemsize)]
        return []

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        from tiling.ops.elementwise.reference import verdict

        formula = self.formula
        if len(formula.nodes) > 1:
            return [verdict(formula.nodes, formula.viewer.arrays(inputs), outputs[0])]
        # As one word each, the pairs of complex32 keep the tensor's own rank.
        *words, output = (
            x.view("u4")[..., 0] if spec.dtype == COMPLEX32 else x
            for x, spec in zip([*inputs, *outputs], plan.inputs + plan.outputs, strict=True)
        )
        return same_bits(formula.viewer.arrays(words)[formula.used[0]], output)


def _digit(dtype: DType) -> int:
    return CASTABLE.index(dtype) + 1 if dtype in CASTABLE else 0


class Flat(Elementwise, FlatVariant):
    has_timings = True

    def solve(self, m: Math, elements: Number, cores: Number) -> tuple[Partition, FrozenDict]:
        line, cores = LINE_BYTES // self.narrowest, m.named("wantedCores", self.cores_for(m, elements, cores))
        partition = split(m, elements, line, cores, self.tile, trim=True, fill_big=False)
        return partition, split_fields(partition)

    def serves(self, elements: Number) -> Number:
        """A transpose or a slice is flat for some shapes only."""
        viewer = self.formula.viewer
        return isinstance(viewer, Operands) and not viewer.transposed

    def convention(self, plan: Plan) -> Convention:
        elements = plan.outputs[0].elements
        return Convention(elements, self.output.itemsize, plan.platform, True, None, wide_offsets=True)

    def last_runs(self, plan: Plan) -> list[int]:
        elements = plan.outputs[0].elements
        return [elements, *(elements if mode == Mode.WHOLE else 1 for mode in self.layout.modes)]


class Alike(Flat, AnySize):
    """Flat at any size, unlike a transpose or a slice that only happens to be flat for one shape."""
