"""What can be said of a plan for a graph: its key, its findings, its reference, and who writes what."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tiling.core.dtypes import COMPLEX32, DType
from tiling.core.findings import Finding
from tiling.core.frozen import FrozenDict
from tiling.core.integers import INTS, Math, Number, ceil_div
from tiling.core.shapes import TensorSpec
from tiling.flat.convention import Convention
from tiling.flat.extent import PADDING_NOTE
from tiling.flat.partition import Partition, split
from tiling.graph.functions import FUNCTIONS
from tiling.graph.graph import Graph, Mistake, Node, ordered
from tiling.graph.sizes import Dims, Sizes
from tiling.graph.views import SLICE, VIEWS
from tiling.kernel.expr import Scalar, evaluate
from tiling.kernel.instructions import INSTRUCTIONS, REPEAT_BYTES
from tiling.kernel.padding import ends
from tiling.kernel.program import Call, Program
from tiling.lower.kernel import Lowered
from tiling.lower.nests import PART
from tiling.ops.flat import LINE_BYTES, FlatVariant, flat_tile, same_bits, split_fields
from tiling.ops.traced import shapes_of
from tiling.plans import AnySize, Plan, Settings, Variant, Verdict
from tiling.schedule.fit import Fit
from tiling.schedule.grid import CORE_BYTES, Axis, cores_for, locate
from tiling.schedule.keys import tiling_key
from tiling.schedule.loops import COLUMN, LAYER, PLANE, ROLES, ROW, Loops, Method, loads
from tiling.schedule.pieces import Store, View
from tiling.schedule.summary import summary
from tiling.schedule.tiles import MAX_LANES, TILE_FIELDS

_MOVES = {"input", "reshape", "expand", *(function.name for function in (*VIEWS, SLICE))}
_REDUCTIONS = {
    Method.ROW_IN_UB: "row in UB",
    Method.STREAMED: "streamed",
    Method.ACROSS_CORES: "across cores",
}


class Output(NamedTuple):
    """A node's elements in their own order, under another shape."""

    node: Node
    shape: Dims


# From a graph, which has the inputs, and an operator's attributes to its outputs.
Describe = Callable[[Graph, FrozenDict], Sequence[Node | Output]]


class Computation:
    """An operator's graph for one request."""

    def __init__(self, describe: Describe, settings: Settings, dtypes: Sequence[DType], sizes: Sizes) -> None:
        self.describe, self.graph = describe, Graph(FUNCTIONS, dtypes, sizes)
        try:
            described = describe(self.graph, settings.attrs)
        except Mistake as mistake:
            raise mistake.kind("dtype", f"{settings.op} {mistake}") from None
        given = [Output(each, each.shape) if isinstance(each, Node) else each for each in described]
        # An output is stored densely, so its last reshape takes no work.
        self.outputs = [Output(y.args[0] if y.op == "reshape" else y, shape) for y, shape in given]
        self.nodes = [output.node for output in self.outputs]


