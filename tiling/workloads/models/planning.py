"""One pass over a model's nodes, in which each is folded, viewed, planned or skipped; then fusion."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np
import onnx

from platform_profiles import Platform
from tiling import planner
from tiling.core.errors import TilingError, show
from tiling.plans import Plan
from tiling.workloads.models import fusion
from tiling.workloads.models.loading import Source
from tiling.workloads.models.nodes import Node, Refusal, nodes_of, subgraphs
from tiling.workloads.models.requests import Request, is_training, operator_of, request_of
from tiling.workloads.models.results import Folded, Kernel, ModelPlan, Progress, Skipped, Step, View
from tiling.workloads.models.values import Values

_RESHAPES = ("Reshape", "Squeeze", "Unsqueeze", "Flatten")
_RANDOM = (
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
    "Bernoulli",
    "Multinomial",
)


def plan(
    source: Source, chip: Platform, sizes: Mapping[str, int], fuse: bool, progress: Progress
) -> ModelPlan:
    values, nodes = Values(source, sizes), nodes_of(source.proto)
    outputs = [value.name for value in source.proto.graph.output]
    _check_order(nodes, values.types, outputs)
    results, plan_request = set(outputs), partial(_plan, values, chip, {})
    read = results.union(*(node.reads for node in nodes))
    steps: list[Step] = []
    folded = []
    for done, node in enumerate(nodes):
        progress(done, len(nodes))
        try:
            if _fold(node, values):
                folded.append(Folded(node.name, node.op, node.writes))
            elif _is_view(node, values, read, results):
                inputs = node.reads if node.writes[0] in values.assumed else node.reads[:1]
                steps.append(View(node.name, node.op, inputs, node.writes[:1]))
            else:
                steps.append(_kernel(node, values, plan_request))
        except Refusal as refusal:
            steps.append(Skipped(node.name, node.op, str(refusal), node.reads, node.writes))
    if fuse:
        steps = _fused(steps, results, values, plan_request)
    progress(len(nodes), len(nodes))
    kernels = [step for step in steps if isinstance(step, Kernel)]
    skipped = [step for step in steps if isinstance(step, Skipped)]
    views = [step for step in steps if isinstance(step, View)]
    return ModelPlan(
        chip, dict(sizes), values.inputs, outputs, steps, kernels, skipped, views, folded, values
    )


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
    if node.op in ("Shape", "Size"):
        shape, attrs = values.fixed_shape(node.input(0)), node.attrs()
        result = math.prod(shape) if node.op == "Size" else shape[attrs.get("start") : attrs.get("end")]
        values.store(node.writes[0], onnx.numpy_helper.from_array(np.array(result, np.int64)))
        return True
    if not all(map(values.is_constant, node.reads)) or (node.op == "Dropout" and is_training(node, values)):
        return False
    values.fold(node)
    return True


def _check_arity(node: Node) -> None:
    """Shape inference lets a node through that lacks an input or an output."""
    try:
        schema = onnx.defs.get_schema(node.op, node.opset)
    except (onnx.defs.SchemaError, TypeError):
        raise Refusal(f"opset {node.opset} has no {node.op}") from None
    if not node.writes or not all(map(node.input, range(min(schema.min_input, 2)))):
        raise Refusal(f"it lacks an input or an output that {node.op} requires")


def _is_view(node: Node, values: Values, read: Collection[str], results: Collection[str]) -> bool:
    if node.op == "Dropout":
        mask = node.proto.output[1:]
        return (
            bool(node.proto.output[0]) and not any(m in read for m in mask) and not is_training(node, values)
        )
    if node.op == "Identity":
        return node.writes[0] not in results
    if node.op not in _RESHAPES:
        return False
    before, after = values.fixed_shape(node.input(0)), values.fixed_shape(node.writes[0])
    if math.prod(before) != math.prod(after):
        raise Refusal(f"{list(before)} does not have as many elements as {list(after)}")
    return True


def _kernel(node: Node, values: Values, plan_request: fusion.Planner) -> Kernel:
    operator_of(node)
    for name in node.reads[:1]:
        values.spec(name)
    request = request_of(node, values)
    planned = plan_request(request)
    if len(planned.outputs) != len(node.writes):
        raise Refusal(f"it names {len(node.writes)} of the {len(planned.outputs)} outputs of {node.op}")
    for name, spec in zip(node.writes, planned.outputs, strict=True):
        if not request.seen_as and spec != values.spec(name):
            raise Refusal(f"{planned.op} gives {spec}, but the model has {values.spec(name)}")
    return Kernel([node.name], [node.op], request.inputs, node.writes, planned)


def _plan(values: Values, chip: Platform, done: dict[str, Plan], request: Request) -> Plan:
    """Layers repeat, so equal requests share one plan."""
    specs = [request.seen_as] if request.seen_as else list(map(values.spec, request.inputs))
    key = repr((request.op, specs, request.attrs))
    if key not in done:
        try:
            done[key] = planner.plan(request.op, inputs=specs, attrs=request.attrs, platform=chip)
        except TilingError as error:
            raise Refusal(str(error)) from None
    for finding in done[key].findings:
        if finding.severity == "error":
            raise Refusal(finding.message.partition("\n")[0])
    return done[key]


def _fused(
    steps: Sequence[Step], results: set[str], values: Values, plan_request: fusion.Planner
) -> list[Step]:
    loose: dict[str, Kernel] = {}
    needed = set(results)
    for step in steps:
        if isinstance(step, Kernel) and fusion.can_fuse(step):
            loose[step.outputs[0]] = step
        else:
            needed.update(step_reads(step, values))
    fused = {k.outputs[0]: k for k in fusion.fuse(list(loose.values()), needed, values, plan_request)}
    placed = (
        fused.get(step.outputs[0]) if isinstance(step, Kernel) and step.outputs[0] in loose else step
        for step in steps
    )
    return [step for step in placed if step]


def step_reads(step: Step, values: Values) -> list[str]:
    """A ConstantOfShape's kernel has no input, but a simulation checks the shape that the node is given."""
    return (
        values.writers[step.outputs[0]].reads if isinstance(step, Kernel) and not step.inputs else step.inputs
    )
