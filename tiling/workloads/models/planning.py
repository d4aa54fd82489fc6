"""One pass over a model's nodes, in which each is folded, viewed, planned or skipped; then fusion."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import onnx

from platform_profiles import Platform
from tiling.core.errors import TilingError, show
from tiling.workloads.models import fusion, products
from tiling.workloads.models.definitions import DEFINITIONS, first_output_shape
from tiling.workloads.models.loading import Source
from tiling.workloads.models.nodes import Node, Refusal, nodes_of, subgraphs
from tiling.workloads.models.parts import Body, by_schema, function_opset
from tiling.workloads.models.planners import Planner
from tiling.workloads.models.requests import has_operator, is_training, operator_of, request_of
from tiling.workloads.models.results import Folded, Kernel, ModelPlan, Progress, Skipped, Step, View
from tiling.workloads.models.values import Values
from tiling.workloads.models.views import Storage, view_of

_RANDOM = (
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
    "Bernoulli",
    "Multinomial",
)


def plan(
    source: Source,
    chip: Platform,
    sizes: Mapping[str, int],
    fuse: bool,
    strategy: str,
    cores: int | None,
    progress: Progress,
) -> ModelPlan:
    values, nodes = Values(source, sizes), nodes_of(source.proto)
    outputs = [value.name for value in source.proto.graph.output]
    _check_order(nodes, values.types, outputs)
    results, planner = set(outputs), Planner(values, chip, cores)
    placer, placed = _Placer(planner, results.union(*(node.reads for node in nodes)), results), []
    for done, node in enumerate(nodes):
        progress(done, len(nodes))
        placed += placer.place(node)
    steps = [each for each in placed if not isinstance(each, Folded)]
    folded = [each for each in placed if isinstance(each, Folded)]
    if fuse:
        steps = products.fold(list(_without_repeats(steps, results)), results, planner)
        steps = fusion.fuse(steps, results, planner)
    steps = list(_listed_once(steps))
    if strategy == "tuned":
        steps = [replace(s, plan=planner.tuned(s.plan)) if isinstance(s, Kernel) else s for s in steps]
    progress(len(nodes), len(nodes))
    kernels = [step for step in steps if isinstance(step, Kernel)]
    skipped = [step for step in steps if isinstance(step, Skipped)]
    views = [step for step in steps if isinstance(step, View)]
    lists = steps, kernels, skipped, views, folded
    return ModelPlan(chip, dict(sizes), values.inputs, outputs, *lists, values, strategy, cores)


class _Placer:
    """`read` has the tensors that anything reads, and `results` the graph's outputs."""

    def __init__(self, planner: Planner, read: set[str], results: set[str]) -> None:
        self.planner, self.values, self.read, self.results = planner, planner.values, read, results

    def place(self, node: Node) -> list[Step | Folded]:
        try:
            if node.op in DEFINITIONS and not onnx.defs.has(node.op):
                return self._by_parts(node, DEFINITIONS[node.op])
            if _fold(node, self.values) or _fold_if_empty(node, self.values, self.results):
                return [Folded(node.name, node.listed_op, node.writes)]
            if view := view_of(node, self.values, self.read, self.results):
                return [view]
            return self._planned(node)
        except Refusal as refusal:
            if node.writes and (shape := first_output_shape(node, self.values)):
                element = self.values.types[node.input(0)].tensor_type.elem_type
                self.values.settle(node, node.writes[0], onnx.helper.make_tensor_type_proto(element, shape))
            return [Skipped(node.name, node.listed_op, str(refusal), node.reads, node.writes)]

    def _planned(self, node: Node) -> list[Step | Folded]:
        try:
            return [_kernel(node, self.planner)]
        except Refusal:
            if node.op in DEFINITIONS and not (has_operator(node) and node.part_of):
                return self._by_parts(node, DEFINITIONS[node.op])
            if not has_operator(node) and node.op not in _RANDOM and function_opset(node):
                return self._by_parts(node, by_schema)
            raise

    def _by_parts(self, node: Node, define: Callable[[Body], None]) -> list[Step | Folded]:
        """If one part is skipped, so is the node. The parts still give its outputs their shapes."""
        body, placed = Body(node, self.values), []
        try:
            define(body)
            if not set(node.writes) <= {name for part in body.parts for name in part.writes}:
                raise Refusal(f"it has more outputs than {node.op}")
            self.read.update(*(part.reads for part in body.needed()))
            placed = [each for part in body.needed() for each in self.place(part)]
            for each in placed:
                if isinstance(each, Skipped):
                    raise Refusal(f"a part of it is not planned: {each.reason}")
        except Refusal:
            if not placed or onnx.defs.has(node.op):
                with suppress(Refusal):
                    self.values.add(node)
            raise
        steps: list[Step | Folded] = [each for each in placed if not isinstance(each, Folded)]
        return steps or [Folded(node.name, node.listed_op, node.writes)]


