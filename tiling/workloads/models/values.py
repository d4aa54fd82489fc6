"""What is known of each tensor of a model: its type and, for a constant, how to get its elements."""

import itertools
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import SparseTensorProto, TensorProto, TypeProto, helper

from tiling.core import limits
from tiling.core.dtypes import onnx_dtype
from tiling.core.errors import TilingError, show
from tiling.core.shapes import Shape, TensorSpec
from tiling.workloads.models import dims
from tiling.workloads.models.loading import Source
from tiling.workloads.models.nodes import Node, Refusal, evaluate, infer

FOLD_ELEMENTS = 2**24  # planning computes no constant that needs a larger tensor on the way

Recipe = TensorProto | SparseTensorProto | Node


def shape_in(declared: TypeProto) -> Shape | None:
    shape = declared.tensor_type.shape
    if declared.tensor_type.HasField("shape") and all(map(dims.is_fixed, shape.dim)):
        return tuple(dim.dim_value for dim in shape.dim)
    return None


class Values:
    """A constant is kept as its recipe, so a weight is read or folded only when something asks for it."""

    def __init__(self, source: Source, sizes: Mapping[str, int]) -> None:
        self.source, graph = source, source.proto.graph
        self.types: dict[str, TypeProto] = {}
        self.writers: dict[str, Node] = {}
        self.assumed: set[str] = set()  # tensors whose shape is declared by the model, and not inferred
        self._recipes: dict[str, Recipe] = {}
        self._largest: dict[str, float] = {}  # the elements of the largest tensor that a recipe needs
        self._arrays: dict[str, Any] = {}
        self._sizes = dict(sizes)  # of the named dimensions, with those that inferred shapes have shown
        self._lost: dict[str, str] = {}  # for a tensor without a shape, the first on the way to it
        self._names = {name for node in graph.node for name in node.output}
        self._answers: dict[object, list[TypeProto | None]] = {}
        for tensor in graph.initializer:
            self.store(tensor.name, tensor)
        for sparse in graph.sparse_initializer:
            self.store(sparse.values.name, sparse)
        fed = [value for value in graph.input if value.name not in self.types]
        self.inputs = [value.name for value in fed]
        self._declared = dims.bind(fed, (*graph.value_info, *graph.output), sizes)
        self.types |= {name: self._declared[name] for name in self.inputs}

    def __setstate__(self, state: dict[str, object]) -> None:
        """The first release stored neither of these."""
        vars(self).update({"_sizes": {}, "_lost": {}} | state)

    def shape(self, name: str) -> Shape | None:
        return shape_in(self.types[name])

    def dtype_name(self, name: str) -> str | None:
        element = self.types[name].tensor_type.elem_type
        try:
            return str(onnx_dtype(element, "dtype"))
        except TilingError:
            named = element and element in TensorProto.DataType.values()
            return TensorProto.DataType.Name(element).lower() if named else None

    def fixed_shape(self, name: str) -> Shape:
        if (shape := self.shape(name)) is not None:
            return shape
        if self.types[name].WhichOneof("value") not in (None, "tensor_type"):
            raise Refusal(f"{show(name)} is not a tensor")
        reason = f"the shape of {show(name)} is not known before the model runs"
        if (first := self._lost.get(name, name)) in self.writers:
            node = self.writers[first]
            reason += f"; it was first lost at node {show(node.name)} ({node.listed_op})"
        declared = self._declared.get(first, TypeProto()).tensor_type.shape.dim
        if symbols := [dim.dim_param for dim in declared if dim.dim_param not in ("", "?", *self._sizes)]:
            reason += f"; if you know it, give {dims.option(symbols)}"
        raise Refusal(reason)

    def lookup(self, name: str) -> TensorSpec:
        try:
            return self.spec(name)
        except Refusal as refusal:
            raise TilingError("name", str(refusal)) from None

    def specs(self) -> dict[str, TensorSpec]:
        found = {}
        for name in self.types:
            with suppress(Refusal):
                found[name] = self.spec(name)
        return found

    def spec(self, name: str) -> TensorSpec:
        shape = self.fixed_shape(name)
        try:
            return TensorSpec(shape, onnx_dtype(self.types[name].tensor_type.elem_type, "dtype"))
        except TilingError:
            raise Refusal(f"the dtype {self.dtype_name(name)} of {show(name)} is not supported") from None

    def add(self, node: Node) -> None:
        """Gives a node's outputs their types. They have one even if this refuses the node."""
        inferred: dict[str, TypeProto] = {}
        try:
            if all(self.types[name].WhichOneof("value") for name in node.reads):
                known = {name: self.known(name) for name in node.reads if self.may_set_shapes(name)}
                arrays = {name: array for name, array in known.items() if array is not None}
                inferred = self._infer(node, arrays)
        finally:
            lost = next((self._lost[name] for name in node.reads if name in self._lost), None)
            for name in node.writes:
                self.settle(node, name, inferred.get(name))
                if self.shape(name) is None:
                    self._lost[name] = lost or name

    def settle(self, node: Node, name: str, found: TypeProto | None) -> None:
        """Where the type that was `found` has no shape, the one that the model declares is assumed."""
        declared = self._declared.get(name, TypeProto())
        self._lost.pop(name, None)
        self.assumed.discard(name)
        if found is not None and (shape := shape_in(found)) is not None:
            dims.learn(declared, shape, self._sizes)
        elif shape_in(declared := dims.bound(declared, self._sizes)) is not None or found is None:
            found = declared
            self.assumed.add(name)
        self.types[name], self.writers[name] = found, node

    def _infer(self, node: Node, arrays: Mapping[str, NDArray[np.generic]]) -> dict[str, TypeProto]:
        """Layers repeat, and asking ONNX takes far longer than finding an earlier answer."""
        if node.captured or node.domain:
            return infer(node, self.source.proto, self.types, arrays)
        question = (
            (node.op, node.opset, *map(bool, node.proto.output)),
            *(attribute.SerializeToString() for attribute in node.proto.attribute),
            *(name and self.types[name].SerializeToString() for name in node.proto.input),
            *(arrays[name].tobytes() if name in arrays else None for name in node.reads),
        )
        if question not in self._answers:
            inferred = infer(node, self.source.proto, self.types, arrays)
            self._answers[question] = [inferred.get(name) for name in node.writes]
        pairs = zip(node.writes, self._answers[question], strict=True)
        return {name: found for name, found in pairs if found is not None}

    def may_set_shapes(self, name: str) -> bool:
        """Axes, sizes and bounds are short lists of integers; scales and ranges are a few floats."""
        shape, integer = self.shape(name), self.dtype_name(name) in ("int32", "int64")
        most = limits.TENSORS if integer else limits.RANK
        return shape is not None and len(shape) < 2 and math.prod(shape) <= most

    def store(self, name: str, tensor: TensorProto | SparseTensorProto) -> None:
        element = (tensor if isinstance(tensor, TensorProto) else tensor.values).data_type
        self.types[name] = helper.make_tensor_type_proto(element, tensor.dims)
        self._recipes[name], self._largest[name] = tensor, math.prod(tensor.dims)

    def fold(self, node: Node) -> None:
        """Makes constants of the outputs of a node that reads constants only."""
        shapes = [shape for name in node.writes if (shape := self.shape(name)) is not None]
        largest = max([0, *map(math.prod, shapes), *(self._largest[name] for name in node.reads)])
        for name in node.writes:
            self._recipes[name], self._largest[name] = node, largest
        for name in node.writes:
            # Some shapes, such as NonZero's, depend on the elements.
            unsettled = self.shape(name) is None or name in self.assumed
            if unsettled and isinstance(array := self.known(name), np.ndarray):
                element = helper.np_dtype_to_tensor_dtype(array.dtype)
                self.types[name] = helper.make_tensor_type_proto(element, array.shape)
                self._largest[name] = max(largest, array.size)
                self._lost.pop(name, None)

    def as_float32(self, name: str) -> str:
        """The name of a new constant, which is this one converted."""
        converted = f"{name}::float32"
        proto = helper.make_node("Cast", [name], [converted], to=TensorProto.FLOAT)
        node = Node(converted, proto, "", 13, [])
        self.add(node)
        self.fold(node)
        return converted

    def new_name(self, stem: str) -> str:
        """For a tensor that the model does not have."""
        names = (f"{stem}::{count}" for count in itertools.count(1))
        name = next(name for name in names if name not in self._names and name not in self.types)
        self._names.add(name)
        return name

    def is_constant(self, name: str) -> bool:
        return name in self._recipes

    def known(self, name: str) -> Any:
        """The elements, if planning can have them at a bounded cost; else None."""
        if not self.is_constant(name):
            return (
                np.zeros(0, np.int64)
                if (self.shape(name), self.dtype_name(name)) == ((0,), "int64")
                else None
            )
        if self._largest[name] > FOLD_ELEMENTS:
            return None
        try:
            return self.array(name, self._arrays)
        except TilingError:
            if not isinstance(self._recipes[name], Node):
                raise
            self._largest[name] = math.inf
            return None

    def array(self, name: str, done: dict[str, Any], max_bytes: int = limits.SIMULATION_BYTES) -> Any:
        """A constant's elements, kept in `done` with those that it needs. A chain of them may be deep."""
        stack = [name]
        while stack:
            top = stack.pop()
            if top in done:
                continue
            recipe = self._recipes[top]
            self.check_size(top, max_bytes)
            if top in self._arrays:
                done[top] = self._arrays[top]
            elif isinstance(recipe, TensorProto):
                done[top] = self.source.array(recipe)
            elif isinstance(recipe, SparseTensorProto):
                done[top] = self._dense(recipe)
            elif waiting := [each for each in recipe.reads if each not in done]:
                stack += [top, *waiting]
            else:
                results = evaluate(recipe, self.source.proto, self.types, done)
                done.update(zip(recipe.writes, results, strict=True))
        return done[name]

    def check_size(self, name: str, max_bytes: int) -> None:
        if (shape := self.shape(name)) and self.dtype_name(name):
            itemsize = helper.tensor_dtype_to_np_dtype(self.types[name].tensor_type.elem_type).itemsize
            if (size := math.prod(shape) * itemsize) > max_bytes:
                reason = f"{show(name)} takes {size:,} B, above the limit of {max_bytes:,} B"
                raise TilingError("max_bytes", f"{reason}; raise it, or bind smaller dimensions")

    def _dense(self, sparse: SparseTensorProto) -> Any:
        elements, indices = self.source.array(sparse.values), self.source.array(sparse.indices)
        dense = np.zeros(tuple(sparse.dims), elements.dtype)
        try:
            dense.put(
                indices if indices.ndim == 1 else np.ravel_multi_index(indices.T, dense.shape), elements
            )
        except (IndexError, ValueError, TypeError):
            raise TilingError("model", f"the indices of {show(sparse.values.name)} are wrong") from None
        return dense
