"""The values that a case is run on, and the comparison of its outputs with a reference."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from tiling import ops
from tiling.auditor.calls import Array, Call, Tensor
from tiling.auditor.definition import AttrValue, Definition
from tiling.core.arrays import array_shape, numpy_dtype
from tiling.core.dtypes import INT32, INT64
from tiling.core.errors import TilingError, show
from tiling.core.findings import Finding
from tiling.planner import plan
from tiling.plans import Verdict
from tiling.simulator import data

Arrays = list[list[Array]]  # for each input parameter
Filling = Literal["usual", "counting", 0, 1, 2]
OTHER_FILLINGS: tuple[Filling, ...] = (1, 0, 2, "counting")

_INDEX_NAME = re.compile(r"ind[ei]|idx|(^|_)ids?($|_)|offset|target|label|argmax|seq|len|pos", re.IGNORECASE)
_SUFFIX = re.compile(r"_?(custom|v\d+)$", re.IGNORECASE)
# Relative to an element's magnitude plus the output's. A sum of float32 rounds at each of its many steps.
_TOLERANCE = {"float16": 4e-3, "bfloat16": 2e-2, "float32": 2e-4, "float64": 1e-9, "complex64": 2e-4}
_FEW_ELEMENTS = 32


def has_controls(call: Call) -> bool:
    return any(_is_control(tensor, i) for i, group in enumerate(call.inputs) for tensor in group)


def has_indices(definition: Definition, call: Call) -> bool:
    return any(group and _is_index(definition, call, i) for i, group in enumerate(call.inputs))


def _is_index(definition: Definition, call: Call, position: int) -> bool:
    """Whether an input seems to hold positions or counts, and not data."""
    dtypes, name = call.signature.dtypes, definition.inputs[position].name
    return dtypes[position] in (INT32, INT64) and (
        dtypes[position] != dtypes[0] or bool(_INDEX_NAME.search(name))
    )


def _is_control(tensor: Tensor, position: int) -> bool:
    """Whether an input may steer the kernel, and so has a valid range: an integer or a scalar."""
    is_scalar = position > 0 and tensor.spec.elements == 1
    return tensor.values is None and (is_scalar or tensor.spec.dtype in (INT32, INT64))


def input_arrays(definition: Definition, call: Call, seed: int, filling: Filling = "usual") -> Arrays:
    """Random values, but zeros in what seems to be an index, since those are in range for any shape."""
    sample = data.sampler(seed)

    def array(tensor: Tensor, position: int) -> Array:
        spec = tensor.spec
        dtype, shape = numpy_dtype(spec.dtype), array_shape(spec)
        if tensor.values is not None:
            return np.frombuffer(tensor.values, dtype).reshape(shape)
        if filling == "counting" and _is_control(tensor, position):
            return np.arange(math.prod(shape)).astype(dtype).reshape(shape)
        if filling != "usual" and _is_control(tensor, position):
            return np.full(shape, filling, dtype)
        if _is_index(definition, call, position):
            return np.zeros(shape, dtype)
        values: Array = sample(spec)
        # A zero could be a divisor.
        return np.where(values == 0, dtype.type(1), values) if spec.dtype.is_int else values

    return [[array(tensor, i) for tensor in group] for i, group in enumerate(call.inputs)]


class NotComparable(Exception):
    """The reference does not serve this case."""


class Reference:
    """The user's reference, or else our operator of the same name."""

    def __init__(self, given: object, definition: Definition, attrs: dict[str, AttrValue]) -> None:
        self._definition, self._attrs, self.is_given = definition, attrs, given is not None
        self._function: Callable[..., Any] | None = given if callable(given) else None
        self._request: tuple[str, dict[str, Any]] | None = None
        self.name: str | None = None
        self._assumed: list[str] = []  # the attributes of our operator that the folder's lacks
        self._agreed_within: float | None = None  # the finest tolerance that a case has met
        if callable(given):
            self.name = getattr(given, "__name__", "the function")
        elif isinstance(given, str):
            expression = self._positional(given)
            if expression == given and re.fullmatch(r"(?!x\d+$)\w+", given):
                _check_name(given)
            self._request, self.name = self._ours(given) or ("fused", {"expr": expression}), given
        elif given is not None:
            accepted = "the name of an operator, an expression or a function"
            raise TilingError("reference", f"must be {accepted}, not {show(given)}")
        elif request := self._ours(definition.name) or self._ours(_SUFFIX.sub("", definition.name)):
            self._request, self.name = request, request[0]
            self._assumed = [
                attr.name for attr in ops.get(self.name).attrs if not {*attrs} & {attr.name, *attr.aliases}
            ]

    def mismatches(self, call: Call, seed: int, arrays: Arrays, outputs: Sequence[Array]) -> list[Finding]:
        found = []
        for index, (verdict, actual) in enumerate(
            zip(self._verdicts(arrays, outputs), outputs, strict=False)
        ):
            wanted = np.asarray(verdict.expected)
            if wanted.size != actual.size:
                raise NotComparable(
                    f"it gives {list(wanted.shape)} for output {index}, which is {list(actual.shape)}"
                )
            wanted = wanted.reshape(actual.shape)
            tolerance = _tolerance(actual, outputs[0])
            wrong = _wrong(wanted, actual, [wanted], tolerance) & np.reshape(verdict.wrong, actual.shape)
            if wrong.any() and actual.size < _FEW_ELEMENTS:
                # So few elements may all have cancelled. Other inputs show the magnitude that is usual.
                draws = (input_arrays(self._definition, call, seed + 1 + i) for i in range(8))
                samples = [self._verdicts(each, outputs)[index].expected for each in draws]
                wrong &= _wrong(wanted, actual, samples, tolerance)
            if self._assumed and wrong.any() and not self._was_closer(wanted, actual, tolerance):
                raise NotComparable(
                    f"it differs from the start, perhaps in its default {', '.join(self._assumed)}"
                )
            if wrong.any():
                found.append(data.mismatch(Verdict(wanted, wrong), actual, index, None))
        if not found and sum(output.size for output in outputs) >= _FEW_ELEMENTS:
            met = _TOLERANCE.get(outputs[0].dtype.name, 0.0)
            self._agreed_within = met if self._agreed_within is None else min(met, self._agreed_within)
        return found

    def _was_closer(self, wanted: Array, actual: Array, tolerance: float | None) -> bool:
        """Whether an earlier case agreed better. One in a coarse dtype may have hidden a small difference."""
        if self._agreed_within is None:
            return False
        if tolerance is None or tolerance >= self._agreed_within:
            return True
        return bool(_wrong(wanted, actual, [wanted], self._agreed_within).any())

    def _verdicts(self, arrays: Arrays, outputs: Sequence[Array]) -> list[Verdict]:
        with np.errstate(all="ignore"):
            if self._function:
                return [
                    Verdict(each, np.ones(np.size(each), bool))
                    for each in self._called(self._function, arrays)
                ]
            assert self._request
            inputs = [array for group in arrays for array in group]
            try:
                planned = plan(self._request[0], inputs=inputs, attrs=self._request[1])
            except TilingError as error:
                raise NotComparable(str(error)) from None
            ours = [(spec.elements, numpy_dtype(spec.dtype)) for spec in planned.outputs]
            theirs = [(output.size, output.dtype) for output in outputs]
            if [n for n, _ in ours] != [n for n, _ in theirs[: len(ours)]] or (
                not self.is_given and ours != theirs
            ):
                raise NotComparable(f"its outputs would be {', '.join(map(str, planned.outputs))}")
            shaped = [
                output.reshape(spec.shape) for output, spec in zip(outputs, planned.outputs, strict=False)
            ]
            return list(planned.variant.verdicts(planned, inputs, shaped))

    def _called(self, function: Callable[..., Any], arrays: Arrays) -> list[Any]:
        arguments = [
            [array.copy() for array in group] if parameter.is_list else group[0].copy() if group else None
            for parameter, group in zip(self._definition.inputs, arrays, strict=True)
        ]
        try:
            result = function(*arguments, **self._attrs)
        except Exception as error:
            raise NotComparable(f"it raises {type(error).__name__}: {error}") from error
        results = list(result) if isinstance(result, list | tuple) else [result]
        if any(np.asarray(each).dtype.kind in "OSU" for each in results):
            raise NotComparable(f"it returns {show(result)}, and not an array or a list of them")
        return results

    def _ours(self, name: str) -> tuple[str, dict[str, Any]] | None:
        """Our operator and its attributes. Unless the user named it, it must know every attribute."""
        try:
            operator = ops.get(name)
        except TilingError:
            return None
        known = {spelling for attr in operator.attrs for spelling in (attr.name, *attr.aliases)}
        if operator.name in ("custom", "fused") or not (self.is_given or {*self._attrs} <= known):
            return None
        return operator.name, {name: value for name, value in self._attrs.items() if name in known}

    def _positional(self, expression: str) -> str:
        """The expression may name the operator's inputs and attributes, or use x0, x1 and so on."""
        names = {parameter.name: f"x{i}" for i, parameter in enumerate(self._definition.inputs)}
        if "x0" not in names and re.search(r"\bx0\b", expression):
            names = {}
        names |= {
            name: f"({value!r})" for name, value in self._attrs.items() if isinstance(value, int | float)
        }
        return re.sub(r"\b[^\W\d]\w*\b(?!\s*\()", lambda match: names.get(match[0], match[0]), expression)