def _check_order(nodes: Sequence[Node], given: Collection[str], outputs: Sequence[str]) -> None:
    """ONNX requires each tensor to be written once, before it is read."""
    written = set(given)
    for node in nodes:
        for name in node.reads:
            if name not in written:
                reason = f"node {show(node.name)} reads {show(name)}, which no input or earlier node provides"
                raise TilingError("model", f"{reason}; ONNX requires nodes in topological order")
        for name in node.writes:
            if name in written:
                raise TilingError(
                    "model", f"node {show(node.name)} writes {show(name)}, which exists already"
                )
            written.add(name)
    for name in outputs:
        if name not in written:
            raise TilingError("model", f"no node writes the output {show(name)}")


def _fold(node: Node, values: Values) -> bool:
    """Gives the node's outputs their types, and says whether they are constants."""
    if node.op == "Constant" and len(node.writes) == 1:
        for attribute in node.proto.attribute:
            if attribute.name in ("value", "sparse_value"):
                values.store(
                    node.writes[0], attribute.t if attribute.name == "value" else attribute.sparse_tensor
                )
                return True
    values.add(node)
    if node.domain or not onnx.defs.has(node.op) or node.op in _RANDOM or any(subgraphs(node.proto)):
        return False
    _check_arity(node)
    if node.op == "CastLike" and values.is_constant(node.input(0)) and values.dtype_name(node.input(1)):
        to = values.types[node.input(1)].tensor_type.elem_type
        proto = onnx.helper.make_node("Cast", node.reads[:1], node.writes, to=to, **node.attrs())
        values.fold(replace(node, proto=proto))
        return True
    if node.op in ("Shape", "Size"):
        shape, attrs = values.fixed_shape(node.input(0)), node.attrs()
        result = math.prod(shape) if node.op == "Size" else shape[attrs.get("start") : attrs.get("end")]
        values.store(node.writes[0], onnx.numpy_helper.from_array(np.array(result, np.int64)))
        return True
    if not all(map(values.is_constant, node.reads)) or (node.op == "Dropout" and is_training(node, values)):
        return False
    values.fold(node)
    return True


def _fold_if_empty(node: Node, values: Values, results: Collection[str]) -> bool:
    """A tensor without elements is a constant, whatever it is made from."""
    if len(node.writes) != 1 or (name := node.writes[0]) in results or name in values.assumed:
        return False
    if 0 not in (shape := values.shape(name) or ()):
        return False
    values.store(name, onnx.TensorProto(dims=shape, data_type=values.types[name].tensor_type.elem_type))
    return True


def _check_arity(node: Node) -> None:
    """Shape inference lets a node through that lacks an input or an output."""
    try:
        schema = onnx.defs.get_schema(node.op, node.opset)
    except (onnx.defs.SchemaError, TypeError):
        raise Refusal(f"opset {node.opset} has no {node.op}") from None
    if not node.writes or not all(map(node.input, range(min(schema.min_input, 2)))):
        raise Refusal(f"it lacks an input or an output that {node.op} requires")


def _kernel(node: Node, planner: Planner) -> Kernel:
    values = planner.values
    operator_of(node)
    for name in node.reads[:1]:
        values.spec(name)
    request = request_of(node, values)
    planned = planner.plan(request)
    if len(planned.outputs) != len(node.writes):
        raise Refusal(f"it names {len(node.writes)} of the {len(planned.outputs)} outputs of {node.op}")
    for name, spec in zip(node.writes, planned.outputs, strict=True):
        if not request.seen_as and spec != values.spec(name):
            raise Refusal(f"{planned.op} gives {spec}, but the model has {values.spec(name)}")
    return Kernel([node.name], [node.listed_op], request.inputs, node.writes, planned)


def _without_repeats(steps: Sequence[Step], results: Collection[str]) -> Iterator[Step]:
    """A kernel that repeats an earlier one becomes a view of that one's output."""
    storage, done = Storage(), dict[object, str]()
    for step in steps:
        if isinstance(step, Kernel) and step.inputs and len(step.outputs) == 1:
            (name,), work = step.outputs, (id(step.plan), *map(storage.holder, step.inputs))
            if done.setdefault(work, name) != name and name not in results:
                step = View(step.nodes[0], step.ops[0], [done[work]], [name])
        storage.add(step)
        yield step


def _listed_once(steps: Sequence[Step]) -> Iterator[Step]:
    """A node of several parts is listed by the first kernel with one, and by any that has nothing else."""
    listed: set[str] = set()
    for step in steps:
        if isinstance(step, Kernel):
            own = dict(zip(step.nodes, step.ops, strict=True))
            own = {node: op for node, op in own.items() if node not in listed} or own
            listed.update(own)
            step = replace(step, nodes=list(own), ops=list(own.values()))
        yield step