class GraphVariant(Variant):
    def __init__(
        self,
        settings: Settings,
        computation: Computation,
        loops: Loops,
        lowered: Lowered,
        method: Method,
        buffering: int,
    ) -> None:
        self.settings, self.computation, self.loops, self.lowered = settings, computation, loops, lowered
        self.method, self.buffering = method, buffering
        self.title, self.workspace = _REDUCTIONS.get(method, method.name.lower()), lowered.workspace
        self.dtypes = [node.dtype for node in computation.graph.inputs]
        self.views = [view for sweep in loops.sweeps for view in loads(sweep.formulas)]
        first = {view.tensor: view for view in reversed(self.views)}
        inputs = [(dtype, self._access(first[i]) if i in first else 0) for i, dtype in enumerate(self.dtypes)]
        flat = method == Method.FLAT
        kind, axes = (0, 0) if flat else (10 * method.value + buffering, len(loops.roles))
        # Which slices have a length of 1 decides the kernel, but shows in none of the other digits.
        ones = computation.graph.sizes.derived_ones
        kind += 100 * (sum(is_one << place for place, is_one in enumerate(ones)) % 83)
        self.key = tiling_key(kind, axes, inputs, computation.nodes[0].dtype)

    def _access(self, view: View) -> int:
        """0 for an input that moves along all axes, or 9 if transposed; else 1, and a bit for each role."""
        moving = {role for role, stride in zip(self.loops.roles, view.strides, strict=True) if stride.step}
        if all(stride.step for stride in view.strides):
            return 0 if view.strides[-1].elements == 1 else 9
        return 1 + (COLUMN in moving) + 2 * (ROW in moving) + 4 * bool(moving & {PLANE, LAYER})

    @property
    def program(self) -> Program:
        return self.lowered.program

    def findings(self, plan: Plan) -> list[Finding]:
        found = super().findings(plan)
        found += [Finding("ambiguous", "warning", text) for text in self.computation.graph.warnings]
        return found if plan.platform.has_datacopypad else found + self._padding(plan)[:1]

    def _padding(self, plan: Plan) -> list[Finding]:
        """Without DataCopyPad a copy is rounded up to whole blocks. An output's excess matters most."""
        found, reached = [], ends(self.program, plan.values, plan.block_dim)
        for tensor in sorted(reached, key=lambda tensor: tensor.role != "output"):
            spec = (plan.outputs if tensor.role == "output" else plan.inputs)[tensor.index]
            if (excess := reached[tensor] - spec.nbytes) > 0:
                text = f"without DataCopyPad, {tensor.name} needs {excess} B of padding behind it"
                text += f"\n{PADDING_NOTE}" * (tensor.role == "output")
                elements = excess // spec.dtype.itemsize
                found.append(Finding("past_end", "warning", text, bytes=excess, elements=elements))
        return found

    def sample(self, plan: Plan, draw: Callable[[TensorSpec], Any]) -> list[Any]:
        """Indices lie within the shortest table that they choose from."""
        arrays = super().sample(plan, draw)
        for node in ordered(self.computation.nodes, lambda each: each.args):
            if node.op == "lookup":
                table, indices = node.args
                arrays[indices.attrs["index"]] %= shapes_of(plan).value(table.shape[0])
        return arrays

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        from tiling.graph.reference import Reference

        # As one word each, the pairs of complex32 keep the tensor's own rank.
        specs = plan.inputs + plan.outputs
        arrays = [
            x.view("u4")[..., 0] if s.dtype == COMPLEX32 else x
            for x, s in zip([*inputs, *outputs], specs, strict=True)
        ]
        sizes = shapes_of(plan)
        nodes = Computation(self.computation.describe, plan.settings, self.dtypes, sizes).nodes
        reference, found = Reference(arrays[: len(inputs)], lambda dims: tuple(sizes.shape(dims))), []
        for node, actual in zip(nodes, arrays[len(inputs) :], strict=True):
            if all(each.op in _MOVES for each in ordered([node], lambda each: each.args)):
                found += same_bits(reference.moved(node).reshape(actual.shape), actual)
            else:
                found.append(Verdict(*reference.judge(node, actual)))
        return found


