"""The registry of operators."""

from functools import lru_cache
from typing import Any

from tiling.core.attrs import fold_name
from tiling.core.errors import TilingError, nearest, show
from tiling.ops import (
    custom,
    elementwise,
    fused,
    layers,
    matmul,
    movement,
    random,
    real,
    reductions,
    topk,
    views,
)
from tiling.ops.operator import Operator

__all__ = ["Operator", "describe", "get", "names"]

_OPERATORS = {
    operator.name: operator
    for operator in (
        real.OPERATOR,
        custom.OPERATOR,
        *elementwise.OPERATORS,
        fused.OPERATOR,
        *movement.OPERATORS,
        *views.OPERATORS,
        *reductions.OPERATORS,
        *layers.OPERATORS,
        *topk.OPERATORS,
        *random.OPERATORS,
        matmul.OPERATOR,
    )
}


_SPELLINGS = {fold_name(name): op for op in _OPERATORS.values() for name in (*op.aliases, op.name)}


def names() -> list[str]:
    return list(_OPERATORS)


@lru_cache(maxsize=256)
def _named(name: str) -> Operator:
    if fold_name(name) not in _SPELLINGS:
        raise TilingError("op", f"unknown operator {show(name)}; {nearest(name, _OPERATORS)}")
    return _SPELLINGS[fold_name(name)]


def get(name: str) -> Operator:
    """The operator for its own name, ONNX's or the vendor's, in any case, with or without underscores."""
    if not isinstance(name, str):
        raise TilingError("op", f'must be a name such as "add", not {show(name)}')
    return _named(name if len(name) < 200 else name[:200] + "...")


def describe() -> list[dict[str, Any]]:
    """Every operator's name, dtypes and attributes, as plain data."""
    return [operator.to_dict() for operator in _OPERATORS.values()]
