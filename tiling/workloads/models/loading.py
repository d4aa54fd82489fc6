"""Reading a model. External weights are checked to be there, but stay on disk until they are needed."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import ModelProto, NodeProto, TensorProto
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from tiling.core.errors import TilingError, show
from tiling.workloads.models.nodes import first_line, subgraphs

FILE_BYTES = 2**31  # protobuf's limit on one message
_IR_VERSION_TAG = b"\x08"  # protobuf writes fields in the order of their numbers, and this is field 1


class Source(NamedTuple):
    proto: ModelProto
    folder: str  # of the external weights

    def array(self, tensor: TensorProto) -> Any:
        try:
            return onnx.numpy_helper.to_array(tensor, self.folder)
        except (onnx.checker.ValidationError, OSError, ValueError, TypeError, KeyError) as error:
            raise TilingError(
                "model", f"cannot read the tensor {show(tensor.name)}: {first_line(error)}"
            ) from None


def load(model: Any) -> Source:
    """A `ModelProto` that the caller gave is never changed."""
    if isinstance(model, ModelProto):
        proto, folder, name = model, "", "the ModelProto"
    elif isinstance(model, str | os.PathLike):
        name = os.fsdecode(model)
        proto, folder = _read(name), os.path.dirname(os.path.abspath(name))
    else:
        raise TilingError("model", f"must be the path of an .onnx file or a ModelProto, not {show(model)}")
    if not proto.graph.output or not proto.opset_import:
        lacking = "opset" if proto.graph.output else "graph with outputs"
        raise TilingError("model", f"{name} has no {lacking}: it is truncated, or not an ONNX model")
    for node in proto.graph.node:
        for text in (node.name, node.op_type, node.domain, *node.input, *node.output):
            if not isinstance(text, str):  # protobuf hands over what it cannot decode as bytes
                raise TilingError("model", f"{name} is corrupt: the name {show(text)} is not UTF-8")

    source = Source(proto, folder)
    for tensor in filter(uses_external_data, proto.graph.initializer):
        _check_external(tensor, folder)
    # These travel inside their nodes, to shape inference and to the evaluator.
    for nodes in (proto.graph.node, *(function.node for function in proto.functions)):
        for tensor in filter(uses_external_data, _attribute_tensors(nodes)):
            _check_external(tensor, folder)
            tensor.CopyFrom(onnx.numpy_helper.from_array(source.array(tensor), tensor.name))
    if not proto.functions:
        return source
    try:
        return Source(onnx.inliner.inline_local_functions(proto), folder)
    except (onnx.checker.ValidationError, RuntimeError, ValueError):
        return source  # the calls are then skipped, like any other node that is not ours


def _read(path: str) -> ModelProto:
    try:
        with open(path, "rb") as file:
            if (head := file.read(1)) != _IR_VERSION_TAG:
                cause = "is not an ONNX model" if head else "is empty, so it is not an ONNX model"
                raise TilingError("model", f"{path} {cause}; give a binary .onnx file, as onnx.save writes")
            if os.fstat(file.fileno()).st_size > FILE_BYTES:
                raise TilingError("model", f"{path} is above ONNX's limit of 2 GiB; save its weights apart")
            return onnx.load_model_from_string(head + file.read())
    except DecodeError:
        reason = "starts like an ONNX model, but is truncated or corrupt; download or export it again"
        raise TilingError("model", f"{path} {reason}") from None
    except OSError as error:
        raise TilingError("model", f"cannot read {path}: {error.strerror}") from None


def _attribute_tensors(nodes: Iterable[NodeProto]) -> Iterator[TensorProto]:
    for node in nodes:
        for attribute in node.attribute:
            yield from (attribute.t, *attribute.tensors)
        for graph in subgraphs(node):
            yield from graph.initializer
            yield from _attribute_tensors(graph.node)


def _check_external(tensor: TensorProto, folder: str) -> None:
    what = f"the external weights of {show(tensor.name)}"
    try:
        info = ExternalDataInfo(tensor)
    except ValueError as error:
        raise TilingError("model", f"{what} are described wrongly: {first_line(error)}") from None
    if not folder:
        reason = f"are in {show(info.location)} and were not loaded; give the model's path instead"
        raise TilingError("model", f"{what} {reason}")
    path = Path(os.path.normpath(os.path.join(folder, info.location)))
    if not path.is_relative_to(folder):
        raise TilingError("model", f"{what} are in {show(info.location)}, outside the model's folder")
    if not os.path.isfile(path):
        raise TilingError("model", f"{what} are missing: there is no {path}; put that file beside the model")
    if (size := path.stat().st_size) < (end := (info.offset or 0) + (info.length or 0)):
        raise TilingError("model", f"{what} end at byte {end:,}, but {path} is truncated at {size:,}")