class Flat(GraphVariant, FlatVariant):
    """The vendor's split of one run of elements. Shares start on lines of the narrowest tensor."""

    has_timings = True

    @cached_property
    def narrowest(self) -> int:
        whole = [self.dtypes[view.tensor] for view in self.views if view.strides[0].step]
        return min(dtype.itemsize for dtype in (*whole, *(node.dtype for node in self.computation.nodes)))

    @cached_property
    def fit(self) -> Fit:
        calls = (statement for statement in self.program.statements() if isinstance(statement, Call))
        compared = [call.dtype.itemsize for call in calls if INSTRUCTIONS[call.name].result == "bits"]
        unit = max(
            self.settings.platform.block_bytes // self.narrowest, REPEAT_BYTES // min(compared, default=256)
        )
        return Fit(self.program, self.settings.platform, {"tileDataNum": unit})

    def tile_for(self, m: Math, ub_bytes: Number) -> Number:
        return flat_tile(m, self.settings, self.fit, ub_bytes, self.narrowest, int(MAX_LANES))

    @cached_property
    def tile(self) -> int:
        return int(self.tile_for(INTS, self.settings.platform.ub_bytes))

    def split(self, m: Math, elements: Number, cores: Number, tile: Number) -> Partition:
        cores = cores_for(m, elements, CORE_BYTES // self.narrowest, cores)
        return split(m, elements, LINE_BYTES // self.narrowest, cores, tile, trim=True, fill_big=False)

    def convention(self, plan: Plan) -> Convention:
        output = plan.outputs[0]
        return Convention(
            output.elements, output.dtype.itemsize, plan.platform, True, None, wide_offsets=True
        )


class Alike(Flat, AnySize):
    """Flat at any size, unlike a transpose or a reduction that only happens to be flat for one shape."""

    def solve(self, m: Math, elements: Number, cores: Number) -> tuple[Partition, FrozenDict]:
        partition = self.split(m, elements, cores, self.tile)
        return partition, FrozenDict({**split_fields(partition), **self.lowered.fields.values})


class Tiled(GraphVariant):
    unit = "tiles"

    def _axes(self, plan: Plan, sizes: Dims) -> list[Axis]:
        """The axes of a sweep, as numbers."""
        value = shapes_of(plan).value
        roles = (role for role in ROLES if role in self.loops.roles)
        return [
            Axis(r, value(self.loops.size(sizes, r)), plan.values.get(TILE_FIELDS.get(r, ""), 1))
            for r in roles
        ]

    def _passes(self, plan: Plan, axes: Sequence[Axis]) -> int:
        """Of one core along the reduced axes, for one tile of the kept ones."""
        along = math.prod(ceil_div(axis.size, axis.tile) for axis in axes if axis.name not in self.loops.kept)
        return int(ceil_div(along, plan.values.get("partNum", 1)))

    def schedule(self, plan: Plan) -> dict[str, Any]:
        nest = self.loops.nests[0]
        axes = self._axes(plan, nest.sweeps[0].sizes)
        sweeps = [sweep for sweep in nest.streamed(self.method) if sweep.sizes != nest.sizes]
        streams = self.method.streams
        passes = sum(self._passes(plan, self._axes(plan, sweep.sizes)) for sweep in sweeps) if streams else 1
        return summary(axes, self.loops.kept, plan.split, passes, self.loops.words) | {
            "reduced": self.loops.reduced and f"{self.loops.reduced}s",
            "reduction": _REDUCTIONS.get(self.method),
        }

    def _index_in(self, plan: Plan, store: Store, index: int) -> dict[str, int] | None:
        """Where an element of the output lies along each role, if it is one of this piece."""
        value, found = shapes_of(plan).value, dict[str, int]()
        rest = index * self.loops.words - value(store.view.start)
        for role, size, stride in zip(self.loops.roles, store.sizes, store.view.strides, strict=True):
            place, rest = divmod(rest, value(stride.elements)) if value(stride.elements) else (0, rest)
            if not 0 <= place < value(size):
                return None
            found[role] = found.get(role, 0) * value(size) + place
        return None if rest else found

    def locate(self, plan: Plan, index: int) -> tuple[int, int, int] | None:
        def value(scalar: Scalar) -> int:
            return int(evaluate(scalar, plan.values))

        for nest, grid in zip(self.loops.nests, self.lowered.grids, strict=True):
            for store in (store for sweep in nest.sweeps for store in sweep.stores if store.view.tensor == 0):
                if (at := self._index_in(plan, store, index)) is not None:
                    axes, number = self._axes(plan, store.sizes), 0
                    for axis in (axis for axis in axes if axis.name not in self.loops.kept):
                        number = number * ceil_div(axis.size, axis.tile) + at[axis.name] // value(axis.tile)
                    if self.loops.backwards:
                        (along,) = (axis for axis in axes if axis.name == self.loops.reduced)
                        number = ceil_div(along.size, along.tile) - 1 - number
                    at[PART] = number // self._passes(plan, axes)
                    core, loop, place = locate(grid, plan.block_dim, axes, value, at)
                    return core, loop, place // self.loops.words
        return None
