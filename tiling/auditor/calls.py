"""One call of an operator, as the host sees it, and how a user's `inputs` become one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tiling.auditor.definition import AttrValue, Definition, Parameter, Signature
from tiling.core.errors import TilingError, show
from tiling.core.findings import plural
from tiling.core.shapes import TensorSpec, tensor_of

Array = NDArray[Any]


class Tensor(NamedTuple):
    spec: TensorSpec
    values: bytes | None = None  # of an input that the host reads


# The tensors of each parameter: none if it is absent, and several if it is a list.
Groups = tuple[tuple[Tensor, ...], ...]


class Call(NamedTuple):
    signature: Signature
    inputs: Groups
    outputs: Groups
    attrs: dict[str, AttrValue]
    infer: bool  # whether the folder's shape inference replaces the shapes of `outputs`


def grouped(values: object, parameters: Sequence[Parameter], argument: str) -> list[list[Any]]:
    """What the user gave for each parameter. Optional ones at the end may be left out."""
    if not isinstance(values, list | tuple) or isinstance(values, TensorSpec):
        raise TilingError(argument, f"must be a list, with an entry for each of {_names(parameters)}")
    if len(parameters) == 1 and parameters[0].is_list and not any(map(_is_list, values)):
        values = [values]
    needed = max((i + 1 for i, each in enumerate(parameters) if not each.optional), default=0)
    if not needed <= len(values) <= len(parameters):
        wanted = f"{plural(len(parameters), 'parameter')} ({_names(parameters)})"
        raise TilingError(argument, f"the operator has {wanted}, but {len(values)} are given")
    groups = []
    for i, parameter in enumerate(parameters):
        value = values[i] if i < len(values) else None
        if value is None and not (parameter.optional or parameter.is_list):
            raise TilingError(f"{argument}[{i}]", f"{parameter.name} is required, so it cannot be None")
        if _is_list(value) and not parameter.is_list:
            reason = f'{parameter.name} is one tensor: give an array or {{"shape", "dtype"}}'
            raise TilingError(f"{argument}[{i}]", f"{reason}, not {show(value)}")
        groups.append([] if value is None else list(value) if _is_list(value) else [value])
    return groups


def tensors(groups: Sequence[Sequence[Any]], argument: str) -> Groups:
    return tuple(
        tuple(_tensor(value, f"{argument}[{i}]") for value in group) for i, group in enumerate(groups)
    )


def signatures_for(definition: Definition, inputs: Groups, outputs: Groups = ()) -> list[Signature]:
    """Those that have the dtypes of these tensors."""
    given = [{tensor.spec.dtype for tensor in group} for group in (*inputs, *outputs)]
    found = [
        signature
        for signature in definition.signatures
        if all(dtypes <= {dtype} for dtypes, dtype in zip(given, signature.dtypes, strict=False))
    ]
    if not found:
        shown = ", ".join("/".join(sorted(dtypes)) or "None" for dtypes in given)
        accepted = dict.fromkeys(", ".join(each.dtypes[: len(given)]) for each in definition.signatures)
        reason = f"{definition.name} is not defined for ({shown})"
        raise TilingError("inputs", f"{reason}; accepted: ({'), ('.join(accepted):.600})")
    return found


def assumed_outputs(
    definition: Definition, signature: Signature, inputs: Groups, attrs: dict[str, AttrValue]
) -> Groups:
    """Each output like the input that it is named after or follows, or else like the first."""
    named = {parameter.name: group for parameter, group in zip(definition.inputs, inputs, strict=True)}
    first = next((group for group in inputs if group), (Tensor(TensorSpec((), signature.dtypes[0])),))
    parts = attrs.get("num_split", attrs.get("num"))
    groups = []
    for parameter, dtype in zip(definition.outputs, signature.dtypes[len(inputs) :], strict=True):
        like = named.get(parameter.shape_of or parameter.name) or first
        if not parameter.is_list:
            like = like[:1]
        elif len(like) == 1 and isinstance(parts, int) and 0 < parts <= 4096:
            like *= parts
        groups.append(tuple(Tensor(TensorSpec(tensor.spec.shape, dtype)) for tensor in like))
    return tuple(groups)


def _tensor(value: object, argument: str) -> Tensor:
    # A host has no use for the values of a large tensor.
    small = isinstance(value, np.ndarray | np.generic) and value.nbytes <= 2**16
    return Tensor(tensor_of(value, argument), np.asarray(value).tobytes() if small else None)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) and not isinstance(value, TensorSpec)


def _names(parameters: Sequence[Parameter]) -> str:
    return ", ".join(parameter.name for parameter in parameters)
