"""The arrays of a simulation: the user's, checked, or random ones; and the comparison of results."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tiling.core.arrays import array_shape, as_array, numpy_dtype
from tiling.core.errors import TilingError, show
from tiling.core.findings import Finding, plural
from tiling.core.shapes import TensorSpec
from tiling.plans import Verdict

# Relative and absolute, for arrays that the user expects: a few units in the last place.
TOLERANCE = {"float16": 2e-3, "bfloat16": 1.6e-2, "float32": 1e-4, "float64": 1e-9, "complex64": 1e-4}


def sampler(seed: int) -> Callable[[TensorSpec], Any]:
    return partial(_random_array, rng=np.random.default_rng(seed))


def _random_array(spec: TensorSpec, rng: np.random.Generator) -> Any:
    """Floats lie in [-3, 3), and integers in [-1000, 1000] as far as their type allows."""
    dtype, shape = numpy_dtype(spec.dtype), array_shape(spec)
    if spec.dtype.kind in "iub":
        span = spec.dtype.values
        return np.asarray(rng.integers(max(span.start, -1000), min(span.stop, 1001), shape, dtype))
    values = rng.random((*shape, 2) if dtype.kind == "c" else shape, np.float32)
    values *= 6
    values -= 3
    return np.asarray(values.view(np.complex64)[..., 0] if dtype.kind == "c" else values, dtype, order="C")


def given_arrays(values: Any, specs: Sequence[TensorSpec], argument: str) -> list[Any]:
    """Arrays must have the planned dtype, so that nothing is rounded unseen. Plain numbers are converted."""
    if hasattr(values, "dtype") and len(specs) == 1:
        values = [values]
    if not isinstance(values, list | tuple) or len(values) != len(specs):
        raise TilingError(argument, f"must be a list of {plural(len(specs), 'array')}, not {show(values)}")
    arrays = []
    for index, (value, spec) in enumerate(zip(values, specs, strict=True)):
        dtype, shape, at = numpy_dtype(spec.dtype), array_shape(spec), f"{argument}[{index}]"
        try:
            array = (
                np.asarray(as_array(value), order="C")
                if hasattr(value, "dtype")
                else _converted(value, dtype)
            )
        except (TypeError, ValueError, OverflowError) as error:
            raise TilingError(at, f"is no array of {spec.dtype}: {error}") from None
        if (array.shape, array.dtype) != (shape, dtype):
            raise TilingError(at, f"is {array.dtype}{list(array.shape)}, but must be {dtype}{list(shape)}")
        arrays.append(array)
    return arrays


def _converted(numbers: Any, dtype: Any) -> Any:
    given = np.asarray(numbers)
    if given.dtype.kind not in "biuf" + "c" * (dtype.kind == "c"):
        raise ValueError("it holds something other than such numbers")
    with np.errstate(all="ignore"):
        array = given.astype(dtype, order="C")
    if dtype.kind in "biu" and (array != given).any():
        raise ValueError(f"that type cannot hold {given[array != given].flat[0]}")
    return array


def close(expected: Any, actual: Any) -> Verdict:
    tolerance = TOLERANCE.get(actual.dtype.name)
    if tolerance is None:
        return Verdict(expected, expected != actual)
    wide = np.complex128 if actual.dtype.kind == "c" else np.float64
    return Verdict(
        expected, ~np.isclose(actual.astype(wide), expected.astype(wide), tolerance, tolerance, True)
    )


def within_float16(verdict: Verdict, actual: Any) -> Verdict:
    """For a chip that saturates: where the reference is inf or NaN, any finite float16 will do."""
    if actual.dtype != np.float16:
        return verdict
    excused = ~np.isfinite(np.asarray(verdict.expected).astype(np.float16)) & np.isfinite(actual)
    return Verdict(verdict.expected, verdict.wrong & ~excused)


def mismatch(verdict: Verdict, actual: Any, number: int, at: tuple[int, int, int] | None) -> Finding:
    wrong = np.asarray(verdict.wrong)
    count, index = int(wrong.sum()), int(wrong.argmax())
    got, wanted = actual.flat[index], np.asarray(verdict.expected).flat[index]
    lines = [
        f"{count:,} of {plural(wrong.size, 'element')} of output {number} differ from the reference",
        f"the first, at index {index:,}, is {got} and should be {wanted}",
    ]
    core, loop = at[:2] if at else (None, None)
    lines[1] += f"; core {core:,} writes it in loop {loop:,}" if at else ""
    size = count * actual.itemsize
    return Finding(
        "mismatch", "error", "\n".join(lines), core=core, loop=loop, bytes=size, elements=count, index=index
    )
