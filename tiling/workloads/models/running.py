"""Runs a model's steps in order, and drops each tensor after its last reader."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import helper

from tiling.core.arrays import as_array
from tiling.core.errors import TilingError, mapping, show
from tiling.core.findings import Finding
from tiling.core.shapes import Shape
from tiling.graph.graph import ordered
from tiling.simulator import simulate
from tiling.workloads.models.nodes import Node, Refusal, evaluate, infer
from tiling.workloads.models.results import Kernel, ModelPlan, ModelSimulation, Skipped, View
from tiling.workloads.models.steps import step_reads
from tiling.workloads.models.values import Values, shape_in


def run(model: ModelPlan, feeds: Any, compare: bool, max_bytes: int) -> ModelSimulation:
    values = model._values
    arrays = _fed(values, mapping(feeds, "feeds"))
    readers = Counter([*model.outputs, *(name for step in model.steps for name in step_reads(step, values))])
    ran = {folded.node: "folded" for folded in model.folded}
    findings: list[Finding] = []
    stats: Counter[str] = Counter()

    def fetch(name: str) -> Any:
        if name not in arrays:
            arrays[name] = values.array(name, {}, max_bytes)
        readers[name] -= 1
        return arrays[name] if readers[name] else arrays.pop(name)

    for step in model.steps:
        given = {name: fetch(name) for name in step_reads(step, values)}
        if isinstance(step, View):
            _check_assumed(values, step.outputs[0], given)
            x, shape = given[step.inputs[0]], values.shape(step.outputs[0])
            arrays[step.outputs[0]] = x.reshape(shape) if shape is not None else x
            ran.setdefault(step.node, "view")
        elif isinstance(step, Skipped):
            arrays |= _evaluated(values, step, given, max_bytes)
            ran[step.node] = "reference"
        else:
            if not step.inputs:
                _check_assumed(values, step.outputs[0], given)
            result = _simulated(step, given, compare, max_bytes)
            for name, array in zip(step.outputs, result.outputs, strict=True):
                arrays[name] = array.reshape(values.shape(name))
            findings += [
                replace(f, message=f"node {show(step.nodes[-1])}: {f.message}") for f in result.findings
            ]
            stats.update(result.stats)
            ran |= dict.fromkeys(step.nodes, "simulator")
    # A copy, since an output may be a view of a feed or of one of the plan's constants.
    outputs = [x.copy() if isinstance(x, np.ndarray) else x for x in map(fetch, model.outputs)]
    return ModelSimulation(outputs, ran, findings, dict(stats))


def _fed(values: Values, feeds: Any) -> dict[str, Any]:
    """An array must have its input's dtype, so nothing is rounded unseen. Plain numbers are converted."""
    for name in feeds:
        if values.is_constant(name):
            raise TilingError("feeds", f"{show(name)} is a constant of the plan, and cannot be fed")
    mapping(feeds, "feeds", values.inputs)
    if missing := [name for name in values.inputs if name not in feeds]:
        raise TilingError("feeds", f"no array is given for the input {', '.join(map(show, missing))}")
    arrays = dict(feeds)
    for name, value in feeds.items():
        if values.dtype_name(name):
            dtype = helper.tensor_dtype_to_np_dtype(values.types[name].tensor_type.elem_type)
            kept = hasattr(value, "dtype") and dtype.kind != "O"
            try:
                array = arrays[name] = as_array(value) if kept else np.asarray(value, dtype)
            except (TypeError, ValueError, OverflowError) as error:
                raise TilingError(f"feeds.{name}", f"is no array of {dtype}: {error}") from None
            if not kept and dtype.kind in "iub" and not np.array_equal(array, value):
                raise TilingError(f"feeds.{name}", f"has values that {dtype} cannot hold: {show(value)}")
            shape = values.shape(name)
            if array.dtype != dtype or shape not in (None, array.shape):
                wanted = f"{dtype}{'' if shape is None else list(shape)}"
                raise TilingError(
                    f"feeds.{name}", f"is {array.dtype}{list(array.shape)}, but the plan is for {wanted}"
                )
    return arrays


def _simulated(kernel: Kernel, given: dict[str, Any], compare: bool, max_bytes: int) -> Any:
    specs = zip(kernel.inputs, kernel.plan.inputs, strict=True)
    inputs = [given[name].reshape(spec.shape) for name, spec in specs]
    try:
        return simulate(kernel.plan, inputs, compare=compare, max_bytes=max_bytes)
    except TilingError as error:
        raise type(error)("model_plan", f"node {show(kernel.nodes[-1])}: {error.reason}") from None


def _evaluated(values: Values, step: Skipped, given: dict[str, Any], max_bytes: int) -> dict[str, Any]:
    if not step.outputs:
        return {}
    for name in step.outputs:
        values.check_size(name, max_bytes)
    arrays = dict(given)

    def sources(node: Node) -> list[Node]:
        return [
            values.writers[name] for name in node.reads if name not in given and not values.is_constant(name)
        ]

    # One node, or the parts that stand for it.
    for node in ordered([values.writers[name] for name in step.outputs], sources):
        for name in node.reads:
            if name not in arrays:
                values.array(name, arrays, max_bytes)
        arrays |= zip(node.writes, evaluate(node, values.source.proto, values.types, arrays), strict=True)
    for name in step.outputs:
        _check_shape(values, values.writers[name], name, getattr(arrays[name], "shape", None))
    return {name: arrays[name] for name in step.outputs}


def _check_assumed(values: Values, name: str, given: dict[str, Any]) -> None:
    """A shape that the plan took from the model's declaration must be the one that the feeds ask for."""
    if name in values.assumed:
        node = values.writers[name]
        small = {each: array for each, array in given.items() if values.may_set_shapes(each)}
        try:
            inferred = infer(node, values.source.proto, values.types, small)
        except Refusal as refusal:
            raise TilingError("feeds", f"node {show(node.name)}: {refusal}") from None
        _check_shape(values, node, name, shape_in(inferred[name]) if name in inferred else None)


def _check_shape(values: Values, node: Node, name: str, actual: Shape | None) -> None:
    planned = values.shape(name)
    if actual is not None and planned is not None and actual != planned:
        reason = f"node {show(node.name)} gives {show(name)} the shape {list(actual)}"
        raise TilingError("feeds", f"{reason}, but the plan is for {list(planned)}")
