"""The vendor's tilings and the published times, as requests."""

import json
from pathlib import Path

VECTORS = Path(__file__).parents[1] / "vectors"
BIAS = {"float16": "float16", "bfloat16": "float32", "float32": "float32", "int8": "int32"}


def rows(name):
    return [json.loads(line) for line in (VECTORS / name).read_text().splitlines()]


VENDOR = rows("matmul.jsonl")


def operands(*shapes, dtype="float16"):
    """A third shape is the bias's."""
    dtypes = dtype, dtype, BIAS[dtype]
    return [{"shape": shape, "dtype": each} for shape, each in zip(shapes, dtypes, strict=False)]


def request(row):
    m, n, k = row["m"], row["n"], row["k"]
    shapes = [k, m] if row["trans_a"] else [m, k], [n, k] if row["trans_b"] else [k, n], *[[n]] * row["bias"]
    return {
        "inputs": operands(*shapes, dtype=row["dtype"]),
        "attrs": {"transA": row["trans_a"], "transB": row["trans_b"]},
        "platform": row["platform"],
    }