def _check_name(name: str) -> None:
    try:
        ops.get(name)
    except TilingError as error:
        raise TilingError("reference", error.reason) from None


def _tolerance(output: Array, first: Array) -> float | None:
    """A further output, such as a norm's float32 statistics, may come from values rounded like the first."""
    own = _TOLERANCE.get(output.dtype.name)
    return own and max(own, _TOLERANCE.get(first.dtype.name, 0))


def _wrong(wanted: Array, actual: Array, samples: Sequence[Any], tolerance: float | None) -> Array:
    """An element is judged only where the reference is a number that the output's type can hold."""
    with np.errstate(all="ignore"):
        if tolerance is None:
            return np.asarray((wanted.astype(actual.dtype) != actual) & np.isfinite(wanted))
        wide = np.complex128 if actual.dtype.kind == "c" else np.float64
        sizes = np.concatenate(
            [np.abs(np.ravel(each)[:: max(np.size(each) // 4096, 1)].astype(wide)) for each in samples]
        )
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        magnitude = np.percentile(sizes, 75) if sizes.size else 0.0
        # A float16 cannot tell apart what is closer than its smallest step.
        allowed = tolerance * (np.abs(wanted.astype(wide)) + magnitude) + 2.0**-23 * (
            actual.dtype == np.float16
        )
        close = np.abs(actual.astype(wide) - wanted.astype(wide)) <= allowed
        return np.asarray(~close & np.isfinite(wanted.astype(actual.dtype).astype(wide)))
