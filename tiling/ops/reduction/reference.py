"""What reductions and Softmax should give, by NumPy in float64, and how far a result may be off."""

from typing import Any

import numpy as np

from tiling.plans import Verdict


def _within(exact: Any, actual: Any, slack: Any) -> Verdict:
    """Right is whatever a value within `slack` of the exact one rounds to, Inf and NaN included."""
    exact = np.asarray(exact).reshape(actual.shape)
    slack = np.where(np.isfinite(exact), np.reshape(slack, actual.shape), 0)
    low, high = (
        np.asarray(end).astype(actual.dtype).astype(np.float64) for end in (exact - slack, exact + slack)
    )
    got = actual.astype(np.float64)
    right = np.where(np.isnan(exact), np.isnan(got), (low <= got) & (got <= high))
    return Verdict(exact.astype(actual.dtype), ~right)


def reduction(op: str, x: Any, axes: tuple[int, ...], actual: Any) -> Verdict:
    whole = x.dtype.kind == "i"
    x = x if whole else x.astype(np.float64)
    low, high = (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if whole else (-np.inf, np.inf)
    if op in ("reduce_max", "reduce_min"):
        exact = np.max(x, axes, initial=low) if op == "reduce_max" else np.min(x, axes, initial=high)
        return _within(exact, actual, np.zeros(actual.shape))
    total = np.sum(x, axes, x.dtype)
    if whole:
        return _within(total, actual, np.zeros(actual.shape))
    # A float32 sum errs in proportion to the size of its terms, however they cancel.
    size = np.sum(np.abs(x), axes, where=np.isfinite(x))
    count = x.size // max(actual.size, 1) if op == "reduce_mean" else 1
    expected, wrong = _within(total / count, actual, 2.0**-18 * size / count + 2.0**-149)
    # Whether a sum this large overflows on its way depends on the order of its terms.
    overflows = np.reshape(size > np.finfo(np.float32).max, actual.shape) & ~np.isfinite(actual)
    return Verdict(expected, wrong & ~overflows)


def softmax(x: Any, axis: int, actual: Any) -> Verdict:
    """Judged by relative error, down to the smallest normal float32, since all values may be small."""
    x = np.atleast_1d(x.astype(np.float64))
    powers = np.exp(x - np.max(x, axis, keepdims=True, initial=-np.inf))
    exact = powers / np.sum(powers, axis, keepdims=True)
    return _within(exact, actual, 2.0**-15 * exact + 2.0**-126 * (exact > 0))
