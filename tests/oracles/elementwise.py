"""Elementwise operators in plain NumPy. It shares no code with the product or with its reference."""

import math

import ml_dtypes
import numpy as np

import platform_profiles

FLOATS = ["float16", "bfloat16", "float32"]
INTS = ["int16", "int32"]
CASTABLE = [*FLOATS, "int8", "uint8", *INTS, "int64", "bool"]
TOLERANCE = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 5e-6}

erf = np.vectorize(math.erf, otypes=[float])
UNARY = {
    "abs": abs,
    "neg": lambda x: -x,
    "relu": lambda x: np.maximum(x, 0),
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "reciprocal": lambda x: 1 / x,
    "leaky_relu": lambda x: np.where(x < 0, 0.01 * x, x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "erf": erf,
    "gelu": lambda x: x * (1 + erf(x / 2**0.5)) / 2,
    "identity": lambda x: x,
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "sum": np.add,
    "mean": lambda a, b: (a + b) / 2,
    "equal": np.equal,
    "not_equal": np.not_equal,
    "less": np.less,
    "less_or_equal": np.less_equal,
    "greater": np.greater,
    "greater_or_equal": np.greater_equal,
}
LOGIC = {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor}


def dtype(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def array(shape, name, seed=0, special=True):
    """Random values with, for one in four, an edge of the type."""
    rng = np.random.default_rng(seed)
    if name == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if name in FLOATS:
        values, edges = (
            rng.standard_normal(shape) * 3,
            [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 6e4, -6e4, 1e-4, 30, -30],
        )
    else:
        info = np.iinfo(name)
        values = rng.integers(info.min, info.max, shape, name, endpoint=True) >> rng.integers(
            0, info.bits, shape, name
        )
        edges = np.array([0, 1, info.min, info.max, info.max - 1], name)
    if special:
        values = np.where(rng.random(shape) < 0.25, rng.choice(edges, shape), values)
    return np.asarray(values).astype(dtype(name))


def wide(x):
    return x.astype(float) if x.dtype.name in FLOATS else x


def saturates(name, chip):
    """The older chips have no float16 inf or NaN: the one becomes the largest number, and the other 0."""
    return name == "float16" and platform_profiles.get(chip).arch in (1001, 2002, 3002)


def on_chip(expected, name, chip):
    return np.clip(np.nan_to_num(expected), -65504, 65504) if saturates(name, chip) else expected


def assert_close(actual, expected, name, atol=1e-30):
    assert actual.dtype == dtype(name)
    assert actual.shape == np.shape(expected)
    expected = np.asarray(expected).astype(dtype(name))
    if name in FLOATS:
        np.testing.assert_allclose(
            wide(actual), wide(expected), TOLERANCE[name], max(atol, 6e-8 * (name == "float16"))
        )
    else:
        np.testing.assert_array_equal(actual, expected)
