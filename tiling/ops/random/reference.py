"""What the random operators should give, in plain NumPy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tiling.ops.flat import same_bits
from tiling.plans import Plan, Verdict

# The gap between two neighbouring values: relative to the lower one at most, and the smallest of all.
_GAPS = {"float16": (2**-10, 2**-24), "bfloat16": (2**-7, 2**-133), "float32": (2**-23, 2**-149)}


def threefry(key: int, counters: Any) -> tuple[Any, Any]:
    """Both words of Threefry-2x32-13 for each uint64 counter."""
    keys = [key & 0xFFFFFFFF, key >> 32, (key & 0xFFFFFFFF) ^ (key >> 32) ^ 0x1BD11BDA]
    x = counters.astype(np.uint32) + np.uint32(keys[0])
    y = (counters >> np.uint64(32)).astype(np.uint32) + np.uint32(keys[1])
    for done, turn in enumerate((13, 15, 26, 6, 17, 29, 16, 24, 13, 15, 26, 6, 17), 1):
        x += y
        y = (y << np.uint32(turn) | y >> np.uint32(32 - turn)) ^ x
        if done % 4 == 0:
            x += np.uint32(keys[done // 4 % 3])
            y += np.uint32((keys[(done // 4 + 1) % 3] + done // 4) & 0xFFFFFFFF)
    return x, y


def _fractions(plan: Plan) -> Any:
    seed, output = plan.attrs["seed"], plan.outputs[0]
    if seed % 1 == 0 and -(2**63) <= seed < 2**64:
        key = int(seed) & (2**64 - 1)
    else:
        key = int(np.float64(seed).view(np.uint64))
    counters = np.arange(output.elements, dtype=np.uint64) + np.uint64(plan.attrs["offset"])
    return ((threefry(key, counters)[1] >> np.uint32(8)) / 2**24).reshape(output.shape)


def uniform(plan: Plan, actual: Any) -> list[Verdict]:
    """Inside the range, and within two values of the exact number, after float32's own rounding."""
    low, high, (relative, smallest) = plan.attrs["low"], plan.attrs["high"], _GAPS[actual.dtype.name]
    exact, got = low + _fractions(plan) * float(high - low), actual.astype(np.float64)
    slack = 2 * (np.abs(exact) * relative + smallest) + max(abs(low), abs(high)) * 2**-22
    return [Verdict(exact, ~((low <= got) & (got < high) & (np.abs(got - exact) <= slack)))]


def dropout(plan: Plan, x: Any, outputs: Sequence[Any]) -> list[Verdict]:
    ratio, y = plan.attrs["ratio"] * plan.attrs["training_mode"], outputs[0]
    if ratio:
        kept = _fractions(plan) >= ratio
        scaled = (x.astype(np.float32) * np.float32(1 / (1 - ratio))).astype(x.dtype)
        expected = np.where(kept, scaled, np.zeros_like(x))
        same = np.isclose(y.astype(np.float32), expected.astype(np.float32), 0, 0, equal_nan=True)
        verdicts = [Verdict(expected, ~same)]
    else:
        kept, verdicts = np.ones(x.shape, bool), same_bits(x, y)
    return verdicts + [verdict for mask in outputs[1:] for verdict in same_bits(kept, mask)]
